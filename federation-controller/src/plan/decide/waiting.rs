//! What a group's status and its condition say of a request that waits.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::phase::notice_length;
use crate::api::{Reason, ResourceName, Resources, WaitingCause, WaitingStatus};
use crate::lending::{Cause, Dates, Decision, Record};
use crate::plan::calendar::at;
use crate::plan::finding::{Finding, some_of};
use crate::plan::observed::Snapshot;

/// How long a hint serves. Otherwise each new booking would have the status of all that wait written again.
pub const HINT_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// The API server keeps whole seconds.
pub fn in_seconds(time: Timestamp) -> Time {
    Time(at(time.as_second()))
}

pub fn status(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Option<WaitingStatus> {
    let waiting = decision
        .waiting
        .as_ref()
        .filter(|_| decision.refusal.is_none())?;
    let request = WaitingStatus {
        cause: match waiting.cause {
            Cause::Budget => WaitingCause::Budget,
            Cause::NewDates => WaitingCause::NewDates,
            Cause::MaxGroups(_) => WaitingCause::MaxGroups,
            Cause::Cut => WaitingCause::Cut,
            Cause::Late(_) => WaitingCause::Handover,
            Cause::Withheld(_) | Cause::Uncounted(_) => return None,
        },
        quota: (&waiting.quota).into(),
        from: waiting.dates.from.map(in_seconds),
        until: waiting.dates.until.map(in_seconds),
        free: None,
        fits_from: None,
        as_of: None,
    };
    let hint = &decision.hint;
    if hint.free.is_empty() {
        return Some(request);
    }
    let rounded_up = |time: Timestamp| {
        Time(at(
            time.as_second() + i64::from(time.subsec_nanosecond() > 0)
        ))
    };
    let current = WaitingStatus {
        free: Some((&hint.free).into()),
        fits_from: hint.fits_from.map(rounded_up),
        as_of: Some(in_seconds(now)),
        ..request
    };
    let stored = snapshot
        .group
        .as_ref()
        .and_then(|group| group.status.waiting.as_ref());
    Some(
        stored
            .filter(|stored| still_serves(stored, &current, now))
            .cloned()
            .unwrap_or(current),
    )
}

fn still_serves(stored: &WaitingStatus, current: &WaitingStatus, now: Timestamp) -> bool {
    let is_same_request = (stored.cause, &stored.quota) == (current.cause, &current.quota)
        && (&stored.from, &stored.until) == (&current.from, &current.until);
    let is_recent = stored
        .as_of
        .as_ref()
        .is_some_and(|as_of| now < as_of.0 + HINT_LIFE);
    is_same_request
        && (is_recent || (&stored.free, &stored.fits_from) == (&current.free, &current.fits_from))
}

/// Whether it only waits for the last pods to go when its window opens. That is ordinary, and the group stays `Ready`.
pub fn is_opening(decision: &Decision) -> bool {
    let is_late = decision
        .waiting
        .as_ref()
        .is_some_and(|it| matches!(it.cause, Cause::Late(_)));
    let has_windows = |record: &Record| !record.open.is_empty() && record.cap.is_empty();
    is_late && decision.refusal.is_none() && decision.record().is_some_and(has_windows)
}

/// Why the group does not have what it asks for, if it does not.
pub fn finding(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Option<Finding> {
    if let Some(refusal) = &decision.refusal {
        return Some(refusal.clone());
    }
    let waiting = decision.waiting.as_ref()?;
    let group = snapshot.owner.name();
    let federation = &snapshot.owner.federation;
    let message = match &waiting.cause {
        Cause::Withheld(finding) => return Some(finding.clone()),
        Cause::MaxGroups(max) => {
            let message = format!(
                "Cluster {federation} is at its maxGroups of {max}, counting parked and terminating namespaces. {group} starts by itself when one goes or the site raises it."
            );
            return Some(Finding::new(Reason::TooManyGroups, message));
        }
        Cause::Uncounted(resource) => {
            let message = format!(
                "{group} waits for Kubernetes to count how much {resource} the groups of Cluster {federation} already use."
            );
            return Some(Finding::new(Reason::Provisioning, message));
        }
        Cause::Cut => None,
        Cause::Late(holders) if holders.is_empty() => Some(format!(
            "{group} is granted {}, and gets it when the budget of Cluster {federation} has room for it.",
            listed(&waiting.quota)
        )),
        Cause::Late(holders) => Some(format!(
            "{group} is granted {}, which is still held by {}. It gets that by itself when the pods there have gone. If that lasts, their condition says why, and a site admin has to step in.",
            listed(&waiting.quota),
            some_of(holders)
        )),
        Cause::Budget | Cause::NewDates => {
            let status = status(snapshot, decision, now)?;
            Some(shortfall(
                snapshot,
                &status,
                waiting.dates,
                decision.record(),
            ))
        }
    };
    let cut = decision.record().and_then(|record| cut(group, record, now));
    let sentences: Vec<_> = cut.into_iter().chain(message).collect();
    Some(Finding::new(Reason::BudgetExceeded, sentences.join(" ")))
}

fn cut(group: &str, record: &Record, now: Timestamp) -> Option<String> {
    (!record.cap.is_empty()).then(|| {
        format!(
            "The site has lowered the budget, and cut {group} from {} to {}. That comes back by itself when there is room.",
            listed(&record.uncut(now)),
            listed(&record.cap)
        )
    })
}

fn shortfall(
    snapshot: &Snapshot,
    status: &WaitingStatus,
    dates: Dates,
    record: Option<&Record>,
) -> String {
    let zone = &snapshot.zone();
    let free = Resources::from(status.free.clone());
    let asked = Resources::from(&status.quota).only(|name| free.contains_key(name.as_str()));
    let mut sentences = Vec::new();
    if record.is_some_and(|record| record.is_sent_back) {
        sentences.push("The site has lowered the budget, and the booking waits again.".into());
    }
    sentences.push(format!(
        "{} asks for {}{}, and the budget of Cluster {} has only {} free, as of {}.",
        snapshot.owner.name(),
        listed(&asked),
        dates.spelt(zone),
        snapshot.owner.federation,
        listed(&free),
        status.as_of.as_ref().map(|time| time.0).unwrap_or_default()
    ));
    if let Some(record) = record.filter(|_| status.cause == WaitingCause::NewDates) {
        sentences.push(format!(
            "Until that fits it keeps what it has{}.",
            record.dates.spelt(zone)
        ));
    }
    let has_windows = snapshot.terms.iter().any(|(_, term)| term.open.is_some());
    if has_windows && notice_length(snapshot).is_none() {
        sentences.push("The site evicts no pods, so all windows count as always open.".into());
    }
    if let Some(start) = &status.fits_from {
        sentences.push(format!(
            "It would fit with a term from {}.",
            zone.as_from(start.0)
        ));
    }
    sentences.push("It goes ahead by itself when there is room: ask for less, shrink another group, or have the site raise the budget.".into());
    sentences.join(" ")
}

/// As in "4 of cpu and 2 of nvidia.com/gpu".
fn listed(amounts: &Resources) -> String {
    let each = amounts.iter().map(|(name, &amount)| {
        format!(
            "{} of {}",
            Resources::show(name, amount),
            ResourceName::of(name).short()
        )
    });
    each.collect::<Vec<_>>().join(" and ")
}
