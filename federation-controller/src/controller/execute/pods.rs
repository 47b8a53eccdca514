//! Reads pods and claims afresh, and makes them go.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Selector, Webhook, Workload};
use crate::request::{Api, Error, Result, Write, Writer, found};
use crate::runtime::failure::Cause;

/// Fills the workloads, which are by namespace. `scope` is the one namespace to read, or empty for all.
pub async fn list(
    api: Api<'_>,
    scope: &str,
    mut workloads: BTreeMap<String, Workload>,
) -> Result<BTreeMap<String, Workload>> {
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
        .filter(|(home, _)| workloads.contains_key(*home))
        .collect();
    let mut selectors = BTreeMap::<_, Vec<_>>::new();
    for (home, name) in services {
        let service = api.get(&Kind::Service.within(home, name)).await?;
        selectors
            .entry(home)
            .or_default()
            .extend(service.as_ref().map(Selector::of));
    }
    if workloads.values().any(Workload::needs_claims) {
        let add_claim = |claim: Object| {
            if let Some(workload) = workloads.get_mut(claim.namespace()) {
                workload.add_claim(&claim);
            }
        };
        found(api.each(Kind::ResourceClaim, scope, "", add_claim).await)?;
    }
    let add_pod = |pod: Object| {
        if let Some(workload) = workloads.get_mut(pod.namespace()) {
            workload.add_pod(
                &pod,
                selectors.get(pod.namespace()).map_or(&[], Vec::as_slice),
            );
        }
    };
    api.each(Kind::Pod, scope, "", add_pod).await?;
    Ok(workloads)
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
