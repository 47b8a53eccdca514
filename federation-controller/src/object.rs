//! An object of any kind: its metadata, and its JSON as text.
//!
//! A tenant can fill an object with a megabyte of small fields, and as a tree those take a hundred times that. So each
//! reader decodes a type of its own that has only the fields it needs, and keeps long lists as [`Items`].

use std::any::type_name;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};
use kube::core::ObjectMeta;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tracing::warn;

/// Longer than any name that Kubernetes takes.
pub const LONGEST_NAME: usize = 330;

static UNREADABLE: AtomicU64 = AtomicU64::new(0);
thread_local! {
    static UNREADABLE_ON_THREAD: Cell<u64> = const { Cell::new(0) };
}

/// How often this process has failed to decode something whose form the API server should have checked.
pub fn unreadable_count() -> u64 {
    UNREADABLE.load(Ordering::Relaxed)
}

/// Runs `read`, and says whether it could decode all that it tried to.
pub fn read_whole<T>(read: impl FnOnce() -> T) -> (T, bool) {
    let before = UNREADABLE_ON_THREAD.get();
    let value = read();
    (value, UNREADABLE_ON_THREAD.get() == before)
}

/// Logs and counts a failure. The error's own text is left out, since it can quote a Secret.
fn noted<T>(decoded: serde_json::Result<T>, of: Option<&Object>) -> Option<T> {
    if let Err(error) = &decoded {
        UNREADABLE.fetch_add(1, Ordering::Relaxed);
        UNREADABLE_ON_THREAD.set(UNREADABLE_ON_THREAD.get() + 1);
        warn!(
            namespace = of.map(Object::namespace),
            name = of.map(|object| abridged(object.name())),
            expected = type_name::<T>(),
            column = error.column(),
            "part of an object cannot be read"
        );
    }
    decoded.ok()
}

#[derive(Clone, Debug)]
pub struct Object {
    /// Without `managedFields`, which are half of the JSON. An update that leaves them out keeps them.
    pub metadata: ObjectMeta,
    json: Box<RawValue>,
}

#[derive(Deserialize)]
struct Head {
    #[serde(default, with = "MetadataFields")]
    metadata: ObjectMeta,
}

#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
struct MetadataFields {
    annotations: Option<BTreeMap<String, String>>,
    creation_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    generate_name: Option<String>,
    generation: Option<i64>,
    labels: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
    name: Option<String>,
    namespace: Option<String>,
    owner_references: Option<Vec<OwnerReference>>,
    resource_version: Option<String>,
    self_link: Option<String>,
    uid: Option<String>,
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { metadata, json })
    }
}

impl Object {
    pub fn of(manifest: &impl Serialize) -> Self {
        let json = serde_json::to_string(manifest).expect("a manifest has only text for keys");
        serde_json::from_str(&json).expect("a manifest is an object")
    }

    pub fn try_decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.json())
    }

    /// For fields whose form the API server has checked. If they cannot be read all the same, this gives the default, and
    /// [`read_whole`] tells of that.
    pub fn decode<'a, T: Deserialize<'a> + Default>(&'a self) -> T {
        noted(self.try_decode(), Some(self)).unwrap_or_default()
    }

    pub fn try_spec<'a, T: Deserialize<'a> + Default>(&'a self) -> serde_json::Result<T> {
        #[derive(Deserialize)]
        struct WithSpec<T> {
            spec: Option<T>,
        }
        Ok(self.try_decode::<WithSpec<T>>()?.spec.unwrap_or_default())
    }

    pub fn spec<'a, T: Deserialize<'a> + Default>(&'a self) -> T {
        noted(self.try_spec(), Some(self)).unwrap_or_default()
    }

    pub fn status<'a, T: Deserialize<'a> + Default>(&'a self) -> T {
        #[derive(Default, Deserialize)]
        struct WithStatus<T> {
            status: Option<T>,
        }
        self.decode::<WithStatus<T>>().status.unwrap_or_default()
    }

    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn version(&self) -> &str {
        self.metadata
            .resource_version
            .as_deref()
            .unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }
}

/// A list whose items are decoded one at a time. One that cannot be read is left out, and [`read_whole`] tells of that.
pub struct Items<'a, T>(Vec<&'a RawValue>, PhantomData<T>);

impl<T> Default for Items<'_, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<'de: 'a, 'a, T> Deserialize<'de> for Items<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(
            Option::deserialize(deserializer)?.unwrap_or_default(),
            PhantomData,
        ))
    }
}

impl<'a, T: Deserialize<'a>> Items<'a, T> {
    pub fn iter(&self) -> impl Iterator<Item = T> + use<'_, 'a, T> {
        self.0
            .iter()
            .filter_map(|item| noted(serde_json::from_str(item.get()), None))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A tenant's text, cut to a size that may be kept. Texts that differ still do.
pub fn abridged(text: &str) -> String {
    if text.len() <= LONGEST_NAME {
        return text.into();
    }
    format!(
        "{}…{}",
        &text[..text.floor_char_boundary(100)],
        checksum(text)
    )
}

/// Sixteen hexadecimal digits, the same in every release.
pub fn checksum(text: &str) -> String {
    Sha256::digest(text)[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
