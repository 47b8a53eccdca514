//! Closes and restores the RoleBindings that others made in a namespace.

use futures::{StreamExt, stream};
use serde_json::json;

use super::objects;
use super::records::Records;
use crate::api::names::annotation;
use crate::object::{Object, abridged};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{CachedObject, Closing, Holders, Namespace, switched_subjects};
use crate::plan::owner::Owner;
use crate::plan::rules::closing::stuck_record;
use crate::plan::rules::ownership::Guard;
use crate::request::{Error, Result, Write, Writer};
use crate::runtime::failure::Cause;

const AT_ONCE: usize = 8;

/// Each is tried whatever becomes of the others. The cache has only abridged names, so they are listed afresh.
pub async fn switch(writer: Writer<'_>, records: &Records<'_>, closing: &Closing) -> Result<()> {
    confirm_departures(writer, records, closing).await?;
    let owner = &records.snapshot.owner;
    let controller_namespace = &records.snapshot.settings.namespace;
    let mut pending = Vec::new();
    let note = |binding: &Object| {
        if Holders::of(binding, controller_namespace).is_some_and(|holders| !holders.is_as(closing))
        {
            pending.extend(
                binding
                    .metadata
                    .name
                    .as_ref()
                    .map(|name| owner.child(Kind::RoleBinding, name)),
            );
        }
    };
    writer
        .api
        .list_with(Kind::RoleBinding, owner.name(), "", note)
        .await?;
    let tries = stream::iter(pending).map(|id| switch_one(writer, records, id, closing));
    let tried: Vec<_> = tries.buffer_unordered(AT_ONCE).collect().await;
    let stuck: Vec<_> = tried
        .into_iter()
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;
    match stuck_record(
        closing.shut,
        &stuck
            .iter()
            .map(|(name, digest)| (name.as_str(), *digest))
            .collect(),
    ) {
        Some(record) => {
            records
                .mark_namespace(
                    writer,
                    json!({"annotations": {annotation::STUCK_BINDINGS: record}}),
                )
                .await
        }
        None => Ok(()),
    }
}

/// A subject that is removed cannot be restored, so the cache's word that a group has gone is not enough.
async fn confirm_departures(
    writer: Writer<'_>,
    records: &Records<'_>,
    closing: &Closing,
) -> Result<()> {
    for name in &closing.departed {
        let group = Owner::group(&records.snapshot.owner.federation, name);
        let live = writer.api.get(&group.namespace_id()).await?;
        let namespace = live.as_ref().map(Namespace::of);
        if namespace.is_some_and(|it| it.owner == Some(group) && !it.is_terminating()) {
            return Err(Error::Stale);
        }
    }
    Ok(())
}

/// Returns the binding's name and digest if its role is missing, or has rights that the controller lacks.
async fn switch_one(
    writer: Writer<'_>,
    records: &Records<'_>,
    id: Id,
    closing: &Closing,
) -> Result<Option<(String, u64)>> {
    let snapshot = records.snapshot;
    let Some(live) = writer.api.get(&id).await? else {
        return Ok(None);
    };
    let subjects = switched_subjects(&live, closing, &snapshot.settings.namespace);
    let patch = json!({"metadata": {"resourceVersion": live.metadata.resource_version}, "subjects": subjects});
    match writer.write(&id, Write::Patch(patch)).await {
        Err(error)
            if [Cause::Escalation, Cause::NotFound, Cause::Invalid]
                .into_iter()
                .any(|cause| error.is(cause)) =>
        {
            // The controller cannot get the rights in a namespace that is terminating, where the binding is to go in any case.
            if snapshot.owned().is_some_and(|it| it.is_terminating()) {
                let guard = Guard::Uid(live.uid().into());
                objects::delete(writer, &snapshot.owner, &id, &guard).await?;
                return Ok(None);
            }
            Ok(Some((
                abridged(&id.name),
                CachedObject::of(id.kind, &live).digest,
            )))
        }
        written => written.map(|_| None),
    }
}
