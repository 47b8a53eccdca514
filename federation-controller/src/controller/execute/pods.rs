//! Makes pods and claims go.

use serde_json::json;

use crate::plan::address::Id;
use crate::request::{Error, Result, Write, Writer, found};
use crate::runtime::failure::Cause;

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
