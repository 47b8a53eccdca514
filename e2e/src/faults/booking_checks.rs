//! The watcher's checks of bookings. They go by the namespaces' annotations, and share no arithmetic with the controller.

use std::collections::{BTreeMap, BTreeSet};

use federation_tests::actor::{name, reason};
use federation_tests::loans::{GPU, GPUS, recorded};
use federation_tests::pods::second;
use federation_tests::{Value, text};

/// What the fault runs book: each as their budgets name it, and as a quota does.
const RESOURCES: [(&str, &str); 2] = [("requests.cpu", "requests.cpu"), (GPU, GPUS)];

/// One federation's bookings, and what could excuse a change of them.
#[derive(Default)]
pub struct Bookings<'a> {
    /// By group.
    loans: BTreeMap<&'a str, Loan>,
    /// The highest budget so far of each resource. A booking that was reserved under it may land after it was lowered.
    budget: BTreeMap<&'static str, u64>,
    /// The groups that have been told that they have what they ask for now.
    confirmed: BTreeSet<&'a str>,
    /// Whether the site has changed the `Cluster` since something was booked.
    is_site_involved: bool,
}

/// What one namespace has, in whole units and seconds.
#[derive(Default, PartialEq)]
struct Loan {
    from: i64,
    until: i64,
    inside: Value,
    outside: Value,
}

impl Loan {
    fn of(namespace: &Value) -> Self {
        let mut booking = recorded(namespace, "booking");
        if booking.is_null() {
            return Self {
                outside: recorded(namespace, "quota"),
                ..Self::default()
            };
        }
        let time = |field: &str, open: i64| match &booking[field] {
            Value::Null => open,
            time => second(time),
        };
        Self {
            from: time("from", i64::MIN),
            until: time("until", i64::MAX),
            inside: booking["quota"].take(),
            outside: booking["outsideTerm"].take(),
        }
    }

    fn at(&self, moment: i64, resource: &str) -> u64 {
        let list = if (self.from..self.until).contains(&moment) {
            &self.inside
        } else {
            &self.outside
        };
        text(&list[resource]).parse().unwrap_or(0)
    }

    fn covers(&self, other: &Self) -> bool {
        RESOURCES.iter().all(|(_, resource)| {
            [other.from, other.until - 1]
                .iter()
                .all(|&moment| self.at(moment, resource) >= other.at(moment, resource))
        })
    }
}

impl<'a> Bookings<'a> {
    pub fn cluster_changed(&mut self, cluster: &Value, before: Option<&Value>, heard: i64) {
        for (written, resource) in RESOURCES {
            if let Some(amount) = cluster["spec"]["budget"][written].as_u64() {
                let highest = self.budget.entry(resource).or_default();
                *highest = amount.max(*highest);
            }
        }
        let generation = |cluster: &Value| cluster["metadata"]["generation"].as_u64();
        let is_edited = before.is_some_and(|before| generation(before) != generation(cluster));
        self.is_site_involved |= is_edited && self.loans.values().any(|loan| loan.from > heard);
    }

    pub fn owner_changed(&mut self, owner: &'a Value, is_gone: bool) {
        let is_current = owner["status"]["observedGeneration"] == owner["metadata"]["generation"];
        if is_gone || !is_current || owner["metadata"]["deletionTimestamp"].is_string() {
            self.confirmed.remove(name(owner));
        } else if reason(owner) == "Provisioned" {
            self.confirmed.insert(name(owner));
        }
    }

    /// Only bookings that have yet to start are judged. The present is for the check of the quotas.
    pub fn namespace_changed(
        &mut self,
        namespace: &'a Value,
        is_gone: bool,
        heard: i64,
    ) -> Result<(), &'static str> {
        let group = name(namespace);
        let loan = if is_gone {
            Loan::default()
        } else {
            Loan::of(namespace)
        };
        let before = self.loans.insert(group, loan).unwrap_or_default();
        let loan = &self.loans[group];
        let is_promised = self.confirmed.contains(group) && !self.is_site_involved;
        if is_promised && before.from > heard && !loan.covers(&before) {
            return Err("a booking was lost that its owner had not changed");
        }
        // A sum is at its highest when some booking starts.
        let starts = self.loans.values().map(|loan| loan.from);
        for start in starts.filter(|&start| start > heard) {
            for (resource, &budget) in &self.budget {
                let amounts = self.loans.values().map(|loan| loan.at(start, resource));
                let has_grown = loan.at(start, resource) > before.at(start, resource);
                if has_grown && amounts.sum::<u64>() > budget {
                    return Err("the budget was exceeded by a booking");
                }
            }
        }
        Ok(())
    }
}
