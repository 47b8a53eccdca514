//! The suspensions that a manifest would lift.

use std::collections::BTreeSet;

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::plan::observed::Federation;
use crate::plan::owner::Owner;
use crate::plan::rules::suspension::{Extent, Suspension};

pub fn check(survey: &Survey, proposed: &Federation, findings: &mut Findings) {
    let federation = &proposed.meta.name;
    let inventory = &survey.inventory;
    let namespaces = inventory.namespaces_of(federation).map(|it| &it.meta.name);
    let groups = inventory.groups_of(federation).map(|it| &it.meta.name);
    let names: BTreeSet<_> = namespaces.chain(groups).chain([federation]).collect();
    let own = |name: &str| {
        let namespace = inventory.namespaces.get(name);
        namespace.filter(|_| inventory.belongs_to(name, federation))
    };
    for name in names {
        let before = Suspension {
            owner: &Owner::of_namespace(federation, name),
            cluster: survey.stored.get(federation),
            system: own(federation),
            namespace: own(name),
        };
        let after = Suspension {
            cluster: Some(proposed),
            ..before
        };
        let (subject, field) = match before.extent().filter(|_| !after.holds()) {
            Some(Extent::Group) => {
                let subject = Subject {
                    kind: "ClusterNS".into(),
                    namespace: federation.clone(),
                    name: name.clone(),
                };
                (subject, format!("groups.{name}.suspended"))
            }
            Some(Extent::Cluster) if name == federation => {
                (Subject::cluster(name), "suspended".into())
            }
            _ => continue,
        };
        let message = format!(
            "The site has suspended {name}, and this manifest would let its tenants in again. To keep it shut, set spec.{field} to true."
        );
        findings.add("suspensionLifted", &subject, message);
    }
}
