//! One namespace's pods, and how far each has been counted. Times are in seconds since 1970.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::civil::Date;

use super::calendar::{Month, at, day_of};
use super::tally::Usage;
use crate::api::{GroupUsageStatus, Resources};
use crate::plan::observed::{Progress, Sighting};

const DAY: i64 = 86_400;
/// The least time between two writes of a record.
const WRITE_PAUSE: i64 = 60;
/// The most, while pods run.
const WRITE_PERIOD: i64 = 15 * 60;
/// A pod can name any extended resource, and must not make its record too large to write.
const MOST_RESOURCES: usize = 32;
/// How many different lists of requests are looked through for one to share.
const SHARED_REQUESTS: usize = 8;

#[derive(Debug, Default)]
pub struct Tab {
    /// By UID.
    pods: BTreeMap<Box<str>, Run>,
    /// What pods held before a resize.
    resized: Vec<Run>,
    recent_requests: Vec<Arc<Resources>>,
    resources: BTreeSet<String>,
    /// All before this is counted, or is not to be.
    floor: i64,
    /// The last end among the pods that were counted and dropped. They may still exist, and be seen again.
    forgotten: i64,
    /// Of the latest record, when this tab last agreed with it.
    version: Option<String>,
    written_at: Option<i64>,
    /// Whether a write is due at once, to tell of a gap.
    pub owes_gap: bool,
    /// After a failure.
    pub retry_at: i64,
}

/// A pod with unchanging requests.
#[derive(Clone, Debug)]
struct Run {
    start: i64,
    end: Option<i64>,
    requests: Arc<Resources>,
    /// The record has it up to here.
    counted: i64,
    /// And up to here if the write in flight lands.
    drafted: i64,
    /// Set when a relisting begins, until the list shows that the pod still exists.
    doubted: bool,
}

/// How far a stored record goes.
#[derive(Clone, Debug)]
pub struct Mark {
    pub version: String,
    pub month: Month,
    pub complete_until: i64,
}

impl Mark {
    pub fn of(version: &str, record: &GroupUsageStatus) -> Option<Self> {
        let month: Month = record.month.parse().ok()?;
        let complete_until = record.complete_until.as_ref().map_or(month.start(), |time| time.0).as_second();
        Some(Self { version: version.into(), month, complete_until })
    }
}

impl Run {
    fn new(start: i64, end: Option<i64>, requests: Arc<Resources>) -> Self {
        Self { start, end, requests, counted: start, drafted: start, doubted: false }
    }

    /// How far it should be counted at a time. That is less than `counted` if its end was seen late.
    fn target(&self, floor: i64, now: i64) -> i64 {
        self.end.unwrap_or(i64::MAX).min(now.max(self.counted)).max(self.start).max(floor)
    }

    fn is_settled(&self, floor: i64) -> bool {
        self.end.is_some_and(|end| self.counted == self.target(floor, end))
    }
}

