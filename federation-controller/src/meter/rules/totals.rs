//! The sums of a federation's records, which its terms are measured against.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::account::Account;
use super::record::{Latest, closed_name, oldest_kept};
use super::second::Second;
use super::usage::Usage;
use crate::api::{Hours, UNITS, UsageRecordSpec};
use crate::plan::calendar::Month;
use crate::plan::rules::rates::{Rates, Units};

/// The use that counts against a term.
#[derive(Clone, Debug, Default)]
pub struct Counted {
    /// Apart, since each month has its own rates.
    months: BTreeMap<Month, Usage>,
    /// Whether it has a whole day, though the term counts from a time within that day.
    pub has_whole_day: bool,
}

impl Counted {
    /// With the service units among them, if there are rates.
    pub fn hours(&self, rates: &Rates) -> Hours {
        let mut all = Usage::default();
        self.months.values().for_each(|usage| all.add(usage));
        let mut hours = all.hours();
        if !rates.is_empty() {
            let price = |(&month, usage): (&Month, &Usage)| Some(usage.units(rates.at(month)?));
            let units: Units = self.months.iter().filter_map(price).sum();
            hours.insert(UNITS.into(), units.figure());
        }
        hours
    }

    pub fn add(&mut self, month: Month, usage: &Usage) {
        self.months.entry(month).or_default().add(usage);
    }

    fn add_from(&mut self, record: &UsageRecordSpec, first: Timestamp) {
        self.add(Month::of(first), &record.total_from(first));
        self.has_whole_day |= record.is_undivided_at(first);
    }

    /// Starts with the use from a time on that no record has.
    fn unrecorded(account: &Account, group: Option<&str>, first: Timestamp, now: Second) -> Self {
        let mut counted = Self::default();
        let mut left = account.unrecorded(group, Second::of(first), now);
        let mut month = Month::of(now.time());
        let mut later = Usage::default();
        while !left.is_empty() {
            let mut own = account.unrecorded(group, Second::of(first.max(month.start())), now);
            own.subtract(&later);
            later.add(&own);
            left.subtract(&own);
            counted.add(month, &own);
            month = month.plus(-1);
        }
        counted
    }
}

/// The latest records have whole months. Only a term that counts from the middle of one needs its days.
#[derive(Debug, Default)]
pub struct Totals {
    /// By name. One that does not exist is empty.
    closed: HashMap<String, UsageRecordSpec>,
    pub wanted: BTreeSet<String>,
    /// The whole federation's, which every group asks for: from when, as of when, and how much.
    of_all: Option<(Option<Timestamp>, Second, Option<Arc<Counted>>)>,
}

impl Totals {
    /// Of one namespace's name or of all, recorded or not. `None` until the [`Self::wanted`] records have been read.
    pub fn used(
        &mut self,
        account: &Account,
        group: Option<&str>,
        from: Option<Timestamp>,
        now: Second,
    ) -> Option<Arc<Counted>> {
        if let Some((.., known)) = self
            .of_all
            .as_ref()
            .filter(|known| group.is_none() && (known.0, known.1) == (from, now))
        {
            return known.clone();
        }
        let first = from.unwrap_or(Timestamp::MIN).max(oldest_kept(now).start());
        let mut counted = Counted::unrecorded(account, group, first, now);
        let mut is_complete = true;
        for (series, latest) in account.latest_of(group) {
            is_complete &= self.add_recorded(&mut counted, series, latest, first);
        }
        let counted = is_complete.then(|| Arc::new(counted));
        if group.is_none() {
            self.of_all = Some((from, now, counted.clone()));
        }
        counted
    }

    /// Says whether all the records that it takes have been read.
    fn add_recorded(
        &mut self,
        counted: &mut Counted,
        series: &str,
        latest: &Latest,
        first: Timestamp,
    ) -> bool {
        let first_month = Month::of(first);
        for (&month, total) in latest.totals().range(first_month..) {
            if month > first_month || first == month.start() {
                counted.add(month, total);
            } else if !latest.has_closed(month) {
                counted.add_from(&latest.spec, first);
            } else if let Some(closed) = self.closed.get(&closed_name(series, month)) {
                counted.add_from(closed, first);
            } else {
                self.wanted.insert(closed_name(series, month));
                return false;
            }
        }
        true
    }

    pub fn see_closed(&mut self, name: &str, spec: UsageRecordSpec) {
        self.wanted.remove(name);
        self.closed.insert(name.into(), spec);
        self.of_all = None;
    }

    /// A series has come, gone, or has other closed months.
    pub fn forget(&mut self, series: &str) {
        self.closed.retain(|name, _| !name.starts_with(series));
        self.of_all = None;
    }
}
