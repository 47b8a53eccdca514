//! An object as it should be, and how a live one is compared with it.

use std::sync::Arc;

use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::names;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Part, digest, items};
use crate::plan::owner::Owner;

#[derive(Clone, Debug, PartialEq)]
pub struct Desired {
    pub id: Id,
    pub owner: Owner,
    annotations: Value,
    /// The top-level fields that the controller sets. A reconcile keeps a copy of each step that it has tried.
    fields: Arc<Value>,
}

impl Desired {
    pub fn new(owner: &Owner, id: Id, object: impl Serialize) -> Self {
        let mut fields = json!(object);
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| key != "metadata"));
        Self { id, owner: owner.clone(), annotations: Value::Null, fields: fields.into() }
    }

    pub fn annotated(self, annotations: Value) -> Self {
        Self { annotations, ..self }
    }

    /// One that gives access and is being deleted does not match: a tenant's finalizer could keep it so for ever.
    pub fn matches(&self, part: &Part) -> bool {
        part.owner.as_ref() == Some(&self.owner)
            && !(part.terminating && self.id.kind.gives_access())
            && part.digest == self.digest()
    }

    pub fn digest(&self) -> u64 {
        digest(self.id.kind, self.id.is_eponymous(), &self.fields)
    }

    pub fn manifest(&self) -> Value {
        let mut manifest = Value::clone(&self.fields);
        manifest["metadata"] =
            json!({"name": self.id.name, "labels": self.owner.labels(), "annotations": self.annotations});
        manifest
    }

    /// Whether `live` differs in a field that Kubernetes does not let anyone change.
    pub fn needs_recreating(&self, live: &DynamicObject) -> bool {
        let differs = |pointer| live.data.pointer(pointer) != self.fields.pointer(pointer);
        ["/roleRef", "/type", "/spec/scopes"].into_iter().any(differs)
            || (self.id.kind.gives_access() && live.metadata.deletion_timestamp.is_some())
            || (self.id.kind == Kind::Secret && live.data["immutable"] == true)
    }

    /// `live` with our fields put right. What others added to its metadata stays.
    pub fn merged(&self, mut live: DynamicObject) -> Value {
        live.labels_mut().remove(names::label::GROUP);
        let listed: Vec<_> =
            items(&live.data["secrets"]).filter(|secret| **secret != self.fields["secrets"][0]).cloned().collect();
        let mut merged = json!(live);
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            merged[key] = value.clone();
        }
        if let Some(secrets) =
            merged.get_mut("secrets").and_then(Value::as_array_mut).filter(|_| self.id.is_eponymous())
        {
            secrets.extend(listed);
        }
        for (field, own) in [("labels", &json!(self.owner.labels())), ("annotations", &self.annotations)] {
            own.as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| merged["metadata"][field][key] = value.clone());
        }
        merged
    }
}
