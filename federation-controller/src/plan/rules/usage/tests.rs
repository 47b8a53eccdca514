//! The meter against a reference that adds up every second of every pod.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::account::{Account, Draft, Handover};
use super::calendar::{Month, at, day_of};
use super::tab::Mark;
use super::tally::Usage;
use super::totals::{Listing, Query};
use crate::api::{Amount, GroupUsageStatus, Resources};
use crate::plan::observed::{Progress, Sighting};

/// 2027-01-30, so that histories cross days and months.
const BEGAN: i64 = 1_801_267_200;
const GPU: &str = "nvidia.com/gpu";

fn gpus(count: u64) -> Resources {
    [(GPU, Amount::whole(count))].into_iter().collect()
}

/// The API server: records by month, each with a version.
#[derive(Default)]
struct Records(BTreeMap<Month, (u64, GroupUsageStatus)>);

impl Records {
    /// GPU-seconds by day.
    fn days(&self) -> BTreeMap<String, i64> {
        let days = self.0.values().flat_map(|(_, record)| &record.exact);
        days.map(|(day, exact)| (day.clone(), exact[GPU].parse::<i64>().unwrap() / 1000)).collect()
    }
}

/// A write that has been worked out and not yet sent.
struct Sent {
    month: Month,
    read: Option<u64>,
    record: GroupUsageStatus,
    draft: Draft,
    now: i64,
}

#[derive(Default)]
struct Replica {
    account: Account,
    sent: Option<Sent>,
}

impl Replica {
    fn see(&mut self, uid: usize, pod: &Pod, now: i64) {
        let progress = pod.end.map_or(Progress::Running, Progress::EndedAt);
        let sighting = Sighting { uid: uid.to_string(), start: pod.start, progress, requests: gpus(pod.gpus) };
        self.account.tab("g").raise_floor(BEGAN);
        self.account.tab("g").see(sighting, now, |_| false);
    }

    fn prepare(&mut self, month: Month, records: &Records, now: i64) {
        let stored = records.0.get(&month);
        let empty = GroupUsageStatus { group: "g".into(), month: month.to_string(), ..Default::default() };
        let mut record = stored.map_or(empty, |(_, record)| record.clone());
        let draft = self.account.draft("g", month, &mut record, now);
        self.sent = Some(Sent { month, read: stored.map(|(version, _)| *version), record, draft, now });
    }

    /// Works out a write, and lands all of it but the last month.
    fn begin(&mut self, records: &mut Records, now: i64) {
        if let Some((month, (version, record))) = records.0.last_key_value() {
            self.account.follow("g", &Mark::of(&format!("{month}/{version}"), record).unwrap());
        }
        for month in self.account.tab("g").months(now) {
            self.land(records, true);
            self.prepare(month, records, now);
        }
    }

    fn land(&mut self, records: &mut Records, is_answered: bool) {
        let Some(Sent { month, read, record, draft, now }) = self.sent.take() else { return };
        if !draft.is_news {
            return self.account.commit("g", &draft, None, now);
        }
        if records.0.get(&month).map(|(version, _)| *version) == read {
            let version = read.unwrap_or_default() + 1;
            records.0.insert(month, (version, record));
            if is_answered {
                self.account.commit("g", &draft, Some(format!("{month}/{version}")), now);
            }
        }
    }

    fn write(&mut self, records: &mut Records, now: i64) {
        self.land(records, true);
        self.begin(records, now);
        self.land(records, true);
    }
}

struct Pod {
    start: i64,
    end: Option<i64>,
    gpus: u64,
    exists: bool,
}

fn reference(pods: &[Pod], now: i64) -> BTreeMap<String, i64> {
    let mut days = BTreeMap::new();
    for pod in pods {
        // Every time in a history is a whole number of minutes.
        for minute in (pod.start.max(BEGAN)..pod.end.unwrap_or(now)).step_by(60) {
            *days.entry(minute / 86_400).or_default() += 60 * pod.gpus as i64;
        }
    }
    days.into_iter().map(|(day, seconds)| (day_of(at(day * 86_400)).to_string(), seconds)).collect()
}

