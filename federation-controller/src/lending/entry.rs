//! What the book has on one group, and what that counts for in the sums.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

use super::budget::Budget;
use super::record::Record;
use super::request::{Request, Standing};
use super::schedule::Schedule;
use super::sums::{CutFigures, Figures};
use super::usage::Use;
use super::waiting::Waiting;
use crate::api::{Amount, ResourceName, Resources};

#[derive(Debug, Default)]
pub struct Entry {
    /// Its place in the queue: by age, and within one second by arrival.
    pub turn: (Timestamp, u64),
    pub request: Arc<Request>,
    /// What its namespace shows, if it has one, and at which version.
    pub recorded: Option<Arc<Record>>,
    pub version: Option<String>,
    pub usage: Arc<Use>,
    pub order: Option<Box<Order>>,
    /// What its namespace should show.
    pub decided: Option<Arc<Record>>,
    pub waiting: Option<Box<Waiting>>,
    pub reservation: Option<Box<Reservation>>,
    /// The sums have its figures as of this time.
    pub counted_at: Timestamp,
}

/// What has been decided for a group on account of the others, until its namespace shows it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    /// All of its caps, if they change.
    pub cap: Option<Resources>,
    /// The resources of its booking that go back to waiting.
    pub sent_back: BTreeSet<String>,
}

/// The decisions for a group that are stored on the `Cluster`. Any of them may yet be written to its namespace.
#[derive(Debug)]
pub struct Reservation {
    /// The most that any of them grants at each moment, with the caps of the last.
    pub record: Record,
    pub at: Instant,
}

impl Order {
    pub fn apply(&self, record: &mut Record, budget: &Budget, now: Timestamp) {
        if let Some(cap) = &self.cap {
            record.cap = cap.clone();
        }
        for resource in &self.sent_back {
            record.send_back(resource, now);
        }
        record.tidy(budget, now);
    }
}

impl Entry {
    pub fn is_empty(&self) -> bool {
        !self.has_place() && self.request.standing == Standing::Keeps
    }

    /// Whether it counts towards `maxGroups`.
    pub fn has_place(&self) -> bool {
        self.records().next().is_some()
    }

    /// Its record less what it gives up by itself. `None` if it has no namespace.
    pub fn kept(&self, budget: &Budget, now: Timestamp) -> Option<Record> {
        Some(
            self.recorded
                .as_ref()?
                .lowered(&self.request, &self.usage.used, budget, now),
        )
    }

    /// Only a cut that is stored stands.
    pub fn forget_unstored(&mut self) {
        self.decided = self.recorded.clone();
        self.order = self.reservation.as_ref().map(|stored| {
            Box::new(Order {
                cap: Some(stored.record.cap.clone()),
                ..Order::default()
            })
        });
    }

    /// All that is in force, or may come to be.
    fn records(&self) -> impl Iterator<Item = &Record> {
        let reserved = self.reservation.as_ref().map(|stored| &stored.record);
        [self.recorded.as_deref(), self.decided.as_deref(), reserved]
            .into_iter()
            .flatten()
    }

    pub fn recorded_charge(&self) -> Option<Resources> {
        Some(self.usage.charge(self.recorded.as_ref()?))
    }

    pub fn charge(&self) -> Resources {
        let mut charge = self.recorded_charge().unwrap_or_default();
        for record in self.records() {
            charge.raise_to(&record.quota);
        }
        charge
    }

    /// What it uses. Until Kubernetes has counted that, a group with a namespace may use all that it is `allowed`.
    pub fn use_or(&self, resource: &str, allowed: Amount) -> Amount {
        match self.usage.used.get(resource) {
            Some(&used) => used,
            None if self.recorded.is_some() => allowed,
            None => Amount::ZERO,
        }
    }

    /// When time alone next changes its figures, its request or its notices.
    pub fn next_change(&self, budget: &Budget) -> Option<Timestamp> {
        let now = self.counted_at;
        let of_records = self.records().map(|record| record.next_change(now));
        let end = self.decided.as_ref().and_then(|record| record.dates.until);
        let early_notice = end.and_then(|end| budget.early_notice_from(end));
        let asked = self.request.dates;
        let unannounced = budget
            .announced_until(now)
            .and_then(|until| self.next_window_change(until));
        let of_windows = [
            self.next_window_change(now),
            unannounced.and_then(|it| budget.early_notice_from(it)),
        ];
        let renewals = self.request.spent.values();
        let renewals = renewals.filter(|&&time| time < Timestamp::MAX);
        let changes = of_records
            .chain([asked.from, asked.until, early_notice])
            .chain(of_windows)
            .chain(renewals.map(|&time| Some(time)));
        changes.flatten().filter(|&time| time > now).min()
    }

    /// When a window that it has or asks for, or a closure, next starts or ends.
    pub fn next_window_change(&self, time: Timestamp) -> Option<Timestamp> {
        let request = &self.request;
        let granted = self.decided.iter().map(|it| (&it.open, it.dates));
        let of_terms = granted
            .chain([(&request.open, request.dates)])
            .map(|(open, dates)| {
                open.next_change(time.max(dates.start()))
                    .filter(|&it| it < dates.end())
            });
        let closure = request
            .closures
            .as_ref()
            .and_then(|it| it.next_change(time));
        of_terms.chain([closure]).flatten().min()
    }

    pub fn figures(&self, resource: &str, budget: &Budget) -> Figures {
        let now = self.counted_at;
        let used = self.usage.used.amount(resource);
        let quotas = self.records().map(|record| record.quota.amount(resource));
        let quota = quotas.fold(self.usage.admitted.amount(resource), Amount::max);
        let charge = quota.max(used);
        // Use that nothing evicts may go on for good.
        let lasting = |amount| {
            Schedule::constant(if budget.evicts(resource) {
                Amount::ZERO
            } else {
                amount
            })
        };
        let cost = |record: &Record| budget.cost(resource, &record.granted(resource), now);
        let promised = self
            .records()
            .fold(lasting(charge), |most, record| most.max(&cost(record)));
        let present = Schedule::constant(promised.at(now));
        let above = |promised: Amount, present| (charge - promised.max(present)).max(Amount::ZERO);
        let mut figures = Figures {
            overuse: promised.since(now).combine(&present, above),
            held: promised
                .since(now)
                .never_falling()
                .max(&Schedule::constant(charge)),
            promised,
            quota,
            charge,
            ..Figures::default()
        };
        if let Some(record) = self.decided.as_ref().filter(|_| !self.usage.is_leaving) {
            let granted = record.granted_at(resource, now);
            let allowed = record.allowed(resource, now);
            let can_be_evicted = ResourceName::of(resource).is_held_by_pods();
            figures.decided = cost(record).max(&lasting(used));
            if record.open.is_about(resource) && budget.evicts(resource) {
                figures.windowed = figures.decided.clone();
            }
            figures.cut = CutFigures {
                granted,
                allowed,
                unyielding: if can_be_evicted {
                    Amount::ZERO
                } else {
                    self.use_or(resource, allowed).min(allowed)
                },
                at_stake: (used.min(granted) - allowed).max(Amount::ZERO),
                uncounted: (!record.granted.contains_key(resource)).into(),
            };
        }
        figures
    }
}
