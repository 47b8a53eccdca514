//! What was last decided for a group. Its namespace keeps that, in annotations.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::budget::Budget;
use super::dates::Dates;
use super::request::{Request, Standing, open_dates, shape};
use super::schedule::Schedule;
use super::window::ALL;
use super::windows::Open;
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::zone::Zone;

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
    /// What has been promised, by resource, before the windows shape it. One that is not listed has no limit.
    pub granted: BTreeMap<String, Schedule>,
    /// What a cut leaves of the grant for now. It lists only the resources that are cut.
    pub cap: Resources,
    /// The resources that a closure keeps from it for now. They stay granted.
    pub closed: BTreeSet<String>,
    /// What the namespace's quota has. It rises to the grant and the cap as far as the others' use leaves room.
    pub quota: Resources,
    /// The budgeted resources that the group does not ask for. It keeps what it used when the budget came to cover them.
    pub held: BTreeSet<String>,
    /// The dates and the windows of the terms under which it was granted, and the zone in which those were read.
    pub dates: Dates,
    pub open: Open,
    pub zone: Zone,
    pub outside_term: Resources,
    /// When its booking was granted. The newest gives way first to a lower budget.
    pub made: Option<Timestamp>,
    /// Whether a lower budget has sent its booking back to waiting.
    pub is_sent_back: bool,
}

impl Record {
    pub fn granted(&self, resource: &str) -> Schedule {
        let dated = self.granted.get(resource).cloned().unwrap_or_default();
        if self.held.contains(resource) {
            return dated;
        }
        self.open
            .shape(resource, dated, self.outside_term.amount(resource))
    }

    pub fn granted_at(&self, resource: &str, now: Timestamp) -> Amount {
        let granted = self.granted.get(resource);
        let dated = granted.map(|granted| granted.at(now)).unwrap_or_default();
        if self.open.lends(resource, now) || self.held.contains(resource) {
            dated
        } else {
            dated.min(self.outside_term.amount(resource))
        }
    }

    /// The smaller of the grant and the cap. It is the group's share of the budget, even during a closure.
    pub fn allowed(&self, resource: &str, now: Timestamp) -> Amount {
        let granted = self.granted_at(resource, now);
        self.cap
            .get(resource)
            .map_or(granted, |&cap| cap.min(granted))
    }

    /// What the group may use now. Use above that gets notice.
    pub fn in_force(&self, resource: &str, now: Timestamp) -> Amount {
        if self.is_closed(resource) {
            Amount::ZERO
        } else {
            self.allowed(resource, now)
        }
    }

    /// A closure is about what spare pods hold too.
    pub fn is_closed(&self, resource: &str) -> bool {
        let name = ResourceName::of(resource);
        let requested = || ResourceName::of(name.of_spare_pods().unwrap_or(resource)).in_quota();
        !self.closed.is_empty()
            && name.is_held_by_pods()
            && (self.closed.contains(ALL) || self.closed.contains(&requested()))
    }

