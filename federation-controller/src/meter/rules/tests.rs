//! The meter against a reference that adds up every minute of every pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::account::Account;
use super::handover::Handover;
use super::pod::MeteredPod;
use super::record::{Latest, closed_name, series_of};
use super::totals::Totals;
use crate::api::{Gap, UsageRecordSpec};
use crate::object::Object;
use crate::plan::calendar::{at, day_of};
use crate::plan::zone::Zone;

/// 2027-01-30, so that histories cross days and months.
const BEGAN: i64 = 1_801_267_200;
const GPU: &str = "nvidia.com/gpu";

#[derive(Clone, Default)]
struct Pod {
    /// Which namespace of the name it is in.
    namespace: u32,
    start: i64,
    end: Option<i64>,
    deleted: Option<i64>,
    /// How far its node's clock is ahead.
    skew: i64,
    requests: Value,
}

impl Pod {
    fn new(start: i64, gpus: i64) -> Self {
        Self {
            start,
            requests: json!({GPU: gpus}),
            ..Self::default()
        }
    }

    fn object(&self, uid: usize) -> Object {
        let finished = self
            .end
            .map(|end| json!([{"state": {"terminated": {"finishedAt": at(end + self.skew)}}}]));
        Object::of(&json!({
            "metadata": {
                "uid": uid.to_string(), "creationTimestamp": at(self.start), "deletionTimestamp": self.deleted.map(at),
                "managedFields": [{"subresource": "status", "time": at(self.end.unwrap_or(self.start))}],
            },
            "spec": {"containers": [{"resources": {"requests": self.requests}}]},
            "status": {
                "phase": if self.end.is_some() { "Succeeded" } else { "Running" },
                "startTime": at(self.start + self.skew), "containerStatuses": finished,
            },
        }))
    }
}

/// What the API server has.
#[derive(Clone, Default)]
struct Stored {
    records: BTreeMap<String, Latest>,
    heartbeat: Option<Handover>,
}

struct Replica {
    account: Account,
    seen_since: i64,
}

impl Replica {
    fn see(&mut self, uid: usize, pod: &Pod, now: i64) {
        let runs = &mut self.account.series_of("g", &pod.namespace.to_string()).runs;
        runs.see(
            MeteredPod::of(&pod.object(uid), now).unwrap(),
            now,
            |name| name == GPU,
        );
        if pod.deleted.is_some_and(|deleted| deleted <= now) {
            runs.see_deletion(&uid.to_string(), now);
        }
    }
}

