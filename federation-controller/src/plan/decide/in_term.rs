//! What a namespace and the condition `InTerm` say of an owner's terms.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::api::names::annotation;
use crate::api::{Reason, Term};
use crate::lending::verdict::Verdict;
use crate::lending::{Cause, Dates, Decision, Record, term};
use crate::plan::calendar::{as_from, as_until, at};
use crate::plan::desired::marks::Marks;
use crate::plan::observed::{Level, Reading, Snapshot, TermEntry, TermRecord};
use crate::plan::step::Plan;

/// How often the hours in the status are refreshed. It leaves time to do so within the hour.
const REFRESH: SignedDuration = SignedDuration::from_mins(55);

#[derive(Default)]
pub struct InTerm {
    /// `None` if no term applies.
    pub record: Option<TermRecord>,
    holds_until: Option<Timestamp>,
}

impl InTerm {
    /// It tells of the dates of `in_force`, which are not the terms' own while a change of those waits.
    pub fn of(
        snapshot: &Snapshot,
        decision: &Decision,
        in_force: Option<&Record>,
        now: Timestamp,
    ) -> Self {
        let asked = term::dates(&snapshot.terms);
        let kept = in_force.map(|record| record.dates);
        let kept = kept.filter(|&kept| kept != asked && snapshot.group.is_some());
        if snapshot.terms.is_empty() && kept.is_none() {
            return Self::default();
        }
        let owner = &snapshot.owner;
        let mut verdict = Verdict::of(owner, &snapshot.terms, &snapshot.hours, kept, now);
        let written = term::terms(
            owner,
            snapshot.cluster.as_deref(),
            snapshot.group.as_deref(),
        );
        verdict.await_counts(owner, &written, &snapshot.terms, now);
        let mut current = record(snapshot, &verdict, now);
        if let Some(kept) = kept {
            put_dates(&mut current.terms, kept);
            if decision
                .waiting
                .as_ref()
                .is_some_and(|waiting| waiting.cause == Cause::NewDates)
            {
                let new = if asked == Dates::ALWAYS {
                    " with no end".into()
                } else {
                    asked.spelt()
                };
                current.message += &format!(" A new term{new} waits for room in the budget.");
                current.waiting = Some(as_term(asked));
            }
        }
        let record = match snapshot.owned().and_then(|namespace| namespace.term()) {
            stored if snapshot.hours.is_pending() => stored,
            Some(stored) if still_serves(&stored, &current) => Some(stored),
            _ => Some(current),
        };
        Self {
            record,
            holds_until: verdict.holds_until,
        }
    }

    /// As the namespace has it, or is about to.
    pub fn decided(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Self {
        Self::of(snapshot, decision, decision.record(), now)
    }

    pub fn mark(&self, marks: Marks) -> Marks {
        marks.set(
            annotation::TERM,
            self.record.as_ref().map(|record| json!(record)),
        )
    }

    pub fn conclude(&self, plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) {
        if snapshot.terms.is_empty() && self.record.is_none() {
            return;
        }
        let refresh = self.record.as_ref().map(|record| record.as_of + REFRESH);
        let refresh = refresh.filter(|&due| due > now).unwrap_or(now + REFRESH);
        let next = self
            .holds_until
            .map_or(refresh, |change| change.min(refresh));
        plan.look_again(Duration::try_from(next.duration_since(now)).unwrap_or_default());
        // A term never changes `Ready`: not while its hours are read, nor while its cut comes into force.
        let was_ready = Reason::Provisioned.is_in(snapshot.condition());
        let is_pending = snapshot.hours.is_pending();
        let is_being_cut = was_ready && !plan.is_enforced(snapshot);
        plan.report.take_if(|finding| match finding.reason {
            Reason::Provisioned => is_pending,
            Reason::Provisioning => is_pending || is_being_cut,
            _ => false,
        });
    }
}

fn as_term(dates: Dates) -> Term {
    Term {
        from: dates.from.map(as_from),
        until: dates.until.map(as_until),
        ..Term::default()
    }
}

/// Gives the group's own term these dates. They lie inside those of the site's terms.
fn put_dates(terms: &mut Vec<TermEntry>, dates: Dates) {
    let own = terms.pop_if(|entry| entry.of == Level::ClusterNS);
    let mut own = own.unwrap_or(TermEntry {
        of: Level::ClusterNS,
        term: Term::default(),
        hours_used: None,
    });
    let Term { from, until, .. } = as_term(dates);
    own.term.from = from;
    own.term.until = until;
    terms.push(own);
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
        waiting: None,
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
