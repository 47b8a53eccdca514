use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::cuts::{Stake, cuts};
use super::victims::victims;
use crate::api::{Amount, Resources};
use crate::plan::observed::Occupant;

const GPU: &str = "requests.nvidia.com/gpu";

fn of(resource: &str, count: u64) -> Resources {
    [(resource, Amount::whole(count))].into_iter().collect()
}

/// The grants after the cuts, given each group's grant and use.
fn after(resource: &str, budget: u64, groups: &[(u64, u64)]) -> Vec<u64> {
    let stake = |&(granted, used): &(u64, u64)| Stake { granted: of(resource, granted), used: of(resource, used) };
    let stakes: BTreeMap<_, _> =
        groups.iter().enumerate().map(|(index, group)| (format!("g{index:02}"), stake(group))).collect();
    let cuts = cuts(&of(resource, budget), &stakes);
    stakes
        .iter()
        .map(|(name, stake)| cuts.get(name).unwrap_or(&stake.granted).amount(resource).approximate() as u64)
        .collect()
}

#[test]
fn unused_parts_go_first_and_then_the_largest_grants() {
    assert_eq!(after(GPU, 10, &[(8, 8), (8, 1), (2, 0)]), [8, 1, 1]);
    assert_eq!(after(GPU, 6, &[(8, 8), (8, 1), (4, 4)]), [3, 1, 2]);
    assert_eq!(after(GPU, 6, &[(3, 30), (3, 0)]), [3, 3]);
    assert_eq!(after("requests.storage", 1, &[(8, 5), (8, 0)]), [5, 0]);
    assert_eq!(after("count/jobs.batch", 1, &[(8, 5), (8, 0)]), [5, 0]);
}

#[test]
fn use_that_is_not_counted_yet_cuts_nothing() {
    let stakes = [("g".into(), Stake { granted: of(GPU, 8), used: Resources::default() })].into();
    assert!(cuts(&of(GPU, 1), &stakes).is_empty());
}

#[test]
fn cuts_fit_the_budget_take_no_more_than_needed_and_are_fair() {
    for seed in 0..1000 {
        let mut rng = StdRng::seed_from_u64(seed);
        let groups: Vec<(u64, u64)> =
            (0..rng.random_range(1..12)).map(|_| (rng.random_range(0..20), rng.random_range(0..24))).collect();
        let budget = rng.random_range(0..120);
        let kept = after(GPU, budget, &groups);
        assert_eq!(kept.iter().sum::<u64>(), budget.min(groups.iter().map(|group| group.0).sum()), "seed {seed}");

        let each = || groups.iter().zip(&kept).map(|(&(granted, used), &kept)| (granted, used.min(granted), kept));
        let takes_from_use = each().any(|(_, used, kept)| kept < used);
        assert!(each().all(|(granted, used, kept)| kept <= if takes_from_use { used } else { granted }), "seed {seed}");
        // Nobody keeps two more than one who lost something of the same sort.
        let losers = each().filter(|&(granted, used, kept)| kept < if takes_from_use { used } else { granted });
        let lowest = losers.map(|(.., kept)| kept).min().unwrap_or(u64::MAX - 1);
        assert!(each().all(|(_, used, kept)| kept <= lowest + 1 || (!takes_from_use && kept == used)), "seed {seed}");

        let partly_cut: Vec<_> = groups
            .iter()
            .zip(&kept)
            .map(|(&(granted, used), &kept)| (if rng.random() { kept } else { granted }, used))
            .collect();
        assert_eq!(after(GPU, budget, &partly_cut), kept, "seed {seed}");
    }
}

fn pod(name: &str, created: i64, gpus: u64) -> Occupant {
    let created = Timestamp::from_second(created).unwrap();
    Occupant { name: name.into(), created, has_node: true, holds: of(GPU, gpus), grace: 30, ..Occupant::default() }
}

fn chosen(pods: &[Occupant], granted: u64) -> [Vec<&str>; 2] {
    let choice = victims(pods, &of(GPU, granted), Timestamp::UNIX_EPOCH);
    [choice.evicted, choice.spared].map(|pods| pods.into_iter().map(|pod| pod.name.as_str()).collect())
}

#[test]
fn pods_with_no_node_go_first_and_then_the_newest_that_hold_the_resource() {
    let pods =
        [Occupant { has_node: false, ..pod("waiting", 0, 1) }, pod("old", 1, 1), pod("new", 2, 1), pod("no-gpu", 3, 0)];
    assert_eq!(chosen(&pods, 1), [vec!["waiting", "new"], vec![]]);
    assert!(chosen(&pods, 3)[0].is_empty());
}

#[test]
fn a_pod_that_is_leaving_makes_room_unless_it_takes_too_long() {
    let leaving = |grace| Occupant { leaves_at: Some(Timestamp::MAX), grace, ..pod("leaving", 0, 1) };
    assert!(chosen(&[leaving(300), pod("new", 1, 1)], 1)[0].is_empty());
    assert_eq!(chosen(&[leaving(301), pod("new", 1, 1)], 1)[0], ["leaving"]);
}

#[test]
fn a_pod_that_serves_a_webhook_is_spared_and_named() {
    let pods = [pod("old", 0, 1), Occupant { serves_webhook: true, ..pod("hook", 1, 1) }];
    assert_eq!(chosen(&pods, 1), [vec!["old"], vec![]]);
    assert_eq!(chosen(&pods, 0), [vec!["old"], vec!["hook"]]);
}
