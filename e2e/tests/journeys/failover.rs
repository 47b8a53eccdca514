//! Several real controller processes share the Leases.
//!
//! The docs promise failover in seconds. These tests count the Leases' renewals instead, which come every 2 s.

use std::time::{Duration, Instant};

use federation_e2e::proxy::behind_proxy;
use federation_tests::actor::{name, reason};
use federation_tests::pods::second as second_of;
use federation_tests::sharing::takes_about;
use federation_tests::wait::markers::Renewals;
use federation_tests::wait::{Look, PATIENCE, in_parallel, within};
use federation_tests::{Controller, Site, Tenancy, Value, eventually, json};

/// Waits for a state, and fails if it has not come when a Lease has been renewed more than `most` times.
#[track_caller]
fn within_renewals<L: Look>(
    site: &Site,
    most: usize,
    what: &str,
    look: impl Fn() -> L,
) -> L::Value {
    let mut renewals = Renewals::from_now(&site.admin);
    eventually(what, || {
        let count = renewals.count();
        let outcome = look().outcome();
        if let Err(seen) = &outcome {
            assert!(
                count <= most,
                "not so after {count} renewals that {what}: {seen}"
            );
        }
        outcome
    })
}

#[track_caller]
fn until_shares(site: &Site, renewals: usize, replicas: &[&Controller], expected: &[usize]) {
    within_renewals(site, renewals, "the shards are shared so", || {
        let mut shares: Vec<_> = replicas
            .iter()
            .map(|replica| replica.shards_held())
            .collect();
        shares.sort();
        if shares == expected {
            Ok(())
        } else {
            Err(shares)
        }
    });
}

/// Waits until a former leader has learnt that it is one, and has had a change to act on for two renewals of the new leader's.
fn until_deposed(site: &Site, former: &Controller, tenancy: &Tenancy, group: &str) {
    eventually("it knows of the new leader", || {
        former.log().contains("lost the lease") && former.fetch("/readyz").is_ok()
    });
    let renewals = Renewals::from_now(&site.admin);
    tenancy.group(group, json!({}));
    renewals.until(2);
    assert_eq!(former.shards_held(), 0);
}

fn ask_for(tenancy: &Tenancy, count: usize) {
    in_parallel(4, &(0..count).collect::<Vec<_>>(), |index| {
        tenancy.ask(&format!("{}-{index}", tenancy.name), json!({}))
    });
}

fn ready_groups(tenancy: &Tenancy) -> usize {
    tenancy
        .admin
        .list(&format!("clusternss/{}", tenancy.name))
        .iter()
        .filter(|group| reason(group) == "Provisioned")
        .count()
}

#[test]
fn replicas_share_evenly_and_survivors_take_over() {
    takes_about(35);
    let site = Site::private();
    let first = site.controller("--shards 4");
    until_shares(&site, 8, &[&first], &[4]);
    let tenancies: Vec<_> = (0..4)
        .map(|shard| site.register(&format!("on{shard}"), json!({"shard": shard})))
        .collect();
    let serves = |group: &str| {
        tenancies
            .iter()
            .for_each(|tenancy| tenancy.group(&format!("{}-{group}", tenancy.name), json!({})))
    };
    let second = site.controller("--shards 4");
    until_shares(&site, 8, &[&first, &second], &[2, 2]);
    let third = site.controller("--shards 4");
    until_shares(&site, 8, &[&first, &second, &third], &[1, 1, 2]);
    serves("shared");
    let table = site
        .admin
        .run("federation-controller status --shards")
        .unwrap();
    assert!(
        (0..4).all(|shard| table.contains(&format!("\n{shard}      1       replica_"))),
        "{table}"
    );

    assert!(first.stop());
    within_renewals(&site, 2, "its shards are taken", || {
        second.shards_held() + third.shards_held() == 4
    });
    until_shares(&site, 8, &[&second, &third], &[2, 2]);
    drop(second);
    until_shares(&site, 10, &[&third], &[4]);
    serves("inherited");

    // With fewer shards, the federations of the others are taken in.
    third.stop();
    let _last = site.controller("");
    serves("merged");
    assert!(
        site.admin
            .until_reason("clusters/on3", "Provisioned")
            .contains("spec.shard is ignored")
    );
}

