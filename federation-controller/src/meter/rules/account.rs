//! One federation's series: the latest record of each, the pods that are yet to go into it, and the gaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::claims::Claims;
use super::gaps::{MOST_GAPS, note_gap};
use super::handover::Handover;
use super::import::is_imported;
use super::record::{Latest, oldest_kept, series_name};
use super::runs::Runs;
use super::second::{HOUR, Second};
use super::usage::Usage;
use crate::api::{Gap, UsageRecordSpec};
use crate::plan::calendar::Month;

/// The least time between two writes of a record.
const WRITE_PAUSE: i64 = 60;
/// The most time between two writes, while pods run.
pub const WRITE_PERIOD: i64 = 15 * 60;
/// The time between two writes of a namespace that has only volumes.
const VOLUME_PERIOD: i64 = HOUR;
/// For how long a deleted pod that cannot be recorded is kept.
const PATIENCE: i64 = 6 * HOUR;
/// A shorter gap of a federation that had no pods is not worth a write. The heartbeat has it until the next record does.
const NOTABLE_GAP: i64 = 60;
const MOST_UNRECORDED_GAPS: usize = 4;

#[derive(Debug, Default)]
pub struct Account {
    federation: String,
    /// These two are by the name of the series.
    latest: BTreeMap<String, Arc<Latest>>,
    pub series: BTreeMap<String, Series>,
    /// While this replica writes the records, since when it has seen every pod.
    working: Option<Second>,
    /// From when the site has recorded storage and models.
    kinds_since: Option<Second>,
    /// The next write of each series tells of these.
    gaps: Vec<Gap>,
    unrecorded_gaps: Vec<Gap>,
    /// The use that this replica gave up while another was to record it. That replica may stop before it has reported the gap.
    abandoned: Vec<Gap>,
}

#[derive(Debug, Default)]
pub struct Series {
    pub group: String,
    pub runs: Runs,
    pub claims: Claims,
    /// Whether the namespace has become ours with pods that have yet to be listed.
    pub is_unlisted: bool,
    /// The version that the latest record had when `runs` last agreed with it.
    version: Option<String>,
    written_at: Option<Second>,
    /// The start of a gap for which a write is due at once.
    gap_due_since: Option<Second>,
}

impl Series {
    fn catch_up(&mut self, now: Second) {
        self.runs.end_overdue(now);
        self.claims.charge(&mut self.runs, now);
    }
}

/// When the site first recorded pods, and when storage and models.
#[derive(Clone, Copy, Debug, Default)]
pub struct Began {
    pub pods: Second,
    pub kinds: Second,
}

/// One write of a latest record.
#[derive(Debug)]
pub struct RecordWrite {
    /// A sealed month, which has to be stored under its own name first.
    pub closed: Option<UsageRecordSpec>,
    pub spec: UsageRecordSpec,
    /// That of the record which it replaces.
    pub version: Option<String>,
    pub added: Usage,
    month: Month,
}

