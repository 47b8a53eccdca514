//! Deletes the records that are more than 37 months old.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::json;
use tokio::time::sleep;

use crate::api::names::{self, label};
use crate::controller::context::Context;
use crate::controller::request::{Result, Write, found};
use crate::plan::address::Kind;
use crate::plan::rules::usage::Month;

const MONTHS: i32 = 37;

/// It is the work of whoever holds shard 0, once a day.
pub async fn run(context: Arc<Context>) {
    loop {
        if !context.informer.tenure.holds(0) {
            sleep(Duration::from_secs(2)).await;
            continue;
        }
        let pruned = prune(&context)
            .await
            .inspect_err(|error| tracing::warn!(cause = error.to_string(), "old records stay for now"));
        sleep(if pruned.is_ok() { Duration::from_hours(24) } else { Duration::from_mins(10) }).await;
    }
}

async fn prune(context: &Context) -> Result<()> {
    let (api, oldest) = (context.api(false), Month::of(Timestamp::now()).plus(-MONTHS));
    let kept: Vec<_> = (0..=MONTHS).map(|index| oldest.plus(index).to_string()).collect();
    let (selector, mut old) =
        (format!("{},{} notin ({})", names::selector(), label::MONTH, kept.join(",")), Vec::new());
    let note = |record: DynamicObject| {
        let month = record.labels().get(label::MONTH).and_then(|month| month.parse::<Month>().ok());
        let id = Kind::GroupUsage.within(&record.namespace().unwrap_or_default(), &record.name_any());
        old.extend(month.is_some_and(|month| month < oldest).then(|| (id, record.uid())));
    };
    api.each(Kind::GroupUsage, "", &selector, note).await?;
    let is_ours = |namespace: &str| {
        let cache = context.informer.cache.lock();
        namespace == context.settings.namespace
            || cache.namespaces.get("", namespace).is_some_and(|home| home.owner.is_some())
    };
    for (id, uid) in old.into_iter().filter(|(id, _)| is_ours(&id.namespace)) {
        api.wait_for_turn().await;
        found(api.write(&id, Write::Delete(json!({"uid": uid}))).await)?;
    }
    Ok(())
}
