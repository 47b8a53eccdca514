//! Reads a namespace's pods and claims afresh, and makes them go.

use std::collections::BTreeSet;

use serde_json::json;

use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Selector, Snapshot, Webhook, Workload};
use crate::request::{Api, Error, Result, Write, Writer, found};
use crate::runtime::failure::Cause;

pub async fn list(api: Api<'_>, snapshot: &Snapshot) -> Result<Workload> {
    let namespace = snapshot.owner.name();
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        api.each(kind, "", "", |configuration| {
            webhooks.extend(Webhook::all_in(&configuration))
        })
        .await?;
    }
    let services: BTreeSet<_> = webhooks
        .iter()
        .filter_map(Webhook::service)
        .filter(|(home, _)| *home == namespace)
        .collect();
    let mut selectors = Vec::new();
    for (_, name) in services {
        selectors.extend(
            api.get(&Kind::Service.within(namespace, name))
                .await?
                .as_ref()
                .map(Selector::of),
        );
    }
    let mut workload = Workload::new(snapshot.limits_with_spare().hard.keys(), snapshot.aliases());
    if workload.needs_claims() {
        found(
            api.each(Kind::ResourceClaim, namespace, "", |claim| {
                workload.add_claim(&claim)
            })
            .await,
        )?;
    }
    api.each(Kind::Pod, namespace, "", |pod| {
        workload.add_pod(&pod, &selectors)
    })
    .await?;
    Ok(workload)
}

/// Says whether this call has made the pod go.
pub async fn evict(
    writer: Writer<'_>,
    id: &Id,
    uid: &str,
    grace: i64,
    force: bool,
) -> Result<bool> {
    let options = json!({"preconditions": {"uid": uid}, "gracePeriodSeconds": grace});
    let is_gone = |error: &Error| error.is(Cause::NotFound) || error.is(Cause::Conflict);
    // Two budgets on one pod get a 500, so a tenant's refusal is not only a 429.
    let answer = match writer.write(id, Write::Evict(options.clone())).await {
        Err(error @ Error::Request { .. }) if force && !is_gone(&error) => {
            writer.write(id, Write::DeleteWith(options)).await
        }
        answer => answer,
    };
    match answer {
        Ok(_) => Ok(true),
        Err(error) if is_gone(&error) || error.is(Cause::DisruptionBudget) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Says whether this call has made the claim go. It is charged for as long as it exists, so a tenant's finalizer must not keep it.
pub async fn delete_claim(writer: Writer<'_>, id: &Id, version: &str) -> Result<bool> {
    let left = match writer
        .write(id, Write::Delete(json!({"resourceVersion": version})))
        .await
    {
        Err(error) if error.is(Cause::NotFound) || error.is(Cause::Conflict) => return Ok(false),
        left => left?.metadata,
    };
    if left
        .finalizers
        .is_some_and(|finalizers| !finalizers.is_empty())
    {
        let patch =
            json!({"metadata": {"resourceVersion": left.resource_version, "finalizers": null}});
        found(writer.write(id, Write::Patch(patch)).await)?;
    }
    Ok(true)
}
