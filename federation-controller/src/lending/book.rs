//! One federation's last decision: an entry for each group, and the running sums and indexes over them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::budget::Budget;
use super::dates::Dates;
use super::entry::Entry;
use super::record::Record;
use super::request::Request;
use super::sums::{Figures, Sum};
use super::usage::Use;
use crate::api::{Amount, Resources};

/// How a group stands now. With neither a request nor a namespace, it is gone.
#[derive(Clone, Debug)]
pub struct News {
    pub group: String,
    /// When its `ClusterNS` was made. Older requests are served first.
    pub created: Timestamp,
    pub request: Request,
    pub namespace: Option<Seen>,
}

/// A group's namespace, at one version.
#[derive(Clone, Debug)]
pub struct Seen {
    pub version: String,
    pub record: Record,
    pub usage: Use,
}

#[derive(Debug, Default)]
pub struct Book {
    pub(super) budget: Budget,
    /// The time of the last decision.
    pub(super) now: Timestamp,
    pub(super) entries: BTreeMap<String, Entry>,
    /// By budgeted resource.
    pub(super) sums: BTreeMap<String, Sum>,
    pub(super) totals: Totals,
    pub(super) index: Index,
    pub(super) todo: Todo,
    /// The ends, with their resources, whose notices had to be early at the last decision.
    pub(super) handovers: BTreeSet<(Timestamp, String)>,
    /// The groups that have asked for their decisions to be stored.
    pub(super) claims: BTreeSet<String>,
    arrivals: u64,
    requests: Recent<Request>,
    pub(super) records: Recent<Record>,
    uses: Recent<Use>,
}

#[derive(Debug, Default)]
pub(super) struct Totals {
    /// What all groups are charged now, of every resource.
    pub charge: Resources,
    /// How many groups have a namespace, or are about to get one.
    pub places: i64,
    pub namespaces: i64,
    pub parked: i64,
    pub suspended: i64,
}

/// The groups that are in each state.
#[derive(Debug, Default)]
pub(super) struct Index {
    pub waiting: BTreeSet<String>,
    /// They are charged more of some budgeted resource than they are allowed.
    pub overusing: BTreeSet<String>,
    /// A cut has been decided that their namespaces do not show yet.
    pub ordered: BTreeSet<String>,
    pub reserved: BTreeSet<String>,
    /// By the next time at which their figures change by themselves, and by the end of their dates.
    pub due: BTreeSet<(Timestamp, String)>,
    pub ends: BTreeSet<(Timestamp, String)>,
}

/// What the next decision has to look at.
#[derive(Debug, Default)]
pub(super) struct Todo {
    pub groups: BTreeSet<String>,
    /// There is more room than there was, so those that wait are judged again.
    pub waiting: bool,
    pub bookings: bool,
    pub cuts: bool,
    /// The sums have changed, and with them perhaps who needs an early notice.
    pub handovers: bool,
    /// A cut is due, and cannot be made without the pods.
    pub wants_pods: bool,
}

