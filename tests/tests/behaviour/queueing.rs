//! Who is served first among the requests that wait, and how often they are told of it.

use federation_tests::actor::{name, reason};
use federation_tests::loans::{GPUS, booking, gpus, lending};
use federation_tests::manifests::with;
use federation_tests::wait::in_parallel;
use federation_tests::{Site, Value, assert_has, json};

fn in_march(gpus: u64) -> Value {
    booking(gpus, "2035-03-01", "2035-03-05")
}

#[test]
fn a_booked_group_whose_namespace_is_deleted_keeps_its_dates_from_a_younger_request() {
    let site = Site::shared();
    let tenancy = site.register("razed", lending(4, "1h"));
    tenancy.group("razed-g", in_march(4));
    tenancy.ask("razed-younger", in_march(4));
    tenancy.until("razed-younger", "BudgetExceeded");

    let deleted = site.admin.uid("namespaces/razed-g");
    site.admin.delete("namespaces/razed-g");
    site.admin.until("namespaces/razed-g", |namespace| {
        namespace.is_object() && namespace["metadata"]["uid"] != deleted
    });
    tenancy.until("razed-g", "Provisioned");
    assert_eq!(tenancy.recorded("razed-g", "booking")["quota"][GPUS], "4");
    assert!(!site.admin.exists("namespaces/razed-younger"));
}

#[test]
fn reclaim_lists_the_bookings_that_it_sends_back_and_they_return_before_older_requests() {
    let site = Site::shared();
    let tenancy = site.register("bumped", lending(6, "1h"));
    tenancy.group("bumped-older", gpus(0));
    for group in ["bumped-a", "bumped-b", "bumped-c"] {
        tenancy.group(group, in_march(2));
    }
    tenancy.change("bumped-older", in_march(4));
    tenancy.until("bumped-older", "BudgetExceeded");

    let line = "reclaim --cluster bumped nvidia.com/gpu=2";
    let plan = site.admin.says(&format!("{line} --dry-run"));
    let listed = "go back to waiting: - bumped-b from 2035-03-01 until 2035-03-05 - bumped-c from";
    assert_has(&plan, &[listed]);
    assert!(!plan.contains("bumped-a"), "{plan}");
    site.admin.says(&format!("{line} --yes"));
    for group in ["bumped-b", "bumped-c"] {
        assert_eq!(tenancy.recorded(group, "booking")["quota"][GPUS], "0");
        let status = tenancy.until_status(group, |status| status["waiting"].is_object());
        assert_eq!(status["waiting"]["quota"], json!({GPUS: "2"}));
    }

    tenancy.set(lending(6, "1h"));
    for group in ["bumped-a", "bumped-b", "bumped-c"] {
        tenancy.until(group, "Provisioned");
    }
    let older = tenancy.recorded("bumped-older", "booking");
    assert_eq!(older["quota"][GPUS], "0");
}

#[test]
fn a_suspended_group_keeps_its_booking_and_a_parked_one_loses_it() {
    let site = Site::shared();
    let retain = json!({"deletionPolicy": "Retain"});
    let tenancy = site.register("shelved", with(lending(4, "1h"), retain));
    tenancy.group("shelved-g", in_march(4));
    tenancy.ask("shelved-next", in_march(4));
    tenancy.change("shelved-g", json!({"suspended": true}));
    tenancy.set(json!({"groups": {"shelved-g": {"suspended": true}}}));
    tenancy.until("shelved-g", "Suspended");
    site.until_settled("shelved");
    assert_eq!(tenancy.status("shelved-g")["booking"]["quota"][GPUS], "4");
    assert!(!site.admin.exists("namespaces/shelved-next"));

    tenancy.slate.delete(&tenancy.address("shelved-g"));
    tenancy.until_parked("shelved-g");
    tenancy.until("shelved-next", "Provisioned");
    assert_eq!(tenancy.recorded("shelved-g", "booking")["quota"][GPUS], "0");
}

#[test]
fn a_new_booking_rewrites_no_status_of_the_groups_that_wait() {
    let site = Site::shared();
    let tenancy = site.register("throng", lending(4, "1h"));
    tenancy.group("throng-first", in_march(4));
    let groups = Vec::from_iter((0..12).map(|index| format!("throng-w{index}")));
    in_parallel(4, &groups, |group| tenancy.ask(group, in_march(4)));
    site.until_settled("throng");
    let waiting = |field: &str| -> Vec<_> {
        let all = site.admin.list("clusternss/throng");
        all.iter()
            .filter(|group| reason(group) == "BudgetExceeded")
            .map(|group| (name(group).to_owned(), group.pointer(field).cloned()))
            .collect()
    };
    let versions = waiting("/metadata/resourceVersion");
    let statuses = waiting("/status");
    assert_eq!(versions.len(), groups.len());

    // It takes the very dates that all of them have been offered.
    tenancy.group("throng-second", booking(4, "2035-03-06", "2035-03-10"));
    site.admin.until_reconciled(&tenancy.cluster());
    assert_eq!(waiting("/metadata/resourceVersion"), versions);
    site.until_settled("throng");
    assert_eq!(waiting("/status"), statuses);

    let offered = || tenancy.status("throng-w0")["waiting"]["fitsFrom"].take();
    assert_eq!(offered(), "2035-03-06T00:00:00Z");
    tenancy.change("throng-w0", gpus(3));
    tenancy.until("throng-w0", "BudgetExceeded");
    assert_eq!(offered(), "2035-03-11T00:00:00Z");
}
