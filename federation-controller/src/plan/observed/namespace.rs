use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use k8s_openapi::api::core::v1::NamespaceStatus;
use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;

use super::aliases::Aliases;
use super::meta::Meta;
use crate::api::Resources;
use crate::api::names::{annotation, label};
use crate::object::Object;
use crate::plan::owner::Owner;

/// They name tenants' finalizers, of which there can be any number.
const LONGEST_OBSTACLES: usize = 500;
const MOST_KINDS: usize = 4;

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
pub const WARN: &str = "pod-security.kubernetes.io/warn";
pub const AUDIT: &str = "pod-security.kubernetes.io/audit";

const LABELS: &[&str] = &[
    label::PARKED,
    label::SUSPENDED,
    label::GROUP_SUSPENDED,
    label::DELETING,
    label::ALLOW,
    label::FILL,
    label::SPARE,
    ENFORCE,
    WARN,
    AUDIT,
];
const ANNOTATIONS: &[&str] = &[
    annotation::ADOPT,
    annotation::ADOPTED,
    annotation::QUOTA,
    annotation::HELD,
    annotation::CHARGE,
    annotation::REVISION,
    annotation::REVOKED_AT,
    annotation::ENFORCED,
    annotation::ENFORCED_BEFORE,
    annotation::WARNED_BEFORE,
    annotation::SITE_LABELS,
    annotation::SITE_ANNOTATIONS,
    annotation::ALLOW_NODES,
    annotation::ALLOW_TOLERATIONS,
    annotation::ALLOW_MAX_PRIORITY,
    annotation::ALLOW_STORAGE_CLASSES,
    annotation::ALLOW_REGISTRIES,
    annotation::ALLOW_INGRESS_CLASSES,
    annotation::ALLOW_HOSTS,
    annotation::ALLOW_EXTERNAL_IPS,
    annotation::ALLOW_ADDRESS_RANGES,
    annotation::ALLOW_VOLUME_TYPES,
    annotation::ALLOW_DEVICES,
    annotation::ALLOW_RUNTIME_CLASSES,
    annotation::ALLOW_VOLUME_ATTRIBUTES_CLASSES,
    annotation::ALLOW_CROSS_NAMESPACE_AFFINITY,
    annotation::ALLOW_DEFAULT_PRIORITY,
    annotation::ALLOW_SPARE,
    annotation::ALLOW_CLASS_TOLERATIONS,
    annotation::CLASSES,
    annotation::HANDOVER,
    annotation::DEVICE_ALIASES,
    annotation::FEDERATION_REVOCATION,
    annotation::STUCK_BINDINGS,
    annotation::STAY_SUSPENDED,
    annotation::BOUND_GROUPS,
    annotation::DEPARTED_GROUPS,
    annotation::DEFAULT_PRIORITY_CLASS,
    annotation::ADOPTED_AT,
    annotation::TERM,
    annotation::BOOKING,
    annotation::GRANTED,
    annotation::TIME_ZONE,
    annotation::USED,
    annotation::WAITING,
    annotation::NOTICE,
];

/// Where in a namespace's metadata a mark is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Labels,
    Annotations,
}

impl Field {
    pub const BOTH: [Self; 2] = [Self::Labels, Self::Annotations];

