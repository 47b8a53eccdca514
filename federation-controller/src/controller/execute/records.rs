//! Writes to an owner and to its namespace, each on the condition that nobody else has written since the snapshot.

use std::time::Duration;

use kube::core::ObjectMeta;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::api::names::FINALIZER;
use crate::plan::decide::missing_keep_marks;
use crate::plan::observed::{Meta, Override, Snapshot};
use crate::plan::rules::deletion::Doomed;
use crate::request::{Api, Error, Result, Write, Writer};

/// The longest wait for the watch to show a namespace that was just made.
const ECHO: Duration = Duration::from_millis(20);
/// How much longer the API server's own watch may take. A longer pause adds to the median, and does not shorten the tail.
const SETTLE: Duration = Duration::from_millis(1);

pub struct Records<'a> {
    pub snapshot: &'a Snapshot,
    /// The versions of the snapshot, moved on by the writes here.
    owner_version: Mutex<Option<String>>,
    namespace_version: Mutex<Option<String>>,
}

impl<'a> Records<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            owner_version: Mutex::new(snapshot.subject().map(|subject| subject.version.clone())),
            namespace_version: Mutex::new(
                snapshot
                    .namespace
                    .as_ref()
                    .map(|namespace| namespace.meta.version.clone()),
            ),
        }
    }

    pub async fn patch_owner(&self, writer: Writer<'_>, mut patch: Value) -> Result<()> {
        let mut version = self.owner_version.lock().await;
        patch["metadata"]["resourceVersion"] = version.clone().ok_or(Error::Stale)?.into();
        *version = writer
            .write(&self.snapshot.owner.id(), Write::Patch(patch))
            .await?
            .metadata
            .resource_version;
        Ok(())
    }

    /// A `Cluster` gets the marks that keep Helm from deleting it in the same write.
    pub async fn add_finalizer(&self, writer: Writer<'_>) -> Result<()> {
        let mut finalizers = self.other_finalizers(writer.api).await?;
        finalizers.push(FINALIZER.into());
        let mut patch = json!({"metadata": {"finalizers": finalizers}});
        if let Some(marks) = missing_keep_marks(self.snapshot) {
            patch["metadata"]["annotations"] = marks;
        }
        self.patch_owner(writer, patch).await
    }

    pub async fn remove_finalizer(&self, writer: Writer<'_>) -> Result<()> {
        let finalizers = self.other_finalizers(writer.api).await?;
        self.patch_owner(writer, json!({"metadata": {"finalizers": finalizers}}))
            .await
    }

    /// The cache does not keep their names. If they are not the snapshot's, the patch fails on its version.
    async fn other_finalizers(&self, api: Api<'_>) -> Result<Vec<String>> {
        if self
            .snapshot
            .subject()
            .is_none_or(|subject| !subject.has_other_finalizers)
        {
            return Ok(Vec::new());
        }
        let live = api
            .get_meta(&self.snapshot.owner.id())
            .await?
            .ok_or(Error::Stale)?;
        Ok(live
            .finalizers
            .into_iter()
            .flatten()
            .filter(|name| name != FINALIZER)
            .collect())
    }

    pub async fn create_namespace(&self, writer: Writer<'_>, mut metadata: Value) -> Result<()> {
        let id = self.snapshot.owner.namespace_id();
        metadata["name"] = id.name.as_str().into();
        let stored = writer
            .write(&id, Write::Create(json!({"metadata": metadata})))
            .await?
            .metadata;
        self.note_overrides(writer.api, &metadata, &stored);
        let version = Meta::of(&stored).version;
        let number = version.parse().unwrap_or_default();
        *self.namespace_version.lock().await = Some(version);
        // Admission sleeps 50 ms on a write to a namespace that its own watch has not shown yet.
        let _ = tokio::time::timeout(
            ECHO,
            writer
                .api
                .cache
                .until(|cache| cache.namespaces.watched() >= number),
        )
        .await;
        tokio::time::sleep(SETTLE).await;
        Ok(())
    }

    pub async fn mark_namespace(&self, writer: Writer<'_>, mut metadata: Value) -> Result<()> {
        let mut version = self.namespace_version.lock().await;
        metadata["resourceVersion"] = version.clone().ok_or(Error::Stale)?.into();
        let patch = Write::Patch(json!({"metadata": metadata}));
        let stored = writer
            .write(&self.snapshot.owner.namespace_id(), patch)
            .await?
            .metadata;
        self.note_overrides(writer.api, &metadata, &stored);
        *version = stored.resource_version;
        Ok(())
    }

    fn note_overrides(&self, api: Api<'_>, sent: &Value, stored: &ObjectMeta) {
        let name = self.snapshot.owner.name();
        let mut cache = api.cache.lock();
        let mut overrides = cache.overrides.remove(name).unwrap_or_default();
        overrides.retain(|earlier| sent[earlier.field.name()].get(&earlier.key).is_none());
        overrides.extend(Override::all(sent, stored));
        if !overrides.is_empty() {
            cache.overrides.insert(name.into(), overrides);
        }
    }

    /// The preconditions fail if the namespace was replaced, or if an admin has just taken our marks off.
    pub async fn delete_namespace(&self, writer: Writer<'_>, namespace: &Doomed) -> Result<()> {
        let preconditions = json!({"uid": namespace.meta.uid, "resourceVersion": *self.namespace_version.lock().await});
        writer
            .write(
                &self.snapshot.owner.namespace_id(),
                Write::Delete(preconditions),
            )
            .await?;
        tracing::info!("deleting the namespace");
        Ok(())
    }

    pub async fn check_namespace_unchanged(&self, api: Api<'_>) -> Result<()> {
        let live = api
            .get_meta(&self.snapshot.owner.namespace_id())
            .await?
            .and_then(|meta| meta.resource_version);
        (live == *self.namespace_version.lock().await)
            .then_some(())
            .ok_or(Error::Stale)
    }
}