    /// What a closure leaves of a list.
    pub fn unclosed(&self, list: &Resources) -> Resources {
        let mut left = list.clone();
        left.lower_to(&list.only(|name| self.is_closed(name.as_str())).zeroed());
        left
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

    /// Whether its pods have something for its dates or windows only. If not, it has none to keep.
    pub fn is_booked(&self) -> bool {
        self.granted.iter().any(|(name, granted)| {
            let has_windows = self.open.is_about(name) && !granted.is_zero();
            ResourceName::of(name).is_held_by_pods() && (has_windows || !granted.is_constant())
        })
    }

    /// Whether the dates or the windows leave it only `outsideTerm` of a resource now.
    pub fn is_outside_term(&self, resource: &str, now: Timestamp) -> bool {
        !open_dates(resource, self.dates).contains(now) || !self.open.lends(resource, now)
    }

    /// Whether it was granted for the dates and windows that this request has.
    pub fn has_times_of(&self, request: &Request) -> bool {
        self.dates == request.dates && self.open == request.open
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
        let named = self.outside_term.keys().chain(self.open.resources());
        for name in named.map(String::as_str).chain(CLOSED_OUTSIDE_TERM) {
            if self.is_outside_term(name, now) {
                let outside = self.outside_term.amount(name);
                hard.entry(name.into()).or_insert(outside);
            }
        }
        for name in &self.closed {
            hard.entry(name.clone()).or_default();
        }
        self.unclosed(&hard)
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
        record.follow_times(request, now);
        if let Some(closures) = &request.closures {
            // A closure that can no longer be read may be the one that holds.
            record.closed.retain(|_| closures.is_incomplete);
            record.closed.extend(closures.at(now));
        }
        let outside_term = request.outside_term.as_ref().unwrap_or(&self.outside_term);
        record.outside_term =
            outside_term.only(|name| self.outside_term.contains_key(name.as_str()));
        record.outside_term.lower_to(&self.outside_term);
        record.list_resources(request, used, budget, outside_term);
        let loses_booking = request.standing == Standing::Parked;
        for (name, granted) in &mut record.granted {
            let outside = outside_term.amount(name);
            let inside = request.amount(name, outside).unwrap_or(granted.peak());
            // New windows must not open what the old ones kept shut, outside the dates either.
            let outside = match self.open.is_about(name) && self.open != record.open {
                true => outside.min(self.granted(name).lowest()),
                false => outside,
            };
            let mut kept = granted.min(&request.between(record.dates, name, inside, outside));
            if record.held.contains(name) {
                kept = Schedule::constant(record.open.shape(name, kept, outside).at(now));
            } else if loses_booking {
                kept = kept.min(&Schedule::constant(kept.at(now)));
            }
            // What new dates leave it outside them is no gain. It is noted, since a parked group has no policy to go by.
            let mut left = outside.min(kept.lowest());
            if self.open.is_about(name) {
                left = left.min(self.granted(name).lowest());
            }
            let has_times = record.dates != Dates::ALWAYS || !record.open.is_empty();
            if has_times && left > record.outside_term.amount(name) {
                record.outside_term.insert(name.clone(), left);
            }
            *granted = request.trimmed(name, kept, now);
        }
        record.tidy(budget, now);
        record
    }

    /// New dates and windows apply at once if they only take time away. Otherwise the old ones stay, as far as the site's allow.
    fn follow_times(&mut self, request: &Request, now: Timestamp) {
        if let Some(zone) = &request.zone {
            self.zone = zone.clone();
        }
        let to_come = request.dates.within(Dates::since(now));
        let is_over = request.dates.end() <= now;
        let is_shortened = !to_come.is_empty() && self.dates.covers(to_come);
        if is_over || (is_shortened && self.open.covers(&request.open, to_come)) {
            self.dates = request.dates;
            self.open = request.open.clone();
        } else {
            self.dates = self.dates.within(request.binding_dates);
            self.open = self.open.within(&request.binding_open, &self.zone, now);
        }
    }

    /// With its days and windows in the request's zone. All records move at once, so those that met end to end still do.
    pub fn in_zone_of(mut self, request: &Request) -> Self {
        let Some(zone) = request
            .zone
            .as_ref()
            .filter(|&zone| *zone != self.zone && self.has_term())
        else {
            return self;
        };
        let old = std::mem::replace(&mut self.zone, zone.clone());
        let ends = [self.dates.from, self.dates.until];
        let asked = [request.dates.from, request.dates.until];
        // An end that is still asked for was written as a time.
        let moved = |time| {
            let is_day =
                ends.contains(&Some(time)) && !asked.contains(&Some(time)) && old.is_midnight(time);
            if is_day {
                zone.midnight(old.day_of(time))
            } else {
                time
            }
        };
        self.dates = Dates {
            from: self.dates.from.map(moved),
            until: self.dates.until.map(moved),
        };
        self.open = Open::new(self.open.written().to_vec(), zone);
        for (name, granted) in self.granted.iter_mut().filter(|(_, it)| !it.is_constant()) {
            let steps = BTreeMap::from_iter(granted.steps().map(|(time, it)| (moved(time), it)));
            let most = shape(name, granted.peak(), granted.lowest(), self.dates);
            *granted = Schedule::of_steps(steps).min(&most);
        }
        self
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
            let allowed = self.in_force(name, now);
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
            self.zone = Zone::default();
        }
        // A booking that was sent back keeps its age, and comes back in that order.
        if !self.has_term() || !(has_hardware || self.is_sent_back) {
            self.made = None;
        }
    }

    /// Whether there is more to say of it than its quota.
    pub fn has_term(&self) -> bool {
        self.dates != Dates::ALWAYS || !self.open.is_empty() || !self.outside_term.is_zero()
    }
}
