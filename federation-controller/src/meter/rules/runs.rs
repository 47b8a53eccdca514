//! One namespace's pods, and how far each has been counted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use k8s_openapi::jiff::civil::Date;

use super::pod::{MeteredPod, Progress};
use super::usage::Usage;
use crate::api::{ResourceName, Resources};
use crate::plan::calendar::{at, day_of};

const DAY: i64 = 86_400;
/// A pod can name any extended resource, and must not make its record too large to write. A `ClusterNS` can name this many.
const MOST_DEVICES: usize = 128;
/// How many different lists of requests are looked through for one to share.
const SHARED_REQUESTS: usize = 8;

#[derive(Debug, Default)]
pub struct Runs {
    /// By UID. A pod that is counted to its end stays until it is deleted, since it may be seen again. A claim that it
    /// pays for comes next, under both UIDs with a slash between.
    pods: BTreeMap<Box<str>, Run>,
    /// What pods held before a resize.
    resized: Vec<Run>,
    recent_requests: Vec<Arc<Resources>>,
    devices: BTreeSet<String>,
    /// All before this is counted, or is not to be.
    floor: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Pod,
    SparePod,
    Claim,
}

/// A pod with unchanging requests, or a claim while one pod pays for it.
#[derive(Clone, Debug)]
struct Run {
    kind: Kind,
    pod_start: i64,
    start: i64,
    end: Option<i64>,
    /// When the pod's grace period ends, if it is being deleted.
    deadline: Option<i64>,
    requests: Arc<Resources>,
    /// The record has it up to here.
    counted: i64,
    /// And up to here if the write in flight lands.
    drafted: i64,
    is_deleted: bool,
    /// Set when a list begins, until it shows that the pod still exists.
    awaits_list: bool,
}

impl Run {
    /// How far it should be counted at a time. That is less than `counted` if its end was seen late.
    fn target(&self, floor: i64, now: i64) -> i64 {
        self.end
            .or(self.deadline)
            .unwrap_or(i64::MAX)
            .min(now.max(self.counted))
            .max(self.start)
            .max(floor)
    }

    fn is_settled(&self, floor: i64) -> bool {
        self.end
            .is_some_and(|end| self.counted == self.target(floor, end))
    }

