//! A finding as the status has it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use super::in_term::InTerm;
use super::waiting::in_seconds;
use super::{access, credentials, people, reclaim, revocation, waiting};
use crate::api::names::{SPARE_QUOTA, annotation};
use crate::api::{
    BookingStatus, ClusterNSStatus, ClusterStatus, IN_TERM, METERED, NoticeStatus, READY, Reason,
    Resources, WaitingStatus,
};
use crate::lending::{Booking, Decision, Record};
use crate::plan::desired::site;
use crate::plan::desired::spare::usable;
use crate::plan::finding::Finding;
use crate::plan::observed::{CachedObject, Credentials, Group, Notice, Snapshot, Used};

/// An Event's note may have 1,024 bytes, and says the same as the condition.
const LONGEST_MESSAGE: usize = 1000;

/// What both kinds have in their status.
pub struct Summary {
    /// `Ready`; then `InTerm` where a term applies; then `Metered` while that is false.
    pub conditions: Vec<Condition>,
    generation: Option<i64>,
    used: Used,
    revoked_at: Option<Time>,
    waiting: Option<WaitingStatus>,
}

pub fn summary(
    snapshot: &Snapshot,
    decision: &Decision,
    finding: &Finding,
    now: Timestamp,
) -> Summary {
    // Only a group's decision has to be stored first.
    let in_force = if snapshot.group.is_some() {
        decision.kept.as_ref()
    } else {
        decision.record()
    };
    let mut conditions = vec![condition(
        snapshot,
        READY,
        &finding.reason.to_string(),
        message(snapshot, decision, finding, now),
        now,
    )];
    let record = InTerm::of(snapshot, decision, in_force, now).record;
    conditions.extend(record.as_ref().map(|record| {
        condition(
            snapshot,
            IN_TERM,
            &record.reason,
            record.message.clone(),
            now,
        )
    }));
    conditions.extend(snapshot.related.meter_failure.as_ref().map(|cause| {
        let message = format!("Metering is failing: {cause}. It is being retried.");
        condition(
            snapshot,
            METERED,
            &Reason::ApiError.to_string(),
            message,
            now,
        )
    }));
    let generation = snapshot.subject().map(|subject| subject.generation);
    Summary {
        conditions,
        generation,
        used: record.map(|record| record.used).unwrap_or_default(),
        revoked_at: revocation::revoked_at(snapshot, now).map(in_seconds),
        waiting: waiting::status(snapshot, decision, now),
    }
}

/// A notice comes first, so that it is never cut off.
fn message(snapshot: &Snapshot, decision: &Decision, finding: &Finding, now: Timestamp) -> String {
    let notice = reclaim::sentence(snapshot, decision, now)
        .map(|notice| notice + " ")
        .unwrap_or_default();
    let old_tokens = credentials::old_tokens_sentence(snapshot)
        .map(|sentence| format!(" {sentence}"))
        .unwrap_or_default();
    // For a `Cluster` this is a warning, with one Event. Its groups need not each send another.
    let address = site::warning(&snapshot.settings, &snapshot.related.published)
        .filter(|_| snapshot.group.is_some() && finding.reason == Reason::Provisioned)
        .map(|sentence| format!(" {sentence}"))
        .unwrap_or_default();
    let warnings: String = finding
        .warnings
        .iter()
        .map(|warning| format!(" Warning: {warning}"))
        .collect();
    let opening = waiting::finding(snapshot, decision, now)
        .filter(|_| waiting::is_opening(decision))
        .map(|late| format!("{} ", late.message))
        .unwrap_or_default();
    format!(
        "{notice}{opening}{}{old_tokens}{address}{warnings}",
        finding.message
    )
}

