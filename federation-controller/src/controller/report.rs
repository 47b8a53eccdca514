//! The one place where a reconcile's result becomes status, a federation's view, and Events.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube_runtime::events::EventType;
use serde_json::json;
use tracing::info;

use super::execute::{self, Records, Shared};
use crate::api::{IN_TERM, Reason, in_term, ready};
use crate::lending::Decision;
use crate::plan::decide::status::{self, Summary};
use crate::plan::decide::view;
use crate::plan::finding::Finding;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::Guard;
use crate::request::{Event, Outbox, Result, Write, Writer};

/// The reasons that are no cause for a Warning.
const ROUTINE: [Reason; 6] = [
    Reason::Closed,
    Reason::NotStarted,
    Reason::Provisioned,
    Reason::Provisioning,
    Reason::Terminating,
    Reason::Open,
];

/// The reasons of `InTerm` that members are told of too.
const FOR_MEMBERS: [Reason; 4] = [
    Reason::EndingSoon,
    Reason::HoursLow,
    Reason::Ended,
    Reason::HoursSpent,
];

pub async fn report(
    writer: Writer<'_>,
    shared: &Shared,
    outbox: &Outbox,
    snapshot: &Snapshot,
    decision: &Decision,
    finding: &Finding,
    now: Timestamp,
) -> Result<()> {
    let Some(subject) = snapshot.subject() else {
        return Ok(());
    };
    let summary = status::summary(snapshot, decision, finding, now);
    warn(writer, outbox, snapshot, &summary, finding);
    let mut viewed = Ok(());
    if let Some(group) = &snapshot.group {
        let status = status::of_group(snapshot, group, &summary);
        if status != group.status {
            let body = json!({"metadata": {"name": subject.name, "resourceVersion": subject.version}, "status": status});
            writer
                .write(&snapshot.owner.id(), Write::ReplaceStatus(body))
                .await?;
        }
    } else {
        let publication = shared.ledger.publish(writer, subject, |status| {
            status::amend_cluster(status, snapshot, &summary)
        });
        let published;
        (viewed, published) =
            tokio::join!(write_view(writer, snapshot, decision, now), publication);
        published?;
    }
    let is_quiet = decision.is_idle && is_opening_or_closing(snapshot, &summary);
    announce(outbox, snapshot, &summary, is_quiet);
    if let Some(event) = for_members(snapshot, &summary).filter(|_| !is_quiet) {
        outbox.post(Some(event));
    }
    viewed
}

/// This comes before the status. A write of that can land and still fail, and the next report would take the warnings for posted.
fn warn(
    writer: Writer<'_>,
    outbox: &Outbox,
    snapshot: &Snapshot,
    summary: &Summary,
    finding: &Finding,
) {
    let warned = writer
        .api
        .cache
        .lock()
        .note_warnings(&snapshot.owner, &finding.warnings);
    // A new leader does not know what was posted. If the condition is as it should be, the last leader has posted it all.
    if warned.is_some() || ready(&summary.conditions) != snapshot.condition() {
        let warned = warned.unwrap_or_default();
        for warning in finding.warnings.iter().filter(|it| !warned.contains(it)) {
            outbox.post(Event::new(
                snapshot,
                EventType::Warning,
                "PolicyWarning",
                warning,
            ));
        }
    }
}

async fn write_view(
    writer: Writer<'_>,
    snapshot: &Snapshot,
    decision: &Decision,
    now: Timestamp,
) -> Result<()> {
    let Some(view) = view(snapshot, decision, now) else {
        return Ok(());
    };
    execute::apply(writer, &Records::new(snapshot), &view, &Guard::ByName).await?;
    Ok(())
}

/// Members cannot read the Events of a `ClusterNS`, so those about its term go to the group's namespace too.
fn for_members(snapshot: &Snapshot, summary: &Summary) -> Option<Event> {
    let before = &snapshot.group.as_ref()?.status;
    let condition = in_term(&summary.conditions)?;
    let reason = FOR_MEMBERS
        .into_iter()
        .find(|reason| reason.is_in(Some(condition)))?;
    // A group has a quota in its status once it has a namespace, and until then nobody could be told.
    let was_told = reason.is_in(in_term(&before.conditions)) && before.quota.is_some();
    (snapshot.owned().is_some() && !was_told)
        .then(|| Event::to_members(snapshot, &condition.reason, &condition.message))
}

/// Whether `InTerm` goes to `Closed`, or comes back from it, and nothing worse has happened.
fn is_opening_or_closing(snapshot: &Snapshot, summary: &Summary) -> bool {
    let before = in_term(snapshot.conditions());
    let after = in_term(&summary.conditions);
    let has_opened = Reason::Closed.is_in(before) && after.is_some_and(|it| it.status == "True");
    has_opened || Reason::Closed.is_in(after)
}

/// A group that works from its first condition on has had no change to tell of.
fn is_born_ready(snapshot: &Snapshot, condition: &Condition) -> bool {
    snapshot.group.is_some()
        && snapshot.conditions().is_empty()
        && Reason::Provisioned.is_in(Some(condition))
}

/// With `is_quiet`, nothing is said of `InTerm`.
fn announce(outbox: &Outbox, snapshot: &Snapshot, summary: &Summary, is_quiet: bool) {
    for condition in &summary.conditions {
        if is_quiet && condition.type_ == IN_TERM {
            continue;
        }
        if !snapshot
            .conditions()
            .iter()
            .any(|before| before.type_ == condition.type_ && before.reason == condition.reason)
        {
            info!(
                reason = condition.reason,
                detail = condition.message,
                "the condition changed"
            );
            if is_born_ready(snapshot, condition) {
                continue;
            }
            let is_routine = ROUTINE
                .iter()
                .any(|reason| reason.to_string() == condition.reason);
            let type_ = if is_routine {
                EventType::Normal
            } else {
                EventType::Warning
            };
            outbox.post(Event::new(
                snapshot,
                type_,
                &condition.reason,
                &condition.message,
            ));
        }
    }
}
