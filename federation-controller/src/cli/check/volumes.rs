//! The volumes that tenants have left behind.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeSpec, PersistentVolumeStatus};

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::api::names::{self, label};
use crate::cli::site::{Site, Unserved, resource, unless};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;

pub async fn check(site: &Site, survey: &Survey, findings: &mut Findings) -> Result<()> {
    let mut released = Vec::new();
    let note = |volume: Object| {
        if volume.status::<PersistentVolumeStatus>().phase.as_deref() == Some("Released") {
            released.push((
                volume.name().to_owned(),
                volume.spec::<PersistentVolumeSpec>(),
            ));
        }
    };
    site.for_each(resource::<PersistentVolume>(), "", "", note)
        .await?;
    if released.is_empty() {
        return Ok(());
    }
    let metered = metered_namespaces(site).await?;
    for (name, spec) in released {
        let claim = spec.claim_ref.unwrap_or_default();
        let namespace = claim.namespace.unwrap_or_default();
        if !was_lent(survey, &metered, &namespace) {
            continue;
        }
        let size = spec
            .capacity
            .unwrap_or_default()
            .remove("storage")
            .unwrap_or_default()
            .0;
        let subject = Subject {
            kind: "PersistentVolume".into(),
            namespace: String::new(),
            name,
        };
        let message = format!(
            "It is Released, and keeps {size} of the claim {} of {namespace}, outside any quota. Hand the data back, or delete the volume.",
            claim.name.unwrap_or_default()
        );
        findings.add("releasedVolume", &subject, message);
    }
    Ok(())
}

/// The federation of each namespace in which a pod has run.
async fn metered_namespaces(site: &Site) -> Result<BTreeMap<String, String>> {
    let mut federations = BTreeMap::new();
    let note = |record: Object| {
        let owner = Owner::of(&record.metadata);
        federations.extend(owner.map(|owner| (owner.name().to_owned(), owner.federation)));
    };
    let latest = format!("{},{}=true", names::selector(), label::LATEST);
    unless::<Unserved, _>(site.for_each(Kind::UsageRecord, "", &latest, note).await)?;
    Ok(federations)
}

/// Of a namespace that is gone, only its records of hours and its name tell.
fn was_lent(survey: &Survey, metered: &BTreeMap<String, String>, namespace: &str) -> bool {
    let inventory = &survey.inventory;
    survey.checked_clusters().any(|cluster| {
        let federation = &cluster.meta.name;
        if inventory.namespaces.contains_key(namespace) {
            return inventory.belongs_to(namespace, federation);
        }
        let prefixes = Policy::new(federation, &cluster.spec, None).prefixes();
        metered.get(namespace) == Some(federation)
            || prefixes
                .iter()
                .any(|prefix| !prefix.is_empty() && namespace.starts_with(prefix))
    })
}
