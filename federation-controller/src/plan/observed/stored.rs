//! The two custom resources.

use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::json::{abridged, size};
use super::meta::Meta;
use crate::api::names::annotation;
use crate::api::{ClusterNSSpec, ClusterNSStatus, ClusterSpec, ClusterStatus, Reason};
use crate::plan::finding::{Finding, quoted};

pub type Federation = Stored<ClusterSpec, ClusterStatus>;
pub type Group = Stored<ClusterNSSpec, ClusterNSStatus>;

/// A `Cluster` or a `ClusterNS`. One that cannot be decoded is kept, so that it can be reported.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<Spec, Status> {
    pub meta: Meta,
    pub spec: Spec,
    pub status: Status,
    pub token_hash: Option<String>,
    /// Roughly its bytes on the API server.
    pub size: u64,
    /// Set when `spec` is only a default that stands in for what could not be read.
    pub unreadable: Option<Box<Finding>>,
}

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default> Stored<Spec, Status> {
    fn decode(object: &DynamicObject) -> Self {
        let spec = Option::<Spec>::deserialize(&object.data["spec"]);
        let unreadable = spec.as_ref().err().map(|error| {
            let message = format!(
                "The stored spec of {} cannot be read: {}. Correct it with kubectl edit.",
                object.name_any(),
                quoted(&error.to_string())
            );
            Box::new(Finding::new(Reason::ApiError, message))
        });
        Self {
            meta: Meta::of(&object.metadata),
            spec: spec.ok().flatten().unwrap_or_default(),
            status: Status::deserialize(&object.data["status"]).unwrap_or_default(),
            token_hash: object.annotations().get(annotation::TOKEN_HASH).map(|hash| abridged(hash)),
            size: size(object),
            unreadable,
        }
    }
}

impl Federation {
    pub fn of(object: &DynamicObject) -> Self {
        Self::decode(object)
    }
}

impl Group {
    /// A tenant writes it, so its texts are abridged. A quota's key that was too long to be valid is still not valid.
    pub fn of(object: &DynamicObject) -> Self {
        let mut group = Self::decode(object);
        for text in [&mut group.spec.namespace, &mut group.spec.organization].into_iter().flatten() {
            *text = abridged(text);
        }
        if let Some(quota) = &mut group.spec.quota {
            quota.0 = std::mem::take(&mut quota.0).into_iter().map(|(key, value)| (abridged(&key), value)).collect();
        }
        group
    }
}
