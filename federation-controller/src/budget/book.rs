use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::entry::{Entry, Holding, Request, Sums};
use super::fit::Fit;
use super::limits::Limits;
use super::shortfall::{Excess, Shortfall};
use super::timeline::{Timeline, walk};
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::observed::Share;
use crate::plan::rules::notice::LEAD;

/// How long a reservation is honoured if its grant never shows. It is longer than the time in
/// which its maker may start the write, plus the time that the write can take.
pub const RESERVATION_LIFE: Duration = Duration::from_secs(30);
/// How long after making a reservation a replica may act on it.
pub const RESERVATION_USE: Duration = Duration::from_secs(10);
/// The `Cluster`'s status lists them, so their number is bounded.
const MOST_RESERVATIONS: usize = 1000;
/// Likewise the resources outside the budget, whose names are the tenant's to choose.
const MOST_UNBUDGETED: usize = 64;

#[derive(Debug, Default)]
pub struct Book {
    pub(super) limits: Limits,
    /// Whoever uses the book sets this first.
    pub now: Timestamp,
    entries: HashMap<String, Entry>,
    pub(super) sums: Sums,
    reserved_at: BTreeMap<String, Instant>,
    /// Promises whose groups are ready to act on them.
    claimed: BTreeSet<String>,
    pub(super) waiting: HashMap<String, (Request, Shortfall)>,
    arrivals: u64,
    /// Whether something that refuses a waiting group may have changed.
    stirred: bool,
    /// Whether a date that one has been offered may have been taken since.
    has_filled: bool,
    woken: Vec<String>,
}

impl Book {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn allocated(&self) -> &Resources {
        &self.sums.allocated
    }

