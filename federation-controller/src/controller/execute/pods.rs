//! Reads a namespace's pods afresh, and evicts them.

use std::collections::BTreeSet;

use serde_json::json;

use crate::controller::request::{Api, Error, Result, Write, Writer};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Occupant, webhook_services};
use crate::runtime::failure::Cause;

pub async fn list(api: Api<'_>, namespace: &str) -> Result<Vec<Occupant>> {
    let (mut names, mut services, mut pods) = (BTreeSet::new(), Vec::new(), Vec::new());
    for kind in [Kind::ValidatingWebhookConfiguration, Kind::MutatingWebhookConfiguration] {
        api.each(kind, "", "", |configuration| names.extend(webhook_services(&configuration, namespace))).await?;
    }
    for name in names {
        services.extend(api.get(&Kind::Service.within(namespace, &name)).await?);
    }
    api.each(Kind::Pod, namespace, "", |pod| pods.extend(Occupant::of(&pod, &services))).await?;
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
