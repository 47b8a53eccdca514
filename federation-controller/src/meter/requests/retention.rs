//! Deletes the records that are more than 37 months old.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use crate::api::names::{self, label};
use crate::meter::clock::this_second;
use crate::meter::rules::oldest_kept;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::calendar::Month;
use crate::request::{Api, Fence, Result, Write, found};

/// Nothing waits for this, so it leaves the first moments after a start to what does.
const CHECK: Duration = Duration::from_secs(20);

/// It is the work of whoever holds shard 0, once a day.
pub async fn run(api: Api<'_>, fence: &Fence) {
    loop {
        sleep(CHECK).await;
        if !fence.tenure.holds(0) {
            continue;
        }
        let pruned = async {
            prune(api, Kind::UsageRecord)
                .await
                .and(prune(api, Kind::GroupUsage).await)
        }
        .await;
        if let Err(error) = &pruned {
            tracing::warn!(cause = error.to_string(), "old records stay for now");
        }
        sleep(if pruned.is_ok() {
            Duration::from_hours(24)
        } else {
            Duration::from_mins(10)
        })
        .await;
    }
}

async fn prune(api: Api<'_>, kind: Kind) -> Result<()> {
    let oldest = oldest_kept(this_second());
    let kept: Vec<_> = (0..=37)
        .map(|index| oldest.plus(index).to_string())
        .collect();
    let selector = format!(
        "{},{} notin ({})",
        names::selector(),
        label::MONTH,
        kept.join(",")
    );
    let is_ours = |namespace: &str| {
        let cache = api.cache.lock();
        ["", &cache.settings.namespace].contains(&namespace)
            || cache
                .namespaces
                .get("", namespace)
                .is_some_and(|home| home.owner.is_some())
    };
    let mut old = Vec::new();
    let note = |record: Object| {
        let month = record
            .label(label::MONTH)
            .and_then(|month| month.parse::<Month>().ok());
        if month.is_some_and(|month| month < oldest) && is_ours(record.namespace()) {
            old.push((Id::of(kind, &record), record.uid().to_owned()));
        }
    };
    api.each_metadata(kind, &selector, note).await?;
    for (id, uid) in old {
        api.wait_for_turn().await;
        found(api.write(&id, Write::Delete(json!({"uid": uid}))).await)?;
    }
    Ok(())
}
