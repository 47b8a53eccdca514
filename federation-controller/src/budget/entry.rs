//! What the book has on one group, and the running sums over all of them.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Resources};

/// A group's namespace, as the book sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holding {
    pub charge: Resources,
    pub parked: bool,
    pub terminating: bool,
    /// Whether a site suspension is wholly in force there.
    pub closed: bool,
}

/// A place in the queue: by age, and within one second by arrival.
pub type Turn = (Timestamp, u64);

#[derive(Clone, Debug)]
pub struct Request {
    pub turn: Turn,
    pub raise: Resources,
}

#[derive(Debug, Default)]
pub struct Entry {
    pub holding: Option<Holding>,
    pub promise: Option<Box<Request>>,
    pub reservation: Option<Resources>,
}

impl Entry {
    pub fn is_empty(&self) -> bool {
        self.holding.is_none() && self.promise.is_none() && self.reservation.is_none()
    }

    pub fn firm_cost(&self) -> Resources {
        let mut cost = self.holding.as_ref().map(|holding| holding.charge.clone()).unwrap_or_default();
        self.reservation.iter().for_each(|reserved| cost.raise_to(reserved));
        cost
    }

    pub fn cost(&self) -> Resources {
        let mut cost = self.firm_cost();
        self.promise.iter().for_each(|request| cost.raise_to(&request.raise));
        cost
    }
}

#[derive(Debug, Default)]
pub struct Sums {
    pub allocated: Resources,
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
    pub fn count(&mut self, entry: &Entry, step: i64) {
        let Some(holding) = &entry.holding else { return };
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
        for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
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
