//! What the book has on one group, and the running sums over all of them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::limits::Limits;
use super::timeline::Timeline;
use crate::api::names::label;
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::observed::{Booking, Namespace, Quota, Share, Window};
use crate::plan::rules::grant::{self, Grant};

/// A group's namespace, as the book sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holding {
    /// What it costs now: its grant, or its use if that is more.
    pub charge: Resources,
    /// What it has been given, unless that is just its charge.
    pub share: Option<Box<Share>>,
    pub parked: bool,
    pub terminating: bool,
    /// Whether a site suspension is wholly in force there.
    pub closed: bool,
}

impl Holding {
    pub fn of(namespace: &Namespace, quota: Option<&Quota>) -> Self {
        let charge = grant::charge(namespace, quota);
        let share = Share {
            grant: Grant::recorded(namespace, quota).total(),
            booking: namespace.booking().unwrap_or_default(),
        };
        Self {
            share: (share.grant != charge || !share.booking.is_plain()).then(|| share.into()),
            charge,
            parked: namespace.is(label::PARKED),
            terminating: namespace.is_terminating(),
            closed: false,
        }
    }

    pub fn share(&self) -> Cow<'_, Share> {
        self.share
            .as_deref()
            .map_or_else(|| Cow::Owned(self.charge.clone().into()), Cow::Borrowed)
    }

    /// `None` unless it has hardware for some dates only.
    pub fn booking(&self) -> Option<&Booking> {
        Some(&self.share.as_ref()?.booking)
            .filter(|booking| booking.window.has_dates() && !booking.quota.is_zero())
    }

    /// Use above the grant is counted on to end only if it can be evicted.
    pub fn spans(&self, limits: &Limits, resource: &str) -> Vec<(Window, Amount)> {
        let is_evictable = limits.notice.is_some() && ResourceName::of(resource).is_held_by_pods();
        let lasting = (!is_evictable || self.share.is_none())
            .then(|| (Window::default(), self.charge.amount(resource)));
        self.share
            .iter()
            .flat_map(|share| limits.spans(share, resource))
            .chain(lasting)
            .collect()
    }
}

/// A place in the queue: by age, and within one second by arrival.
pub type Turn = (Timestamp, u64);

#[derive(Clone, Debug)]
pub struct Request {
    pub turn: Turn,
    pub raise: Share,
}

#[derive(Debug, Default)]
pub struct Entry {
    pub holding: Option<Holding>,
    pub promise: Option<Box<Request>>,
    pub reservation: Option<Box<Share>>,
}

impl Entry {
    pub fn is_empty(&self) -> bool {
        self.holding.is_none() && self.promise.is_none() && self.reservation.is_none()
    }

    pub fn firm_cost(&self) -> Resources {
        let mut cost = self
            .holding
            .as_ref()
            .map(|holding| holding.charge.clone())
            .unwrap_or_default();
        self.reservation
            .iter()
            .for_each(|reserved| cost.raise_to(&reserved.grant));
        cost
    }

    pub fn cost(&self) -> Resources {
        let mut cost = self.firm_cost();
        self.promise
            .iter()
            .for_each(|request| cost.raise_to(&request.raise.grant));
        cost
    }

    /// These two are the same over time.
    pub fn firm_line(&self, limits: &Limits, resource: &str) -> Timeline {
        self.line_with(None, limits, resource)
    }

    pub fn line(&self, limits: &Limits, resource: &str) -> Timeline {
        self.line_with(
            self.promise.as_ref().map(|request| &request.raise),
            limits,
            resource,
        )
    }

    fn line_with(&self, promise: Option<&Share>, limits: &Limits, resource: &str) -> Timeline {
        let mut spans = self
            .holding
            .as_ref()
            .map(|holding| holding.spans(limits, resource))
            .unwrap_or_default();
        spans.extend(
            self.reservation
                .as_deref()
                .into_iter()
                .chain(promise)
                .flat_map(|share| limits.spans(share, resource)),
        );
        Timeline::of(&spans)
    }
}

#[derive(Debug, Default)]
pub struct Sums {
    /// What all are charged now.
    pub allocated: Resources,
    /// By budgeted resource, what they will be charged.
    pub planned: BTreeMap<String, Timeline>,
    /// The groups that have bookings, by the start of those and by the end.
    pub starts: BTreeSet<(Timestamp, String)>,
    pub ends: BTreeSet<(Timestamp, String)>,
    /// How many namespaces there are: all, parked, closed, and not terminating.
    pub namespaces: i64,
    pub parked: i64,
    pub closed: i64,
    living: i64,
    /// For each resource, how many living namespaces' use of it is known.
    counted: HashMap<String, i64>,
}

impl Sums {
    /// Adds an entry's namespace to the counts, or with a step of -1 takes it out.
    pub fn count(&mut self, group: &str, entry: &Entry, step: i64) {
        let Some(holding) = &entry.holding else {
            return;
        };
        let window = holding
            .booking()
            .map(|booking| booking.window)
            .unwrap_or_default();
        for (index, time) in [
            (&mut self.starts, window.from),
            (&mut self.ends, window.until),
        ] {
            let Some(key) = time.map(|time| (time, group.to_owned())) else {
                continue;
            };
            let _ = if step > 0 {
                index.insert(key)
            } else {
                index.remove(&key)
            };
        }
        self.namespaces += step;
        self.parked += step * i64::from(holding.parked);
        self.closed += step * i64::from(holding.closed);
        if !holding.terminating {
            self.living += step;
            for name in holding.charge.keys() {
                match self.counted.get(name).unwrap_or(&0) + step {
                    0 => self.counted.remove(name),
                    count => self.counted.insert(name.clone(), count),
                };
            }
        }
    }

    /// Carries the change in one entry's cost.
    pub fn reallocate(&mut self, before: &Resources, after: &Resources) {
        for name in before
            .keys()
            .chain(after.keys().filter(|name| !before.contains_key(*name)))
        {
            match self.allocated.amount(name) - before.amount(name) + after.amount(name) {
                Amount::ZERO => self.allocated.remove(name),
                sum => self.allocated.insert(name.clone(), sum),
            };
        }
    }

    /// Whether every living namespace's use of a resource is known.
    pub fn is_counted(&self, resource: &str) -> bool {
        self.counted.get(resource).copied().unwrap_or_default() >= self.living
    }
}
