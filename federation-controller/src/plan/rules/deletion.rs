//! Whether a namespace goes with its owner. Every doubt ends in parking it.

use std::cmp::Ordering;
use std::ops::Deref;

use kube::core::ObjectMeta;

use super::suspension::Suspension;
use crate::api::names::{annotation, label};
use crate::api::{DeletionPolicy, version};
use crate::plan::observed::{Evidence, Federation, Meta, Namespace, Owned};
use crate::plan::owner::Owner;

/// Proof that a namespace may be deleted.
#[derive(Clone, Debug, PartialEq)]
pub struct Doomed(Owned);

impl Deref for Doomed {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// An owner that is being deleted, and its namespace.
pub struct Case<'a> {
    pub owner: &'a Owner,
    pub subject: &'a Meta,
    pub namespace: &'a Owned,
}

impl Case<'_> {
    /// Dooms the namespace, or says why it is to be parked.
    pub fn judge(&self, evidence: &Evidence) -> Result<Doomed, &'static str> {
        self.check(evidence.cluster.as_ref(), evidence.system.as_ref())?;
        let crds = || evidence.crds.iter().map(Option::as_ref);
        first_objection([
            (
                crds().any(|crd| crd.is_none_or(|crd| crd.deletion_timestamp.is_some())),
                "a CRD is being deleted",
            ),
            (
                crds().flatten().any(is_from_later_release),
                "the CRDs are from a later release",
            ),
        ])?;
        Ok(Doomed(self.namespace.clone()))
    }

    /// The doubts that a snapshot can show. They are enough to park a namespace, though their absence dooms none.
    pub fn check(
        &self,
        cluster: Option<&Federation>,
        system: Option<&Owned>,
    ) -> Result<(), &'static str> {
        let cluster = cluster
            .filter(|cluster| cluster.unreadable.is_none())
            .ok_or("its Cluster is gone or unreadable")?;
        let system = system.ok_or("the system namespace is gone")?;
        let suspension = Suspension {
            owner: self.owner,
            cluster: Some(cluster),
            system: Some(system),
            namespace: Some(self.namespace),
        };
        first_objection([
            (
                self.namespace.is(label::PARKED) || system.is(label::PARKED),
                "it or its system namespace is already parked",
            ),
            (
                cluster.spec.deletion_policy == Some(DeletionPolicy::Retain),
                "the deletion policy is Retain",
            ),
            (
                self.subject.orphans || cluster.meta.orphans,
                "its owner was deleted with --cascade=orphan",
            ),
            (suspension.holds(), "the site has suspended it"),
            (
                system.is_terminating(),
                "the system namespace is being deleted",
            ),
        ])
    }
}

fn first_objection<const N: usize>(doubts: [(bool, &'static str); N]) -> Result<(), &'static str> {
    doubts
        .into_iter()
        .find(|(holds, _)| *holds)
        .map_or(Ok(()), |(_, cause)| Err(cause))
}

/// Such a CRD may have fields, like a new deletion policy, that this release cannot see.
pub fn is_from_later_release(crd: &ObjectMeta) -> bool {
    let written = crd
        .annotations
        .as_ref()
        .and_then(|annotations| annotations.get(annotation::VERSION));
    written
        .and_then(|release| version::against_ours(release))
        .is_some_and(Ordering::is_gt)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::VERSION;

    #[test]
    fn releases_compare_by_number() {
        let later = |version| {
            is_from_later_release(
                &serde_json::from_value(json!({"annotations": {annotation::VERSION: version}}))
                    .unwrap(),
            )
        };
        assert!(later("0.100.0") && later("10.0.0"));
        assert!(
            !later(VERSION) && !later("0.4.9") && !is_from_later_release(&ObjectMeta::default())
        );
    }
}
