//! What the controller remembers of an object: only the little that a decision needs.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::{DynamicObject, ObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::address::Kind;
use super::kubeconfig::{Credential, Token};
use super::objects::digest;
use super::ownership::Owner;
use super::{Finding, marks, quoted};
use crate::api::names::{FINALIZER, MEMBERS_BINDING, annotation};
use crate::api::{ClusterNSSpec, ClusterNSStatus, ClusterSpec, ClusterStatus, Reason, ResourceList, Resources};

pub type Federation = Stored<ClusterSpec, ClusterStatus>;
pub type Group = Stored<ClusterNSSpec, ClusterNSStatus>;

/// Which object this is, and at which version.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
    pub finalizers: Vec<String>,
}

impl Meta {
    pub fn of(meta: &ObjectMeta) -> Self {
        Self {
            name: meta.name.clone().unwrap_or_default(),
            namespace: meta.namespace.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            version: meta.resource_version.clone().unwrap_or_default(),
            generation: meta.generation.unwrap_or_default(),
            created: meta.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
            deleted: meta.deletion_timestamp.as_ref().map(|time| time.0),
            finalizers: meta.finalizers.clone().unwrap_or_default(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// Whether both are the same object with the same spec, and equally alive.
    pub fn same_intent(&self, other: &Self) -> bool {
        (&self.uid, self.generation, self.deleted) == (&other.uid, other.generation, other.deleted)
    }
}

/// A `Cluster` or a `ClusterNS`. One that cannot be decoded is kept, so that it can be reported.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<Spec, Status> {
    pub meta: Meta,
    pub spec: Spec,
    pub status: Status,
    pub token_hash: Option<String>,
    /// Set when `spec` is only a default that stands in for what could not be read.
    pub unreadable: Option<Box<Finding>>,
}

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default> Stored<Spec, Status> {
    pub fn of(object: &DynamicObject) -> Self {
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
            token_hash: object.annotations().get(annotation::TOKEN_HASH).cloned(),
            unreadable,
        }
    }
}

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
        Self {
            obstacles: conditions.filter_map(|condition| condition["message"].as_str()).collect::<Vec<_>>().join(". "),
            ..Self::from_meta(&object.metadata)
        }
    }

    pub fn from_meta(meta: &ObjectMeta) -> Self {
        let pick =
            |key: &&'static str, map: &Option<BTreeMap<String, String>>| Some((*key, map.as_ref()?.get(*key)?.clone()));
        let labels = marks::LABELS.iter().filter_map(|key| pick(key, &meta.labels));
        let annotations = marks::ANNOTATIONS.iter().filter_map(|key| pick(key, &meta.annotations));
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

/// Any other object that the controller makes, or that stands in the way of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub uid: String,
    /// A tenant can write these labels, so they decide nothing outside its own namespaces.
    pub owner: Option<Owner>,
    pub terminating: bool,
    /// Stands for the fields that the controller sets.
    pub digest: u64,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Plain,
    Quota(Box<Quota>),
    Binding(Box<Binding>),
    Kubeconfig(Box<Credential>),
    Token(Box<Token>),
}

impl Part {
    pub fn of(kind: Kind, object: &DynamicObject) -> Self {
        let name = object.metadata.name.as_deref().unwrap_or_default();
        let detail = match kind {
            Kind::ResourceQuota => Some(Detail::Quota(Box::new(Quota::of(&object.data)))),
            Kind::ClusterRoleBinding => Some(Detail::Binding(Box::new(Binding::of(&object.data)))),
            Kind::RoleBinding if name == MEMBERS_BINDING => Some(Detail::Binding(Box::new(Binding::of(&object.data)))),
            Kind::Secret => Token::of(object)
                .map(|token| Detail::Token(token.into()))
                .or_else(|| Some(Detail::Kubeconfig(Credential::of(object)?.into()))),
            _ => None,
        };
        Self {
            uid: object.uid().unwrap_or_default(),
            owner: Owner::of(&object.metadata),
            terminating: object.metadata.deletion_timestamp.is_some(),
            digest: digest(kind, object.metadata.namespace.as_deref() == Some(name), &object.data),
            detail: detail.unwrap_or(Detail::Plain),
        }
    }

    pub fn quota(&self) -> Option<&Quota> {
        if let Detail::Quota(quota) = &self.detail { Some(quota) } else { None }
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Detail::Binding(binding) = &self.detail { Some(binding) } else { None }
    }

    pub fn credential(&self) -> Option<&Credential> {
        if let Detail::Kubeconfig(credential) = &self.detail { Some(credential) } else { None }
    }

    pub fn token(&self) -> Option<&Token> {
        if let Detail::Token(token) = &self.detail { Some(token) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub hard: Resources,
    /// `status.hard`, which admission enforces, for as long as it differs from `hard`.
    pub lagging: Option<Resources>,
    pub used: Resources,
}

impl Quota {
    pub fn of(data: &Value) -> Self {
        let hard = resources(&data["spec"]["hard"]);
        let lagging = Some(resources(&data["status"]["hard"])).filter(|enforced| *enforced != hard);
        Self { hard, lagging, used: resources(&data["status"]["used"]) }
    }
}

/// A role, and whom it is bound to.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub role: String,
    pub accounts: Vec<Accounts>,
    /// Whether a subject is something other than the accounts of one namespace.
    pub binds_others: bool,
}

/// One service account, or all of a namespace's.
#[derive(Clone, Debug, PartialEq)]
pub struct Accounts {
    pub namespace: String,
    pub name: Option<String>,
}

impl Binding {
    pub fn of(data: &Value) -> Self {
        let subjects: Vec<_> = items(&data["subjects"]).map(Accounts::of).collect();
        Self {
            role: text(&data["roleRef"]["name"]).into(),
            binds_others: subjects.contains(&None),
            accounts: subjects.into_iter().flatten().collect(),
        }
    }
}

impl Accounts {
    /// RBAC can name an account in three ways.
    fn of(subject: &Value) -> Option<Self> {
        let name = text(&subject["name"]);
        let (namespace, name) = match text(&subject["kind"]) {
            "ServiceAccount" => (text(&subject["namespace"]), Some(name)),
            "User" => name
                .strip_prefix("system:serviceaccount:")?
                .split_once(':')
                .map(|(namespace, name)| (namespace, Some(name)))?,
            _ => (name.strip_prefix("system:serviceaccounts:")?, None),
        };
        Some(Self { namespace: namespace.into(), name: name.map(Into::into) })
    }
}

pub fn resources(list: &Value) -> Resources {
    let entries = list.as_object().into_iter().flatten();
    entries.filter_map(|(name, quantity)| Some((name, quantity.as_str()?.parse().ok()?))).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
