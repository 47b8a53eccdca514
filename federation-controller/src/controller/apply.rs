//! Makes one object as it should be, or makes it go. Does nothing if the cache says that it is so.

use kube::core::DynamicObject;
use serde_json::json;

use super::error::{Error, Result};
use super::requests::{Write, found};
use super::session::Session;
use crate::plan::address::{Id, Kind};
use crate::plan::objects::Desired;
use crate::plan::observed::{Meta, Part};
use crate::plan::ownership;

/// Says whether an object that has the name may be changed or deleted.
pub type Mine<'a> = &'a (dyn Fn(&Part) -> bool + Sync);

/// In a namespace of ours, an object with one of our fixed names is ours, whatever its labels.
pub const BY_NAME: Mine<'static> = &|_| true;

impl Session {
    /// Returns the object if it had to be written.
    pub async fn ensure(&self, desired: &Desired, mine: Mine<'_>) -> Result<Option<DynamicObject>> {
        match self.part(&desired.id) {
            Some(part) if is_fine(desired, &part) => Ok(None),
            _ => self.put(desired, mine).await.map(Some),
        }
    }

    /// Writes the object even if the fields that are compared are right.
    pub async fn put(&self, desired: &Desired, mine: Mine<'_>) -> Result<DynamicObject> {
        self.require_verified()?;
        let id = &desired.id;
        if self.part(id).is_none() {
            match self.write(id, Write::Create(desired.manifest())).await {
                Err(error) if error.is_already_exists() => {}
                created => return created,
            }
        }
        let live = self.context.get(id).await?.ok_or(Error::Stale)?;
        let part = Part::of(id.kind, &live);
        if !mine(&part) {
            return Err(ownership::foreign(id).into());
        }
        if desired.needs_recreating(&live) || (part.terminating && gives_access(id.kind)) {
            self.delete(id, &live).await?;
            return self.write(id, Write::Create(desired.manifest())).await;
        }
        if id.kind == Kind::ResourceQuota {
            self.check_grant_stands().await?;
        }
        self.write(id, Write::Replace(desired.merged(live))).await
    }

    pub async fn remove(&self, id: &Id, mine: Mine<'_>) -> Result<()> {
        match self.part(id) {
            Some(part) if mine(&part) && (!part.terminating || gives_access(id.kind)) => self.hunt(id, mine).await,
            _ => Ok(()),
        }
    }

    /// Removes the object even if the cache does not show it, as when a tenant took our labels off.
    pub async fn hunt(&self, id: &Id, mine: Mine<'_>) -> Result<()> {
        self.require_verified()?;
        match self.context.get(id).await? {
            Some(live) if mine(&Part::of(id.kind, &live)) => self.delete(id, &live).await,
            _ => Ok(()),
        }
    }

    /// A binding works for as long as it exists, so a tenant's finalizer must not keep it.
    async fn delete(&self, id: &Id, live: &DynamicObject) -> Result<()> {
        let uid = Meta::of(&live.metadata).uid;
        let left = found(self.write(id, Write::Delete(json!({"uid": uid}))).await)?;
        if gives_access(id.kind) && left.is_some_and(|left| !Meta::of(&left.metadata).finalizers.is_empty()) {
            found(self.write(id, Write::Patch(json!({"metadata": {"uid": uid, "finalizers": null}}))).await)?;
        }
        Ok(())
    }

    /// Another replica may have cut the grant since this pass decided. If it does so after this
    /// read, its write of the ResourceQuota conflicts with ours or comes after it.
    async fn check_grant_stands(&self) -> Result<()> {
        let live = self.context.get_meta(&self.owner.namespace_id()).await?;
        (live.and_then(|meta| meta.resource_version) == self.namespace_version()).then_some(()).ok_or(Error::Stale)
    }
}

fn is_fine(desired: &Desired, part: &Part) -> bool {
    desired.matches(part) && !(part.terminating && gives_access(desired.id.kind))
}

fn gives_access(kind: Kind) -> bool {
    matches!(kind, Kind::RoleBinding | Kind::ClusterRoleBinding | Kind::ServiceAccount | Kind::Secret)
}