#[test]
fn a_leader_that_is_cut_off_or_frozen_stops_before_another_starts_and_comes_back_as_a_standby() {
    takes_about(45);
    let site = Site::private();
    let (first_proxy, first) = behind_proxy(&site, "").unwrap();
    let tenancy = site.register("steady", json!({}));
    let (second_proxy, second) = behind_proxy(&site, "").unwrap();
    assert_eq!([first.shards_held(), second.shards_held()], [1, 0]);

    let lease = || site.admin.get("leases/kube-system/federation-controller-0")["spec"].take();
    let before = lease();
    first_proxy.rules().cut_off = true;
    let cut_at = Instant::now();
    tenancy.ask("while-cut-off", json!({}));
    eventually("the leader stops", || {
        // Both are noted before the leader is asked, so a slow look can only miss a fault.
        let is_overdue = cut_at.elapsed() > Duration::from_secs(10);
        let has_successor = second.shards_held() == 1 || !second_proxy.rules().passed.is_empty();
        let has_stopped = first.shards_held() == 0;
        assert!(has_stopped || !is_overdue, "it works 10 s after a renewal");
        assert!(has_stopped || !has_successor, "there are two leaders");
        has_stopped
    });
    tenancy.until("while-cut-off", "Provisioned");
    let waited = second_of(&lease()["acquireTime"]) - second_of(&before["renewTime"]);
    assert!(waited >= 15, "the Lease had not expired after {waited} s");
    let written = first_proxy.rules().passed.len();
    first_proxy.rules().cut_off = false;
    until_deposed(&site, &first, &tenancy, "after-cut");
    assert_eq!(first_proxy.rules().passed.len(), written);

    second.signal("STOP");
    tenancy.group("while-frozen", json!({}));
    let written = second_proxy.rules().passed.len();
    second.signal("CONT");
    until_deposed(&site, &second, &tenancy, "after-thaw");
    assert_eq!(second_proxy.rules().passed.len(), written);

    let leader = lease()["holderIdentity"].take();
    assert!(first.stop());
    assert_ne!(lease()["holderIdentity"], leader, "it frees the Lease");
    eventually("the standby leads again", || second.shards_held() == 1);
}

#[test]
fn federations_are_spread_by_weight_and_never_worked_by_two_replicas_at_once() {
    takes_about(25);
    let site = Site::private();
    let replicas = [
        behind_proxy(&site, "--shards 2").unwrap(),
        behind_proxy(&site, "--shards 2").unwrap(),
    ];
    until_shares(&site, 8, &[&replicas[0].1, &replicas[1].1], &[1, 1]);
    let tenancies =
        ["small", "other", "large"].map(|name| site.register(name, json!({"shard": 0})));
    // One list, because a move between two reads can look like a balance that there never was.
    let placement = || {
        let clusters = site.admin.list("clusters");
        tenancies.each_ref().map(|tenancy| {
            clusters
                .iter()
                .find(|cluster| name(cluster) == tenancy.name)
                .unwrap()["status"]["shard"]
                .as_u64()
        })
    };
    // Weight counts groups whether or not they fit, and that keeps this quick.
    for (tenancy, count) in tenancies.iter().zip([20, 20, 40]) {
        tenancy.set(json!({"maxGroups": 1}));
        ask_for(tenancy, count);
        site.admin
            .until_observed(&tenancy.address(&format!("{}-{}", tenancy.name, count - 1)));
    }
    assert_eq!(placement(), [Some(0); 3], "pins hold");
    tenancies
        .iter()
        .for_each(|tenancy| tenancy.set(json!({"shard": null})));
    let balanced =
        || Some(placement()).filter(|[small, other, large]| small == other && small != large);
    let placed = within_renewals(&site, 8, "it is 40 and 40", balanced);

    // The planner has seen the one more group when it moves another federation.
    tenancies[0].ask("one-more", json!({}));
    tenancies[0].until("one-more", "TooManyGroups");
    let busy = site.register("busy", json!({"shard": 1}));
    let until_on = |shard: u32| {
        site.admin.until("clusters/busy", |cluster| {
            cluster["status"]["shard"] == shard
        });
    };
    until_on(1);
    busy.set(json!({"shard": 0}));
    until_on(0);
    let clusters = site.admin.list("clusters");
    assert!(
        clusters
            .iter()
            .all(|cluster| cluster["status"]["nextShard"].is_null())
    );
    assert_eq!(placement(), placed, "a small gain moves nothing");

    // A federation is moved in the middle of a burst.
    let since = Instant::now();
    ask_for(&busy, 100);
    site.admin.until("namespaces/busy-0", Value::is_object);
    busy.set(json!({"shard": 1}));
    until_on(1);
    // The new holder has work even if the old one was quick enough to finish the burst.
    busy.ask("busy-last", json!({}));
    // A burst takes minutes on a busy machine.
    within(4 * PATIENCE, "no group is lost", || {
        ready_groups(&busy) == 101
    })
    .unwrap();
    let mut spans = replicas.each_ref().map(|(proxy, _)| {
        let rules = proxy.rules();
        let times = || {
            rules
                .passed
                .iter()
                .filter(|(at, write)| *at > since && write.path.contains("/busy-"))
                .map(|(at, _)| *at)
        };
        (
            times().min().expect("each replica did some"),
            times().max().expect("each replica did some"),
        )
    });
    spans.sort();
    assert!(spans[0].1 < spans[1].0, "{spans:?}");
}

#[test]
fn a_burst_from_one_federation_does_not_queue_anothers_request_behind_it() {
    let site = Site::private();
    let controller = site.controller("");
    let [loud, quiet] = ["loud", "quiet"].map(|name| site.register(name, json!({})));
    controller.stop();
    ask_for(&loud, 1000);
    let _controller = site.controller("");
    let opened = || {
        site.admin
            .list("namespaces?labelSelector=slateci.io/cluster=loud")
            .len()
    };
    eventually("the burst is under way", || opened() > 20);
    let before = opened();
    quiet.ask("single", json!({}));
    quiet.until("single", "Provisioned");
    let after = opened();
    assert!(
        after - before < 200 && after < 500,
        "{before}, then {after}"
    );
}
