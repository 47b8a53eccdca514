//! The two custom resources.

use serde::de::DeserializeOwned;

use super::meta::Meta;
use crate::api::names::annotation;
use crate::api::{ClusterNSSpec, ClusterNSStatus, ClusterSpec, ClusterStatus, Reason};
use crate::object::{Object, abridged};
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
    fn decode(object: &Object) -> Self {
        let spec = object.try_spec::<Spec>();
        let unreadable = spec.as_ref().err().map(|error| {
            let message = format!(
                "The stored spec of {} cannot be read: {}. Correct it with kubectl edit.",
                object.name(),
                quoted(&error.to_string())
            );
            Box::new(Finding::new(Reason::ApiError, message))
        });
        Self {
            meta: Meta::of(&object.metadata),
            spec: spec.unwrap_or_default(),
            status: object.status(),
            token_hash: object.annotation(annotation::TOKEN_HASH).map(abridged),
            size: object.json().len() as u64,
            unreadable,
        }
    }
}

impl Federation {
    pub fn of(object: &Object) -> Self {
        Self::decode(object)
    }
}

impl Group {
    /// A tenant writes it, so its texts are abridged. A key that was too long to be valid is still not valid.
    pub fn of(object: &Object) -> Self {
        let mut group = Self::decode(object);
        for text in [&mut group.spec.namespace, &mut group.spec.organization].into_iter().flatten() {
            *text = abridged(text);
        }
        let hours = group.spec.term.as_mut().and_then(|term| term.hours.as_mut());
        for list in group.spec.quota.iter_mut().chain(hours) {
            list.0 = std::mem::take(&mut list.0).into_iter().map(|(key, value)| (abridged(&key), value)).collect();
        }
        group
    }
}