impl Account {
    pub fn new(federation: &str) -> Self {
        Self {
            federation: federation.into(),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.latest.is_empty() && self.series.is_empty() && self.abandoned.is_empty()
    }

    pub fn is_worked(&self) -> bool {
        self.working.is_some()
    }

    pub fn series_of(&mut self, group: &str, id: &str) -> &mut Series {
        self.open(&series_name(&self.federation, group, id), group)
    }

    fn open(&mut self, name: &str, group: &str) -> &mut Series {
        self.series.entry(name.into()).or_insert_with(|| {
            let mut series = Series {
                group: group.into(),
                ..Series::default()
            };
            if let Some(latest) = self.latest.get(name) {
                series.runs.note_kinds(latest.spec.days.keys());
            }
            series
        })
    }

    /// The latest records of one namespace's name, or of all.
    pub fn latest_of(&self, group: Option<&str>) -> impl Iterator<Item = (&String, &Arc<Latest>)> {
        self.of_group(&self.latest, group)
    }

    fn of_group<'a, T>(
        &self,
        map: &'a BTreeMap<String, T>,
        group: Option<&str>,
    ) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
        let prefix = group
            .map(|group| series_name(&self.federation, group, ""))
            .unwrap_or_default();
        map.range(prefix.clone()..)
            .take_while(move |(name, _)| name.starts_with(&prefix))
    }

    /// A record that goes back in time, or goes, takes hours with it.
    pub fn see_latest(&mut self, name: &str, new: Option<Arc<Latest>>, now: Second) {
        let old = match &new {
            Some(new) => self.latest.insert(name.into(), new.clone()),
            None => self.latest.remove(name),
        };
        if let Some(old) = old.filter(|old| self.is_worked() && old.month >= oldest_kept(now)) {
            let kept_until = new
                .as_ref()
                .map_or(Second::of(old.month.start()), |new| new.complete_until());
            if kept_until < old.complete_until() {
                self.add_gap(Gap::between(kept_until, old.complete_until()), true);
            }
        }
        self.adopt(name);
    }

    /// A record that has pods as running, where none has been seen, was left by a crash or comes from a backup.
    fn adopt(&mut self, name: &str) {
        let (Some(seen_since), Some(latest)) = (self.working, self.latest.get(name).cloned())
        else {
            return;
        };
        if latest.spec.is_open() && !is_imported(name) && !self.series.contains_key(name) {
            self.open(name, &latest.spec.group);
            if latest.complete_until() < seen_since {
                self.add_gap(Gap::between(latest.complete_until(), seen_since), true);
            }
        }
    }

    /// Before this time, the records have all use that is ever to be counted. A record that another replica wrote may have any pod in it.
    fn floor(&self, name: &str, series: &Series) -> Second {
        let of = |(other, latest): (&String, &Arc<Latest>)| match other == name {
            true if series.version.as_ref() == Some(&latest.version) && !latest.is_sealed() => {
                Second::of(latest.month.start())
            }
            false if !is_imported(other) => Second::LONG_AGO,
            _ => latest.complete_until(),
        };
        self.latest_of(Some(&series.group))
            .map(of)
            .max()
            .unwrap_or_default()
    }

    /// Goes on from the latest record. No write of the series may be in flight.
    fn follow(&mut self, name: &str) {
        let Some(floor) = self.series.get(name).map(|series| self.floor(name, series)) else {
            return;
        };
        let version = self.latest.get(name).map(|latest| latest.version.clone());
        if let Some(series) = self.series.get_mut(name) {
            series.runs.raise_floor(floor);
            series.version = version;
        }
    }

    fn follow_all(&mut self) {
        for name in self.series.keys().cloned().collect::<Vec<_>>() {
            self.follow(&name);
        }
    }

    /// The use from a time on that no record has.
    pub fn unrecorded(&self, group: Option<&str>, from: Second, now: Second) -> Usage {
        let mut usage = Usage::default();
        for (name, series) in self.of_group(&self.series, group) {
            usage.add(
                &series
                    .runs
                    .uncounted(from.max(self.floor(name, series)), now),
            );
        }
        usage
    }

    /// What time alone brings about. Nothing counts from before metering began.
    pub fn advance(&mut self, began: Option<Began>, now: Second) {
        self.kinds_since = began.map(|began| began.kinds);
        let began = began.unwrap_or_default();
        if !self.is_worked() {
            self.follow_all();
        }
        let mut lost_since = Vec::new();
        for series in self.series.values_mut() {
            series.runs.raise_floor(began.pods);
            series.runs.raise_volume_floor(began.kinds);
            series.catch_up(now);
            lost_since.extend(series.runs.abandon(now - PATIENCE));
            if !series.is_unlisted {
                series.runs.drop_deleted();
            }
        }
        match lost_since
            .iter()
            .min()
            .map(|&since| Gap::between(since, now - PATIENCE))
        {
            Some(gap) if self.is_worked() => self.add_gap(gap, true),
            Some(gap) => note_gap(&mut self.abandoned, gap, MOST_UNRECORDED_GAPS),
            None => {}
        }
        // A report finds a gap only in the records of its own month.
        if self
            .unrecorded_gaps
            .first()
            .is_some_and(|gap| gap.from.0 < Month::of(now.time()).start())
        {
            self.schedule_gaps();
        }
        let latest = &self.latest;
        let is_worked = self.is_worked();
        self.series.retain(|name, series| {
            let has_paused = series.written_at.is_none_or(|at| at + WRITE_PAUSE < now);
            let is_left_open =
                is_worked && latest.get(name).is_some_and(|latest| latest.spec.is_open());
            !series.runs.is_empty()
                || !series.claims.is_empty()
                || series.is_unlisted
                || series.gap_due_since.is_some()
                || is_left_open
                || !has_paused
        });
    }

    /// When a series should next be written.
    pub fn due(&self, name: &str) -> Option<Second> {
        let series = self.series.get(name).filter(|series| !series.is_unlisted)?;
        if series.gap_due_since.is_some() {
            return Some(Second::LONG_AGO);
        }
        let pause_ends = series
            .written_at
            .map_or(Second::LONG_AGO, |at| at + WRITE_PAUSE);
        let latest = self.latest.get(name);
        let Some(since) = series.runs.uncounted_since() else {
            return latest
                .is_some_and(|latest| latest.spec.is_open())
                .then_some(pause_ends);
        };
        // Another replica would not count what was seen late.
        let is_behind = latest.is_some_and(|latest| since < latest.complete_until());
        if series.runs.has_news() || is_behind {
            return Some(pause_ends);
        }
        // The first write comes soon, so that readers can tell that there is more to come.
        let period = |is_first, usual| if is_first { WRITE_PAUSE } else { usual };
        let is_first_volume = latest.is_none_or(|latest| latest.spec.bound_volumes.is_none());
        let of_pods = series
            .runs
            .uncounted_of(false)
            .map(|since| since + period(series.written_at.is_none(), WRITE_PERIOD));
        let of_volumes = series
            .runs
            .uncounted_of(true)
            .map(|since| since + period(is_first_volume, VOLUME_PERIOD));
        of_pods.into_iter().chain(of_volumes).min()
    }

    /// The next of the writes that bring a series up to `now`, a month at a time. Its terms count from the times in `counts_from`.
    pub fn next_write(
        &mut self,
        name: &str,
        now: Second,
        counts_from: &[Timestamp],
    ) -> Option<RecordWrite> {
        self.follow(name);
        let series = self.series.get_mut(name)?;
        series.catch_up(now);
        let latest = self.latest.get(name);
        let now = now.max(latest.map_or(now, |latest| latest.complete_until()));
        let since = [series.runs.uncounted_since(), series.gap_due_since]
            .into_iter()
            .flatten()
            .fold(now, Second::min);
        let first_month = Month::of(since.time());
        let (month, closed, mut spec) = match latest {
            None => (
                first_month,
                None,
                UsageRecordSpec::empty(&self.federation, &series.group, first_month),
            ),
            Some(latest) if !latest.is_sealed() => (latest.month, None, latest.spec.clone()),
            Some(latest) => {
                let month = first_month.max(latest.month.plus(1));
                (
                    month,
                    Some(latest.spec.to_closed()),
                    latest.spec.rolled(month, now),
                )
            }
        };
        let start = Second::of(month.start());
        let end = Second::of(month.end());
        series.runs.raise_floor(start);
        let days = series.runs.draft(now.min(end), end);
        let gaps_before = spec.gaps.clone();
        let was_open = spec.is_open();
        let of_month = self
            .gaps
            .iter()
            .filter(|gap| gap.to.0 > month.start())
            .chain(&self.unrecorded_gaps);
        for gap in of_month.filter(|gap| gap.from.0 < month.end()) {
            note_gap(&mut spec.gaps, gap.clone(), MOST_GAPS);
        }
        spec.add_part_days(counts_from, &days, now.min(end).time(), |from| {
            series.runs.drafted_in_day_from(from)
        });
        let mut added = Usage::default();
        for (&day, usage) in &days {
            spec.add(day, usage);
            added.add(usage);
        }
        spec.complete_until = Some(Time(now.min(end).time()));
        spec.running_pods = if now < end {
            series.runs.count_running().0
        } else {
            0
        };
        spec.bound_volumes = series.runs.count_volumes().filter(|_| now < end);
        spec.kinds_since = spec
            .kinds_since
            .or(self.kinds_since.map(|it| Time(it.time())));

        let has_gap_due = series.gap_due_since.is_some();
        let has_more = now >= end && (has_gap_due || series.runs.uncounted_since().is_some());
        let is_news = !days.is_empty()
            || (was_open && !spec.is_open())
            || (has_gap_due && spec.gaps != gaps_before);
        let draft = RecordWrite {
            closed,
            spec,
            version: latest.map(|latest| latest.version.clone()),
            added,
            month,
        };
        if is_news || has_more {
            return Some(draft);
        }
        series.runs.commit();
        series.gap_due_since = None;
        if has_gap_due {
            self.forget_gaps_in(&draft);
        }
        None
    }

    /// A draft has been stored, under this version.
    pub fn commit(&mut self, name: &str, draft: &RecordWrite, version: &str, now: Second) {
        self.forget_gaps_in(draft);
        if let Some(series) = self.series.get_mut(name) {
            series.runs.commit();
            series.version = Some(version.into());
            series.written_at = Some(now);
        }
    }

    fn forget_gaps_in(&mut self, draft: &RecordWrite) {
        let is_in = |gap: &Gap| {
            draft
                .spec
                .gaps
                .iter()
                .any(|noted| noted.from <= gap.from && gap.to <= noted.to)
        };
        self.unrecorded_gaps
            .retain(|gap| gap.to.0 > draft.month.end() || !is_in(gap));
    }

    pub fn add_gap(&mut self, gap: Gap, had_pods: bool) {
        let is_notable = had_pods || Second::of(gap.to.0) - Second::of(gap.from.0) >= NOTABLE_GAP;
        note_gap(&mut self.gaps, gap.clone(), MOST_GAPS);
        note_gap(&mut self.unrecorded_gaps, gap, MOST_UNRECORDED_GAPS);
        if is_notable {
            self.schedule_gaps();
        }
    }

    /// Has the gaps written now, into the records that are already due. If none is due, it creates one.
    fn schedule_gaps(&mut self) {
        let Some(since) = self
            .unrecorded_gaps
            .first()
            .map(|gap| Second::of(gap.from.0))
        else {
            return;
        };
        let mut chosen: Vec<_> = self
            .series
            .keys()
            .filter(|name| self.due(name).is_some())
            .cloned()
            .collect();
        if chosen.is_empty() {
            let federation = self.federation.clone();
            chosen.push(series_name(&federation, &federation, "gaps"));
            self.series_of(&federation, "gaps");
        }
        for (_, series) in self
            .series
            .iter_mut()
            .filter(|(name, _)| chosen.binary_search(name).is_ok())
        {
            series.gap_due_since = Some(
                series
                    .gap_due_since
                    .map_or(since, |earlier| earlier.min(since)),
            );
        }
    }

    /// What the next replica needs to know from this one, which has seen all use until `at`.
    pub fn handover(&self, at: Second) -> Handover {
        let runs = || self.series.values().map(|series| &series.runs);
        let uncounted_since = runs().filter_map(Runs::uncounted_since).min();
        let watch_before = if uncounted_since.is_some_and(|since| since < at) {
            at
        } else {
            at + 1
        };
        Handover {
            uncounted_since: uncounted_since.map(|since| since.min(at)),
            watch_before: runs()
                .filter_map(Runs::first_end)
                .fold(watch_before, Second::min),
            gaps: self.unrecorded_gaps.clone(),
        }
    }

    /// Begins to write the records. With no word from the last replica, all since the last record is a gap.
    pub fn take_over(&mut self, handover: Option<Handover>, seen_since: Second) {
        self.follow_all();
        self.working = Some(seen_since);
        for gap in std::mem::take(&mut self.abandoned) {
            self.add_gap(gap, true);
        }
        let last_recorded = self
            .latest
            .values()
            .map(|latest| latest.complete_until())
            .max();
        if let Some(handover) = handover.or(last_recorded.map(Handover::idle)) {
            let is_busy = self
                .series
                .values()
                .any(|series| series.runs.uncounted_since().is_some());
            for gap in handover
                .gaps
                .iter()
                .cloned()
                .chain(handover.missed(seen_since))
            {
                self.add_gap(gap, is_busy || handover.uncounted_since.is_some());
            }
        }
        for name in self.latest.keys().cloned().collect::<Vec<_>>() {
            self.adopt(&name);
        }
        let unseen = Vec::from_iter(
            self.series
                .values()
                .filter_map(|series| series.runs.unseen()),
        );
        for (from, to) in unseen {
            self.add_gap(Gap::between(from, to), false);
        }
    }

    /// Another replica writes the records from now on, and has the gaps from the heartbeat.
    pub fn hand_over(&mut self) {
        self.working = None;
        for series in self.series.values_mut() {
            series.gap_due_since = None;
        }
        self.unrecorded_gaps.clear();
    }
}
