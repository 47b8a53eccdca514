//! An owner's terms at one time: what they leave of its grant, and what its namespace says of them.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::phase::notice_length;
use crate::api::names::annotation;
use crate::api::{Reason, Resources, Term};
use crate::plan::calendar::{as_from, as_until, at};
use crate::plan::desired::marks::Marks;
use crate::plan::finding::Finding;
use crate::plan::observed::{Booking, Reading, Share, Snapshot, TermEntry, TermRecord, Window};
use crate::plan::rules::ceiling::Ceiling;
use crate::plan::rules::grant::Grant;
use crate::plan::rules::notice::LEAD;
use crate::plan::rules::term;
use crate::plan::rules::verdict::Verdict;
use crate::plan::step::Plan;

/// How often the hours in the status are refreshed. It leaves time to do so within the hour.
const REFRESH: SignedDuration = SignedDuration::from_mins(55);

pub struct Loan {
    pub now: Timestamp,
    /// The dates that the terms ask for.
    pub window: Window,
    /// What the namespace has been given, less what the terms and the budget take of it.
    pub share: Share,
    /// Under that share's dates, which are not the terms' while a change of them waits for the budget.
    pub ceiling: Ceiling,
    pub record: Option<TermRecord>,
    holds_until: Option<Timestamp>,
}

impl Loan {
    pub fn of(snapshot: &Snapshot, now: Timestamp) -> Self {
        let mut verdict = Verdict::of(&snapshot.owner, &snapshot.terms, &snapshot.hours, now);
        let share = share(snapshot, verdict.window, now);
        note_kept_dates(&mut verdict, &share.booking, now);
        let written = term::terms(
            &snapshot.owner,
            snapshot.cluster.as_deref(),
            snapshot.group.as_deref(),
        );
        verdict.await_counts(&snapshot.owner, &written, &snapshot.terms, now);
        let record = (!snapshot.terms.is_empty())
            .then(|| record(snapshot, &verdict, now))
            .and_then(
                |current| match snapshot.owned().and_then(|namespace| namespace.term()) {
                    stored if snapshot.hours.is_pending() => stored,
                    Some(stored) if still_serves(&stored, &current) => Some(stored),
                    _ => Some(current),
                },
            );
        let ceiling = verdict.ceiling.under(&share.booking, now);
        Self {
            now,
            window: verdict.window,
            share,
            ceiling,
            record,
            holds_until: verdict.holds_until,
        }
    }

    /// The last good grant, less what lies outside this booking and what a reclaim takes.
    pub fn grant(&self, snapshot: &Snapshot, booking: &Booking) -> Grant {
        let ceiling = self.ceiling.under(booking, self.now);
        let booked = |name: &str| {
            Some(
                booking
                    .outside_term
                    .amount(name)
                    .max(*booking.quota.get(name)?),
            )
        };
        let cap = |name: &str| {
            [
                ceiling.cap(name),
                booked(name),
                snapshot.demands.cuts.get(name).copied(),
            ]
            .into_iter()
            .flatten()
            .min()
        };
        recorded(snapshot).capped(cap)
    }

    /// The booking that would give this quota for the terms' dates.
    pub fn booking_for(&self, quota: &Resources, outside_term: Resources) -> Booking {
        let undated = Booking {
            outside_term,
            ..Booking::default()
        };
        let of_pods = self
            .ceiling
            .under(&undated, self.now)
            .apply(quota.only(|name| name.is_held_by_pods()));
        let quota = if self.now < self.window.end() {
            of_pods
        } else {
            of_pods.zeroed()
        };
        Booking {
            window: self.window,
            quota,
            ..undated
        }
    }

    pub fn mark(&self, marks: Marks) -> Marks {
        marks.set(
            annotation::TERM,
            self.record.as_ref().map(|record| json!(record)),
        )
    }

    /// Fails if the hours are not known, and the grant that is wanted might go beyond them.
    pub fn check_known(
        &self,
        snapshot: &Snapshot,
        granted: Option<&Resources>,
        wanted: &Resources,
    ) -> Result<(), Finding> {
        if !self.ceiling.may_reopen(granted, wanted) {
            return Ok(());
        }
        let waits = format!(
            "{} waits until its hours of use are known",
            snapshot.owner.name()
        );
        Err(match &snapshot.hours {
            Reading::Failing(cause) => Finding::new(
                Reason::ApiError,
                format!("{waits}: {cause}. It is being retried."),
            ),
            _ => Finding::new(Reason::Provisioning, format!("{waits}.")),
        })
    }

