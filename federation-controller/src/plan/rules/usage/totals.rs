//! The sums of a federation's records, which its terms are measured against.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::civil::Date;

use super::calendar::midnight;
use super::tab::{Mark, Tab};
use super::tally::Usage;
use crate::api::{GroupUsageStatus, Hours};

/// Which use counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    /// One namespace, or else all.
    pub only: Option<String>,
    pub from: Option<Date>,
}

/// What a list of the records shows. The records themselves are not kept.
#[derive(Debug, Default)]
pub struct Listing {
    pub(super) recorded: HashMap<String, Usage>,
    pub(super) latest: HashMap<String, Mark>,
}

impl Listing {
    pub fn add(&mut self, query: &Query, version: &str, record: &GroupUsageStatus) {
        let Some(mark) = Mark::of(version, record) else { return };
        self.recorded.entry(record.group.clone()).or_default().add(&Usage::of_record(record, query.from));
        if self.latest.get(&record.group).is_none_or(|latest| latest.month < mark.month) {
            self.latest.insert(record.group.clone(), mark);
        }
    }
}

#[derive(Debug, Default)]
pub struct Totals {
    /// By namespace. `None` while the records have to be listed.
    pub recorded: Option<HashMap<String, Usage>>,
    /// With what is not recorded yet, as of the last refresh: by namespace, and in all.
    pub used: Option<(HashMap<String, Usage>, Usage)>,
    /// Why the last list failed, and when to try again.
    pub failure: Option<(String, i64)>,
    pub wanted_at: i64,
}

impl Totals {
    pub fn refresh(&mut self, query: &Query, tabs: &BTreeMap<String, Tab>, now: i64) {
        let Some(mut used) = self.recorded.clone() else { return };
        let from = query.from.map_or(0, |day| midnight(day).as_second());
        let mut add =
            |(name, tab): (&String, &Tab)| used.entry(name.clone()).or_default().add(&tab.unrecorded(from, now));
        match &query.only {
            Some(name) => tabs.get_key_value(name).into_iter().for_each(&mut add),
            None => tabs.iter().for_each(&mut add),
        }
        let mut all = Usage::default();
        used.values().for_each(|usage| all.add(usage));
        self.used = Some((used, all));
    }

    /// Of one namespace, or of all.
    pub fn hours(&self, namespace: Option<&str>) -> Option<Hours> {
        let (each, all) = self.used.as_ref()?;
        Some(namespace.map_or(Some(all), |name| each.get(name)).map(Usage::hours).unwrap_or_default())
    }
}
