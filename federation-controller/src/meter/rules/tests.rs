//! The meter against a reference that adds up every minute of every pod and volume.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::account::{Account, Began};
use super::handover::Handover;
use super::models::{ModelLabels, Nodes};
use super::pod::Metered;
use super::record::{Latest, closed_name, series_of};
use super::second::Second;
use super::totals::Totals;
use crate::api::{Gap, ResourceName, STORAGE, UsageRecordSpec};
use crate::object::Object;
use crate::plan::calendar::{at, day_of};
use crate::plan::rules::rates::Rates;
use crate::plan::zone::Zone;

/// 2027-01-30, so that histories cross days and months.
const BEGAN: i64 = 1_801_267_200;
const METERED_SINCE: Began = Began {
    pods: Second(BEGAN),
    kinds: Second(BEGAN),
};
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
    node: usize,
}

#[derive(Clone)]
struct Volume {
    namespace: u32,
    class: String,
    created: i64,
    /// Its size in GiB from each time on. It was bound at the first.
    sizes: BTreeMap<i64, i64>,
    deleted: Option<i64>,
}

impl Volume {
    fn new(class: &str, created: i64) -> Self {
        Self {
            namespace: 0,
            class: class.into(),
            created,
            sizes: BTreeMap::new(),
            deleted: None,
        }
    }

    fn object(&self, uid: usize) -> Object {
        let (&written, size) = self.sizes.last_key_value().unwrap_or((&self.created, &1));
        Object::of(&json!({
            "metadata": {"uid": format!("v{uid}"), "creationTimestamp": at(self.created), "managedFields": [{"time": at(written)}]},
            "spec": {"storageClassName": self.class, "resources": {"requests": {STORAGE: format!("{size}Gi")}}},
            "status": {"phase": if self.sizes.is_empty() { "Pending" } else { "Bound" }},
        }))
    }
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
            "spec": {"nodeName": self.node.to_string(), "containers": [{"resources": {"requests": self.requests}}]},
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
    seen_since: Second,
    nodes: Nodes,
}

impl Replica {
    fn see(&mut self, uid: usize, pod: &Pod, now: i64) {
        let mut metered = Metered::pod(&pod.object(uid), Second(now)).unwrap();
        self.nodes.add_kinds(&metered.node, &mut metered.requests);
        self.take_in(metered, pod.namespace, pod.deleted, now);
    }

    fn see_volume(&mut self, uid: usize, volume: &Volume, is_listed: bool, now: i64) {
        if let Some(metered) = Metered::volume(&volume.object(uid), is_listed, Second(now)) {
            self.take_in(metered, volume.namespace, volume.deleted, now);
        }
    }

    fn take_in(&mut self, metered: Metered, namespace: u32, deleted: Option<i64>, now: i64) {
        let runs = &mut self.account.series_of("g", &namespace.to_string()).runs;
        let uid = metered.uid.clone();
        runs.see(metered, Second(now), |name| {
            [GPU, "storage@rated"].contains(&name)
        });
        if deleted.is_some_and(|deleted| deleted <= now) {
            runs.see_deletion(&uid, Second(now));
        }
    }

    fn see_nodes(&mut self, models: [Option<&str>; 2]) {
        for (node, model) in models.iter().enumerate() {
            let label = model.map(|model| (format!("{GPU}.product"), model.into()));
            let models = Nodes::models(&label.into_iter().collect(), &ModelLabels::new());
            self.nodes.see(&node.to_string(), models);
        }
    }
}