/// Two replicas that both write, crash and lose answers. With `deletes`, pods also vanish.
fn history(seed: u64, deletes: bool) -> (BTreeMap<String, i64>, BTreeMap<String, i64>) {
    let (mut rng, mut now) = (StdRng::seed_from_u64(seed), BEGAN);
    let mut pods = vec![Pod { start: BEGAN - 7200, end: None, gpus: 1, exists: true }];
    let (mut records, mut replicas) = (Records::default(), [Replica::default(), Replica::default()]);
    replicas.iter_mut().for_each(|replica| replica.see(0, &pods[0], now));
    for _ in 0..80 {
        now += 60 * [0, 1, 7, 300][rng.random_range(0..4)];
        let (uid, which) = (rng.random_range(0..pods.len()), rng.random_range(0..2));
        match rng.random_range(0..9) {
            0 | 1 => {
                pods.push(Pod { start: now, end: None, gpus: rng.random_range(1..5), exists: true });
                replicas.iter_mut().for_each(|replica| replica.see(pods.len() - 1, &pods[pods.len() - 1], now));
            }
            // A pod that has ended is seen again whenever it changes.
            2 if pods[uid].exists => {
                pods[uid].end.get_or_insert(now);
                replicas.iter_mut().for_each(|replica| replica.see(uid, &pods[uid], now));
            }
            3 if deletes => {
                (pods[uid].exists, pods[uid].end) = (false, pods[uid].end.or(Some(now)));
                replicas.iter_mut().for_each(|replica| replica.account.tab("g").end(&uid.to_string(), now));
            }
            4 => {
                replicas[which].land(&mut records, false);
                replicas[which] = Replica::default();
                pods.iter()
                    .enumerate()
                    .filter(|(_, pod)| pod.exists)
                    .for_each(|(uid, pod)| replicas[which].see(uid, pod, now));
            }
            5 | 6 if replicas[which].sent.is_none() => replicas[which].begin(&mut records, now),
            _ => replicas[which].land(&mut records, rng.random_bool(0.7)),
        }
    }
    replicas.iter_mut().for_each(|replica| replica.write(&mut records, now));
    (records.days(), reference(&pods, now))
}

#[test]
fn hours_equal_the_reference_while_the_pods_exist() {
    for seed in 0..300 {
        let (recorded, expected) = history(seed, false);
        assert_eq!(recorded, expected, "seed {seed}");
    }
}

#[test]
fn hours_are_never_above_the_reference() {
    for seed in 0..300 {
        let (recorded, expected) = history(seed, true);
        assert!(recorded.iter().all(|(day, seconds)| Some(seconds) <= expected.get(day)), "seed {seed}");
    }
}

fn running(start: i64, gpus: u64) -> Pod {
    Pod { start, end: None, gpus, exists: true }
}

fn total(records: &Records) -> i64 {
    records.days().values().sum()
}

#[test]
fn a_start_or_an_end_that_is_seen_late_is_put_right() {
    let (mut replica, mut records) = (Replica::default(), Records::default());
    replica.see(0, &running(BEGAN, 1), BEGAN);
    replica.write(&mut records, BEGAN + 100);
    replica.see(0, &Pod { end: Some(BEGAN + 90), ..running(BEGAN, 1) }, BEGAN + 101);
    replica.see(1, &running(BEGAN + 95, 10), BEGAN + 101);
    replica.write(&mut records, BEGAN + 200);
    assert_eq!(total(&records), 90 + 10 * 105);
}

