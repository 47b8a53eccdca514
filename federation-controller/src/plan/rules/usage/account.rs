//! One federation's metering: its namespaces' tabs, its totals and its gaps. Times are in seconds since 1970.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::calendar::{Month, at};
use super::gaps::note_gap;
use super::tab::{Mark, Tab};
use super::tally::Usage;
use super::totals::{Listing, Query, Totals};
use crate::api::{Gap, GroupUsageStatus, Hours};

/// An owner under a term asks for its totals at least hourly.
const TOTALS_LIFE: i64 = 2 * 3600;
const RETRY: i64 = 5;
/// A shorter outage of a federation that had no pods is not worth a write of its own. The next record has it.
const NOTABLE_GAP: i64 = 60;

#[derive(Debug, Default)]
pub struct Account {
    /// By namespace.
    pub tabs: BTreeMap<String, Tab>,
    /// Namespaces that have become ours with their pods.
    pub unlisted: BTreeSet<String>,
    /// The namespaces whose owners wait for totals.
    pub waiting: BTreeSet<String>,
    /// The hours that this process has put in records.
    pub written: Hours,
    /// Whether this replica writes the records, and has looked for a gap before it began to.
    pub is_taken_over: bool,
    /// Whether a gap should be put in some record even if no pod runs.
    pub owes_gap: bool,
    /// After a failure of a list of pods, or of that write.
    pub retry_at: i64,
    totals: BTreeMap<Query, Totals>,
    gaps: Vec<Gap>,
}

/// What the next replica has to know of a federation with pods, should this one stop without warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handover {
    /// One of the namespaces that have them.
    pub namespace: String,
    pub pods: usize,
    pub uncounted_since: i64,
}

/// What a write adds to a record.
pub struct Draft {
    days: BTreeMap<Date, Usage>,
    /// Whether the record is worth writing.
    pub is_news: bool,
}

/// A request, or a few, that the account needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Job {
    ListRecords(Query),
    ListPods(String),
    Write(String),
    ReportGap,
}

impl Account {
    /// A tenant can ask for totals without end, so those of one group come last.
    pub fn next_job(&self, now: i64) -> Option<Job> {
        let is_due =
            |totals: &Totals| totals.recorded.is_none() && totals.failure.as_ref().is_none_or(|(_, at)| *at <= now);
        let unread = self
            .totals
            .iter()
            .filter(|(_, totals)| is_due(totals))
            .min_by_key(|(query, totals)| (query.only.is_some(), totals.wanted_at));
        let unlisted = self.unlisted.first().cloned().map(Job::ListPods);
        let other = unlisted.or(self.owes_gap.then_some(Job::ReportGap)).filter(|_| self.retry_at <= now);
        other.or(unread.map(|(query, _)| Job::ListRecords(query.clone())))
    }

    pub fn due_writes(&self, now: i64) -> Vec<String> {
        let due = self.tabs.iter().filter(|(_, tab)| tab.due().is_some_and(|due| due <= now));
        due.map(|(name, _)| name.clone()).collect()
    }

    pub fn fail(&mut self, job: &Job, cause: String, now: i64) {
        match job {
            Job::ListRecords(query) => {
                self.totals.entry(query.clone()).or_default().failure = Some((cause, now + RETRY))
            }
            Job::Write(name) => self.tab(name).retry_at = now + RETRY,
            Job::ListPods(_) | Job::ReportGap => self.retry_at = now + RETRY,
        }
    }

    /// Has the totals kept for an owner. Those that only it used before are dropped, since its tenant chooses them.
    /// Says whether any is missing.
    pub fn want(&mut self, namespace: &str, queries: &[Query], now: i64) -> bool {
        let waits = queries.iter().any(|query| self.totals.get(query).is_none_or(|totals| totals.used.is_none()));
        if waits {
            self.totals.retain(|query, _| query.only.as_deref() != Some(namespace) || queries.contains(query));
            self.waiting.insert(namespace.into());
        }
        queries.iter().for_each(|query| self.totals.entry(query.clone()).or_default().wanted_at = now);
        waits
    }

    pub fn has_totals(&self) -> bool {
        !self.totals.is_empty()
    }

    /// The hours of one namespace, or of all. The error is why they could not be listed, if that has been tried.
    pub fn hours(&self, query: &Query, namespace: Option<&str>) -> Result<Hours, Option<String>> {
        let totals = self.totals.get(query).ok_or(None)?;
        totals.hours(namespace).ok_or_else(|| totals.failure.as_ref().map(|(cause, _)| cause.clone()))
    }

    pub fn refresh(&mut self, now: i64) {
        self.totals.retain(|_, totals| now - totals.wanted_at < TOTALS_LIFE);
        self.totals.iter_mut().for_each(|(query, totals)| totals.refresh(query, &self.tabs, now));
    }

