//! Whether a namespace goes with its owner. Every doubt ends in parking it.

use std::ops::Deref;

use kube::core::ObjectMeta;

use super::observed::{Federation, Namespace};
use super::ownership::{Owned, Owner};
use super::policy::Policy;
use crate::api::names::{annotation, label};
use crate::api::{DeletionPolicy, VERSION};

/// What the API server said just now. A cache must never be the source of this.
pub struct Evidence {
    pub cluster: Option<Federation>,
    pub system: Option<Owned>,
    pub crds: [Option<ObjectMeta>; 2],
}

/// Proof that a namespace may be deleted.
pub struct Doomed(Owned);

impl Deref for Doomed {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// Dooms the namespace of a deleted owner, or says why it is to be parked.
pub fn judge(owner: &Owner, namespace: &Owned, evidence: &Evidence) -> Result<Doomed, &'static str> {
    let cluster = evidence
        .cluster
        .as_ref()
        .filter(|cluster| cluster.unreadable.is_none())
        .ok_or("its Cluster is gone or unreadable")?;
    let system = evidence.system.as_ref().ok_or("the system namespace is gone")?;
    let crds = || evidence.crds.iter().map(Option::as_ref);
    let doubts = [
        (namespace.is(label::PARKED) || system.is(label::PARKED), "it or its system namespace is already parked"),
        (cluster.spec.deletion_policy == Some(DeletionPolicy::Retain), "the deletion policy is Retain"),
        (
            Policy::new(&owner.federation, &cluster.spec, owner.group.as_deref()).suspension().is_some(),
            "the site has suspended it",
        ),
        (system.is_terminating(), "the system namespace is being deleted"),
        (crds().any(|crd| crd.is_none_or(|crd| crd.deletion_timestamp.is_some())), "a CRD is being deleted"),
        (crds().flatten().any(is_from_later_release), "the CRDs are from a later release"),
    ];
    doubts.into_iter().find(|(holds, _)| *holds).map_or_else(|| Ok(Doomed(namespace.clone())), |(_, cause)| Err(cause))
}

/// Such a CRD may have fields, like a new deletion policy, that this release cannot see.
pub fn is_from_later_release(crd: &ObjectMeta) -> bool {
    let written = crd.annotations.as_ref().and_then(|annotations| annotations.get(annotation::VERSION));
    let [written, own] = [written.map(String::as_str), Some(VERSION)].map(|text| semver::Version::parse(text?).ok());
    written > own
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn releases_compare_by_number() {
        let later = |version| {
            is_from_later_release(
                &serde_json::from_value(json!({"annotations": {annotation::VERSION: version}})).unwrap(),
            )
        };
        assert!(later("0.100.0") && later("10.0.0"));
        assert!(!later(VERSION) && !later("0.4.9") && !is_from_later_release(&ObjectMeta::default()));
    }
}
