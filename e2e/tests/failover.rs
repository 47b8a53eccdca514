//! Several real controller processes share the Leases.

use std::time::{Duration, Instant};

use federation_e2e::proxy::Proxy;
use federation_tests::actor::{name, reason};
use federation_tests::controller::binary;
use federation_tests::wait::{in_parallel, within};
use federation_tests::{Controller, Site, Tenancy, eventually, json, throughout};
use parking_lot::{Mutex, MutexGuard};

/// These promises are deadlines, so each test has the machine to itself.
fn alone() -> (MutexGuard<'static, ()>, Site) {
    static TURN: Mutex<()> = Mutex::new(());
    (TURN.lock(), Site::private())
}

fn behind_proxy(site: &Site, flags: &str) -> (Proxy, Controller) {
    let proxy = Proxy::start(site).unwrap();
    let controller = proxy
        .controller(site, &binary().unwrap(), flags)
        .unwrap()
        .ready()
        .unwrap();
    (proxy, controller)
}

#[track_caller]
fn until_shares(seconds: u64, replicas: &[&Controller], expected: &[usize]) {
    let look = || {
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
    };
    within(
        Duration::from_secs(seconds),
        "the shards are shared so",
        look,
    )
    .unwrap();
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
    let (_turn, site) = alone();
    let first = site.controller("--shards 4");
    until_shares(15, &[&first], &[4]);
    let tenancies: Vec<_> = (0..4)
        .map(|shard| site.register(&format!("on{shard}"), json!({"shard": shard})))
        .collect();
    let serves = |group: &str| {
        tenancies
            .iter()
            .for_each(|tenancy| tenancy.group(&format!("{}-{group}", tenancy.name), json!({})))
    };
    let second = site.controller("--shards 4");
    until_shares(15, &[&first, &second], &[2, 2]);
    let third = site.controller("--shards 4");
    until_shares(15, &[&first, &second, &third], &[1, 1, 2]);
    serves("shared");
    let table = site
        .admin
        .run("federation-controller status --shards")
        .unwrap();
    assert!(
        (0..4).all(|shard| table.contains(&format!("\n{shard}      1       replica_"))),
        "{table}"
    );

    first.signal("TERM");
    until_shares(2, &[&second, &third], &[2, 2]);
    drop(second);
    until_shares(20, &[&third], &[4]);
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
    let (_turn, site) = alone();
    let (first_proxy, first) = behind_proxy(&site, "");
    let tenancy = site.register("steady", json!({}));
    let (second_proxy, second) = behind_proxy(&site, "");
    assert_eq!([first.shards_held(), second.shards_held()], [1, 0]);

    first_proxy.rules().cut_off = true;
    tenancy.ask("while-cut-off", json!({}));
    within(Duration::from_secs(12), "the leader stops", || {
        first.shards_held() == 0
    })
    .unwrap();
    assert!(
        second.shards_held() == 0 && second_proxy.rules().passed.is_empty(),
        "the Lease has not expired yet"
    );
    tenancy.until("while-cut-off", "Provisioned");
    let written = first_proxy.rules().passed.len();
    first_proxy.rules().cut_off = false;
    tenancy.group("after-cut", json!({}));
    throughout(5, "the old leader writes nothing", || {
        first_proxy.rules().passed.len() == written
    });

    second.signal("STOP");
    tenancy.group("while-frozen", json!({}));
    let written = second_proxy.rules().passed.len();
    second.signal("CONT");
    tenancy.group("after-thaw", json!({}));
    throughout(3, "the thawed leader writes nothing", || {
        second_proxy.rules().passed.len() == written && second.shards_held() == 0
    });
    first.signal("TERM");
    until_shares(2, &[&second], &[1]);
}

#[test]
fn federations_are_spread_by_weight_and_never_worked_by_two_replicas_at_once() {
    let (_turn, site) = alone();
    let replicas = [
        behind_proxy(&site, "--shards 2"),
        behind_proxy(&site, "--shards 2"),
    ];
    until_shares(15, &[&replicas[0].1, &replicas[1].1], &[1, 1]);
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
    for (tenancy, count) in tenancies.iter().zip([400, 400, 800]) {
        tenancy.set(json!({"maxGroups": 1}));
        ask_for(tenancy, count);
        tenancy.until(&format!("{}-{}", tenancy.name, count - 1), "TooManyGroups");
    }
    assert_eq!(placement(), [Some(0); 3], "pins hold");
    tenancies
        .iter()
        .for_each(|tenancy| tenancy.set(json!({"shard": null})));
    let balanced =
        || Some(placement()).filter(|[small, other, large]| small == other && small != large);
    let placed = within(Duration::from_secs(15), "it is 800 and 800", balanced).unwrap();
    tenancies[0].ask("one-more", json!({}));
    throughout(3, "a small gain moves nothing", || placement() == placed);

    // A federation is moved in the middle of a burst.
    let busy = site.register("busy", json!({"shard": 0}));
    site.admin
        .until("clusters/busy", |cluster| cluster["status"]["shard"] == 0);
    let since = Instant::now();
    ask_for(&busy, 100);
    busy.set(json!({"shard": 1}));
    site.admin
        .until("clusters/busy", |cluster| cluster["status"]["shard"] == 1);
    // The new holder has work even if the old one was quick enough to finish the burst.
    busy.ask("busy-last", json!({}));
    eventually("no group is lost", || ready_groups(&busy) == 101);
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
    let (_turn, site) = alone();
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
