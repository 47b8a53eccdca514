//! What was last decided for a group. Its namespace keeps that, in annotations.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::budget::Budget;
use super::request::{Request, Standing, open_dates, shape};
use super::schedule::{Dates, Schedule};
use crate::api::{Amount, ResourceName, Resources};

/// Outside a term these are limited even if the quota leaves them open. The group keeps what it has, and takes no more.
const CLOSED_OUTSIDE_TERM: [&str; 5] = [
    "pods",
    "requests.storage",
    "persistentvolumeclaims",
    "services.loadbalancers",
    "services.nodeports",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// What has been promised, by resource. One that is not listed has no limit.
    pub granted: BTreeMap<String, Schedule>,
    /// What a cut leaves of the grant for now. It lists only the resources that are cut.
    pub cap: Resources,
    /// What the namespace's quota has. It rises to the grant and the cap as far as the others' use leaves room.
    pub quota: Resources,
    /// The budgeted resources that the group does not ask for. It keeps what it used when the budget came to cover them.
    pub held: BTreeSet<String>,
    /// The dates of the terms under which it was granted.
    pub dates: Dates,
    pub outside_term: Resources,
    /// When its booking was granted. The newest gives way first to a lower budget.
    pub made: Option<Timestamp>,
    /// Whether a lower budget has sent its booking back to waiting.
    pub is_sent_back: bool,
}

impl Record {
    pub fn granted(&self, resource: &str) -> Schedule {
        self.granted.get(resource).cloned().unwrap_or_default()
    }

    pub fn granted_at(&self, resource: &str, now: Timestamp) -> Amount {
        let granted = self.granted.get(resource);
        granted.map(|granted| granted.at(now)).unwrap_or_default()
    }

    /// The smaller of the grant and the cap. Use above that gets notice.
    pub fn allowed(&self, resource: &str, now: Timestamp) -> Amount {
        let granted = self.granted_at(resource, now);
        self.cap
            .get(resource)
            .map_or(granted, |&cap| cap.min(granted))
    }

    /// What is granted of each resource that is cut.
    pub fn uncut(&self, now: Timestamp) -> Resources {
        let granted = self
            .cap
            .keys()
            .map(|name| (name, self.granted_at(name, now)));
        granted.collect()
    }

    /// Whether one of its caps allows less than the earlier record does.
    pub fn is_cut_below(&self, earlier: &Self, now: Timestamp) -> bool {
        self.cap
            .keys()
            .any(|name| self.allowed(name, now) < earlier.allowed(name, now))
    }

    pub fn has_started(&self, now: Timestamp) -> bool {
        self.dates.start() <= now
    }

    /// Whether its pods have something for its dates only. If not, it has no dates to keep.
    pub fn is_booked(&self) -> bool {
        self.granted.iter().any(|(name, granted)| {
            ResourceName::of(name).is_held_by_pods() && !granted.is_constant()
        })
    }

