//! A finding as the status has it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use super::loan::{Loan, recorded};
use super::{credentials, reclaim, revocation};
use crate::api::names::{SPARE_QUOTA, annotation};
use crate::api::{
    BookingStatus, ClusterNSStatus, ClusterStatus, Hours, IN_TERM, METERED, READY, Reason,
    ResourceList,
};
use crate::plan::calendar::at;
use crate::plan::desired::spare::usable;
use crate::plan::finding::Finding;
use crate::plan::observed::{Booking, CachedObject, Credentials, Group, Snapshot};

/// An Event's note may have 1,024 bytes, and says the same as the condition.
const LONGEST_MESSAGE: usize = 1000;

/// What both kinds have in their status.
pub struct Summary {
    /// `Ready`; then `InTerm` where a term applies; then `Metered` while that is false.
    pub conditions: Vec<Condition>,
    generation: Option<i64>,
    hours_used: Option<Hours>,
    revoked_at: Option<Time>,
}

pub fn summary(snapshot: &Snapshot, finding: &Finding, now: Timestamp) -> Summary {
    let mut conditions = vec![condition(
        snapshot,
        READY,
        &finding.reason.to_string(),
        message(snapshot, finding, now),
        now,
    )];
    let record = Loan::of(snapshot, now).record;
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
        hours_used: record.and_then(|record| record.hours_used),
        revoked_at: revocation::revoked_at(snapshot, now).map(|time| Time(at(time.as_second()))),
    }
}

/// A notice comes first, so that it is never cut off.
fn message(snapshot: &Snapshot, finding: &Finding, now: Timestamp) -> String {
    let notice = reclaim::sentence(snapshot, now)
        .map(|notice| notice + " ")
        .unwrap_or_default();
    let old_tokens = credentials::old_tokens_sentence(snapshot)
        .map(|sentence| format!(" {sentence}"))
        .unwrap_or_default();
    let gist = format!("{notice}{}", finding.message);
    match snapshot.condition() {
        Some(before) if !finding.aside.is_empty() && before.message.starts_with(&gist) => {
            before.message.clone()
        }
        _ => finding
            .warnings
            .iter()
            .fold(gist + &finding.aside + &old_tokens, |text, warning| {
                format!("{text} Warning: {warning}")
            }),
    }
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
    } else if type_ != IN_TERM || is_among(&[Reason::NotStarted, Reason::Ended, Reason::HoursSpent])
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
    status.hours_used = summary.hours_used.clone();
    status.credentials_revoked_at = summary.revoked_at.clone();
    status.usage_disabled = snapshot.settings.no_usage.then_some(true);
    status.shard = status
        .shard
        .or((snapshot.settings.shards == 1).then_some(0));
}

pub fn of_group(snapshot: &Snapshot, group: &Group, summary: &Summary) -> ClusterNSStatus {
    let (secret, namespace) = (snapshot.owner.secret_id(), snapshot.owned());
    let is_spare_open = namespace
        .as_ref()
        .is_some_and(|namespace| namespace.mark(annotation::ALLOW_SPARE).is_some());
    let mut status = ClusterNSStatus {
        observed_generation: summary.generation,
        conditions: summary.conditions.clone(),
        hours_used: summary.hours_used.clone(),
        credentials_revoked_at: summary.revoked_at.clone(),
        quota: namespace
            .as_ref()
            .map(|_| ResourceList::from(&recorded(snapshot).total())),
        booking: namespace
            .as_ref()
            .and_then(|namespace| namespace.booking())
            .and_then(booking_status),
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

fn booking_status(Booking { window, quota, .. }: Booking) -> Option<BookingStatus> {
    // The API server keeps whole seconds.
    let time = |time: Timestamp| Time(at(time.as_second()));
    (window.has_dates() && !quota.is_zero()).then(|| BookingStatus {
        from: window.from.map(time),
        until: window.until.map(time),
        quota: quota.into(),
    })
}
