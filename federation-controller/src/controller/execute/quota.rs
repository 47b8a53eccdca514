//! Puts a quota in force in a namespace that was just made.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::Semaphore;

use super::objects;
use super::records::Records;
use crate::api::{ResourceList, Resources};
use crate::controller::cache::{Cache, Feed};
use crate::controller::request::{Result, Write, Writer};
use crate::plan::desired::object::Desired;
use crate::plan::observed::Meta;
use crate::plan::rules::ownership::Guard;

/// The quotas that are left to the controller manager at one time. With a backlog of its own, it comes to the others
/// only when their status is written. The rest of a lane goes on, however slow the manager is.
static LEFT_TO_MANAGER: Semaphore = Semaphore::const_new(24);
/// It gets as long to count one as this many requests take.
const REQUESTS_WAITED: u32 = 2;
/// Or up to this many, for as long as other groups wait and so keep the API server busy meanwhile.
const REQUESTS_WAITED_IN_A_CROWD: u32 = 8;
/// No request counts as longer than this.
const SLOW_REQUEST: Duration = Duration::from_millis(250);

/// Makes the ResourceQuota, and writes its status unless the controller manager does so soon.
///
/// When both try, one of the two requests is wasted and slows the other. Only a withdrawal does not wait.
pub async fn make(writer: Writer<'_>, records: &Records<'_>, desired: &Desired, used: &Resources) -> Result<()> {
    let (id, informer, began) = (&desired.id, writer.api.informer, Instant::now());
    let mut quota = objects::apply(writer, records, desired, &Guard::ByName).await?;

    let (feed, key) = (Feed::of(id), (id.name.clone(), id.namespace.clone()));
    let made = Meta::of(&quota.metadata).version.parse().ok();
    let is_overtaken = |cache: &Cache| cache.version(&feed, &key) > made;
    if !writer.api.is_urgent
        && let Ok(_left) = LEFT_TO_MANAGER.try_acquire()
    {
        let request = SLOW_REQUEST.min(began.elapsed());
        let has_patience = |&waited: &u32| waited < REQUESTS_WAITED || informer.queue.is_crowded(&desired.owner);
        for _ in (0..REQUESTS_WAITED_IN_A_CROWD).take_while(has_patience) {
            if tokio::time::timeout(request, informer.until(is_overtaken)).await.is_ok() {
                return Ok(());
            }
        }
    }

    quota.data["status"] = json!({"hard": quota.data["spec"]["hard"], "used": ResourceList::from(used)});
    match writer.write(id, Write::ReplaceStatus(json!(quota))).await {
        Err(error) if error.is_conflict() && is_overtaken(&informer.cache.lock()) => Ok(()),
        Err(error) if error.is_conflict() => writer.api.get(id).await.map(drop),
        written => written.map(drop),
    }
}