    /// Whether the dates leave it only `outsideTerm` of a resource now.
    pub fn is_outside_term(&self, resource: &str, now: Timestamp) -> bool {
        !open_dates(resource, self.dates).contains(now)
    }

    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let steps = self
            .granted
            .values()
            .map(|granted| granted.next_change(now));
        let changes = steps.chain([self.dates.from, self.dates.until]);
        changes.flatten().filter(|&time| time > now).min()
    }

    /// The list that admission holds the namespace to. Kubernetes counts only what a quota lists, so a budgeted
    /// resource that is not counted yet stands in it at zero.
    pub fn hard(&self, budget: &Resources, now: Timestamp) -> Resources {
        let mut hard = budget.zeroed();
        hard.raise_to(&self.quota);
        let closed = self.outside_term.keys().map(String::as_str);
        for name in closed.chain(CLOSED_OUTSIDE_TERM) {
            if self.is_outside_term(name, now) {
                let outside = self.outside_term.amount(name);
                hard.entry(name.into()).or_insert(outside);
            }
        }
        hard
    }

    /// What is left when all that the request gives up is gone. That takes nobody's room, and so applies at once.
    pub fn lowered(
        &self,
        request: &Request,
        used: &Resources,
        budget: &Budget,
        now: Timestamp,
    ) -> Self {
        let mut record = self.clone();
        record.dates = self.kept_dates(request, now);
        let outside_term = request.outside_term.as_ref().unwrap_or(&self.outside_term);
        record.outside_term =
            outside_term.only(|name| self.outside_term.contains_key(name.as_str()));
        record.outside_term.lower_to(&self.outside_term);
        record.list_resources(request, used, budget, outside_term);
        let loses_booking = request.standing == Standing::Parked;
        for (name, granted) in &mut record.granted {
            let outside = outside_term.amount(name);
            let inside = request.amount(name, outside).unwrap_or(granted.peak());
            let mut kept = granted.min(&shape(name, inside, outside, record.dates));
            if record.held.contains(name) {
                kept = Schedule::constant(kept.at(now));
            } else if loses_booking {
                kept = kept.min(&Schedule::constant(kept.at(now)));
            }
            // What new dates leave it outside them is no gain. It is noted, since a parked group has no policy to go by.
            let left = outside.min(kept.lowest());
            if record.dates != Dates::ALWAYS && left > record.outside_term.amount(name) {
                record.outside_term.insert(name.clone(), left);
            }
            *granted = request.trimmed(name, kept, now);
        }
        record.tidy(budget, now);
        record
    }

    /// New dates apply at once if they only shorten the term. Otherwise the old ones stay, as far as the site's allow.
    fn kept_dates(&self, request: &Request, now: Timestamp) -> Dates {
        let to_come = request.dates.within(Dates::since(now));
        let is_over = request.dates.end() <= now;
        if is_over || (!to_come.is_empty() && self.dates.covers(to_come)) {
            request.dates
        } else {
            self.dates.within(request.binding_dates)
        }
    }

    /// Adds the limits that are new, and works out which resources are held.
    fn list_resources(
        &mut self,
        request: &Request,
        used: &Resources,
        budget: &Budget,
        outside_term: &Resources,
    ) {
        for name in request.resources() {
            let asked = request
                .amount(name, outside_term.amount(name))
                .unwrap_or_default();
            if !budget.covers(name) || asked == Amount::ZERO {
                let limit = Schedule::constant(asked);
                self.granted.entry(name.clone()).or_insert(limit);
            }
        }
        for name in budget.amounts.keys() {
            if !self.granted.contains_key(name) {
                // The budget has only now come to cover it, and must stop nothing that runs.
                let Some(&used) = used.get(name) else {
                    continue;
                };
                self.granted.insert(name.clone(), Schedule::constant(used));
                self.held.insert(name.clone());
            } else if request.standing.lists_all()
                && !request.lists(name)
                && self.held.insert(name.clone())
            {
                self.granted.insert(name.clone(), Schedule::default());
            }
        }
        for name in request.resources() {
            self.held.remove(name);
        }
        if !budget.is_unknown {
            for name in self.held.extract_if(.., |name| !budget.covers(name)) {
                self.granted.remove(&name);
            }
        }
    }

    /// Gives up what is booked of a resource, unless that has started.
    pub fn send_back(&mut self, resource: &str, now: Timestamp) {
        let has_started = self.has_started(now);
        if let Some(granted) = self.granted.get_mut(resource).filter(|_| !has_started) {
            *granted = granted.min(&Schedule::constant(granted.at(now)));
            self.is_sent_back = true;
        }
    }

    /// Drops the caps that cut nothing, and brings the quota down to what is allowed.
    pub fn tidy(&mut self, budget: &Budget, now: Timestamp) {
        let mut cap = std::mem::take(&mut self.cap);
        cap.retain(|name, cap| {
            (budget.covers(name) || budget.is_unknown) && *cap < self.granted_at(name, now)
        });
        self.cap = cap;
        let in_force = |name| {
            let allowed = self.allowed(name, now);
            let had = self.quota.get(name).copied();
            (name, had.map_or(allowed, |had| had.min(allowed)))
        };
        self.quota = self
            .granted
            .keys()
            .map(|name: &String| in_force(name.as_str()))
            .collect();
        let has_hardware = self
            .granted
            .iter()
            .any(|(name, granted)| ResourceName::of(name).is_held_by_pods() && !granted.is_zero());
        if !self.has_term() {
            self.outside_term.clear();
        }
        // A booking that was sent back keeps its age, and comes back in that order.
        if !self.has_term() || !(has_hardware || self.is_sent_back) {
            self.made = None;
        }
    }

    /// Whether there is more to say of it than its quota.
    pub fn has_term(&self) -> bool {
        self.dates != Dates::ALWAYS || !self.outside_term.is_zero()
    }
}