#[derive(Default)]
struct World {
    now: i64,
    pods: Vec<Pod>,
    namespace: u32,
    stored: Stored,
    versions: u64,
    /// The first leads.
    replicas: Vec<Replica>,
    counts_from: Vec<Timestamp>,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            now: BEGAN,
            ..Self::default()
        };
        world.start_replica();
        world
    }

    fn start_replica(&mut self) {
        let mut replica = Replica {
            account: Account::new("f"),
            seen_since: self.now,
        };
        for (name, latest) in self
            .stored
            .records
            .iter()
            .filter(|(name, _)| series_of(name) == *name)
        {
            replica
                .account
                .see_latest(name, Some(Arc::new(latest.clone())), self.now);
        }
        for (uid, pod) in self
            .pods
            .iter()
            .enumerate()
            .filter(|(_, pod)| pod.deleted.is_none())
        {
            replica.see(uid, pod, self.now);
        }
        self.replicas.push(replica);
        self.elect();
    }

    fn elect(&mut self) {
        if let Some(leader) = self
            .replicas
            .first_mut()
            .filter(|leader| !leader.account.is_worked())
        {
            leader
                .account
                .take_over(self.stored.heartbeat.clone(), leader.seen_since);
            self.beat();
        }
    }

    fn beat(&mut self) {
        if let Some(leader) = self.replicas.first() {
            self.stored.heartbeat = Some(leader.account.handover(self.now));
        }
    }

    fn stop_leader(&mut self) {
        self.replicas.drain(..self.replicas.len().min(1));
        self.elect();
    }

    fn change(&mut self, uid: usize, change: impl FnOnce(&mut Pod)) {
        if self.pods[uid].deleted.is_none() {
            change(&mut self.pods[uid]);
            self.replicas
                .iter_mut()
                .for_each(|replica| replica.see(uid, &self.pods[uid], self.now));
        }
    }

    fn add(&mut self, pod: Pod) {
        self.pods.push(Pod {
            namespace: self.namespace,
            ..pod
        });
        self.change(self.pods.len() - 1, |_| ());
    }

    fn replace_namespace(&mut self) {
        let now = self.now;
        (0..self.pods.len()).for_each(|uid| self.change(uid, |pod| pod.deleted = Some(now)));
        self.namespace += 1;
    }

    /// With `is_answered` false, each series' first write lands and its answer is lost.
    fn write(&mut self, which: usize, is_answered: bool) {
        let Some(replica) = self.replicas.get(which) else {
            return;
        };
        for name in replica.account.series.keys().cloned().collect::<Vec<_>>() {
            while let Some(draft) =
                self.replicas[which]
                    .account
                    .next_write(&name, self.now, &self.counts_from)
            {
                self.versions += 1;
                let version = self.versions.to_string();
                let stored = |spec: &UsageRecordSpec| Latest {
                    version: version.clone(),
                    month: spec.month.parse().unwrap(),
                    spec: spec.clone(),
                };
                if let Some(closed) = draft.closed.as_ref().map(stored) {
                    self.stored
                        .records
                        .entry(closed_name(&name, closed.month))
                        .or_insert(closed);
                }
                let replaced = self
                    .stored
                    .records
                    .insert(name.clone(), stored(&draft.spec));
                assert_eq!(replaced.map(|replaced| replaced.version), draft.version);
                for replica in &mut self.replicas {
                    replica.account.see_latest(
                        &name,
                        Some(Arc::new(stored(&draft.spec))),
                        self.now,
                    );
                }
                if !is_answered {
                    break;
                }
                self.replicas[which]
                    .account
                    .commit(&name, &draft, &version, self.now);
            }
        }
    }

    fn pass(&mut self, seconds: i64) {
        self.now += seconds;
        self.replicas
            .iter_mut()
            .for_each(|replica| replica.account.advance(BEGAN, self.now));
    }

    /// GPU-seconds by day.
    fn recorded(&self) -> BTreeMap<String, i64> {
        let mut days = BTreeMap::new();
        for (day, usage) in self
            .stored
            .records
            .values()
            .flat_map(|record| record.spec.by_day())
        {
            *days.entry(day.to_string()).or_default() +=
                usage.exact()[GPU].parse::<i64>().unwrap() / 1000;
        }
        days
    }

    fn total(&self) -> i64 {
        self.recorded().values().sum()
    }

    fn gaps(&self) -> Vec<Gap> {
        let unrecorded = self
            .stored
            .heartbeat
            .iter()
            .flat_map(|handover| &handover.gaps);
        self.stored
            .records
            .values()
            .flat_map(|record| &record.spec.gaps)
            .chain(unrecorded)
            .cloned()
            .collect()
    }

    /// The same as the pods really used it, outside some gaps. Every time in a history is a whole number of minutes.
    fn truth(&self, gaps: &[Gap]) -> BTreeMap<String, i64> {
        let mut days = BTreeMap::new();
        let gaps: Vec<_> = gaps
            .iter()
            .map(|gap| gap.from.0.as_second()..gap.to.0.as_second())
            .collect();
        for pod in &self.pods {
            let minutes = (pod.start..pod.end.or(pod.deleted).unwrap_or(self.now)).step_by(60);
            let gpus = pod.requests[GPU].as_i64().unwrap();
            for minute in minutes.filter(|minute| !gaps.iter().any(|gap| gap.contains(minute))) {
                *days.entry(minute / 86_400).or_default() += 60 * gpus;
            }
        }
        days.into_iter()
            .map(|(day, seconds)| (day_of(at(day * 86_400)).to_string(), seconds))
            .collect()
    }
}