#[derive(Default)]
struct World {
    now: i64,
    pods: Vec<Pod>,
    volumes: Vec<Volume>,
    /// The model of each node's GPUs. One that is deleted has none.
    models: [Option<&'static str>; 2],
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
            seen_since: Second(self.now),
            nodes: Nodes::default(),
        };
        replica
            .account
            .advance(Some(METERED_SINCE), Second(self.now));
        replica.see_nodes(self.models);
        for (name, latest) in self
            .stored
            .records
            .iter()
            .filter(|(name, _)| series_of(name) == *name)
        {
            replica
                .account
                .see_latest(name, Some(Arc::new(latest.clone())), Second(self.now));
        }
        for (uid, pod) in self
            .pods
            .iter()
            .enumerate()
            .filter(|(_, pod)| pod.deleted.is_none())
        {
            replica.see(uid, pod, self.now);
        }
        for (uid, volume) in self.volumes.iter().enumerate() {
            if volume.deleted.is_none() {
                replica.see_volume(uid, volume, true, self.now);
            }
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
            self.stored.heartbeat = Some(leader.account.handover(Second(self.now)));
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

    fn change_volume(&mut self, uid: usize, change: impl FnOnce(&mut Volume)) {
        if let Some(volume) = self.volumes.get_mut(uid).filter(|it| it.deleted.is_none()) {
            change(volume);
            for replica in &mut self.replicas {
                replica.see_volume(uid, volume, false, self.now);
            }
        }
    }

    /// The first time, this binds it.
    fn grow(&mut self, uid: usize, gib: i64) {
        let now = self.now;
        self.change_volume(uid, |volume| {
            let size = volume.sizes.values().last().unwrap_or(&0) + gib;
            volume.sizes.insert(now, size);
        });
    }

    fn relabel(&mut self, node: usize, model: Option<&'static str>) {
        self.models[node] = model;
        for replica in &mut self.replicas {
            replica.see_nodes(self.models);
        }
    }

    fn replace_namespace(&mut self) {
        let now = self.now;
        for uid in 0..self.volumes.len() {
            self.change_volume(uid, |volume| volume.deleted = Some(now));
        }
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
                    .next_write(&name, Second(self.now), &self.counts_from)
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
                        Second(self.now),
                    );
                }
                if !is_answered {
                    break;
                }
                self.replicas[which]
                    .account
                    .commit(&name, &draft, &version, Second(self.now));
            }
        }
    }

    fn pass(&mut self, seconds: i64) {
        self.now += seconds;
        self.replicas.iter_mut().for_each(|replica| {
            replica
                .account
                .advance(Some(METERED_SINCE), Second(self.now))
        });
    }

    /// Seconds of a GPU or a GiB, by day.
    fn recorded(&self, name: &str) -> BTreeMap<String, i64> {
        let mut days = BTreeMap::new();
        let records = self.stored.records.values();
        for (day, usage) in records.flat_map(|record| record.spec.by_day()) {
            if let Some(exact) = usage.exact().get(name) {
                let seconds = exact.parse::<i128>().unwrap() / 1000 / ResourceName::of(name).unit();
                *days.entry(day.to_string()).or_default() += seconds as i64;
            }
        }
        days
    }

    /// What is left of a resource without its kinds is never less than nothing.
    fn has_sound_kinds(&self) -> bool {
        let records = self.stored.records.values();
        let mut days = records.flat_map(|record| record.spec.by_day());
        days.all(|(_, usage)| usage.parts().all(|(_, part)| part > 0))
    }

    fn total(&self) -> i64 {
        self.recorded(GPU).values().sum()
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

    /// The same as it was really used, outside some gaps. Every time in a history is a whole number of minutes.
    fn truth(&self, name: &str, gaps: &[Gap]) -> BTreeMap<String, i64> {
        let mut days = BTreeMap::new();
        let gaps: Vec<_> = gaps
            .iter()
            .map(|gap| gap.from.0.as_second()..gap.to.0.as_second())
            .collect();
        let minutes = |start: i64, end: Option<i64>| {
            let all = (start..end.unwrap_or(self.now)).step_by(60);
            all.filter(|minute| !gaps.iter().any(|gap| gap.contains(minute)))
        };
        let mut count =
            |minute: i64, amount: i64| *days.entry(minute / 86_400).or_default() += 60 * amount;
        for pod in self.pods.iter().filter(|_| name == GPU) {
            let gpus = pod.requests[GPU].as_i64().unwrap();
            minutes(pod.start, pod.end.or(pod.deleted)).for_each(|minute| count(minute, gpus));
        }
        let is_asked_for =
            |volume: &&Volume| name == STORAGE || name == format!("{STORAGE}@{}", volume.class);
        for volume in self.volumes.iter().filter(is_asked_for) {
            for minute in minutes(volume.created, volume.deleted) {
                if let Some((_, &gib)) = volume.sizes.range(..=minute).next_back() {
                    count(minute, gib);
                }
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
                node: rng.random_range(0..2),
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
        let volume = rng.random_range(0..=world.volumes.len());
        match rng.random_range(0..12) {
            0 => world.volumes.push(Volume {
                namespace: world.namespace,
                ..Volume::new(["fast", "slow", ""][rng.random_range(0..3)], now)
            }),
            1..4 => world.grow(volume, rng.random_range(1..5)),
            4 => world.change_volume(volume, |volume| volume.deleted = Some(now)),
            5 => world.relabel(
                uid % 2,
                [Some("A"), Some("B"), None][rng.random_range(0..3)],
            ),
            _ => {}
        }
        // A pod that is not recorded for six hours is given up.
        if !accidents
            && world.replicas[0].account.handover(Second(now)).watch_before < Second(now - 7200)
        {
            world.write(0, true);
        }
    }
    world.pass(60);
    world.start_replica();
    world.write(0, true);
    world.beat();
    world
}

const JUDGED: [&str; 3] = [GPU, STORAGE, "storage@fast"];

#[test]
fn planned_handovers_lose_nothing_and_leave_no_gap() {
    let mut with_kinds = 0;
    for seed in 0..100 {
        let world = history(seed, false);
        assert!(world.gaps().is_empty(), "seed {seed}: {:?}", world.gaps());
        assert!(world.has_sound_kinds(), "seed {seed}");
        for name in JUDGED {
            assert_eq!(
                world.recorded(name),
                world.truth(name, &[]),
                "seed {seed}: {name}"
            );
        }
        let kinds = ["storage@fast", "nvidia.com/gpu@A"];
        with_kinds += u32::from(kinds.iter().all(|kind| !world.recorded(kind).is_empty()));
    }
    assert!(with_kinds > 20, "only {with_kinds} histories had kinds");
}

#[test]
fn hours_are_never_over_and_any_shortfall_lies_inside_a_reported_gap() {
    let mut short = 0;
    for seed in 0..300 {
        let world = history(seed, true);
        assert!(world.has_sound_kinds(), "seed {seed}");
        let gaps = world.gaps();
        for name in JUDGED {
            let recorded = world.recorded(name);
            let whole = world.truth(name, &[]);
            let is_within = |part: &BTreeMap<String, i64>, all: &BTreeMap<String, i64>| {
                part.iter()
                    .all(|(day, seconds)| Some(seconds) <= all.get(day))
            };
            assert!(is_within(&recorded, &whole), "seed {seed}: {name} is over");
            assert!(
                is_within(&world.truth(name, &gaps), &recorded),
                "seed {seed}: {name} has {recorded:?} of {whole:?}, with {gaps:?}"
            );
            short += u32::from(recorded != whole);
        }
    }
    assert!(short > 100, "only {short} sums lost anything");
}

#[test]
fn a_pod_keeps_its_model_until_a_restart_reads_the_label_again() {
    let mut world = World::new();
    world.relabel(0, Some("A"));
    world.add(Pod::new(BEGAN, 1));
    world.pass(10);
    world.relabel(0, Some("B"));
    world.change(0, |pod| pod.requests = json!({GPU: 2}));
    for (model, seconds) in [(Some("B"), 20), (None, 40), (None, 80)] {
        world.pass(seconds);
        world.write(0, true);
        world.relabel(0, model);
        world.start_replica();
        world.stop_leader();
    }
    let seconds = |kind: &str| {
        world
            .recorded(&format!("{GPU}{kind}"))
            .values()
            .sum::<i64>()
    };
    assert_eq!(["@A", "@B", ""].map(seconds), [50, 80, 290]);
}

#[test]
fn made_up_classes_count_as_plain_storage_and_crowd_out_no_rated_one() {
    let mut world = World::new();
    let classes = (0..40).map(|index| format!("c{index}"));
    for (uid, class) in classes.chain(["rated".into()]).enumerate() {
        world.volumes.push(Volume::new(&class, BEGAN));
        world.grow(uid, 1);
    }
    let account = &world.replicas[0].account;
    let used = account.unrecorded(None, Second::LONG_AGO, Second(BEGAN + 3600));
    let kinds = used.hours_by_kind();
    assert_eq!(
        (used.hours()[STORAGE], kinds.len(), kinds["storage@rated"]),
        (41.0, 33, 1.0)
    );
}

#[test]
fn volumes_alone_are_written_once_an_hour_and_soon_after_an_end() {
    let mut world = World::new();
    let due = |world: &World| world.replicas[0].account.due("f.g.0");
    world.volumes.push(Volume::new("fast", BEGAN));
    world.grow(0, 1);
    assert_eq!(due(&world), Some(Second(BEGAN + 60)));
    world.pass(60);
    world.write(0, true);
    world.pass(600);
    world.grow(0, 1);
    assert_eq!(due(&world), Some(Second(BEGAN + 60 + 3600)));
    world.pass(1);
    world.change_volume(0, |volume| volume.deleted = Some(BEGAN + 661));
    assert_eq!(due(&world), Some(Second(BEGAN + 120)));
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
    assert_eq!(due(&world), Some(Second::LONG_AGO));
    world.write(0, true);
    assert_eq!(due(&world), Some(Second(BEGAN + 5 + 15 * 60)));
    world.pass(1);
    world.change(1, |pod| pod.end = Some(BEGAN + 6));
    assert_eq!(due(&world), Some(Second(BEGAN + 65)));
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
            let used = totals.used(account, None, Some(noon), Second(world.now))?;
            Some(
                used.hours(&Rates::default())
                    .get(GPU)
                    .copied()
                    .unwrap_or_default(),
            )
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
                    Second(world.now),
                )?
                .hours(&Rates::default())[GPU]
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
        .unrecorded(None, Second::LONG_AGO, Second(BEGAN + 3600))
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
