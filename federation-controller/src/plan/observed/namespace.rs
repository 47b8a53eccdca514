use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use kube::core::{DynamicObject, ObjectMeta};

use super::json::{items, text};
use super::meta::Meta;
use crate::api::names::{annotation, label};
use crate::api::{ResourceList, Resources};
use crate::plan::owner::Owner;

/// They name tenants' finalizers, of which there can be any number.
const LONGEST_OBSTACLES: usize = 700;

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
pub const WARN: &str = "pod-security.kubernetes.io/warn";
pub const AUDIT: &str = "pod-security.kubernetes.io/audit";

pub const LABELS: [&str; 5] = [label::PARKED, label::SUSPENDED, ENFORCE, WARN, AUDIT];
const ANNOTATIONS: [&str; 7] = [
    annotation::ADOPT,
    annotation::ADOPTED,
    annotation::QUOTA,
    annotation::HELD,
    annotation::CHARGE,
    annotation::REVISION,
    annotation::ENFORCED_BEFORE,
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub meta: Meta,
    pub owner: Option<Owner>,
    /// The labels and annotations that the controller reads or writes.
    marks: Vec<(&'static str, String)>,
    /// What Kubernetes says is holding up its deletion.
    pub obstacles: String,
}

impl Namespace {
    pub fn of(object: &DynamicObject) -> Self {
        let conditions = items(&object.data["status"]["conditions"]).filter(|condition| condition["status"] == "True");
        let obstacles = conditions.map(|condition| text(&condition["message"])).collect::<Vec<_>>().join(". ");
        Self { obstacles: obstacles.chars().take(LONGEST_OBSTACLES).collect(), ..Self::from_meta(&object.metadata) }
    }

    pub fn from_meta(meta: &ObjectMeta) -> Self {
        let pick =
            |key: &&'static str, map: &Option<BTreeMap<String, String>>| Some((*key, map.as_ref()?.get(*key)?.clone()));
        let labels = LABELS.iter().filter_map(|key| pick(key, &meta.labels));
        let annotations = ANNOTATIONS.iter().filter_map(|key| pick(key, &meta.annotations));
        Self {
            meta: Meta::of(meta),
            owner: Owner::of(meta),
            marks: labels.chain(annotations).collect(),
            obstacles: String::new(),
        }
    }

    pub fn mark(&self, key: &str) -> Option<&str> {
        self.marks.iter().find(|(own, _)| *own == key).map(|(_, value)| value.as_str())
    }

    pub fn is(&self, flag: &str) -> bool {
        self.mark(flag) == Some("true")
    }

    /// A resource list kept in an annotation.
    pub fn resources(&self, key: &str) -> Option<Resources> {
        Some(Resources::from(&serde_json::from_str::<ResourceList>(self.mark(key)?).ok()?))
    }

    pub fn revision(&self) -> i64 {
        self.mark(annotation::REVISION).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deleted.is_some()
    }
}

/// Proof that a namespace carries its owner's labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned(Arc<Namespace>);

impl Owned {
    pub fn prove(owner: &Owner, namespace: Option<&Arc<Namespace>>) -> Option<Self> {
        namespace
            .filter(|namespace| namespace.owner.as_ref() == Some(owner) && namespace.meta.name == owner.name())
            .cloned()
            .map(Self)
    }
}

impl Deref for Owned {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}