impl Tab {
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.resized.is_empty()
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.pods.values().chain(&self.resized)
    }

    fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.pods.values_mut().chain(&mut self.resized)
    }

    /// The requests of each pod that runs.
    pub fn running(&self) -> impl Iterator<Item = &Resources> {
        self.runs().filter(|run| run.end.is_none()).map(|run| &*run.requests)
    }

    /// The UIDs of the pods that a draft at this time would count as running.
    pub fn running_since_before(&self, now: i64) -> impl Iterator<Item = &str> {
        self.pods.iter().filter(move |(_, run)| run.end.is_none() && run.start < now).map(|(uid, _)| &**uid)
    }

    /// How many of the pods ran at some time between two.
    pub fn ran_between(&self, from: i64, to: i64) -> usize {
        self.pods.values().filter(|run| run.start <= to && run.end.is_none_or(|end| end > from)).count()
    }

    /// The earliest time that is not counted.
    pub fn uncounted_since(&self) -> Option<i64> {
        self.runs().map(|run| run.counted).min()
    }

    /// The earliest end that is not counted.
    fn first_end(&self) -> Option<i64> {
        self.runs().filter_map(|run| run.end).min()
    }

    /// Takes in a pod. `is_named` tells the resources that the site's policy names, which are always counted.
    pub fn see(&mut self, mut pod: Sighting, now: i64, is_named: impl Fn(&str) -> bool) {
        pod.requests.retain(|name, _| self.admits(name) || is_named(name));
        let requests = self.share(pod.requests);
        let Some(run) = self.pods.get_mut(pod.uid.as_str()) else {
            let (start, end) = match pod.progress {
                Progress::Running => (pod.start, None),
                Progress::EndedAt(end) | Progress::EndedAfter(end) => {
                    (pod.start.max(self.forgotten), Some(end.min(now)))
                }
            };
            let run = Run::new(start.max(self.floor), end, requests);
            if !run.is_settled(self.floor) {
                self.pods.insert(pod.uid.into(), run);
            }
            return;
        };
        run.doubted = false;
        match pod.progress {
            _ if run.end.is_some() => {}
            Progress::EndedAt(end) => run.end = Some(end.min(now)),
            Progress::EndedAfter(_) => run.end = Some(now),
            Progress::Running if run.requests == requests => {}
            Progress::Running => {
                let from = now.max(run.drafted).max(run.counted);
                let before = std::mem::replace(run, Run::new(from, None, requests));
                self.resized.push(Run { end: Some(from), ..before });
            }
        }
    }

    fn admits(&mut self, resource: &str) -> bool {
        if self.resources.len() < MOST_RESOURCES && !self.resources.contains(resource) {
            self.resources.insert(resource.into());
        }
        !resource.contains('/') || self.resources.contains(resource)
    }

    /// A workload's pods are alike, and so need only one copy.
    fn share(&mut self, requests: Resources) -> Arc<Resources> {
        if let Some(known) = self.recent_requests.iter().find(|known| ***known == requests) {
            return known.clone();
        }
        self.recent_requests.truncate(SHARED_REQUESTS - 1);
        self.recent_requests.insert(0, Arc::new(requests));
        self.recent_requests[0].clone()
    }

    /// The pod has been deleted.
    pub fn end(&mut self, uid: &str, now: i64) {
        if let Some(run) = self.pods.get_mut(uid) {
            run.end.get_or_insert(now);
        }
    }

    pub fn doubt_all(&mut self) {
        self.pods.values_mut().for_each(|run| run.doubted = true);
    }

    /// Ends the pods that have not been seen since [`Self::doubt_all`], and says whether any were running.
    pub fn end_doubted(&mut self, end: i64) -> bool {
        let vanished = self.pods.values_mut().filter(|run| run.doubted && run.end.is_none());
        vanished.map(|run| run.end = Some(end)).count() > 0
    }

    /// Drops the pods that ended before a time, counted or not, and says whether there were any.
    pub fn abandon(&mut self, before: i64) -> bool {
        self.forget(|run| run.end.is_some_and(|end| end < before))
    }

    fn forget(&mut self, is_over: impl Fn(&Run) -> bool) -> bool {
        let pods = self.pods.extract_if(.., |_, run| is_over(run)).map(|(_, run)| run);
        let last = pods.chain(self.resized.extract_if(.., |run| is_over(run))).filter_map(|run| run.end).max();
        self.forgotten = self.forgotten.max(last.unwrap_or_default());
        last.is_some()
    }

    /// Nothing before this time is to be counted from now on. Says whether some use was passed over.
    pub fn raise_floor(&mut self, floor: i64) -> bool {
        if floor <= self.floor {
            return false;
        }
        self.floor = floor;
        let behind = self.runs_mut().filter(|run| run.counted < floor);
        let moved = behind.map(|run| (run.counted, run.drafted) = (floor, floor)).count();
        self.forget(|run| run.is_settled(floor));
        moved > 0
    }

    /// Goes on from the latest record. One that someone else wrote may have any pod, and so all before its end is passed over.
    pub fn follow(&mut self, latest: &Mark) -> bool {
        let is_own = self.version.replace(latest.version.clone()).is_some_and(|own| own == latest.version);
        self.raise_floor(if is_own { latest.month.start().as_second() } else { latest.complete_until })
    }

    /// When the record should next be written.
    pub fn due(&self) -> Option<i64> {
        let rested = self.written_at.map_or(0, |at| at + WRITE_PAUSE);
        let for_running = |since: i64| since + if self.written_at.is_some() { WRITE_PERIOD } else { WRITE_PAUSE };
        let for_pods = if self.first_end().is_some() { Some(rested) } else { self.uncounted_since().map(for_running) };
        self.owes_gap.then_some(0).or(for_pods).map(|due| due.max(self.retry_at))
    }

    /// The months that a write at this time is about, oldest first.
    pub fn months(&self, now: i64) -> Vec<Month> {
        let (first, last) = (Month::of(at(self.uncounted_since().unwrap_or(now).min(now))), Month::of(at(now)));
        std::iter::successors(Some(first), |month| (*month < last).then(|| month.plus(1))).collect()
    }

    /// The use from a time on that no record has.
    pub fn unrecorded(&self, from: i64, now: i64) -> Usage {
        let mut usage = Usage::default();
        for run in self.runs() {
            usage.hold(&run.requests, run.target(self.floor, now).max(from) - run.counted.max(from));
        }
        usage
    }

    /// Brings a month's record up to `now`, and returns what that added. It counts when it is [committed](Self::commit).
    pub fn draft(&mut self, month: Month, record: &mut GroupUsageStatus, now: i64) -> BTreeMap<Date, Usage> {
        let (start, end) = (month.start().as_second(), month.end().as_second());
        // A pod that was first seen since the month before was written gives up what it had of that month.
        self.raise_floor(start);
        let floor = self.floor;
        let now = now.max(record.complete_until.as_ref().map_or(0, |time| time.0.as_second()));
        let mut days = BTreeMap::<Date, Usage>::new();
        for run in self.runs_mut() {
            run.drafted = if run.counted < end { run.target(floor, now).min(end) } else { run.counted };
            let sign = (run.drafted - run.counted).signum();
            let (first, last) = (run.counted.min(run.drafted), run.counted.max(run.drafted));
            for day in (first / DAY..=last / DAY).map(|day| day * DAY) {
                let seconds = last.min(day + DAY) - first.max(day);
                days.entry(day_of(at(day))).or_default().hold(&run.requests, sign * seconds);
            }
        }
        days.retain(|_, usage| !usage.is_empty());
        days.iter().for_each(|(&day, usage)| usage.add_to(record, day));
        record.complete_until = Some(Time(at(now.min(end))));
        record.running_pods = if now < end { self.running().count() as u32 } else { 0 };
        days
    }

    /// The last draft is stored, under this version, or had nothing to store.
    pub fn commit(&mut self, version: Option<String>, now: i64) {
        if version.is_some() {
            (self.version, self.written_at) = (version, Some(now));
        }
        self.owes_gap = false;
        self.runs_mut().for_each(|run| run.counted = run.drafted);
        let floor = self.floor;
        self.forget(|run| run.is_settled(floor));
    }
}
