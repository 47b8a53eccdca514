//! The sums of a federation's records, which its terms are measured against.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::account::Account;
use super::record::{Latest, closed_name, oldest_kept};
use super::usage::Usage;
use crate::api::UsageRecordSpec;
use crate::plan::calendar::Month;

/// The latest records have whole months. Only a term that counts from the middle of one needs its days.
#[derive(Debug, Default)]
pub struct Totals {
    /// By name. One that does not exist is empty.
    closed: HashMap<String, UsageRecordSpec>,
    pub wanted: BTreeSet<String>,
    /// The whole federation's, which every group asks for: from when, as of when, and how much.
    of_all: Option<(Option<Timestamp>, i64, Option<Usage>)>,
}

impl Totals {
    /// Of one namespace's name or of all, recorded or not. `None` until the [`Self::wanted`] records have been read.
    pub fn used(
        &mut self,
        account: &Account,
        group: Option<&str>,
        from: Option<Timestamp>,
        now: i64,
    ) -> Option<Usage> {
        if let Some((.., known)) = self
            .of_all
            .as_ref()
            .filter(|known| group.is_none() && (known.0, known.1) == (from, now))
        {
            return known.clone();
        }
        let first = from.unwrap_or(Timestamp::MIN).max(oldest_kept(now).start());
        let mut usage = Some(account.unrecorded(group, first.as_second(), now));
        for (series, latest) in account.latest_of(group) {
            let recorded = self.recorded(series, latest, first);
            usage = usage.zip(recorded).map(|(mut usage, recorded)| {
                usage.add(&recorded);
                usage
            });
        }
        if group.is_none() {
            self.of_all = Some((from, now, usage.clone()));
        }
        usage
    }

    fn recorded(&mut self, series: &str, latest: &Latest, first: Timestamp) -> Option<Usage> {
        let first_month = Month::of(first);
        let mut usage = Usage::default();
        for (&month, total) in latest.totals().range(first_month..) {
            if month > first_month || first == month.start() {
                usage.add(total);
            } else if !latest.has_closed(month) {
                usage.add(&latest.spec.total_from(first));
            } else if let Some(closed) = self.closed.get(&closed_name(series, month)) {
                usage.add(&closed.total_from(first));
            } else {
                self.wanted.insert(closed_name(series, month));
                return None;
            }
        }
        Some(usage)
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