/// Without `accidents`, every handover is planned and has a replica that is ready.
fn history(seed: u64, accidents: bool) -> World {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut world = World::new();
    let mut backup = world.stored.clone();
    world.add(Pod::new(BEGAN, 1));
    for _ in 0..80 {
        world.pass(60 * [1, 1, 7, 200][rng.random_range(0..4)]);
        let now = world.now;
        let uid = rng.random_range(0..world.pods.len());
        match rng.random_range(0..if accidents { 15 } else { 9 }) {
            0 | 1 => world.add(Pod {
                skew: [0, -60, 7200][rng.random_range(0..3)],
                ..Pod::new(now, rng.random_range(1..5))
            }),
            2 => world.change(uid, |pod| {
                pod.end.get_or_insert(now);
            }),
            3 => world.change(uid, |pod| pod.deleted = Some(now)),
            4 => world.replace_namespace(),
            5 => world.beat(),
            // A second replica may believe that it leads too.
            6 | 7 => world.write(rng.random_range(0..2), rng.random_bool(0.7)),
            8 => {
                world.start_replica();
                world.write(0, true);
                world.beat();
                world.stop_leader();
            }
            9 | 10 => world.stop_leader(),
            11 | 12 => world.start_replica(),
            13 => backup = world.stored.clone(),
            _ => {
                world.replicas.clear();
                world.replace_namespace();
                world.stored = backup.clone();
            }
        }
        // A pod that is not recorded for six hours is given up.
        if !accidents && world.replicas[0].account.handover(now).watch_before < now - 7200 {
            world.write(0, true);
        }
    }
    world.pass(60);
    world.start_replica();
    world.write(0, true);
    world.beat();
    world
}

#[test]
fn planned_handovers_lose_nothing_and_leave_no_gap() {
    for seed in 0..100 {
        let world = history(seed, false);
        let gaps = world.gaps();
        assert!(
            gaps.is_empty() && world.recorded() == world.truth(&[]),
            "seed {seed}: {gaps:?}"
        );
    }
}

#[test]
fn hours_are_never_over_and_any_shortfall_lies_inside_a_reported_gap() {
    let mut short = 0;
    for seed in 0..300 {
        let world = history(seed, true);
        let recorded = world.recorded();
        let whole = world.truth(&[]);
        assert!(
            recorded
                .iter()
                .all(|(day, seconds)| Some(seconds) <= whole.get(day)),
            "seed {seed}: over"
        );
        assert!(
            world
                .truth(&world.gaps())
                .iter()
                .all(|(day, seconds)| Some(seconds) <= recorded.get(day)),
            "seed {seed}: {recorded:?} of {whole:?}, with {:?}",
            world.gaps()
        );
        short += u32::from(recorded != whole);
    }
    assert!(short > 50, "only {short} histories lost anything");
}

#[test]
fn a_start_or_an_end_that_is_seen_late_is_put_right() {
    let mut world = World::new();
    world.add(Pod::new(BEGAN, 1));
    world.pass(100);
    world.write(0, true);
    world.change(0, |pod| pod.end = Some(BEGAN + 90));
    world.add(Pod::new(BEGAN + 95, 10));
    world.pass(100);
    world.write(0, true);
    assert_eq!(world.total(), 90 + 10 * 105);
}

#[test]
fn a_resize_counts_from_when_it_is_seen() {
    let mut world = World::new();
    world.add(Pod::new(BEGAN, 1));
    world.pass(10);
    world.change(0, |pod| pod.requests = json!({GPU: 3}));
    world.pass(20);
    world.write(0, true);
    assert_eq!(world.total(), 10 + 3 * 20);
}

#[test]
fn a_pod_on_a_dead_node_counts_until_its_grace_period_ends() {
    let mut world = World::new();
    world.add(Pod::new(BEGAN, 1));
    world.change(0, |pod| pod.deleted = Some(BEGAN + 30));
    world.pass(1000);
    world.write(0, true);
    assert_eq!(world.total(), 30);
}

