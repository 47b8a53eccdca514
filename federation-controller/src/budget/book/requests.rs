//! Who gets a promise, who waits, and why.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::Book;
use crate::api::{Amount, ResourceName};
use crate::budget::entry::{Entry, Holding, Request};
use crate::budget::fit::Fit;
use crate::budget::shortfall::{Excess, Shortfall};
use crate::budget::timeline::Timeline;
use crate::plan::observed::Share;

impl Book {
    /// Promises `raise` to a group, or makes the group wait for it. One that has its namespace gets the resources that fit.
    pub fn ask(
        &mut self,
        group: &str,
        created: Timestamp,
        raise: &Share,
    ) -> Result<Share, Shortfall> {
        self.serve_waiting();
        self.arrivals += 1;
        let promised = self
            .entries
            .get(group)
            .and_then(|entry| entry.promise.as_deref());
        let earlier = promised.or(self.waiting.get(group).map(|(request, _)| request));
        let turn = earlier.map_or((created, self.arrivals), |request| request.turn);
        let raise = self
            .part_that_fits(group, raise)
            .unwrap_or_else(|| raise.clone());
        self.decide(
            group,
            Request {
                turn,
                raise: raise.clone(),
            },
        )?;
        self.claimed.insert(group.into());
        Ok(raise)
    }

    /// The group needs nothing more.
    pub fn withdraw(&mut self, group: &str) {
        self.waiting.remove(group);
        self.claimed.remove(group);
        if self
            .entries
            .get(group)
            .is_some_and(|entry| entry.promise.is_some())
        {
            self.edit(group, |entry| entry.promise = None);
        }
    }

    /// Another replica decides from now on.
    pub fn withdraw_all(&mut self) {
        self.waiting.clear();
        let promised: Vec<_> = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.promise.is_some())
            .map(|(group, _)| group.clone())
            .collect();
        promised.iter().for_each(|group| self.withdraw(group));
    }

    /// The waiting groups that now have a promise, or a new cause to report.
    pub fn take_woken(&mut self) -> Vec<String> {
        self.serve_waiting();
        std::mem::take(&mut self.woken)
    }

    /// The groups whose pods keep a booking from opening.
    pub fn late_holders(&self) -> BTreeSet<&String> {
        self.waiting
            .values()
            .flat_map(|(_, shortfall)| shortfall.holders())
            .collect()
    }

    /// Has those that wait told of another date, if theirs has been taken. That is too dear to do at every grant.
    pub fn review_offers(&mut self) {
        self.stirred |= std::mem::take(&mut self.has_filled)
            && self
                .waiting
                .values()
                .any(|(_, shortfall)| shortfall.offer().is_some());
    }

    pub fn fits(&self, group: &str, raise: &Share) -> Result<(), Shortfall> {
        let entry = self.entries.get(group);
        let others = self.entries.len() - usize::from(entry.is_some());
        let is_new = entry.is_none_or(|entry| entry.holding.is_none());
        if let Some(max) = self
            .limits
            .max_groups
            .filter(|&max| is_new && others >= max as usize)
        {
            return Err(Shortfall::Groups { max });
        }
        let fit = self.fit(group);
        let excesses = fit.excesses(raise);
        if !excesses.is_empty() {
            let booked = self
                .holding(group)
                .and_then(Holding::booking)
                .filter(|booking| booking.window.covers(raise.booking.window));
            let is_booked = |excess: &Excess| {
                booked.is_some_and(|booking| booking.quota.amount(&excess.resource) >= excess.asked)
            };
            let holders = if excesses.iter().all(is_booked) {
                self.overstaying(&excesses[0].resource)
            } else {
                Vec::new()
            };
            if !holders.is_empty() {
                return Err(Shortfall::Late {
                    resource: excesses[0].resource.clone(),
                    holders,
                });
            }
            return Err(Shortfall::Budget {
                excesses,
                first_date: fit.first_date(raise),
            });
        }
        let mut raised = self
            .limits
            .budget
            .keys()
            .filter(|resource| raise.levels(resource).1 > Amount::ZERO);
        match raised.find(|resource| !self.sums.is_counted(resource)) {
            Some(resource) => Err(Shortfall::Uncounted {
                resource: resource.clone(),
            }),
            None => Ok(()),
        }
    }

    /// A booking has one pair of dates, so new ones are for all that it has or for nothing.
    fn part_that_fits(&self, group: &str, raise: &Share) -> Option<Share> {
        let holding = self.holding(group)?;
        let excesses = self.fit(group).excesses(raise);
        let is_of_pods = |name: &str| ResourceName::of(name).is_held_by_pods();
        let keeps_dates = holding
            .booking()
            .is_some_and(|booking| !booking.window.covers(raise.booking.window))
            && excesses.iter().any(|excess| is_of_pods(&excess.resource));
        let mut part = raise.clone();
        part.retain(|name| {
            excesses.iter().all(|excess| excess.resource != name)
                && !(keeps_dates && is_of_pods(name))
        });
        (!part.peak().is_zero()).then_some(part)
    }

    pub(super) fn decide(&mut self, group: &str, request: Request) -> Result<(), Shortfall> {
        let verdict = self.fits(group, &request.raise);
        self.waiting.remove(group);
        if let Err(shortfall) = &verdict {
            self.claimed.remove(group);
            self.waiting
                .insert(group.into(), (request.clone(), shortfall.clone()));
        }
        self.edit(group, |entry| {
            entry.promise = verdict.is_ok().then(|| Box::new(request))
        });
        verdict
    }

    fn fit(&self, group: &str) -> Fit<'_> {
        const NO_ENTRY: &Entry = &Entry {
            holding: None,
            promise: None,
            reservation: None,
        };
        Fit {
            limits: &self.limits,
            sums: &self.sums,
            entry: self.entries.get(group).unwrap_or(NO_ENTRY),
            now: self.now,
        }
    }

    /// The groups that are charged more of a resource than they should have by now.
    fn overstaying(&self, resource: &str) -> Vec<String> {
        let is_over = |holding: &Holding| {
            holding.charge.amount(resource)
                > Timeline::of(&holding.spans(&self.limits, resource)).at(self.now)
        };
        let mut groups: Vec<_> = self
            .holdings()
            .filter(|(_, holding)| is_over(holding))
            .map(|(group, _)| group.clone())
            .collect();
        groups.sort();
        groups
    }

    fn serve_waiting(&mut self) {
        if !std::mem::take(&mut self.stirred) {
            return;
        }
        let mut waiting: Vec<_> = self.waiting.clone().into_iter().collect();
        waiting.sort_by_key(|(_, (request, _))| request.turn);
        for (group, (request, before)) in waiting {
            if self
                .decide(&group, request)
                .err()
                .is_none_or(|now| !now.is_like(&before))
            {
                self.woken.push(group);
            }
        }
    }
}
