//! What the site's admission made of the controller's writes. Writing the same again would only give the same again.

use std::time::Instant;

use kube::core::ObjectMeta;
use serde_json::Value;

use super::cached::CachedObject;
use super::namespace::{Field, Namespace};

/// An object that was stored otherwise than it was sent.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub sent: u64,
    pub stored: u64,
    /// When to try again, if what was stored will not do.
    pub until: Option<Instant>,
}

impl Admitted {
    /// The object as a plan should see it: as it was sent, for as long as it is as it was stored.
    pub fn view(&self, cached: &CachedObject, now: Instant) -> Option<CachedObject> {
        let holds = cached.digest == self.stored && self.until.is_none_or(|until| now < until);
        holds.then(|| CachedObject {
            digest: self.sent,
            ..cached.clone()
        })
    }
}

/// Likewise one label or annotation of a namespace.
#[derive(Clone, Debug)]
pub struct Override {
    pub field: Field,
    pub key: String,
    sent: Option<String>,
    stored: Option<String>,
}

impl Override {
    /// The marks of a write that were not stored so. The controller's own record is never given up.
    pub fn all(sent: &Value, stored: &ObjectMeta) -> Vec<Self> {
        let marks = Field::BOTH.into_iter().flat_map(|field| {
            sent[field.name()]
                .as_object()
                .into_iter()
                .flatten()
                .map(move |mark| (field, mark))
        });
        let changed = marks.filter(|(field, (key, value))| {
            !key.starts_with("slateci.io/") && field.read(stored, key) != value.as_str()
        });
        let note = |(field, (key, value)): (Field, (&String, &Value))| Self {
            field,
            key: key.clone(),
            sent: value.as_str().map(Into::into),
            stored: field.read(stored, key).map(Into::into),
        };
        changed.map(note).collect()
    }

    pub fn apply(&self, namespace: &mut Namespace) {
        if namespace.get(self.field, &self.key) == self.stored.as_deref() {
            namespace.set(self.field, &self.key, self.sent.as_deref());
        }
    }
}
