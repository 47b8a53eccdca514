//! Makes one object as it should be, or makes it go.

use std::time::Instant;

use serde_json::json;

use super::records::Records;
use crate::object::Object;
use crate::plan::address::Id;
use crate::plan::desired::object::Desired;
use crate::plan::observed::{Admitted, CachedObject, Meta};
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::{Guard, foreign};
use crate::plan::step::LOOSENED_RETRY;
use crate::request::{Error, Result, Write, Writer, found};
use crate::runtime::failure::Cause;

pub async fn apply(
    writer: Writer<'_>,
    records: &Records<'_>,
    desired: &Desired,
    guard: &Guard,
) -> Result<Object> {
    let stored = store(writer, records, desired, guard).await?;
    let cached = CachedObject::of(desired.id.kind, &stored);
    if cached.digest != desired.digest {
        let is_loosened = cached
            .quota()
            .is_some_and(|quota| !quota.laxer_than(&desired.quota().hard).is_empty());
        let until = is_loosened.then(|| Instant::now() + LOOSENED_RETRY);
        let admitted = Admitted {
            sent: desired.digest,
            stored: cached.digest,
            until,
        };
        writer
            .api
            .cache
            .lock()
            .admitted
            .insert(desired.id.clone(), admitted);
    }
    Ok(stored)
}

async fn store(
    writer: Writer<'_>,
    records: &Records<'_>,
    desired: &Desired,
    guard: &Guard,
) -> Result<Object> {
    let id = &desired.id;
    if records.snapshot.cached(id).is_none() {
        match writer
            .write(id, Write::Create(desired.manifest(None)))
            .await
        {
            Err(error) if error.is(Cause::AlreadyExists) => {}
            created => return created,
        }
    }
    if let Some(cached) = records
        .snapshot
        .cached(id)
        .filter(|cached| is_replaceable(desired, cached))
    {
        check_raise(writer, records, desired, cached).await?;
        match writer
            .write(id, Write::Replace(desired.manifest(cached.bare_version)))
            .await
        {
            Err(error) if error.is_conflict() || error.is(Cause::NotFound) => {}
            replaced => return replaced,
        }
    }
    let live = writer.api.get(id).await?.ok_or(Error::Stale)?;
    let cached = CachedObject::of(id.kind, &live);
    if !guard.admits(&desired.owner, &cached) {
        return Err(foreign(id).into());
    }
    if desired.needs_recreating(&live) {
        drop(live);
        remove(writer, id, Some(&cached.uid)).await?;
        return writer
            .write(id, Write::Create(desired.manifest(None)))
            .await;
    }
    check_raise(writer, records, desired, &cached).await?;
    writer
        .write(id, Write::Replace(desired.merged(&live)))
        .await
}

/// Whether a read could show nothing that has to stay, or that cannot be changed.
fn is_replaceable(desired: &Desired, cached: &CachedObject) -> bool {
    !desired.id.kind.gives_access()
        && cached.bare_version.is_some()
        && cached
            .quota()
            .is_none_or(|quota| quota.scopes == desired.quota().scopes)
}

/// Another replica may have cut the grant since this plan was made. If it does so after this check, its write of the
/// ResourceQuota conflicts with ours or comes after it.
async fn check_raise(
    writer: Writer<'_>,
    records: &Records<'_>,
    desired: &Desired,
    before: &CachedObject,
) -> Result<()> {
    if before
        .quota()
        .is_some_and(|before| !desired.quota().laxer_than(&before.hard).is_empty())
    {
        records.check_namespace_unchanged(writer.api).await?;
    }
    Ok(())
}

pub async fn delete(writer: Writer<'_>, owner: &Owner, id: &Id, guard: &Guard) -> Result<()> {
    match guard {
        Guard::ByName => remove(writer, id, None).await,
        Guard::Uid(uid) => remove(writer, id, Some(uid)).await,
        _ => match writer
            .api
            .get(id)
            .await?
            .map(|live| CachedObject::of(id.kind, &live))
        {
            Some(cached) if guard.admits(owner, &cached) => {
                remove(writer, id, Some(&cached.uid)).await
            }
            _ => Ok(()),
        },
    }
}

/// A binding works for as long as it exists, so a tenant's finalizer must not keep it.
async fn remove(writer: Writer<'_>, id: &Id, uid: Option<&str>) -> Result<()> {
    let left = found(writer.write(id, Write::Delete(json!({"uid": uid}))).await)?
        .map(|left| Meta::of(&left.metadata));
    if let Some(left) = left
        .filter(|left| id.kind.gives_access() && (left.has_other_finalizers || left.has_finalizer))
    {
        found(
            writer
                .write(
                    id,
                    Write::Patch(json!({"metadata": {"uid": left.uid, "finalizers": null}})),
                )
                .await,
        )?;
    }
    Ok(())
}
