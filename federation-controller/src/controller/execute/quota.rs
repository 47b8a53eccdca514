//! Puts a quota in force where its use is known, with no wait for the controller manager to count it.

use serde_json::json;

use super::objects;
use super::records::Records;
use crate::api::Resources;
use crate::cache::Feed;
use crate::plan::desired::object::Desired;
use crate::plan::observed::Quota;
use crate::plan::rules::ownership::Guard;
use crate::request::{Result, Write, Writer};

pub async fn make(
    writer: Writer<'_>,
    records: &Records<'_>,
    desired: &Desired,
    used: &Resources,
) -> Result<()> {
    let id = &desired.id;
    let quota = objects::apply(writer, records, desired, &Guard::ByName).await?;
    let hard = Quota::of(&quota).hard;
    let body = json!({"metadata": quota.metadata, "spec": {"hard": hard}, "status": {"hard": hard, "used": used}});
    match writer.write(id, Write::ReplaceStatus(body)).await {
        // The controller manager was first. The next plan needs its count, which the watch may have brought.
        Err(error) if error.is_conflict() => {
            let known = writer
                .api
                .cache
                .lock()
                .version(&Feed::of(id), &(id.name.clone(), id.namespace.clone()));
            if known <= quota.version().parse().ok() {
                writer.api.get(id).await?;
            }
            Ok(())
        }
        written => written.map(drop),
    }
}
