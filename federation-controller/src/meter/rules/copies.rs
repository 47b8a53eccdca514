//! A `GroupUsage`, which the federation reads, is the sum of one month's records for one namespace's name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::account::Account;
use super::gaps::{MOST_GAPS, note_gap};
use super::record::{Latest, oldest_kept};
use super::second::Second;
use super::usage::Usage;
use crate::api::{GroupUsageStatus, UsageRecordSpec};
use crate::object::checksum;
use crate::plan::calendar::Month;

/// A namespace's name, and a month.
type Key = (String, Month);

/// The `GroupUsage`s that have to be written again.
#[derive(Debug, Default)]
pub struct Copies {
    pub stale: BTreeSet<Key>,
    /// While they are being listed, those that the list has yet to show.
    unlisted: BTreeSet<Key>,
}

/// A series that has a record of the month.
pub struct Source {
    pub series: String,
    pub latest: Arc<Latest>,
    state: String,
}

impl Source {
    pub fn all(account: &Account, group: &str, month: Month) -> Vec<Self> {
        let source = |(series, latest): (&String, &Arc<Latest>)| {
            Some(Self {
                series: series.clone(),
                latest: latest.clone(),
                state: states(latest).remove(&month)?,
            })
        };
        account.latest_of(Some(group)).filter_map(source).collect()
    }
}

/// For each month of a series, something that changes when its record does.
fn states(latest: &Latest) -> BTreeMap<Month, String> {
    let state = |(month, total): (Month, Usage)| {
        (
            month,
            if latest.has_closed(month) {
                format!("{:?}", total.exact())
            } else {
                latest.version.clone()
            },
        )
    };
    latest.totals().into_iter().map(state).collect()
}

/// A restore gives the object another UID, and an edit another generation. So its metadata tells whether it is right.
pub fn stamp(sources: &[Source], uid: &str, generation: i64) -> String {
    let states: Vec<_> = sources
        .iter()
        .map(|source| [&source.series, &source.state])
        .collect();
    checksum(&format!("{uid} {generation} {states:?}"))
}

impl Copies {
    pub fn see_latest(&mut self, old: Option<&Latest>, new: &Latest) {
        let before = old.map(states).unwrap_or_default();
        let changed = states(new)
            .into_iter()
            .filter(|(month, state)| before.get(month) != Some(state));
        self.stale
            .extend(changed.map(|(month, _)| (new.spec.group.clone(), month)));
    }

    pub fn see_copy(&mut self, group: &str, month: Month, is_right: bool) {
        let key = (group.to_owned(), month);
        self.unlisted.remove(&key);
        if is_right {
            self.stale.remove(&key);
        } else {
            self.stale.insert(key);
        }
    }

    pub fn begin_list(&mut self, account: &Account) {
        for (_, latest) in account.latest_of(None) {
            self.unlisted.extend(
                latest
                    .totals()
                    .into_keys()
                    .map(|month| (latest.spec.group.clone(), month)),
            );
        }
    }

    pub fn finish_list(&mut self, now: Second) {
        self.stale.append(&mut self.unlisted);
        self.stale.retain(|(_, month)| *month >= oldest_kept(now));
    }
}

/// The records are of one month and one namespace's name.
pub fn derive(records: &[UsageRecordSpec]) -> GroupUsageStatus {
    let Some(newest) = records
        .iter()
        .max_by_key(|record| (&record.complete_until, record.imported_from.is_none()))
    else {
        return GroupUsageStatus::default();
    };
    let mut days = BTreeMap::<String, Usage>::new();
    let mut gaps = Vec::new();
    for record in records {
        for (day, usage) in record.by_day() {
            days.entry(day.to_string()).or_default().add(&usage);
        }
        for gap in &record.gaps {
            note_gap(&mut gaps, gap.clone(), MOST_GAPS);
        }
    }
    let spare_hours = days
        .iter()
        .map(|(day, usage)| (day.clone(), usage.spare_hours()));
    let by_kind = days
        .iter()
        .map(|(day, usage)| (day.clone(), usage.hours_by_kind()));
    GroupUsageStatus {
        site: newest.site.clone(),
        federation: newest.federation.clone(),
        group: newest.group.clone(),
        month: newest.month.clone(),
        hours: days
            .iter()
            .map(|(day, usage)| (day.clone(), usage.hours()))
            .collect(),
        hours_by_kind: by_kind.filter(|(_, hours)| !hours.is_empty()).collect(),
        spare_hours: spare_hours.filter(|(_, hours)| !hours.is_empty()).collect(),
        exact: days
            .iter()
            .map(|(day, usage)| (day.clone(), usage.exact()))
            .collect(),
        complete_until: newest.complete_until.clone(),
        running_pods: newest.running_pods,
        bound_volumes: newest.bound_volumes,
        kinds_since: newest.kinds_since.clone(),
        gaps,
    }
}