/// Most groups have the same request, record and use as the last few, and so share one copy.
#[derive(Debug)]
pub(super) struct Recent<T>(VecDeque<Arc<T>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: PartialEq> Recent<T> {
    const MOST: usize = 8;

    pub fn share(&mut self, value: T) -> Arc<T> {
        let known = self.0.iter().position(|known| **known == value);
        let shared = known
            .and_then(|at| self.0.remove(at))
            .unwrap_or_else(|| Arc::new(value));
        self.0.push_front(shared.clone());
        self.0.truncate(Self::MOST);
        shared
    }
}

impl Book {
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Whether [`allocate`](super::allocate) needs the federation's pods for a cut.
    pub fn wants_pods(&self) -> bool {
        self.todo.wants_pods
    }

    /// Moves on to this time. If the clock has been set back, all is decided anew.
    pub(super) fn advance(&mut self, now: Timestamp) {
        if self.now.duration_since(now) > SignedDuration::from_secs(1) {
            self.now = now;
            self.start_over();
        }
        self.now = self.now.max(now);
        while let Some((_, group)) = self.index.due.first().filter(|(at, _)| *at <= self.now) {
            let group = group.clone();
            self.edit(&group, |_| {});
            self.todo.groups.insert(group);
            self.todo.waiting = true;
        }
    }

    /// Under another budget, all that is not stored is decided anew.
    pub(super) fn set_budget(&mut self, budget: &Budget) {
        if self.budget == *budget {
            return;
        }
        self.budget = budget.clone();
        self.start_over();
    }

    fn start_over(&mut self) {
        self.sums = self
            .budget
            .amounts
            .keys()
            .map(|name| (name.clone(), Sum::default()))
            .collect();
        self.totals = Totals::default();
        self.index = Index::default();
        for (group, entry) in std::mem::take(&mut self.entries) {
            self.edit(&group, |new| *new = entry);
        }
        self.forget_unstored();
    }

    pub(super) fn forget_unstored(&mut self) {
        for group in Vec::from_iter(self.entries.keys().cloned()) {
            self.edit(&group, Entry::forget_unstored);
            self.todo.groups.insert(group);
        }
        self.todo.bookings = true;
        self.todo.cuts = true;
        self.todo.wants_pods = false;
    }

    pub(super) fn take_in(&mut self, news: News) {
        let before = self.entries.get(&news.group);
        let request = self.requests.share(news.request);
        let (version, recorded, mut usage) = match news.namespace {
            Some(seen) => (
                Some(seen.version),
                Some(self.records.share(seen.record.in_zone_of(&request))),
                seen.usage,
            ),
            None => (None, None, Use::default()),
        };
        if let Some(record) = recorded.as_ref().filter(|_| !usage.is_settled) {
            let charged = before.and_then(Entry::recorded_charge).unwrap_or_default();
            usage.admitted.raise_to(&charged.above(&record.quota));
        }
        let usage = self.uses.share(usage);
        let is_known = before.is_some_and(|entry| {
            entry.turn.0 == news.created
                && entry.version == version
                && (&entry.request, &entry.recorded, &entry.usage) == (&request, &recorded, &usage)
        });
        if is_known {
            return;
        }
        self.arrivals += 1;
        let arrival = self.arrivals;
        let is_new = before.is_none_or(|entry| entry.turn.0 != news.created);
        self.edit(&news.group, |entry| {
            if is_new {
                entry.turn = (news.created, arrival);
            }
            // A reserved decision is written on the condition of the version for which it was stored.
            if entry.version != version {
                entry.reservation = None;
            }
            if recorded.is_none() && entry.recorded.is_some() {
                entry.order = None;
            }
            // A booking that has changed may no longer have to give way.
            if let Some(order) = entry.order.as_mut().filter(|_| entry.recorded != recorded) {
                order.sent_back.clear();
            }
            // Until it is judged, the others count on what its namespace shows.
            if entry.decided.is_none() {
                entry.decided = recorded.clone();
            }
            entry.version = version;
            entry.request = request;
            entry.recorded = recorded;
            entry.usage = usage;
        });
        self.todo.groups.insert(news.group);
    }

    /// Changes one entry, and carries the difference into the sums and indexes.
    pub(super) fn edit(&mut self, group: &str, change: impl FnOnce(&mut Entry)) {
        let (mut entry, old) = match self.entries.remove(group) {
            Some(entry) => {
                let old = self.figures(&entry);
                self.count(group, &entry, &old, false);
                (entry, old)
            }
            None => (Entry::default(), vec![Figures::default(); self.sums.len()]),
        };
        let had_place = entry.has_place();
        let has_started = |entry: &Entry| Some(entry.decided.as_ref()?.has_started(self.now));
        let had_started = has_started(&entry);
        change(&mut entry);
        // A loan whose start has moved into the future can now give way.
        self.todo.bookings |= had_started == Some(true) && has_started(&entry) == Some(false);
        entry.counted_at = self.now;
        let new = self.figures(&entry);
        self.todo.waiting |= had_place && !entry.has_place();
        for (((name, sum), old), new) in self.sums.iter_mut().zip(&old).zip(&new) {
            if old == new {
                continue;
            }
            sum.replace(old, new);
            self.todo.waiting |= has_freed(old, new, self.now);
            self.todo.cuts |= old.cut != new.cut;
            self.todo.handovers = true;
            let limit = self.budget.amounts.amount(name);
            self.todo.bookings |= overbooks(sum, old, new, limit, self.now);
        }
        if !entry.is_empty() {
            self.count(group, &entry, &new, true);
            self.entries.insert(group.into(), entry);
        }
    }

    /// In the order of the sums.
    fn figures(&self, entry: &Entry) -> Vec<Figures> {
        self.sums
            .keys()
            .map(|name| entry.figures(name, &self.budget))
            .collect()
    }

    /// Puts an entry into the totals and indexes, or takes it out.
    fn count(&mut self, group: &str, entry: &Entry, figures: &[Figures], is_added: bool) {
        let totals = &mut self.totals;
        for (name, &amount) in entry.charge().iter() {
            let total = totals.charge.amount(name);
            match if is_added {
                total + amount
            } else {
                total - amount
            } {
                Amount::ZERO => totals.charge.remove(name),
                total => totals.charge.insert(name.clone(), total),
            };
        }
        let step = if is_added { 1 } else { -1 };
        totals.places += step * i64::from(entry.has_place());
        totals.namespaces += step * i64::from(entry.recorded.is_some());
        totals.parked += step * i64::from(entry.usage.is_parked);
        totals.suspended += step * i64::from(entry.usage.is_suspended);

        let index = &mut self.index;
        let is_overusing = figures.iter().any(|own| own.charge > own.cut.allowed);
        for (set, is_in) in [
            (&mut index.waiting, entry.waiting.is_some()),
            (&mut index.overusing, is_overusing),
            (&mut index.ordered, entry.order.is_some()),
            (&mut index.reserved, entry.reservation.is_some()),
        ] {
            if is_in {
                toggle(set, group.to_owned(), is_added);
            }
        }
        let end = entry.decided.as_ref().and_then(|record| record.dates.until);
        for (set, time) in [
            (&mut index.due, entry.next_change(&self.budget)),
            (&mut index.ends, end),
        ] {
            if let Some(time) = time {
                toggle(set, (time, group.to_owned()), is_added);
            }
        }
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, key: T, is_added: bool) {
    if is_added {
        set.insert(key);
    } else {
        set.remove(&key);
    }
}

fn has_freed(old: &Figures, new: &Figures, now: Timestamp) -> bool {
    old.promised.exceeds(&new.promised, now)
        || old.decided.exceeds(&new.decided, now)
        || new.quota < old.quota
        || new.charge < old.charge
        || old.held.exceeds(&new.held, now)
        || new.cut.uncounted < old.cut.uncounted
}

/// Whether a group's changed grant meets a booking that starts above the budget.
fn overbooks(sum: &Sum, old: &Figures, new: &Figures, limit: Amount, now: Timestamp) -> bool {
    let Some(span) = new.decided.span().filter(|_| old.decided != new.decided) else {
        return false;
    };
    sum.is_overbooked(span.within(Dates::since(now)), limit, now)
}
