use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::entry::{Entry, Holding, Request, Sums};
use super::shortfall::{Excess, Shortfall};
use crate::api::{Amount, ResourceName, Resources};

/// How long a reservation is honoured if its grant never shows. It is longer than the time in
/// which its maker may start the write, plus the time that the write can take.
pub const RESERVATION_LIFE: Duration = Duration::from_secs(30);
/// How long after making a reservation a replica may act on it.
pub const RESERVATION_USE: Duration = Duration::from_secs(10);
/// The `Cluster`'s status lists them, so their number is bounded.
const MOST_RESERVATIONS: usize = 1000;
/// Likewise the resources outside the budget, whose names are the tenant's to choose.
const MOST_UNBUDGETED: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub budget: Resources,
    pub max_groups: Option<u32>,
}

impl Limits {
    pub fn bind(&self) -> bool {
        !self.budget.is_empty() || self.max_groups.is_some()
    }
}

#[derive(Debug, Default)]
pub struct Book {
    limits: Limits,
    entries: HashMap<String, Entry>,
    sums: Sums,
    reserved_at: BTreeMap<String, Instant>,
    /// Promises whose groups are ready to act on them.
    claimed: BTreeSet<String>,
    pub(super) waiting: HashMap<String, (Request, Shortfall)>,
    arrivals: u64,
    /// Whether something that refuses a waiting group may have changed.
    stirred: bool,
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
        let (mut shown, mut others): (Vec<_>, Vec<_>) =
            self.sums.allocated.iter().partition(|(name, _)| self.limits.budget.contains_key(*name));
        others.sort_by_key(|(name, _)| (!is_usual(name), name.len()));
        shown.extend(others.into_iter().take(MOST_UNBUDGETED));
        shown.into_iter().map(|(name, &amount)| (name, amount)).collect()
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
        ((self.sums.namespaces - self.sums.parked) as u32, self.sums.parked as u32)
    }

    /// Allocation against budget in one line. Without a budget it has CPU and memory.
    pub fn summary(&self) -> String {
        let budget = &self.limits.budget;
        let usual = ["requests.cpu", "requests.memory"]
            .into_iter()
            .filter(|name| budget.is_empty() && self.sums.allocated.contains_key(*name));
        let figure = |name: &str| {
            let of = budget.get(name).map(|&amount| format!("/{}", Resources::show(name, amount))).unwrap_or_default();
            format!(
                "{} {}{of}",
                ResourceName::of(name).short(),
                Resources::show(name, self.sums.allocated.amount(name))
            )
        };
        budget.keys().map(String::as_str).chain(usual).map(figure).collect::<Vec<_>>().join(", ")
    }

    pub fn holding(&self, group: &str) -> Option<&Holding> {
        self.entries.get(group)?.holding.as_ref()
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.stirred |= self.limits != limits;
        self.limits = limits;
    }

    /// Records a namespace and the grant that it shows. The charge falls only if it is `settled`:
    /// while a quota is missing, being recounted or being deleted, nothing has been freed.
    pub fn observe(&mut self, group: &str, mut holding: Holding, granted: &Resources, settled: bool) {
        self.edit(group, |entry| {
            if let Some(before) = entry.holding.as_ref().filter(|_| !settled || holding.terminating) {
                holding.charge.raise_to(&before.charge);
            }
            entry.holding = Some(holding);
            entry.reservation.take_if(|reserved| granted.covers(reserved));
        });
    }

    /// The group's namespace is gone, or is no longer the federation's.
    pub fn forget(&mut self, group: &str) {
        self.edit(group, |entry| entry.holding = None);
    }

    /// Promises `raise` to a group, or makes the group wait for it. One that has its namespace gets the resources that fit.
    pub fn ask(&mut self, group: &str, created: Timestamp, raise: &Resources) -> Result<Resources, Shortfall> {
        self.serve_waiting();
        self.arrivals += 1;
        let promised = self.entries.get(group).and_then(|entry| entry.promise.as_deref());
        let earlier = promised.or(self.waiting.get(group).map(|(request, _)| request));
        let turn = earlier.map_or((created, self.arrivals), |request| request.turn);
        let mut raise = raise.clone();
        if let (Err(Shortfall::Budget(excesses)), Some(_)) = (self.fits(group, &raise), self.holding(group))
            && excesses.len() < raise.len()
        {
            raise.retain(|name, _| excesses.iter().all(|excess| excess.resource != *name));
        }
        self.decide(group, Request { turn, raise: raise.clone() })?;
        self.claimed.insert(group.into());
        Ok(raise)
    }

    /// The group needs nothing more.
    pub fn withdraw(&mut self, group: &str) {
        self.waiting.remove(group);
        self.claimed.remove(group);
        if self.entries.get(group).is_some_and(|entry| entry.promise.is_some()) {
            self.edit(group, |entry| entry.promise = None);
        }
    }

    /// Another replica decides from now on.
    pub fn withdraw_all(&mut self) {
        self.waiting.clear();
        let promised: Vec<_> =
            self.entries.iter().filter(|(_, entry)| entry.promise.is_some()).map(|(group, _)| group.clone()).collect();
        promised.iter().for_each(|group| self.withdraw(group));
    }

    /// The waiting groups that now have a promise, or a new cause to report.
    pub fn take_woken(&mut self) -> Vec<String> {
        self.serve_waiting();
        std::mem::take(&mut self.woken)
    }

    /// The claimed promises that still fit, to be reserved in one write. The youngest yield first.
    pub fn draft(&mut self) -> BTreeMap<String, Resources> {
        let promise = |group: &String| Some((group.clone(), self.entries.get(group)?.promise.clone()?));
        let mut claims: Vec<_> = self.claimed.iter().filter_map(promise).collect();
        claims.sort_by_key(|(_, request)| std::cmp::Reverse(request.turn));
        claims.retain(|(group, request)| self.decide(group, (**request).clone()).is_ok());
        let room = MOST_RESERVATIONS.saturating_sub(self.reserved_at.len());
        claims.into_iter().rev().take(room).map(|(group, request)| (group, request.raise)).collect()
    }

    /// Records reservations that the `Cluster` holds as of `at`, whoever made them.
    pub fn reserve(&mut self, reservations: &BTreeMap<String, Resources>, at: Instant) {
        for (group, raise) in reservations {
            self.claimed.remove(group);
            self.reserved_at.insert(group.clone(), at);
            self.edit(group, |entry| {
                entry.promise.take_if(|request| raise.covers(&request.raise));
                entry.reservation.get_or_insert_default().raise_to(raise);
            });
        }
    }

    pub fn covers(&self, group: &str, raise: &Resources) -> bool {
        let entry = self.entries.get(group).filter(|_| !self.waiting.contains_key(group));
        entry.and_then(|entry| entry.reservation.as_ref()).is_some_and(|reserved| reserved.covers(raise))
    }

    pub fn reservations(&self) -> BTreeMap<String, Resources> {
        self.reserved_at
            .keys()
            .filter_map(|group| Some((group.clone(), self.entries.get(group)?.reservation.clone()?)))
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
            self.waiting.insert(group.into(), (request.clone(), shortfall.clone()));
        }
        self.edit(group, |entry| entry.promise = verdict.is_ok().then(|| Box::new(request)));
        verdict
    }

    pub(super) fn fits(&self, group: &str, raise: &Resources) -> Result<(), Shortfall> {
        let entry = self.entries.get(group);
        let others = self.entries.len() - usize::from(entry.is_some());
        let is_new = entry.is_none_or(|entry| entry.holding.is_none());
        if let Some(max) = self.limits.max_groups.filter(|&max| is_new && others >= max as usize) {
            return Err(Shortfall::Groups { max });
        }
        // A request replaces the group's earlier promise, but not what it already has.
        let (cost, firm) = entry.map(|entry| (entry.cost(), entry.firm_cost())).unwrap_or_default();
        let raised = || self.limits.budget.iter().filter(|(resource, _)| raise.amount(resource) > Amount::ZERO);
        let excess = |(resource, &budget): (&String, &Amount)| {
            let (asked, others) =
                (raise.amount(resource), self.sums.allocated.amount(resource) - cost.amount(resource));
            (others + asked.max(firm.amount(resource)) > budget).then(|| Excess {
                resource: resource.clone(),
                asked,
                budget,
                others,
            })
        };
        let excesses: Vec<_> = raised().filter_map(excess).collect();
        if !excesses.is_empty() {
            return Err(Shortfall::Budget(excesses));
        }
        match raised().find(|(resource, _)| !self.sums.is_counted(resource)) {
            Some((resource, _)) => Err(Shortfall::Uncounted { resource: resource.clone() }),
            None => Ok(()),
        }
    }

    fn serve_waiting(&mut self) {
        if !std::mem::take(&mut self.stirred) {
            return;
        }
        let mut waiting: Vec<_> = self.waiting.clone().into_iter().collect();
        waiting.sort_by_key(|(_, (request, _))| request.turn);
        for (group, (request, before)) in waiting {
            if self.decide(&group, request).err().is_none_or(|now| !now.is_like(&before)) {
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
        self.sums.count(&entry, -1);
        change(&mut entry);
        self.sums.count(&entry, 1);
        let after = entry.cost();
        self.sums.reallocate(&before, &after);
        let freed = self.limits.budget.keys().any(|name| after.amount(name) < before.amount(name));
        self.stirred |= freed || (entry.is_empty() && !was_empty) || (was_uncounted && !self.is_uncounted(&entry));
        if entry.reservation.is_none() {
            self.reserved_at.remove(group);
        }
        if !entry.is_empty() {
            self.entries.insert(group.into(), entry);
        }
    }

    fn is_uncounted(&self, entry: &Entry) -> bool {
        let living = entry.holding.as_ref().filter(|holding| !holding.terminating);
        living.is_some_and(|holding| self.limits.budget.keys().any(|name| !holding.charge.contains_key(name)))
    }
}
