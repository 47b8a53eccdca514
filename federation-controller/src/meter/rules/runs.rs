//! One namespace's pods and volumes, and how far each has been counted.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::Bound;
use std::sync::Arc;

use k8s_openapi::jiff::civil::Date;

use super::pod::{Holder, Metered, Progress};
use super::second::{DAY, Second};
use super::usage::Usage;
use crate::api::{ResourceName, Resources};
use crate::plan::calendar::day_of;

/// A pod can name any extended resource, and must not make its record too large to write. A `ClusterNS` can name this many.
const MOST_DEVICES: usize = 128;
/// Likewise, a claim can name any StorageClass. Beyond this many, a kind that has no rate counts only under its resource.
const MOST_KINDS: usize = 32;
/// How many different lists of requests are looked through for one to share.
const SHARED_REQUESTS: usize = 8;

#[derive(Debug, Default)]
pub struct Runs {
    /// By UID, volumes too. A pod that is counted to its end stays until it is deleted, since it may be seen again. A claim that it
    /// pays for comes next, under both UIDs with a slash between.
    pods: BTreeMap<Box<str>, Run>,
    /// What pods and volumes held before a resize.
    resized: Vec<Run>,
    recent_requests: Vec<Arc<Resources>>,
    /// The devices and kinds that are counted.
    devices: BTreeSet<String>,
    kinds: BTreeSet<String>,
    /// All use before this time is counted, or is not to be.
    floor: Second,
    /// The same, for volumes alone. Earlier releases did not count those.
    volume_floor: Second,
}

/// A pod or a volume with unchanging requests, or a claim while one pod pays for it.
#[derive(Clone, Debug)]
struct Run {
    holder: Holder,
    /// When the pod started. A volume may have been bound this early.
    pod_start: Second,
    start: Second,
    end: Option<Second>,
    /// When the pod's grace period ends, if it is being deleted.
    deadline: Option<Second>,
    requests: Arc<Resources>,
    /// The record has this run up to here.
    counted: Second,
    /// And up to here if the write in flight lands.
    drafted: Second,
    is_deleted: bool,
    /// Set when a list begins, until it shows that the pod still exists.
    awaits_list: bool,
}

impl Run {
    /// How far it should be counted at a time. That is less than `counted` if its end was seen late.
    fn target(&self, floor: Second, now: Second) -> Second {
        self.end
            .or(self.deadline)
            .unwrap_or(Second::NEVER)
            .min(now.max(self.counted))
            .max(self.start)
            .max(floor)
    }

    fn is_volume(&self) -> bool {
        self.holder == Holder::Volume
    }

    fn is_settled(&self, floor: Second) -> bool {
        self.end
            .is_some_and(|end| self.counted == self.target(floor, end))
    }

    fn end_by(&mut self, time: Second) {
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
        let count = |holder| {
            self.pods
                .values()
                .filter(|run| run.end.is_none() && run.holder == holder)
                .count() as u32
        };
        (
            count(Holder::Pod) + count(Holder::SparePod),
            count(Holder::Pod),
        )
    }

    /// `None` if there is no bound volume.
    pub fn count_volumes(&self) -> Option<u32> {
        let bound = self
            .pods
            .values()
            .filter(|run| run.end.is_none() && run.is_volume());
        Some(bound.count() as u32).filter(|&count| count > 0)
    }

    /// A pod's start, and its end if it has one.
    pub fn life_of(&self, uid: &str) -> Option<(Second, Option<Second>)> {
        self.pods.get(uid).map(|run| (run.pod_start, run.end))
    }