    /// When time alone next changes what is lent.
    pub fn next_change(&self, snapshot: &Snapshot) -> Option<Timestamp> {
        let booked = self.share.booking.window;
        let early_notice = booked
            .until
            .zip(notice_length(snapshot))
            .and_then(|(until, length)| until.checked_sub(length + LEAD).ok());
        [self.holds_until, booked.from, booked.until, early_notice]
            .into_iter()
            .flatten()
            .filter(|&change| change > self.now)
            .min()
    }

    pub fn conclude(&self, plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) {
        let booked = self.share.booking.window;
        if snapshot.terms.is_empty() && !booked.has_dates() {
            return;
        }
        let changes = self.next_change(snapshot).into_iter();
        let refresh = self
            .record
            .as_ref()
            .map(|record| record.as_of + REFRESH)
            .filter(|&due| due > now);
        let next = changes.fold(refresh.unwrap_or(now + REFRESH), Timestamp::min);
        plan.look_again(Duration::try_from(next.duration_since(now)).unwrap_or_default());
        // A term never changes `Ready`: not while its hours are read, nor while its cut comes into force.
        let was_ready = Reason::Provisioned.is_in(snapshot.condition());
        let (is_pending, is_being_cut) = (
            snapshot.hours.is_pending(),
            was_ready && !plan.is_enforced(snapshot),
        );
        plan.report.take_if(|finding| match finding.reason {
            Reason::Provisioned => is_pending,
            Reason::Provisioning => is_pending || is_being_cut,
            _ => false,
        });
    }
}

pub fn recorded(snapshot: &Snapshot) -> Grant {
    snapshot
        .owned()
        .map(|namespace| Grant::recorded(&namespace, snapshot.limits().as_deref()))
        .unwrap_or_default()
}

/// A namespace with no booking has its grant for good.
fn share(snapshot: &Snapshot, asked: Window, now: Timestamp) -> Share {
    let grant = recorded(snapshot).total();
    let for_good = || Booking {
        quota: grant.only(|name| name.is_held_by_pods()),
        ..Booking::default()
    };
    let booking = snapshot
        .owned()
        .and_then(|namespace| namespace.booking())
        .unwrap_or_else(for_good);
    let mut share = Share { grant, booking };
    share.cut(&snapshot.demands.cuts);
    if snapshot.demands.is_displaced {
        share.cancel();
    }
    let booking = &mut share.booking;
    booking.window = booking.window.within(asked);
    if booking.window.is_empty() || now >= asked.end() {
        booking.quota = booking.quota.zeroed();
    }
    share
}

/// Dates that wait for the budget are not in force.
fn note_kept_dates(verdict: &mut Verdict, booking: &Booking, now: Timestamp) {
    if booking.quota.is_zero() || booking.window.contains(now) || !verdict.window.contains(now) {
        return;
    }
    let (reason, kept) = match booking.window.until.filter(|&until| until <= now) {
        Some(until) => (Reason::Ended, format!("ended with {}", as_until(until))),
        None => (
            Reason::NotStarted,
            format!("starts with {}", as_from(booking.window.start())),
        ),
    };
    verdict.reason = reason;
    verdict.message =
        format!("The term's new dates wait for the budget, and under the old ones it {kept}.");
}

fn record(snapshot: &Snapshot, verdict: &Verdict, now: Timestamp) -> TermRecord {
    let own = if let Reading::Known { own, .. } = &snapshot.hours {
        Some(own.clone())
    } else {
        None
    };
    let entry = |(index, (level, term)): (usize, &(_, Term))| TermEntry {
        of: *level,
        term: term.clone(),
        hours_used: snapshot.hours.of_term(index).cloned(),
    };
    TermRecord {
        reason: verdict.reason.to_string(),
        message: verdict.message.clone(),
        terms: snapshot.terms.iter().enumerate().map(entry).collect(),
        hours_used: own,
        as_of: at(now.as_second()),
    }
}

/// Hours that have only grown are not worth a write until the record is old.
fn still_serves(stored: &TermRecord, current: &TermRecord) -> bool {
    let terms = |record: &TermRecord| {
        record
            .terms
            .iter()
            .map(|entry| (entry.of, entry.term.clone()))
            .collect::<Vec<_>>()
    };
    let says_the_same = (&stored.reason, &stored.message, stored.hours_used.is_some())
        == (
            &current.reason,
            &current.message,
            current.hours_used.is_some(),
        );
    let has_same_hours =
        (&stored.terms, &stored.hours_used) == (&current.terms, &current.hours_used);
    says_the_same
        && terms(stored) == terms(current)
        && (has_same_hours || current.as_of < stored.as_of + REFRESH)
}
