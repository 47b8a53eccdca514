//! An object as it should be, and how a live one is compared with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::rbac::v1::RoleRef;
use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::api::names::label;
use crate::object::{Items, Object};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{CachedObject, Quota, digest};
use crate::plan::owner::Owner;

pub type Annotations = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Desired {
    pub id: Id,
    pub owner: Owner,
    pub digest: u64,
    annotations: Annotations,
    /// The top-level fields that the controller sets. A reconcile keeps a copy of each step that it has tried.
    fields: Arc<Object>,
}

/// What Kubernetes lets nobody change.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Immutable {
    role_ref: Option<RoleRef>,
    #[serde(rename = "type")]
    type_: Option<String>,
    immutable: bool,
    spec: ImmutableSpec,
}

#[derive(Default, Deserialize, PartialEq)]
struct ImmutableSpec {
    scopes: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Account<'a> {
    #[serde(borrow)]
    secrets: Items<'a, ObjectReference>,
}

impl PartialEq for Desired {
    fn eq(&self, other: &Self) -> bool {
        (&self.id, self.digest, &self.annotations) == (&other.id, other.digest, &other.annotations)
    }
}

impl Desired {
    pub fn new(owner: &Owner, id: Id, object: impl Serialize) -> Self {
        let mut fields = json!(object);
        fields["metadata"]["name"] = id.name.as_str().into();
        fields["metadata"]["namespace"] = id.namespace.as_str().into();
        let fields = Arc::new(Object::of(&fields));
        Self {
            digest: digest(id.kind, &fields),
            id,
            owner: owner.clone(),
            annotations: Annotations::new(),
            fields,
        }
    }

    pub fn annotated(self, annotations: Annotations) -> Self {
        Self {
            annotations,
            ..self
        }
    }

    /// One that gives access and is being deleted does not match: a tenant's finalizer could keep it so for ever.
    pub fn matches(&self, cached: &CachedObject) -> bool {
        cached.owner.as_ref() == Some(&self.owner)
            && !(cached.terminating && self.id.kind.gives_access())
            && cached.digest == self.digest
    }

    /// Empty unless it is a ResourceQuota.
    pub fn quota(&self) -> Quota {
        Quota::of(&self.fields)
    }

    /// With a version, it replaces only the object that has that version.
    pub fn manifest(&self, version: Option<u64>) -> Value {
        let resource_version = version.map(|version| version.to_string());
        self.with_metadata(ObjectMeta {
            name: Some(self.id.name.clone()),
            resource_version,
            ..Default::default()
        })
    }

    pub fn needs_recreating(&self, live: &Object) -> bool {
        live.decode::<Immutable>() != self.fields.decode()
            || (self.id.kind.gives_access() && live.metadata.deletion_timestamp.is_some())
    }

    /// `live` with our fields put right. What others added to it stays.
    pub fn merged(&self, live: &Object) -> Value {
        let mut merged = self.with_metadata(live.metadata.clone());
        for (field, value) in live.decode::<BTreeMap<String, &RawValue>>() {
            if merged.get(&field).is_none() {
                merged[field] = json!(value);
            }
        }
        if self.id.kind == Kind::ServiceAccount && self.id.is_eponymous() {
            let mut secrets: Vec<_> = self.fields.decode::<Account>().secrets.iter().collect();
            let ours = secrets.clone();
            secrets.extend(
                live.decode::<Account>()
                    .secrets
                    .iter()
                    .filter(|secret| !ours.contains(secret)),
            );
            merged["secrets"] = json!(secrets);
        }
        merged
    }

    fn with_metadata(&self, mut metadata: ObjectMeta) -> Value {
        let labels = metadata.labels.get_or_insert_default();
        labels.remove(label::GROUP);
        labels.extend(self.owner.labels());
        labels.extend(self.fields.metadata.labels.clone().unwrap_or_default());
        if !self.annotations.is_empty() {
            metadata
                .annotations
                .get_or_insert_default()
                .extend(self.annotations.clone());
        }
        let mut manifest: Value = self.fields.decode();
        manifest["metadata"] = json!(metadata);
        manifest
    }
}