    /// What the status shows of that: every budgeted resource, and of the others the usual ones and the shortest.
    pub fn published(&self) -> Resources {
        let is_usual = |name: &str| ["requests.cpu", "requests.memory", "pods"].contains(&name);
        let (mut shown, mut others): (Vec<_>, Vec<_>) = self
            .sums
            .allocated
            .iter()
            .partition(|(name, _)| self.limits.budget.contains_key(*name));
        others.sort_by_key(|(name, _)| (!is_usual(name), name.len()));
        shown.extend(others.into_iter().take(MOST_UNBUDGETED));
        shown
            .into_iter()
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// How many namespaces a suspension has not closed.
    pub fn open_namespaces(&self) -> usize {
        (self.sums.namespaces - self.sums.closed) as usize
    }

    /// Whether every namespace's use of a resource is known.
    pub fn is_counted(&self, resource: &str) -> bool {
        self.sums.is_counted(resource)
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// How many namespaces are in use, and how many parked.
    pub fn counts(&self) -> (u32, u32) {
        (
            (self.sums.namespaces - self.sums.parked) as u32,
            self.sums.parked as u32,
        )
    }

    /// Allocation against budget in one line. Without a budget it has CPU and memory.
    pub fn summary(&self) -> String {
        let budget = &self.limits.budget;
        let usual = ["requests.cpu", "requests.memory"]
            .into_iter()
            .filter(|name| budget.is_empty() && self.sums.allocated.contains_key(*name));
        let figure = |name: &str| {
            let of = budget
                .get(name)
                .map(|&amount| format!("/{}", Resources::show(name, amount)))
                .unwrap_or_default();
            format!(
                "{} {}{of}",
                ResourceName::of(name).short(),
                Resources::show(name, self.sums.allocated.amount(name))
            )
        };
        budget
            .keys()
            .map(String::as_str)
            .chain(usual)
            .map(figure)
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn holding(&self, group: &str) -> Option<&Holding> {
        self.entries.get(group)?.holding.as_ref()
    }

    pub fn set_limits(&mut self, limits: Limits) {
        if self.limits == limits {
            return;
        }
        self.stirred = true;
        self.limits = limits;
        let sum = |resource: &String| {
            let mut sum = Timeline::default();
            self.entries.values().for_each(|entry| {
                sum.replace(&Timeline::default(), &entry.line(&self.limits, resource))
            });
            (resource.clone(), sum)
        };
        self.sums.planned = self.limits.budget.keys().map(sum).collect();
    }

    pub fn holdings(&self) -> impl Iterator<Item = (&String, &Holding)> {
        self.entries
            .iter()
            .filter_map(|(group, entry)| Some((group, entry.holding.as_ref()?)))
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

    /// Records a namespace and the grant that it shows. The charge falls only if it is `settled`:
    /// while a quota is missing, being recounted or being deleted, nothing has been freed.
    pub fn observe(&mut self, group: &str, mut holding: Holding, settled: bool) {
        let share = holding.share().into_owned();
        self.edit(group, |entry| {
            entry.reservation.take_if(|reserved| share.covers(reserved));
            let before = entry
                .holding
                .as_ref()
                .filter(|_| !settled || holding.terminating);
            if let Some(before) = before {
                holding.charge.raise_to(&before.charge);
                holding.share = (share.grant != holding.charge || !share.booking.is_plain())
                    .then(|| share.into());
            }
            entry.holding = Some(holding);
        });
    }

    /// The group's namespace is gone, or is no longer the federation's.
    pub fn forget(&mut self, group: &str) {
        self.edit(group, |entry| entry.holding = None);
    }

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

    /// The claimed promises that still fit, to be reserved in one write. The youngest yield first.
    pub fn draft(&mut self) -> BTreeMap<String, Share> {
        let promise =
            |group: &String| Some((group.clone(), self.entries.get(group)?.promise.clone()?));
        let mut claims: Vec<_> = self.claimed.iter().filter_map(promise).collect();
        claims.sort_by_key(|(_, request)| std::cmp::Reverse(request.turn));
        claims.retain(|(group, request)| self.decide(group, (**request).clone()).is_ok());
        let room = MOST_RESERVATIONS.saturating_sub(self.reserved_at.len());
        claims
            .into_iter()
            .rev()
            .take(room)
            .map(|(group, request)| (group, request.raise))
            .collect()
    }

    /// Records reservations that the `Cluster` holds as of `at`, whoever made them.
    pub fn reserve(&mut self, reservations: &BTreeMap<String, Share>, at: Instant) {
        for (group, raise) in reservations {
            self.claimed.remove(group);
            self.reserved_at.insert(group.clone(), at);
            self.edit(group, |entry| {
                entry
                    .promise
                    .take_if(|request| raise.covers(&request.raise));
                entry
                    .reservation
                    .get_or_insert_with(|| raise.clone().into())
                    .raise_to(raise);
            });
        }
    }

    pub fn covers(&self, group: &str, raise: &Share) -> bool {
        let entry = self
            .entries
            .get(group)
            .filter(|_| !self.waiting.contains_key(group));
        entry
            .and_then(|entry| entry.reservation.as_ref())
            .is_some_and(|reserved| reserved.covers(raise))
    }

    pub fn reservations(&self) -> BTreeMap<String, Share> {
        self.reserved_at
            .keys()
            .filter_map(|group| {
                Some((
                    group.clone(),
                    *self.entries.get(group)?.reservation.clone()?,
                ))
            })
            .collect()
    }

    /// The groups whose reservations are at least `age` old.
    pub fn reserved_for(&self, age: Duration, now: Instant) -> Vec<String> {
        self.reserved_at
            .iter()
            .filter(|(_, at)| now.duration_since(**at) >= age)
            .map(|(group, _)| group.clone())
            .collect()
    }

    pub fn release(&mut self, group: &str) {
        self.edit(group, |entry| entry.reservation = None);
    }

    fn decide(&mut self, group: &str, request: Request) -> Result<(), Shortfall> {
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

    /// The groups whose early notice is due already, or no longer, because of a booking that starts at this time.
    fn preceding(&self, start: Timestamp) -> Vec<String> {
        let Some(notice) = self.limits.notice else {
            return Vec::new();
        };
        let near = self
            .sums
            .ends
            .range((self.now, String::new())..(self.now + notice + LEAD, String::new()));
        near.filter(|(end, _)| *end <= start && start.duration_since(*end).unsigned_abs() < notice)
            .map(|(_, group)| group.clone())
            .collect()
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

    /// Changes one entry and carries the difference into the sums.
    fn edit(&mut self, group: &str, change: impl FnOnce(&mut Entry)) {
        let mut entry = self.entries.remove(group).unwrap_or_default();
        let before = entry.cost();
        let was_empty = entry.is_empty();
        let was_uncounted = self.is_uncounted(&entry);
        let lines = |entry: &Entry| -> Vec<_> {
            self.limits
                .budget
                .keys()
                .map(|name| entry.line(&self.limits, name))
                .collect()
        };
        let booking = |entry: &Entry| entry.holding.as_ref()?.booking().cloned();
        let (lines_before, booking_before) = (lines(&entry), booking(&entry));
        self.sums.count(group, &entry, -1);
        change(&mut entry);
        self.sums.count(group, &entry, 1);
        for ((sum, before), after) in self
            .sums
            .planned
            .values_mut()
            .zip(lines_before)
            .zip(lines(&entry))
        {
            sum.replace(&before, &after);
            walk(&[&before, &after], self.now, |_, levels| {
                self.stirred |= levels[1] < levels[0];
                self.has_filled |= levels[1] > levels[0];
            });
        }
        let bookings = [booking_before, booking(&entry)];
        for start in bookings
            .iter()
            .flatten()
            .filter_map(|booking| booking.window.from)
            .filter(|_| bookings[0] != bookings[1])
        {
            self.woken.extend(self.preceding(start));
        }
        let after = entry.cost();
        self.sums.reallocate(&before, &after);
        let freed = self
            .limits
            .budget
            .keys()
            .any(|name| after.amount(name) < before.amount(name));
        self.stirred |= freed
            || (entry.is_empty() && !was_empty)
            || (was_uncounted && !self.is_uncounted(&entry));
        if entry.reservation.is_none() {
            self.reserved_at.remove(group);
        }
        if !entry.is_empty() {
            self.entries.insert(group.into(), entry);
        }
    }

    fn is_uncounted(&self, entry: &Entry) -> bool {
        let living = entry
            .holding
            .as_ref()
            .filter(|holding| !holding.terminating);
        living.is_some_and(|holding| {
            self.limits
                .budget
                .keys()
                .any(|name| !holding.charge.contains_key(name))
        })
    }
}