    pub fn listed(&mut self, query: &Query, listing: Listing) {
        listing.latest.iter().for_each(|(name, latest)| self.follow(name, latest));
        if let Some(totals) = self.totals.get_mut(query) {
            (totals.recorded, totals.failure) = (Some(listing.recorded), None);
        }
    }

    /// If someone else has recorded use, the totals lack it.
    pub fn follow(&mut self, namespace: &str, latest: &Mark) {
        if self.tabs.get_mut(namespace).is_some_and(|tab| tab.follow(latest)) {
            self.totals.values_mut().for_each(|totals| totals.recorded = None);
        }
    }

    pub fn tab(&mut self, namespace: &str) -> &mut Tab {
        self.tabs.entry(namespace.into()).or_default()
    }

    /// The namespaces that have use which is not recorded.
    pub fn open_tabs(&self) -> Vec<String> {
        self.tabs.iter().filter(|(_, tab)| !tab.is_empty()).map(|(name, _)| name.clone()).collect()
    }

    /// Brings a month's record up to `now`.
    pub fn draft(&mut self, namespace: &str, month: Month, record: &mut GroupUsageStatus, now: i64) -> Draft {
        let (has_new_gap, was_running) = (self.note_gaps(month, record), record.running_pods > 0);
        let tab = self.tab(namespace);
        let days = tab.draft(month, record, now);
        Draft {
            is_news: !days.is_empty() || (was_running && record.running_pods == 0) || (has_new_gap && tab.owes_gap),
            days,
        }
    }

    /// A draft is stored, under this version, or was no news.
    pub fn commit(&mut self, namespace: &str, draft: &Draft, version: Option<String>, now: i64) {
        self.tab(namespace).commit(version, now);
        for (query, totals) in &mut self.totals {
            let is_covered = query.only.as_ref().is_none_or(|only| only == namespace);
            let Some(recorded) = totals.recorded.as_mut().filter(|_| is_covered) else { continue };
            let total = recorded.entry(namespace.into()).or_default();
            draft.days.range(query.from.unwrap_or(Date::MIN)..).for_each(|(_, usage)| total.add(usage));
        }
        for (name, hours) in draft.days.values().flat_map(Usage::hours) {
            *self.written.entry(name).or_default() += hours.max(0.0);
        }
    }

    /// The next write of each record tells of it.
    pub fn add_gap(&mut self, from: i64, to: i64) {
        note_gap(&mut self.gaps, Gap { from: Time(at(from)), to: Time(at(to)) });
        self.owes_gap |= to - from >= NOTABLE_GAP;
    }

    /// Puts a month's gaps in its record, and says whether any was new there.
    pub fn note_gaps(&self, month: Month, record: &mut GroupUsageStatus) -> bool {
        let before = record.gaps.clone();
        let of_month = self.gaps.iter().filter(|gap| gap.from.0 < month.end() && gap.to.0 > month.start());
        of_month.for_each(|gap| note_gap(&mut record.gaps, gap.clone()));
        record.gaps != before
    }

    /// `None` if all is recorded.
    pub fn handover(&self, now: i64) -> Option<Handover> {
        let open = self.tabs.iter().filter_map(|(name, tab)| Some((tab.uncounted_since()?, name)));
        let (uncounted_since, namespace) = open.min()?;
        Some(Handover { namespace: namespace.clone(), pods: self.ran_between(uncounted_since, now), uncounted_since })
    }

    fn ran_between(&self, from: i64, to: i64) -> usize {
        self.tabs.values().map(|tab| tab.ran_between(from, to)).sum()
    }

    /// Begins to write the records. The last replica had seen all until `left_at`, and this one has since `seen_since`.
    pub fn take_over(&mut self, left_at: Option<i64>, handover: Option<&Handover>, seen_since: i64) {
        self.is_taken_over = true;
        let Some(left_at) = left_at.filter(|&left_at| left_at <= seen_since) else { return };
        // A pod that has gone takes with it all that was not recorded of it.
        let lost_since = handover
            .filter(|before| self.ran_between(before.uncounted_since, left_at) < before.pods)
            .map(|before| before.uncounted_since);
        self.add_gap(lost_since.unwrap_or(left_at).min(left_at), seen_since.max(left_at + 1));
        if let Some(before) = handover {
            self.tab(&before.namespace).owes_gap = true;
        }
        self.tabs.values_mut().filter(|tab| tab.running().next().is_some()).for_each(|tab| tab.owes_gap = true);
    }

    /// Drops ended pods from before a time. If this replica should have recorded them, that is a gap.
    pub fn abandon(&mut self, before: i64) {
        let since = self.tabs.values().filter_map(Tab::uncounted_since).min().unwrap_or(before);
        let lost = self.tabs.values_mut().map(|tab| tab.abandon(before)).filter(|&lost| lost).count();
        if lost > 0 && self.is_taken_over {
            self.add_gap(since, before);
        }
    }

    /// Another replica writes the records from now on.
    pub fn hand_over(&mut self) {
        if std::mem::take(&mut self.is_taken_over) {
            self.totals.clear();
        }
    }
}