#[test]
fn a_record_is_written_soon_after_an_end_and_at_most_once_a_minute() {
    let mut world = World::new();
    let due = |world: &World| world.replicas[0].account.due("f.g.0");
    (0..2).for_each(|_| world.add(Pod::new(BEGAN, 1)));
    world.pass(5);
    world.change(0, |pod| pod.end = Some(BEGAN + 5));
    assert_eq!(due(&world), Some(0));
    world.write(0, true);
    assert_eq!(due(&world), Some(BEGAN + 5 + 15 * 60));
    world.pass(1);
    world.change(1, |pod| pod.end = Some(BEGAN + 6));
    assert_eq!(due(&world), Some(BEGAN + 65));
    world.write(0, true);
    assert_eq!((due(&world), world.total()), (None, 11));
}

#[test]
fn a_term_counts_from_a_time_of_day_across_a_restart_and_a_closed_month() {
    let noon = at(BEGAN + 12 * 3600);
    let mut world = World::new();
    world.counts_from = vec![noon];
    world.add(Pod::new(BEGAN, 1));
    for (hours, after_noon) in [(11, 0.0), (2, 1.0), (3, 4.0), (60, 64.0)] {
        world.pass(hours * 3600);
        let counted = |world: &World| {
            let mut totals = Totals::default();
            let account = &world.replicas.last()?.account;
            for (name, record) in &world.stored.records {
                totals.see_closed(name, record.spec.clone());
            }
            let used = totals.used(account, None, Some(noon), world.now)?;
            Some(used.hours().get(GPU).copied().unwrap_or_default())
        };
        assert_eq!(counted(&world), Some(after_noon));
        world.write(0, true);
        world.start_replica();
        assert_eq!(counted(&world), Some(after_noon));
    }
}

#[test]
fn totals_have_what_is_recorded_and_what_is_not_and_read_only_the_month_that_they_begin_in() {
    let mut world = World::new();
    world.add(Pod::new(BEGAN, 2));
    world.pass(40 * 86_400);
    world.write(0, true);
    world.pass(3600);
    world.start_replica();
    let mut totals = Totals::default();
    let hours = |totals: &mut Totals, from: &str| {
        Some(
            totals
                .used(
                    &world.replicas[1].account,
                    Some("g"),
                    Zone::default().start(from),
                    world.now,
                )?
                .hours()[GPU]
                / 2.0,
        )
    };
    assert_eq!(
        [hours(&mut totals, ""), hours(&mut totals, "2027-02-01")],
        [Some(961.0), Some(913.0)]
    );
    assert_eq!(
        [
            hours(&mut totals, "2027-03-02"),
            hours(&mut totals, "2027-01-31")
        ],
        [Some(217.0), None]
    );
    assert_eq!(Vec::from_iter(&totals.wanted), ["f.g.0.2027-01"]);
    totals.see_closed(
        "f.g.0.2027-01",
        world.stored.records["f.g.0.2027-01"].spec.clone(),
    );
    assert_eq!(hours(&mut totals, "2027-01-31"), Some(937.0));
}

#[test]
fn sizes_are_counted_in_gib_and_made_up_names_do_not_crowd_out_the_sites() {
    let mut requests: Value = (0..200)
        .map(|index| (format!("a.example/{index}-storage"), json!(1)))
        .collect();
    (requests[GPU], requests["memory"]) = (json!(1), json!("1536Mi"));
    let mut world = World::new();
    world.add(Pod {
        requests,
        ..Pod::new(BEGAN, 0)
    });
    let hours = world.replicas[0]
        .account
        .unrecorded(None, 0, BEGAN + 3600)
        .hours();
    assert_eq!(
        (
            hours.len(),
            hours[GPU],
            hours["memory"],
            hours["a.example/0-storage"]
        ),
        (130, 1.0, 1.5, 1.0)
    );
}