    /// Counts a claim's devices from a time on, for as long as this pod runs.
    pub fn attach(&mut self, pod: &str, claim: &str, devices: Arc<Resources>, from: Second) {
        let Some(payer) = self.pods.get(pod) else {
            return;
        };
        let start = from.max(payer.pod_start).max(self.floor);
        let run = Run {
            holder: Holder::Claim,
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
    pub fn running_since_before(&self, now: Second) -> impl Iterator<Item = &str> {
        self.pods
            .iter()
            .filter(move |(_, run)| {
                [Holder::Pod, Holder::SparePod].contains(&run.holder)
                    && run.end.is_none()
                    && run.start < now
            })
            .map(|(uid, _)| &**uid)
    }

    /// The earliest time that is not counted.
    pub fn uncounted_since(&self) -> Option<Second> {
        self.open().map(|run| run.counted).min()
    }

    /// The same, of the volumes or of all else.
    pub fn uncounted_of(&self, volumes: bool) -> Option<Second> {
        let open = self.open().filter(|run| run.is_volume() == volumes);
        open.map(|run| run.counted).min()
    }

    /// Whether an end is not counted yet that is worth a write. That of a volume's old size is not.
    pub fn has_news(&self) -> bool {
        let resized = self.resized.iter().filter(|run| !run.is_volume());
        let mut runs = self.pods.values().chain(resized);
        runs.any(|run| run.end.is_some() && !run.is_settled(self.floor))
    }

    /// The time that no record has, and in which a volume may have been bound before the meter first saw it.
    pub fn unseen(&self) -> Option<(Second, Second)> {
        let floor = self.floor.max(self.volume_floor);
        let runs = self.pods.values().chain(&self.resized);
        let unseen = runs
            .filter(|run| run.is_volume())
            .map(|run| (run.pod_start.max(floor), run.start));
        let unseen = unseen.filter(|(from, to)| from < to);
        unseen.reduce(|all, more| (all.0.min(more.0), all.1.max(more.1)))
    }

    /// The earliest end that is not counted.
    pub fn first_end(&self) -> Option<Second> {
        self.open().filter_map(|run| run.end).min()
    }

    /// Takes in a pod or a volume. `is_named` tells the devices and kinds that the site's policy names, which are always counted.
    pub fn see(&mut self, mut pod: Metered, now: Second, is_named: impl Fn(&str) -> bool) {
        if let Some(known) = self.pods.get(pod.uid.as_str()) {
            keep_kinds(&mut pod.requests, &known.requests);
        }
        pod.requests
            .retain(|name, _| self.admits(name) || is_named(name));
        let counted = pod.requests.clone();
        pod.requests.retain(|name, _| {
            let kind = ResourceName::of(name).kind();
            kind.is_none_or(|(resource, _)| counted.contains_key(resource))
        });
        let requests = self.share(pod.requests);
        let is_known = self.pods.contains_key(pod.uid.as_str());
        let mut start = pod.start.max(self.floor);
        if pod.holder == Holder::Volume {
            start = start.max(self.volume_floor);
        }
        let run = self
            .pods
            .entry(pod.uid.as_str().into())
            .or_insert_with(|| Run {
                holder: pod.holder,
                pod_start: pod.earliest,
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
            Progress::EndedAt(end) => run.end_by(end.min(run.pod_start + (end - pod.start))),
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
                    pod_start: if run.is_volume() { from } else { run.pod_start },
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
        let (known, most) = match ResourceName::of(resource) {
            name if name.kind().is_some() => (&mut self.kinds, MOST_KINDS),
            name if name.is_device() => (&mut self.devices, MOST_DEVICES),
            _ => return true,
        };
        known.contains(resource) || (known.len() < most && known.insert(resource.into()))
    }

    /// The kinds that a record has already count towards the limit, so that a restart makes no room for more.
    pub fn note_kinds<'a>(&mut self, recorded: impl Iterator<Item = &'a String>) {
        let kinds = recorded.filter(|name| ResourceName::of(name).kind().is_some());
        self.kinds.extend(kinds.cloned());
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

    pub fn see_deletion(&mut self, uid: &str, now: Second) {
        if let Some(run) = self.pods.get_mut(uid) {
            run.end_by(now);
            run.is_deleted = true;
        }
        self.update_claims(uid);
    }

    /// Ends the pods whose grace period is over. On a dead node nothing else does.
    pub fn end_overdue(&mut self, now: Second) {
        for run in self
            .pods
            .values_mut()
            .filter(|run| run.deadline.is_some_and(|deadline| deadline <= now))
        {
            run.end_by(now);
        }
    }

    /// Before a list of the volumes, or of the pods.
    pub fn begin_list(&mut self, volumes: bool) {
        for run in self
            .pods
            .values_mut()
            .filter(|run| run.is_volume() == volumes)
        {
            run.awaits_list = true;
        }
    }

    /// Takes the volumes or pods that the list has not shown as deleted at `end`. Says whether any of them was still counting.
    pub fn finish_list(&mut self, volumes: bool, end: Second) -> bool {
        let mut was_running = false;
        for run in self
            .pods
            .values_mut()
            .filter(|run| run.awaits_list && run.is_volume() == volumes)
        {
            was_running |= run.end.is_none();
            run.end_by(end);
            run.is_deleted = true;
        }
        was_running
    }

    /// Gives up what is not counted of the deleted pods that ended before a time. Returns the start of the use that is lost.
    pub fn abandon(&mut self, before: Second) -> Option<Second> {
        let floor = self.floor;
        let mut since = None;
        let is_old = |run: &Run| run.is_deleted && run.end.is_some_and(|end| end < before);
        for run in self
            .all_mut()
            .filter(|run| is_old(run) && !run.is_settled(floor))
        {
            since = Some(run.counted.min(since.unwrap_or(Second::NEVER)));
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
    pub fn raise_floor(&mut self, floor: Second) {
        if floor <= self.floor {
            return;
        }
        self.floor = floor;
        for run in self.all_mut().filter(|run| run.counted < floor) {
            run.counted = floor;
            run.drafted = floor;
        }
    }

    pub fn raise_volume_floor(&mut self, floor: Second) {
        if floor <= self.volume_floor {
            return;
        }
        self.volume_floor = floor;
        for run in self
            .all_mut()
            .filter(|run| run.is_volume() && run.counted < floor)
        {
            run.start = floor;
            run.counted = floor;
            run.drafted = floor;
        }
    }

    /// The use from a time on that is not counted.
    pub fn uncounted(&self, from: Second, now: Second) -> Usage {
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
    pub fn draft(&mut self, until: Second, end_of_month: Second) -> BTreeMap<Date, Usage> {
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
            let starts = successors(Some(first.start_of_day()), |&day| Some(day + DAY));
            for day in starts.take_while(|&day| day <= last && sign != 0) {
                let seconds = last.min(day + DAY) - first.max(day);
                days.entry(day_of(day.time()))
                    .or_default()
                    .hold(&run.requests, sign * seconds);
            }
        }
        days.retain(|_, usage| !usage.is_empty());
        days
    }

    /// The part of the last draft that lies between a time and the end of its day.
    pub fn drafted_in_day_from(&self, from: Second) -> Usage {
        let within = |time: Second| time.clamp(from, from.start_of_day() + DAY);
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

/// Gives new requests the kinds of the known ones, and no others. So a pod keeps its model when its node is relabelled.
fn keep_kinds(requests: &mut Resources, known: &Resources) {
    requests.retain(|name, _| ResourceName::of(name).kind().is_none());
    for name in known.keys() {
        let kind = ResourceName::of(name).kind();
        if let Some(&amount) = kind.and_then(|(resource, _)| requests.get(resource)) {
            requests.insert(name.clone(), amount);
        }
    }
}
