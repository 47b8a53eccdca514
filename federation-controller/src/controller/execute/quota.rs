//! Puts a quota in force where its use is known, with no long wait for the controller manager to count it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::timeout;

use super::objects;
use super::records::Records;
use crate::api::Resources;
use crate::cache::{Cache, Feed};
use crate::plan::desired::object::Desired;
use crate::plan::observed::Quota;
use crate::plan::rules::ownership::Guard;
use crate::request::{Result, Write, Writer};

const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The controller manager writes a new quota's status too. If both write it, one request is wasted and slows the other.
/// So the manager gets the time of two requests, unless it `was_late` with the last quota. What is urgent never waits.
pub async fn make(
    writer: Writer<'_>,
    records: &Records<'_>,
    desired: &Desired,
    used: &Resources,
    was_late: &AtomicBool,
) -> Result<()> {
    let id = &desired.id;
    let cache = writer.api.cache;
    let started = Instant::now();
    let quota = objects::apply(writer, records, desired, &Guard::ByName).await?;
    let key = (id.name.clone(), id.namespace.clone());
    let made = quota.version().parse().ok();
    let is_counted = |cache: &Cache| cache.version(&Feed::of(id), &key) > made;
    if !writer.api.is_urgent && !was_late.load(Relaxed) {
        let patience = LONGEST_WAIT.min(2 * started.elapsed());
        if timeout(patience, cache.until(is_counted)).await.is_ok() {
            return Ok(());
        }
    }

    let hard = Quota::of(&quota).hard;
    let body = json!({"metadata": quota.metadata, "spec": {"hard": hard}, "status": {"hard": hard, "used": used}});
    let written = writer.write(id, Write::ReplaceStatus(body)).await;
    was_late.store(written.is_ok(), Relaxed);
    match written {
        // The manager was first. The next plan needs its count, which the watch may have brought.
        Err(error) if error.is_conflict() => {
            if !is_counted(&cache.lock()) {
                writer.api.get(id).await?;
            }
            Ok(())
        }
        written => written.map(drop),
    }
}