fn condition(
    snapshot: &Snapshot,
    type_: &str,
    reason: &str,
    mut message: String,
    now: Timestamp,
) -> Condition {
    let is_among = |reasons: &[Reason]| reasons.iter().any(|known| known.to_string() == reason);
    // Helm 4 and Flux wait for `Ready`, and would roll back the values that suspend a `Cluster`.
    let is_suspended_cluster = snapshot.owner.group.is_none() && is_among(&[Reason::Suspended]);
    let status = if is_suspended_cluster
        || is_among(&[
            Reason::Provisioned,
            Reason::Open,
            Reason::EndingSoon,
            Reason::HoursLow,
        ]) {
        "True"
    } else if type_ != IN_TERM
        || is_among(&[
            Reason::NotStarted,
            Reason::Ended,
            Reason::HoursSpent,
            Reason::Closed,
        ])
    {
        "False"
    } else {
        "Unknown"
    };
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    let unchanged = snapshot
        .conditions()
        .iter()
        .find(|before| before.type_ == type_ && before.status == status);
    Condition {
        type_: type_.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: snapshot.subject().map(|subject| subject.generation),
        last_transition_time: unchanged
            .map_or(Time(now), |before| before.last_transition_time.clone()),
    }
}

/// The rest of a `Cluster`'s status comes from the book.
pub fn amend_cluster(status: &mut ClusterStatus, snapshot: &Snapshot, summary: &Summary) {
    status.observed_generation = summary.generation;
    status.conditions = summary.conditions.clone();
    status.hours_used = summary.used.hours_used.clone();
    status.units_used = summary.used.units_used;
    status.credentials_revoked_at = summary.revoked_at.clone();
    status.usage_disabled = snapshot.settings.no_usage.then_some(true);
    status.shard = status
        .shard
        .or((snapshot.settings.shards == 1).then_some(0));
}

pub fn of_group(snapshot: &Snapshot, group: &Group, summary: &Summary) -> ClusterNSStatus {
    let secret = snapshot.owner.secret_id();
    let namespace = snapshot.owned();
    let is_spare_open = namespace
        .as_ref()
        .is_some_and(|namespace| namespace.mark(annotation::ALLOW_SPARE).is_some());
    let record = namespace
        .as_ref()
        .map(|namespace| Record::of(namespace, snapshot.limits().as_deref()));
    let mut status = ClusterNSStatus {
        observed_generation: summary.generation,
        conditions: summary.conditions.clone(),
        hours_used: summary.used.hours_used.clone(),
        units_used: summary.used.units_used,
        credentials_revoked_at: summary.revoked_at.clone(),
        devices: record.as_ref().and_then(|record| devices(&record.quota)),
        until: record
            .as_ref()
            .and_then(|it| Some(it.zone.as_until(it.dates.until?))),
        quota: record.map(|record| record.quota.into()),
        booking: namespace
            .as_ref()
            .and_then(|namespace| namespace.booking())
            .and_then(booking_status),
        waiting: summary.waiting.clone(),
        access: access::in_force(snapshot),
        member_access: people::access_in_force(snapshot, group),
        notice: namespace
            .iter()
            .flat_map(|namespace| namespace.notices())
            .map(|(resource, notice)| (resource, notice_status(&notice)))
            .collect(),
        spare: snapshot
            .quota(SPARE_QUOTA)
            .filter(|_| is_spare_open)
            .map(|quota| usable(snapshot, &quota.hard).into()),
        ..group.status.clone()
    };
    if snapshot.related.credentials == Credentials::Known {
        let credential = namespace
            .and(snapshot.cached(&secret))
            .and_then(CachedObject::credential);
        status.credential_expiry = credential.map(|credential| Time(credential.claims.expires));
        status.credentials_valid_until = credentials::valid_until(snapshot).map(Time);
        status.kubeconfig_secret = credential.map(|_| secret.name);
    }
    status
}

fn devices(quota: &Resources) -> Option<String> {
    let devices = quota.only(|name| name.is_device());
    let devices = devices.above(&Resources::default());
    (!devices.is_empty()).then(|| devices.listed())
}

fn booking_status(booking: Booking) -> Option<BookingStatus> {
    booking.is_booked().then(|| BookingStatus {
        from: booking.dates.from.map(in_seconds),
        until: booking.dates.until.map(in_seconds),
        quota: booking.quota.into(),
    })
}

fn notice_status(notice: &Notice) -> NoticeStatus {
    let next = notice.next();
    NoticeStatus {
        deadline: in_seconds(next.deadline),
        grant: next.grant.clone().map(|grant| grant.0).unwrap_or_default(),
    }
}
