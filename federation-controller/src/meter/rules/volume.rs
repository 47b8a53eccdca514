//! A PersistentVolumeClaim, as the meter sees it. It counts while it is bound, mounted or not.

use serde::Deserialize;

use super::pod::{Holder, Metered, Progress};
use super::second::Second;
use crate::api::{ResourceName, Resources, STORAGE};
use crate::object::{Object, abridged};
use crate::plan::observed::{Requirements, Writes};

/// Kubernetes still prefers this to the field.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Claim<'a> {
    #[serde(borrow)]
    metadata: Writes<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    storage_class_name: Option<String>,
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    allocated_resources: Resources,
}

impl Metered {
    /// `None` for a claim that has not been bound.
    ///
    /// One that a list shows has been as it is since its last write, whose time the API server has noted. Kubernetes does not say when it was bound.
    pub fn volume(object: &Object, is_listed: bool, now: Second) -> Option<Self> {
        let Claim {
            metadata,
            spec,
            status,
        } = object.decode();
        if !["Bound", "Lost"].contains(&status.phase.as_str()) {
            return None;
        }
        let created = object.metadata.creation_timestamp.as_ref();
        let created = created
            .filter(|_| is_listed)
            .map_or(now, |time| Second::of(time.0).min(now));
        // As a quota charges it.
        let size = spec
            .resources
            .requests
            .amount(STORAGE)
            .max(status.allocated_resources.amount(STORAGE));
        let class = object
            .annotation(CLASS_ANNOTATION)
            .or(spec.storage_class_name.as_deref());
        let kind = class
            .filter(|class| !class.is_empty())
            .map(|class| ResourceName::of(STORAGE).of_kind(&abridged(class)));
        Some(Self {
            uid: object.uid().into(),
            holder: Holder::Volume,
            earliest: created,
            start: metadata.last().map_or(now, Second::of).clamp(created, now),
            progress: Progress::Running,
            deadline: None,
            requests: [STORAGE.into()]
                .into_iter()
                .chain(kind)
                .map(|name| (name, size))
                .collect(),
            node: String::new(),
        })
    }
}
