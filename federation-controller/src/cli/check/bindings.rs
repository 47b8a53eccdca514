//! The RoleBindings that let in someone whom nobody expects there any more.

use anyhow::Result;

use super::findings::{Findings, Subject};
use crate::api::names::label;
use crate::cli::inventory::Inventory;
use crate::cli::rights::RoleBinding;
use crate::cli::site::Site;
use crate::plan::finding::some_of;
use crate::plan::observed::Holders;
use crate::plan::owner::Owner;

/// The federations whose namespaces have outlived their `Cluster`.
pub fn without_cluster(inventory: &Inventory) -> impl Iterator<Item = &str> {
    let owners = inventory.namespaces.values().flat_map(|it| &it.owner);
    owners
        .map(|owner| owner.federation.as_str())
        .filter(|federation| !inventory.clusters.contains_key(*federation))
}

pub async fn check(
    site: &Site,
    inventory: &Inventory,
    is_checked: impl Fn(&str) -> bool,
    findings: &mut Findings,
) -> Result<()> {
    for binding in RoleBinding::list(site, "").await? {
        let id = &binding.id;
        let description = &binding.description;
        let owner = inventory.owner_of(&id.namespace);
        let Some(owner) = owner.filter(|owner| is_checked(&owner.federation)) else {
            continue;
        };
        let subject = Subject {
            kind: "RoleBinding".into(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
        };
        if inventory.namespaces[&id.namespace].is(label::PARKED) && binding.is_others_and_open() {
            let message = format!(
                "{description}, though the namespace is parked. Any token of those accounts can still read there. To end that, run: \
                 federation-controller suspend {}",
                target(owner)
            );
            findings.add("parkedRights", &subject, message);
        }
        let is_strangers = |name: &&str| {
            inventory.namespaces.get(*name).is_none_or(|namespace| {
                let other = namespace.owner.as_ref();
                other.is_some_and(|other| other.federation != owner.federation)
            })
        };
        let named = binding.holders.iter().flat_map(Holders::namespaces);
        let strangers: Vec<_> = named.filter(is_strangers).collect();
        if !strangers.is_empty() {
            let message = format!(
                "{id} names accounts of namespace {}, which is another federation's or is free for one to take. Remove those \
                 subjects unless you mean that.",
                some_of(&strangers)
            );
            findings.add("strangersAccount", &subject, message);
        }
    }
    Ok(())
}

/// How a command names the owner.
fn target(owner: &Owner) -> String {
    match &owner.group {
        Some(group) => group.clone(),
        None => format!("--cluster {}", owner.federation),
    }
}
