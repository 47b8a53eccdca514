//! What a namespace and the condition `InTerm` say of an owner's terms.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::phase::notice_length;
use crate::api::names::annotation;
use crate::api::{Reason, Term};
use crate::lending::verdict::Verdict;
use crate::lending::{Cause, Closures, Dates, Decision, Open, Record, term};
use crate::plan::calendar::at;
use crate::plan::desired::marks::Marks;
use crate::plan::observed::{Level, Reading, Snapshot, TermEntry, TermRecord, Used, WindowState};
use crate::plan::rules::policy::Policy;
use crate::plan::step::Plan;
use crate::plan::zone::Zone;

/// How often the hours in the status are refreshed. It leaves time to do so within the hour.
pub const REFRESH: SignedDuration = SignedDuration::from_mins(55);

const ALWAYS_CHARGED: &str = "The site evicts no pods, so they go on when a window closes, and the budget counts the windows as always open";

#[derive(Default)]
pub struct InTerm {
    /// `None` if no term applies.
    pub record: Option<TermRecord>,
    holds_until: Option<Timestamp>,
}

impl InTerm {
    /// It tells of the dates and windows of `in_force`, which are not the terms' own while a change of those waits.
    pub fn of(
        snapshot: &Snapshot,
        decision: &Decision,
        in_force: Option<&Record>,
        now: Timestamp,
    ) -> Self {
        let terms = &snapshot.terms;
        let in_force = in_force.filter(|_| snapshot.group.is_some());
        if terms.is_empty() && in_force.is_none_or(|record| !record.has_term()) {
            return Self::default();
        }
        let zone = &snapshot.zone();
        let asked = term::dates(terms, zone);
        let asked_open = Open::of_terms(terms, false, zone);
        let kept = in_force.filter(|record| record.dates != asked || record.open != asked_open);
        if terms.is_empty() && kept.is_none() {
            return Self::default();
        }
        let owner = &snapshot.owner;
        let kept_dates = kept.map(|record| record.dates).filter(|&it| it != asked);
        let mut verdict = Verdict::of(owner, terms, &snapshot.hours, kept_dates, zone, now);
        let written = term::terms(
            owner,
            snapshot.cluster.as_deref(),
            snapshot.group.as_deref(),
        );
        verdict.await_counts(owner, &written, terms, now);
        if let Some(cluster) = snapshot
            .cluster
            .as_ref()
            .filter(|_| snapshot.hours != Reading::Off)
        {
            let policy = Policy::new(&owner.federation, &cluster.spec, None);
            for (level, term) in terms {
                if let Some(cause) = term::unpriced(term, policy, now) {
                    let name = term::describe(owner, *level);
                    verdict.add(
                        Reason::InvalidQuota,
                        format!("The {name} gives nothing new: {cause}."),
                    );
                }
            }
        }
        let open = kept.map_or(&asked_open, |record| &record.open);
        let windows = judge_windows(
            &mut verdict,
            snapshot,
            open,
            kept_dates.unwrap_or(asked),
            now,
        );
        let mut current = record(snapshot, &verdict, windows, now);
        if let Some(kept) = kept {
            let own = terms.iter().find(|(level, _)| *level == Level::ClusterNS);
            put_times(&mut current.terms, kept, zone);
            if decision
                .waiting
                .as_ref()
                .is_some_and(|it| it.cause == Cause::NewDates)
            {
                let new = match (asked.spelt(zone), kept.open == asked_open) {
                    (dates, false) => format!("{dates} with other windows"),
                    (dates, true) if dates.is_empty() => " with no end".into(),
                    (dates, true) => dates,
                };
                current.message += &format!(" A new term{new} waits for room in the budget.");
                current.waiting = Some(Term {
                    open: own.and_then(|(_, term)| term.open.clone()),
                    ..as_term(asked, zone)
                });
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

/// Adds what the zone, the windows and the closures have to say, and returns how those stand now.
fn judge_windows(
    verdict: &mut Verdict,
    snapshot: &Snapshot,
    open: &Open,
    dates: Dates,
    now: Timestamp,
) -> Vec<WindowState> {
    let zone = &snapshot.zone();
    if let Some(Err(mistake)) = snapshot.cluster.as_ref().map(|it| Zone::of(&it.spec)) {
        verdict.add(mistake.reason, mistake.message);
    }
    let to_come = dates.within(Dates::since(now));
    if to_come.is_empty() {
        return Vec::new();
    }
    let mut states = Closures::of_terms(&snapshot.terms, false, zone).states(open, to_come);
    // Before its start, a term that opens at all has nothing to add.
    states.retain(|state| dates.contains(now) || (!state.open && state.until.is_none()));
    verdict.add_windows(&states, zone);
    if !open.is_empty() && notice_length(snapshot).is_none() {
        verdict.add(Reason::Open, format!("{ALWAYS_CHARGED}."));
    }
    states
}

fn as_term(dates: Dates, zone: &Zone) -> Term {
    Term {
        from: dates.from.map(|from| zone.as_from(from)),
        until: dates.until.map(|until| zone.as_until(until)),
        ..Term::default()
    }
}

/// Gives the group's own term the dates and windows of its record. They lie inside those of the site's terms.
fn put_times(terms: &mut Vec<TermEntry>, record: &Record, zone: &Zone) {
    let own = terms.pop_if(|entry| entry.of == Level::ClusterNS);
    let mut own = own.unwrap_or(TermEntry {
        of: Level::ClusterNS,
        term: Term::default(),
        used: Used::default(),
    });
    let Term { from, until, .. } = as_term(record.dates, zone);
    own.term.from = from;
    own.term.until = until;
    let is_sites = |list| {
        terms
            .iter()
            .any(|entry| entry.term.open.as_ref() == Some(list))
    };
    own.term.open = record
        .open
        .written()
        .iter()
        .rfind(|list| !is_sites(list))
        .cloned();
    terms.push(own);
}

fn record(
    snapshot: &Snapshot,
    verdict: &Verdict,
    windows: Vec<WindowState>,
    now: Timestamp,
) -> TermRecord {
    let own = if let Reading::Known { own, .. } = &snapshot.hours {
        Some(own)
    } else {
        None
    };
    let entry = |(index, (level, term)): (usize, &(_, Term))| TermEntry {
        of: *level,
        term: term.clone(),
        used: Used::of(snapshot.hours.of_term(index)),
    };
    TermRecord {
        reason: verdict.reason().to_string(),
        message: verdict.message(),
        terms: snapshot.terms.iter().enumerate().map(entry).collect(),
        used: Used::of(own),
        waiting: None,
        windows,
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
    let says_the_same = (
        &stored.reason,
        &stored.message,
        stored.used.hours_used.is_some(),
        stored.used.units_used.is_some(),
    ) == (
        &current.reason,
        &current.message,
        current.used.hours_used.is_some(),
        current.used.units_used.is_some(),
    );
    let has_same_hours = (&stored.terms, &stored.used) == (&current.terms, &current.used);
    says_the_same
        && terms(stored) == terms(current)
        && (&stored.windows, &stored.waiting) == (&current.windows, &current.waiting)
        && (has_same_hours || current.as_of < stored.as_of + REFRESH)
}
