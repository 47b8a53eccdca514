//! An owner's terms at one time: what they leave of its grant, and what its namespace says of them.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::api::names::annotation;
use crate::api::{Amount, Reason, Resources, Term};
use crate::plan::calendar::at;
use crate::plan::desired::marks::Marks;
use crate::plan::finding::Finding;
use crate::plan::observed::{Reading, Snapshot, TermEntry, TermRecord};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::verdict::{Ceiling, Verdict};
use crate::plan::step::Plan;

/// How often the hours in the status are refreshed. It leaves time to do so within the hour.
const REFRESH: SignedDuration = SignedDuration::from_mins(55);

#[derive(Default)]
pub struct Loan {
    pub ceiling: Ceiling,
    pub record: Option<TermRecord>,
    holds_until: Option<Timestamp>,
}

impl Loan {
    pub fn of(snapshot: &Snapshot, now: Timestamp) -> Self {
        if snapshot.terms.is_empty() {
            return Self::default();
        }
        let verdict = Verdict::of(&snapshot.owner, &snapshot.terms, &snapshot.hours, now);
        let (stored, current) =
            (snapshot.owned().and_then(|namespace| namespace.term()), record(snapshot, &verdict, now));
        let record = match stored {
            stored if snapshot.hours.is_pending() => stored,
            Some(stored) if still_serves(&stored, &current) => Some(stored),
            _ => Some(current),
        };
        Self { ceiling: verdict.ceiling, record, holds_until: verdict.holds_until }
    }

    /// The last good grant, less what a term's end or a reclaim takes of it.
    pub fn grant(&self, snapshot: &Snapshot) -> Grant {
        let cap = |name: &str| self.ceiling.closes(name).then_some(Amount::ZERO).or(snapshot.cuts.get(name).copied());
        recorded(snapshot).capped(cap)
    }

    pub fn mark(&self, marks: Marks) -> Marks {
        marks.set(annotation::TERM, self.record.as_ref().map(|record| json!(record)))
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
        let waits = format!("{} waits until its hours of use are known", snapshot.owner.name());
        Err(match &snapshot.hours {
            Reading::Failing(cause) => {
                Finding::new(Reason::ApiError, format!("{waits}: {cause}. It is being retried."))
            }
            _ => Finding::new(Reason::Provisioning, format!("{waits}.")),
        })
    }

    pub fn conclude(&self, plan: &mut Plan, snapshot: &Snapshot, now: Timestamp) {
        if snapshot.terms.is_empty() {
            return;
        }
        let refresh = self.record.as_ref().map(|record| record.as_of + REFRESH).filter(|&due| due > now);
        let next = self.holds_until.into_iter().fold(refresh.unwrap_or(now + REFRESH), Timestamp::min);
        plan.look_again(Duration::try_from(next.duration_since(now)).unwrap_or_default());
        // A term never changes `Ready`: not while its hours are read, nor while its cut comes into force.
        let was_ready = Reason::Provisioned.is_in(snapshot.condition());
        let (is_pending, is_being_cut) = (snapshot.hours.is_pending(), was_ready && !plan.is_enforced(snapshot));
        plan.report.take_if(|finding| match finding.reason {
            Reason::Provisioned => is_pending,
            Reason::Provisioning => is_pending || is_being_cut,
            _ => false,
        });
    }
}

pub fn recorded(snapshot: &Snapshot) -> Grant {
    snapshot.owned().map(|namespace| Grant::recorded(&namespace, snapshot.limits().as_deref())).unwrap_or_default()
}

fn record(snapshot: &Snapshot, verdict: &Verdict, now: Timestamp) -> TermRecord {
    let own = if let Reading::Known { own, .. } = &snapshot.hours { Some(own.clone()) } else { None };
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
    let terms =
        |record: &TermRecord| record.terms.iter().map(|entry| (entry.of, entry.term.clone())).collect::<Vec<_>>();
    let says_the_same = (&stored.reason, &stored.message, stored.hours_used.is_some())
        == (&current.reason, &current.message, current.hours_used.is_some());
    let has_same_hours = (&stored.terms, &stored.hours_used) == (&current.terms, &current.hours_used);
    says_the_same && terms(stored) == terms(current) && (has_same_hours || current.as_of < stored.as_of + REFRESH)
}