    /// The field of one of the controller's own keys.
    pub fn of(key: &str) -> Self {
        if LABELS.contains(&key) {
            Self::Labels
        } else {
            Self::Annotations
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    /// The annotation that lists the keys which the site's policy has put in this field.
    pub fn register(self) -> &'static str {
        match self {
            Self::Labels => annotation::SITE_LABELS,
            Self::Annotations => annotation::SITE_ANNOTATIONS,
        }
    }

    pub fn read<'a>(self, meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
        let map = if self == Self::Labels {
            &meta.labels
        } else {
            &meta.annotations
        };
        map.as_ref()?.get(key).map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    pub meta: Meta,
    pub owner: Option<Owner>,
    /// The labels and annotations that the controller reads or writes.
    marks: Vec<(Field, Cow<'static, str>, Box<str>)>,
    /// What Kubernetes says is holding up its deletion.
    pub obstacles: String,
    /// The kinds that are left in it, as `kubectl get` takes them.
    pub remaining_kinds: Option<Box<str>>,
}

impl Namespace {
    pub fn of(object: &Object) -> Self {
        let conditions = object
            .status::<NamespaceStatus>()
            .conditions
            .into_iter()
            .flatten();
        let holding = conditions.filter(|condition| condition.status == "True");
        let obstacles = holding
            .filter_map(|condition| condition.message)
            .collect::<Vec<_>>()
            .join(". ");
        Self {
            remaining_kinds: remaining_kinds(&obstacles),
            obstacles: obstacles.chars().take(LONGEST_OBSTACLES).collect(),
            ..Self::from_meta(&object.metadata)
        }
    }

    pub fn from_meta(meta: &ObjectMeta) -> Self {
        let own = LABELS
            .iter()
            .chain(ANNOTATIONS)
            .map(|&key| (Field::of(key), Cow::Borrowed(key)));
        let listed = |field: Field| {
            Field::Annotations
                .read(meta, field.register())
                .into_iter()
                .flat_map(|keys| keys.split(','))
        };
        let sites = Field::BOTH
            .into_iter()
            .flat_map(|field| listed(field).map(move |key| (field, Cow::Owned(key.into()))));
        let with_value = |(field, key): (Field, Cow<'static, str>)| {
            let value = field.read(meta, &key)?.into();
            Some((field, key, value))
        };
        let marks = own.chain(sites).filter_map(with_value).collect();
        Self {
            meta: Meta::of(meta),
            owner: Owner::of(meta),
            marks,
            obstacles: String::new(),
            remaining_kinds: None,
        }
    }

    /// The value of one of the controller's own keys.
    pub fn mark(&self, key: &str) -> Option<&str> {
        self.get(Field::of(key), key)
    }

    pub fn get(&self, field: Field, key: &str) -> Option<&str> {
        self.marks
            .iter()
            .find(|mark| mark.0 == field && mark.1 == key)
            .map(|(.., value)| &**value)
    }

    pub fn set(&mut self, field: Field, key: &str, value: Option<&str>) {
        self.marks.retain(|mark| mark.0 != field || mark.1 != key);
        self.marks
            .extend(value.map(|value| (field, key.to_owned().into(), value.into())));
    }

    pub fn is(&self, flag: &str) -> bool {
        self.mark(flag) == Some("true")
    }

    /// A resource list kept in an annotation.
    pub fn resources(&self, key: &str) -> Option<Resources> {
        serde_json::from_str(self.mark(key)?).ok()
    }

    pub fn aliases(&self) -> Aliases {
        self.mark(annotation::DEVICE_ALIASES)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    pub fn revision(&self) -> i64 {
        self.mark(annotation::REVISION)
            .and_then(|text| text.parse().ok())
            .unwrap_or_default()
    }

    pub fn revoked_at(&self) -> Option<Timestamp> {
        self.mark(annotation::REVOKED_AT)?.parse().ok()
    }

    /// Whether it has been handed over, and the federation that had it may still have a way in.
    pub fn is_changing_hands(&self) -> bool {
        self.mark(annotation::HANDOVER).is_some()
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deleted.is_some()
    }
}

/// Kubernetes has no field for these. Its message is "Some resources are remaining: configmaps. has 1 resource instances, …".
fn remaining_kinds(obstacles: &str) -> Option<Box<str>> {
    let (_, listed) = obstacles.split_once("resources are remaining: ")?;
    let kinds = listed
        .split(", ")
        .take_while(|entry| entry.contains(" resource instances"))
        .filter_map(|entry| Some(entry.split_once(" has ")?.0.trim_end_matches('.')));
    Some(Vec::from_iter(kinds.take(MOST_KINDS)).join(",").into())
}

/// Proof that a namespace carries its owner's labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned(Arc<Namespace>);

impl Owned {
    pub fn prove(owner: &Owner, namespace: Option<&Arc<Namespace>>) -> Option<Self> {
        namespace
            .filter(|namespace| {
                namespace.owner.as_ref() == Some(owner) && namespace.meta.name == owner.name()
            })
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
