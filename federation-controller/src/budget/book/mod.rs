//! One federation's account: what each group is charged, and the running sums.

mod figures;
mod requests;
mod reservations;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::entry::{Entry, Holding, Request, Sums};
use super::limits::Limits;
use super::shortfall::Shortfall;
use super::timeline::{Timeline, walk};
use crate::api::Resources;
use crate::plan::rules::notice::LEAD;

/// How long a reservation is honoured if its grant never shows. It is longer than the time in
/// which its maker may start the write, plus the time that the write can take.
pub const RESERVATION_LIFE: Duration = Duration::from_secs(30);
/// How long after making a reservation a replica may act on it.
pub const RESERVATION_USE: Duration = Duration::from_secs(10);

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

    /// Whether every namespace's use of a resource is known.
    pub fn is_counted(&self, resource: &str) -> bool {
        self.sums.is_counted(resource)
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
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