    fn end_by(&mut self, time: i64) {
        self.end = [self.end, self.deadline, Some(time)]
            .into_iter()
            .flatten()
            .min();
    }
}

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.resized.is_empty()
    }

    /// Those of which something may be left to count.
    fn open(&self) -> impl Iterator<Item = &Run> {
        self.pods
            .values()
            .chain(&self.resized)
            .filter(|run| !run.is_settled(self.floor))
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.pods.values_mut().chain(&mut self.resized)
    }

    /// How many pods run: all, and those that are not spare.
    pub fn count_running(&self) -> (u32, u32) {
        let count = |kind| {
            self.pods
                .values()
                .filter(|run| run.end.is_none() && run.kind == kind)
                .count() as u32
        };
        (count(Kind::Pod) + count(Kind::SparePod), count(Kind::Pod))
    }

    /// A pod's start, and its end if it has one.
    pub fn life_of(&self, uid: &str) -> Option<(i64, Option<i64>)> {
        self.pods.get(uid).map(|run| (run.pod_start, run.end))
    }

    /// Counts a claim's devices from a time on, for as long as this pod runs.
    pub fn attach(&mut self, pod: &str, claim: &str, devices: Arc<Resources>, from: i64) {
        let Some(payer) = self.pods.get(pod) else {
            return;
        };
        let start = from.max(payer.pod_start).max(self.floor);
        let run = Run {
            kind: Kind::Claim,
            start,
            counted: start,
            drafted: start,
            requests: devices,
            ..payer.clone()
        };
        self.pods
            .entry(format!("{pod}/{claim}").into())
            .or_insert(run);
    }

    /// A pod's claims end with it.
    fn update_claims(&mut self, uid: &str) {
        let mut runs = self
            .pods
            .range_mut::<str, _>((Bound::Included(uid), Bound::Unbounded));
        let Some((_, pod)) = runs.next().filter(|(key, _)| ***key == *uid) else {
            return;
        };
        for (_, claim) in runs.take_while(|(key, _)| {
            key.strip_prefix(uid)
                .is_some_and(|rest| rest.starts_with('/'))
        }) {
            (claim.end, claim.deadline) = (pod.end, pod.deadline);
            (claim.is_deleted, claim.awaits_list) = (pod.is_deleted, pod.awaits_list);
        }
    }

    /// What each pod that runs holds, and each claim.
    pub fn running(&self) -> impl Iterator<Item = &Resources> {
        self.pods
            .values()
            .filter(|run| run.end.is_none())
            .map(|run| &*run.requests)
    }

    /// The UIDs of the pods that a draft at this time would count as running.
    pub fn running_since_before(&self, now: i64) -> impl Iterator<Item = &str> {
        self.pods
            .iter()
            .filter(move |(_, run)| run.kind != Kind::Claim && run.end.is_none() && run.start < now)
            .map(|(uid, _)| &**uid)
    }

    /// The earliest time that is not counted.
    pub fn uncounted_since(&self) -> Option<i64> {
        self.open().map(|run| run.counted).min()
    }

    /// The earliest end that is not counted.
    pub fn first_end(&self) -> Option<i64> {
        self.open().filter_map(|run| run.end).min()
    }

    /// Takes in a pod. `is_named` tells the devices that the site's policy names, which are always counted.
    pub fn see(&mut self, mut pod: MeteredPod, now: i64, is_named: impl Fn(&str) -> bool) {
        pod.requests
            .retain(|name, _| self.admits(name) || is_named(name));
        let requests = self.share(pod.requests);
        let is_known = self.pods.contains_key(pod.uid.as_str());
        let start = pod.start.max(self.floor);
        let run = self
            .pods
            .entry(pod.uid.as_str().into())
            .or_insert_with(|| Run {
                kind: if pod.is_spare {
                    Kind::SparePod
                } else {
                    Kind::Pod
                },
                pod_start: pod.start,
                start,
                end: None,
                deadline: None,
                requests: requests.clone(),
                counted: start,
                drafted: start,
                is_deleted: false,
                awaits_list: false,
            });
        run.awaits_list = false;
        // A shorter grace period counts from the first request, and so can end in the past, when the pod still ran.
        let at_least = run.deadline.map(|earlier| earlier.min(now));
        run.deadline = pod.deadline.max(at_least);
        match pod.progress {
            // However its start was corrected, it ran no longer than its node says.
            Progress::EndedAt(end) => run.end_by(end.min(run.pod_start + end - pod.start)),
            Progress::EndedBetween(earliest, _) if !is_known => run.end_by(earliest),
            Progress::EndedBetween(_, latest) => run.end_by(latest),
            Progress::Running if run.end.is_some() || run.requests == requests => {}
            Progress::Running => {
                let from = now.max(run.drafted).max(run.counted);
                let mut before = Run {
                    is_deleted: true,
                    ..run.clone()
                };
                before.end_by(from);
                *run = Run {
                    start: from,
                    counted: from,
                    drafted: from,
                    requests,
                    ..run.clone()
                };
                self.resized.push(before);
            }
        }
        self.update_claims(&pod.uid);
    }

    fn admits(&mut self, resource: &str) -> bool {
        if !ResourceName::of(resource).is_device() || self.devices.contains(resource) {
            return true;
        }
        self.devices.len() < MOST_DEVICES && self.devices.insert(resource.into())
    }

    /// A workload's pods are alike, and so need only one copy.
    pub fn share(&mut self, requests: Resources) -> Arc<Resources> {
        if let Some(known) = self
            .recent_requests
            .iter()
            .find(|known| ***known == requests)
        {
            return known.clone();
        }
        self.recent_requests.truncate(SHARED_REQUESTS - 1);
        self.recent_requests.insert(0, Arc::new(requests));
        self.recent_requests[0].clone()
    }

    pub fn see_deletion(&mut self, uid: &str, now: i64) {
        if let Some(run) = self.pods.get_mut(uid) {
            run.end_by(now);
            run.is_deleted = true;
        }
        self.update_claims(uid);
    }

    /// Ends the pods whose grace period is over. On a dead node nothing else does.
    pub fn end_overdue(&mut self, now: i64) {
        for run in self
            .pods
            .values_mut()
            .filter(|run| run.deadline.is_some_and(|deadline| deadline <= now))
        {
            run.end_by(now);
        }
    }

    pub fn begin_list(&mut self) {
        for run in self.pods.values_mut() {
            run.awaits_list = true;
        }
    }

    /// Takes the pods that the list has not shown as deleted at `end`, and says whether any was running.
    pub fn finish_list(&mut self, end: i64) -> bool {
        let mut was_running = false;
        for run in self.pods.values_mut().filter(|run| run.awaits_list) {
            was_running |= run.end.is_none();
            run.end_by(end);
            run.is_deleted = true;
        }
        was_running
    }

    /// Gives up what is not counted of the deleted pods that ended before a time. Returns since when that is.
    pub fn abandon(&mut self, before: i64) -> Option<i64> {
        let floor = self.floor;
        let mut since = None;
        let is_old = |run: &Run| run.is_deleted && run.end.is_some_and(|end| end < before);
        for run in self
            .all_mut()
            .filter(|run| is_old(run) && !run.is_settled(floor))
        {
            since = Some(run.counted.min(since.unwrap_or(i64::MAX)));
            run.counted = run.target(floor, before);
            run.drafted = run.counted;
        }
        since
    }

    pub fn drop_deleted(&mut self) {
        let floor = self.floor;
        self.pods
            .retain(|_, run| !(run.is_deleted && run.is_settled(floor)));
        self.resized.retain(|run| !run.is_settled(floor));
    }

    /// Nothing before this time is to be counted from now on.
    pub fn raise_floor(&mut self, floor: i64) {
        if floor <= self.floor {
            return;
        }
        self.floor = floor;
        for run in self.all_mut().filter(|run| run.counted < floor) {
            run.counted = floor;
            run.drafted = floor;
        }
    }

    /// The use from a time on that is not counted.
    pub fn uncounted(&self, from: i64, now: i64) -> Usage {
        let mut usage = Usage::default();
        for run in self.open() {
            usage.hold(
                &run.requests,
                run.target(self.floor, now).max(from) - run.counted.max(from),
            );
        }
        usage
    }

    /// By day, what is to be added to bring the count up to `until`. It counts when it is [committed](Self::commit).
    pub fn draft(&mut self, until: i64, end_of_month: i64) -> BTreeMap<Date, Usage> {
        let floor = self.floor;
        let mut days = BTreeMap::<Date, Usage>::new();
        for run in self.all_mut() {
            run.drafted = if run.counted < end_of_month {
                run.target(floor, until)
            } else {
                run.counted
            };
            let sign = (run.drafted - run.counted).signum();
            let first = run.counted.min(run.drafted);
            let last = run.counted.max(run.drafted);
            for day in (first / DAY..=last / DAY)
                .map(|day| day * DAY)
                .filter(|_| sign != 0)
            {
                let seconds = last.min(day + DAY) - first.max(day);
                days.entry(day_of(at(day)))
                    .or_default()
                    .hold(&run.requests, sign * seconds);
            }
        }
        days.retain(|_, usage| !usage.is_empty());
        days
    }

    /// The part of the last draft that lies between a time and the end of its day.
    pub fn drafted_in_day_from(&self, from: i64) -> Usage {
        let within = |time: i64| time.clamp(from, (from.div_euclid(DAY) + 1) * DAY);
        let mut usage = Usage::default();
        for run in self.pods.values().chain(&self.resized) {
            usage.hold(&run.requests, within(run.drafted) - within(run.counted));
        }
        usage
    }

    pub fn commit(&mut self) {
        for run in self.all_mut() {
            run.counted = run.drafted;
        }
    }
}
