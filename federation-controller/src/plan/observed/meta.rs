use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;

use crate::api::names::FINALIZER;

/// Which object this is, and at which version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    /// Of the spec of a `Cluster` or a `ClusterNS`. After a restore of etcd a generation comes again, with another spec.
    pub spec_checksum: u64,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
    /// Whether it has the controller's finalizer.
    pub has_finalizer: bool,
    /// Whether it was deleted with `--cascade=orphan`.
    pub orphans: bool,
    /// Whether it has any finalizer but the controller's. Their names can fill a megabyte, and are not kept.
    pub has_other_finalizers: bool,
}

impl Meta {
    pub fn of(meta: &ObjectMeta) -> Self {
        let finalizers = || meta.finalizers.iter().flatten();
        Self {
            name: meta.name.clone().unwrap_or_default(),
            namespace: meta.namespace.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            generation: meta.generation.unwrap_or_default(),
            spec_checksum: 0,
            created: meta
                .creation_timestamp
                .as_ref()
                .map(|time| time.0)
                .unwrap_or_default(),
            deleted: meta.deletion_timestamp.as_ref().map(|time| time.0),
            has_finalizer: finalizers().any(|name| name == FINALIZER),
            orphans: finalizers().any(|name| name == "orphan"),
            has_other_finalizers: finalizers().any(|name| name != FINALIZER),
        }
    }

    /// Whether both are the same object with the same spec, and equally alive.
    pub fn same_intent(&self, other: &Self) -> bool {
        (&self.uid, self.generation, self.deleted) == (&other.uid, other.generation, other.deleted)
            && self.spec_checksum == other.spec_checksum
    }
}