#[test]
fn a_resize_counts_from_when_it_is_seen() {
    let (mut replica, mut records) = (Replica::default(), Records::default());
    replica.see(0, &running(BEGAN, 1), BEGAN);
    replica.see(0, &running(BEGAN, 3), BEGAN + 10);
    replica.write(&mut records, BEGAN + 30);
    assert_eq!(total(&records), 10 + 3 * 20);
}

#[test]
fn a_record_is_written_soon_after_an_end_and_at_most_once_a_minute() {
    let (mut replica, mut records) = (Replica::default(), Records::default());
    assert_eq!(replica.account.tab("g").due(), None);
    (0..2).for_each(|uid| replica.see(uid, &running(BEGAN, 1), BEGAN));
    replica.account.tab("g").end("0", BEGAN + 5);
    assert_eq!(replica.account.due_writes(BEGAN + 5), ["g"]);
    replica.write(&mut records, BEGAN + 5);
    assert_eq!(replica.account.tab("g").due(), Some(BEGAN + 5 + 15 * 60));
    replica.account.tab("g").end("1", BEGAN + 6);
    assert_eq!(replica.account.tab("g").due(), Some(BEGAN + 65));
    replica.write(&mut records, BEGAN + 65);
    assert_eq!((replica.account.tab("g").due(), total(&records)), (None, 11));
}

#[test]
fn totals_have_what_is_recorded_and_what_is_not_from_their_day_on() {
    let (mut first, mut second, mut records) = (Replica::default(), Replica::default(), Records::default());
    first.see(0, &running(BEGAN, 2), BEGAN);
    first.write(&mut records, BEGAN + 30 * 3600);
    let (query, now) = (Query { only: None, from: Some(day_of(at(BEGAN + 86_400))) }, BEGAN + 31 * 3600);
    second.see(0, &running(BEGAN, 2), now);
    assert!(second.account.want("g", std::slice::from_ref(&query), now));
    let mut listing = Listing::default();
    records.0.iter().for_each(|(month, (version, record))| listing.add(&query, &format!("{month}/{version}"), record));
    second.account.listed(&query, listing);
    for _ in 0..2 {
        second.account.refresh(now);
        assert_eq!(second.account.hours(&query, Some("g")).unwrap()[GPU], 14.0);
        second.write(&mut records, now);
    }
}

#[test]
fn a_gap_reaches_back_to_the_last_record_if_a_pod_has_gone() {
    let gap_after = |pods| {
        let (mut replica, mut record) = (Replica::default(), GroupUsageStatus::default());
        replica.see(0, &running(BEGAN, 1), BEGAN + 500);
        let before = Handover { namespace: "g".into(), pods, uncounted_since: BEGAN + 100 };
        replica.account.take_over(Some(BEGAN + 400), Some(&before), BEGAN + 500);
        replica.account.note_gaps(Month::of(at(BEGAN)), &mut record);
        record.gaps.iter().map(|gap| [&gap.from, &gap.to].map(|time| time.0.as_second() - BEGAN)).collect::<Vec<_>>()
    };
    assert_eq!((gap_after(1), gap_after(2)), (vec![[400, 500]], vec![[100, 500]]));
}

#[test]
fn memory_is_counted_in_gib_and_made_up_names_do_not_crowd_out_the_sites() {
    let mut usage = Usage::default();
    usage.hold(&[("memory", "1536Mi".parse().unwrap()), ("cpu", "250m".parse().unwrap())].into_iter().collect(), 7200);
    assert_eq!(usage.hours(), [("cpu".into(), 0.5), ("memory".into(), 3.0)].into());

    let mut account = Account::default();
    let mut requests: Resources = (0..100).map(|index| (format!("a.example/{index}"), Amount::whole(1))).collect();
    requests.add(&gpus(1));
    account
        .tab("g")
        .see(Sighting { uid: "0".into(), start: 0, progress: Progress::Running, requests }, 0, |name| name == GPU);
    let hours = account.tab("g").unrecorded(0, 3600).hours();
    assert_eq!((hours.len(), hours[GPU]), (33, 1.0));
}
