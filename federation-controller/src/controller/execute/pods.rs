//! Reads a namespace's pods afresh, and evicts them.

use std::collections::BTreeSet;

use serde_json::json;

use crate::api::names::LIMITS;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{ActivePod, Selector, Snapshot, Webhook};
use crate::request::{Api, Error, Result, Write, Writer};
use crate::runtime::failure::Cause;

pub async fn list(api: Api<'_>, snapshot: &Snapshot) -> Result<Vec<ActivePod>> {
    let namespace = snapshot.owner.name();
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        api.each(kind, "", "", |configuration| webhooks.extend(Webhook::all_in(&configuration))).await?;
    }
    let services: BTreeSet<_> =
        webhooks.iter().filter_map(Webhook::service).filter(|(home, _)| *home == namespace).collect();
    let mut selectors = Vec::new();
    for (_, name) in services {
        selectors.extend(api.get(&Kind::Service.within(namespace, name)).await?.as_ref().map(Selector::of));
    }
    let is_limited = |name: &str| snapshot.quota(LIMITS).is_some_and(|quota| quota.hard.contains_key(name));
    let mut pods = Vec::new();
    api.each(Kind::Pod, namespace, "", |pod| pods.extend(ActivePod::of(&pod, &selectors, is_limited))).await?;
    Ok(pods)
}

/// Says whether this call has made the pod go.
pub async fn evict(writer: Writer<'_>, id: &Id, uid: &str, grace: i64, force: bool) -> Result<bool> {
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
