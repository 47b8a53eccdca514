//! One reconcile of one owner, and the two gates that each of its writes must pass.
//!
//! The cache decides only whether there is anything to do. The first write of a pass that rests on
//! the cache fails with [`Error::Unverified`], and the pass is made again on fresh reads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use kube::core::DynamicObject;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cache::Scene;
use super::context::{Context, Desk};
use super::error::{Error, Result};
use super::requests::Write;
use crate::api::names::FINALIZER;
use crate::plan::address::Id;
use crate::plan::observed::{Meta, Part};
use crate::plan::ownership::Owner;

pub struct Session {
    pub context: Arc<Context>,
    pub owner: Owner,
    verified: AtomicBool,
    /// Whether the pass has asked the budget for anything.
    asked: AtomicBool,
    /// The `Cluster` or `ClusterNS` as the pass saw it, moved on by the pass's own writes.
    subject: Mutex<Option<Meta>>,
    /// Likewise the version of its namespace.
    namespace_version: Mutex<Option<String>>,
}

impl Session {
    pub fn new(context: Arc<Context>, owner: Owner) -> Self {
        Self {
            context,
            owner,
            verified: false.into(),
            asked: false.into(),
            subject: Mutex::default(),
            namespace_version: Mutex::default(),
        }
    }

    /// Starts a pass.
    pub fn begin(&self) -> Scene {
        let scene = self.scene();
        self.asked.store(false, Relaxed);
        *self.subject.lock() = match self.owner.group {
            Some(_) => scene.group.as_ref().map(|group| group.meta.clone()),
            None => scene.cluster.as_ref().map(|cluster| cluster.meta.clone()),
        };
        *self.namespace_version.lock() = scene.namespace.as_ref().map(|namespace| namespace.meta.version.clone());
        scene
    }

    pub fn scene(&self) -> Scene {
        self.context.cache.lock().scene(&self.owner)
    }

    pub fn desk(&self) -> Arc<Desk> {
        self.context.desks.lock().entry(self.owner.federation.clone()).or_default().clone()
    }

    pub fn subject(&self) -> Option<Meta> {
        self.subject.lock().clone()
    }

    pub fn namespace_version(&self) -> Option<String> {
        self.namespace_version.lock().clone()
    }

    pub fn part(&self, id: &Id) -> Option<Arc<Part>> {
        self.context.cache.lock().part(id)
    }

    pub fn knows_credentials(&self) -> bool {
        self.context.cache.lock().knows_credentials(&self.owner.federation)
    }

    pub fn revisit_after(&self, delay: Duration) {
        self.context.queue.add_after(self.owner.clone(), delay);
    }

    /// Reads the objects that decide what this owner is given.
    pub async fn verify(&self) -> Result<()> {
        let (desk, system) = (self.desk(), Owner::system(&self.owner.federation));
        let own = async { if self.owner.group.is_some() { self.read(&self.owner).await } else { Ok(()) } };
        tokio::try_join!(desk.reads.share(self.read(&system)), own)?;
        self.set_verified();
        Ok(())
    }

    async fn read(&self, owner: &Owner) -> Result<()> {
        let ids = [owner.id(), owner.namespace_id()];
        futures::future::try_join_all(ids.iter().map(|id| self.context.get(id))).await.map(drop)
    }

    /// For a pass whose conditional writes have shown the same as [`Self::verify`] would.
    pub fn set_verified(&self) {
        self.verified.store(true, Relaxed);
    }

    pub fn set_asked(&self) {
        self.asked.store(true, Relaxed);
    }

    pub fn has_asked(&self) -> bool {
        self.asked.load(Relaxed)
    }

    pub fn require_verified(&self) -> Result<()> {
        self.verified.load(Relaxed).then_some(()).ok_or(Error::Unverified)
    }

    pub async fn write(&self, id: &Id, write: Write) -> Result<DynamicObject> {
        self.require_verified()?;
        self.write_conditional(id, write).await
    }

    /// For a write that itself shows whether what it rests on is current, as one that names a version does.
    pub async fn write_conditional(&self, id: &Id, write: Write) -> Result<DynamicObject> {
        let deadline = self.context.mandate(&self.owner.federation).ok_or(Error::Fenced)?;
        tokio::time::timeout_at(deadline.into(), self.context.write(id, write)).await.map_err(|_| Error::Fenced)?
    }

    /// Patches the `Cluster` or `ClusterNS`, unless it has changed since the pass began.
    pub async fn patch_subject(&self, mut patch: Value) -> Result<()> {
        patch["metadata"]["resourceVersion"] = self.subject().ok_or(Error::Stale)?.version.into();
        let patched = self.write_conditional(&self.owner.id(), Write::Patch(patch)).await?;
        *self.subject.lock() = Some(Meta::of(&patched.metadata));
        Ok(())
    }

    /// Creates the namespace if the pass saw none, or else patches it unless it has changed since.
    pub async fn write_namespace(&self, mut metadata: Value) -> Result<DynamicObject> {
        metadata["name"] = self.owner.name().into();
        let write = match self.namespace_version() {
            None => Write::Create(json!({"metadata": metadata})),
            Some(version) => {
                metadata["resourceVersion"] = version.into();
                Write::Patch(json!({"metadata": metadata}))
            }
        };
        let written = self.write(&self.owner.namespace_id(), write).await?;
        self.namespace_version.lock().clone_from(&written.metadata.resource_version);
        Ok(written)
    }

    /// Adds the finalizer. It comes before the namespace, which could otherwise be left behind.
    pub async fn hold(&self) -> Result<()> {
        let Some(mut meta) = self.subject().filter(|meta| !meta.is_held()) else { return Ok(()) };
        meta.finalizers.push(FINALIZER.into());
        self.patch_subject(json!({"metadata": {"finalizers": meta.finalizers}})).await
    }

    /// Removes the finalizer.
    pub async fn let_go(&self) -> Result<()> {
        let Some(mut meta) = self.subject().filter(Meta::is_held) else { return Ok(()) };
        self.require_verified()?;
        meta.finalizers.retain(|finalizer| finalizer != FINALIZER);
        self.patch_subject(json!({"metadata": {"finalizers": meta.finalizers}})).await
    }
}
