//! The one place where a reconcile's result becomes status and Events.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube_runtime::events::EventType;
use serde_json::json;
use tracing::info;

use super::execute::Shared;
use super::request::{Notice, Outbox, Result, Write, Writer};
use crate::api::{ClusterStatus, Reason};
use crate::plan::decide::status;
use crate::plan::finding::Finding;
use crate::plan::observed::Snapshot;

/// While there are reservations the `Cluster` is looked at this often, so that they expire.
const EXPIRY_CHECK: Duration = Duration::from_secs(2);

pub async fn report(
    writer: Writer<'_>,
    shared: &Shared,
    outbox: &Outbox,
    snapshot: &Snapshot,
    finding: &Finding,
) -> Result<()> {
    let (Some(subject), informer) = (snapshot.subject(), writer.api.informer) else { return Ok(()) };
    let condition = status::condition(snapshot, finding, Timestamp::now());
    if let Some(group) = &snapshot.group {
        let status = status::of_group(snapshot, group, condition.clone());
        if status != group.status {
            let body =
                json!({"metadata": {"name": subject.name, "resourceVersion": subject.version}, "status": status});
            writer.write(&snapshot.owner.id(), Write::ReplaceStatus(body)).await?;
        }
    } else {
        if informer.with_book(writer.federation, |book| !book.reservations().is_empty()) {
            informer.enqueue_after(snapshot.owner.clone(), EXPIRY_CHECK);
        }
        let amend = |status: &mut ClusterStatus| {
            status.observed_generation = condition.observed_generation;
            status.conditions = vec![condition.clone()];
            status.shard = status.shard.or((snapshot.settings.shards == 1).then_some(0));
        };
        shared.ledger.publish(writer, subject, amend).await?;
    }

    let before = snapshot.condition();
    if before.is_none_or(|before| before.reason != condition.reason) {
        info!(reason = condition.reason, detail = condition.message, "the condition changed");
        let type_ = match finding.reason {
            Reason::Provisioned | Reason::Provisioning | Reason::Terminating => EventType::Normal,
            _ => EventType::Warning,
        };
        outbox.post(Notice::new(snapshot, type_, &condition.reason, &condition.message));
    }
    for warning in
        finding.warnings.iter().filter(|warning| before.is_none_or(|before| !before.message.contains(*warning)))
    {
        outbox.post(Notice::new(snapshot, EventType::Warning, "PolicyWarning", warning));
    }
    Ok(())
}
