//! Whether a request fits the budget at every moment, and if not, from when it would.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::entry::{Entry, Sums};
use super::limits::Limits;
use super::shortfall::Excess;
use super::timeline::{Timeline, walk};
use crate::api::{Amount, ResourceName};
use crate::plan::calendar::{day_of, midnight};
use crate::plan::observed::{Share, Window};

pub struct Fit<'a> {
    pub limits: &'a Limits,
    pub sums: &'a Sums,
    /// The asking group's. A request replaces its earlier promise, but not what it already has.
    pub entry: &'a Entry,
    pub now: Timestamp,
}

impl Fit<'_> {
    /// The earliest time by which pods can be made to go, with their notice.
    fn soonest(&self) -> Timestamp {
        self.now + self.limits.notice.unwrap_or_default()
    }

    /// For each resource that does not fit, the first moment at which it does not.
    pub fn excesses(&self, raise: &Share) -> Vec<Excess> {
        let excess = |(resource, &budget): (&String, &Amount)| {
            let [lasting, (mut window, asked)] = self.limits.spans(raise, resource);
            let mut at_once = raise.grant.amount(resource);
            let firm = self.entry.firm_line(self.limits, resource);
            // Hardware changes hands only after a notice. So a start that leaves no time for one needs it now, and an end
            // that leaves none keeps it longer.
            if window.start() < self.soonest() && firm.at(window.start().max(self.now)) < asked {
                (window.from, at_once) = (None, asked);
            }
            window.until = window.until.map(|until| {
                if firm.at(until - Duration::from_nanos(1)) < asked {
                    until.max(self.soonest())
                } else {
                    until
                }
            });
            let now = self
                .collision_now(resource, at_once)
                .map(|others| (Window::default(), others));
            let (when, others) = now.or_else(|| {
                self.collisions(resource, &[lasting, (window, asked)])
                    .first()
                    .copied()
            })?;
            let from = when.from.filter(|&from| from > self.now);
            Some(Excess {
                resource: resource.clone(),
                asked,
                budget,
                others,
                from,
            })
        };
        self.limits
            .budget
            .iter()
            .filter(|(resource, _)| raise.levels(resource).1 > Amount::ZERO)
            .filter_map(excess)
            .collect()
    }

    /// What the others are charged now, if that leaves no room. Unlike the plan, it has the pods that have yet to go.
    fn collision_now(&self, resource: &str, asked: Amount) -> Option<Amount> {
        let others = self.sums.allocated.amount(resource) - self.entry.cost().amount(resource);
        let own = asked.max(self.entry.firm_cost().amount(resource));
        (asked > Amount::ZERO && others + own > self.limits.budget.amount(resource))
            .then_some(others)
    }

    /// The stretches in which the group would have more than it has, and the budget no room, each with what the others have.
    fn collisions(&self, resource: &str, asked: &[(Window, Amount)]) -> Vec<(Window, Amount)> {
        let (budget, mut found) = (self.limits.budget.amount(resource), Vec::new());
        let (own, firm) = (
            self.entry.line(self.limits, resource),
            self.entry.firm_line(self.limits, resource),
        );
        walk(
            &[
                &self.sums.planned[resource],
                &own,
                &firm,
                &Timeline::of(asked),
            ],
            self.now,
            |when, levels| {
                let &[all, own, firm, asked] = levels else {
                    return;
                };
                found.extend(
                    (asked > firm && all - own + asked > budget).then_some((when, all - own)),
                );
            },
        );
        found
    }

    /// The first start with which a booking of the same length would fit.
    pub fn first_date(&self, raise: &Share) -> Option<Timestamp> {
        let mut busy = Vec::new();
        for resource in self.limits.budget.keys() {
            let (always, in_window) = raise.levels(resource);
            let during = |amount| self.collisions(resource, &[(Window::default(), amount)]);
            let at_once = if ResourceName::of(resource).is_held_by_pods() {
                always
            } else {
                raise.grant.amount(resource)
            };
            if self.collision_now(resource, at_once).is_some() || !during(always).is_empty() {
                return None;
            }
            busy.extend(during(in_window).into_iter().map(|(when, _)| when));
        }
        busy.sort_by_key(|when| when.start());
        let window = raise.booking.window;
        let length = self
            .limits
            .notice
            .and(window.until)
            .map(|until| until.duration_since(window.start().max(self.now)));
        let first_from = |earliest: Timestamp| {
            busy.iter().fold(earliest, |start, when| {
                let end = length
                    .and_then(|length| start.checked_add(length).ok())
                    .unwrap_or(Timestamp::MAX);
                if when.start() < end {
                    start.max(when.end())
                } else {
                    start
                }
            })
        };
        // That would be out of date at once, so the next whole day is offered in its place.
        let first = match first_from(window.start().max(self.soonest())) {
            first if first == self.soonest() => {
                first_from(midnight(day_of(first).tomorrow().ok()?))
            }
            first => first,
        };
        (first < self.limits.until.unwrap_or(Timestamp::MAX)).then_some(first)
    }
}
