//! When a notice is given, and what moves its deadline.

use federation_tests::loans::{GPU, GPUS, booking, gpu_pod, gpus, lending};
use federation_tests::manifests::with;
use federation_tests::pods::{now, second, time};
use federation_tests::{Site, Value, assert_has, json, text};

const HOUR: i64 = 3600;

fn length(notice: &Value) -> i64 {
    second(&notice["deadline"]) - second(&notice["since"])
}

#[test]
fn reclaim_brings_forward_only_the_notices_of_the_resources_that_it_names() {
    let site = Site::shared();
    let cpus = json!({"budget": {"cpu": 64}});
    let tenancy = site.register("hurry", with(lending(2, "24h"), cpus));
    tenancy.group("hurry-g", gpus(2));
    site.admin.run_pod("pods/hurry-g/job", gpu_pod(2));
    tenancy.set(lending(0, "24h"));
    let given = tenancy.until_notice("hurry-g", GPUS, "0");
    let deadline = text(&given["deadline"]);
    let running = format!("- hurry-g: nvidia.com/gpu, until {deadline}");

    let printed = site
        .admin
        .says("reclaim --cluster hurry cpu=48 --after 0s --yes");
    site.until_settled("hurry");
    assert_eq!(tenancy.recorded("hurry-g", "notice")[GPUS], given);
    assert_eq!(site.admin.staying_pods("hurry-g"), ["job"]);
    assert_has(
        &printed,
        &[&format!("do not end sooner: {running}"), "use fits: cpu"],
    );

    // Without --after it takes the Cluster's short notice, which binds only later cuts.
    let plan = |flags: &str| {
        let line = format!("reclaim --cluster hurry {GPU}=0 --dry-run {flags}");
        site.admin.says(&line)
    };
    assert_has(&plan(""), &[&format!("do not end sooner: {running}")]);
    let postponed = time(second(&given["since"]) + 48 * HOUR);
    assert_has(&plan("--after 48h"), &[&format!("until {postponed}")]);

    let printed = site
        .admin
        .says("reclaim --cluster hurry nvidia.com/gpu=0 --after 1s --yes");
    assert_has(
        &printed,
        &[
            &format!("brought forward, and end in 1s: - hurry-g: {GPU}, instead of at {deadline}"),
            "use fits: nvidia.com/gpu 0 of 0",
        ],
    );
    assert!(
        !printed.contains(&format!("ends at {deadline}")),
        "{printed}"
    );
    assert!(site.admin.staying_pods("hurry-g").is_empty());
}

#[test]
fn a_shorter_reclaim_after_binds_only_later_cuts_and_a_longer_one_postpones_all() {
    let site = Site::shared();
    let tenancy = site.register("lengths", lending(2, "24h"));
    tenancy.group("lengths-g", gpus(2));
    for name in ["a", "b"] {
        site.admin
            .run_pod(&format!("pods/lengths-g/{name}"), gpu_pod(1));
    }
    tenancy.set(lending(1, "24h"));
    let first = tenancy.until_notice("lengths-g", GPUS, "1");

    tenancy.set(lending(0, "1h"));
    let both = tenancy.until_notice("lengths-g", GPUS, "0");
    assert_eq!(both["earlier"], json!([first]));
    assert_eq!(length(&both), HOUR);
    // The status has the deadline that comes first.
    tenancy.until_status("lengths-g", |status| {
        status["notice"] == json!({GPUS: {"deadline": both["deadline"], "grant": "0"}})
    });

    tenancy.set(lending(0, "48h"));
    let postponed = second(&first["since"]) + 48 * HOUR;
    tenancy.until_status("lengths-g", |status| {
        status["notice"][GPUS]["deadline"] == time(postponed)
    });
    let both = tenancy.recorded("lengths-g", "notice")[GPUS].take();
    assert_eq!([&both, &both["earlier"][0]].map(length), [48 * HOUR; 2]);
}

#[test]
fn a_booking_behind_a_groups_end_brings_early_notice_only_if_it_needs_that_hardware() {
    let site = Site::shared();
    let tenancy = site.register("roomy", lending(100, "24h"));
    let end = time(now() + HOUR);
    tenancy.group("roomy-g", with(gpus(2), json!({"term": {"until": end}})));
    site.admin.run_pod("pods/roomy-g/job", gpu_pod(2));
    tenancy.group("roomy-next", booking(1, &end, "2099-01-01"));
    site.until_settled("roomy");
    assert_eq!(tenancy.recorded("roomy-g", "notice"), Value::Null);

    tenancy.set(lending(2, "24h"));
    tenancy.until_notice("roomy-g", GPUS, "0");
    assert_eq!(tenancy.hard("roomy-g")[GPUS], "2");
    tenancy.set(lending(3, "24h"));
    site.admin.until("namespaces/roomy-g", |namespace| {
        namespace["metadata"]["annotations"]["slateci.io/notice"].is_null()
    });
}
