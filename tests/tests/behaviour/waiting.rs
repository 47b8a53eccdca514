//! Groups that have less than was asked for, and what `status` says of them.

use federation_tests::manifests::{budget, cpus, pod, with, workload};
use federation_tests::{Actor, Site, eventually, json};

/// Waits until `status` has all of these words, or none.
#[track_caller]
fn until_status(actor: &Actor, name: &str, words: &[&str], is_shown: bool) {
    eventually(&format!("status shows {words:?}: {is_shown}"), || {
        let shown = actor.says(&format!("status {name}"));
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_so = words.iter().all(|word| shown.contains(word) == is_shown);
        if is_so { Ok(()) } else { Err(shown) }
    });
}

#[test]
fn a_workload_whose_pods_are_refused_is_named_for_as_long_as_they_are() {
    let tenancy = Site::shared().register("lack", json!({}));
    tenancy.group("lack-g", cpus(1));
    tenancy.group("lack-h", json!({}));
    let tolerant =
        json!({"spec": {"restartPolicy": "Never", "tolerations": [{"operator": "Exists"}]}});
    let job = json!({"spec": {"template": with(pod(json!({})), tolerant)}});
    tenancy
        .slate
        .create("deployments/lack-g/web", workload(pod(json!({"cpu": "2"}))));
    tenancy.slate.create("jobs/lack-g/sweep", job);
    let of_quota = ["Deployment web lacks pods", "exceeded quota"];
    let of_allow = ["Job sweep lacks pods", "allow.tolerations"];
    let member = tenancy.member("lack-g");
    for actor in [&member, &tenancy.slate, &tenancy.admin] {
        for name in ["lack-g", "lack"] {
            until_status(actor, name, &[of_quota, of_allow].concat(), true);
        }
    }
    until_status(&tenancy.admin, "lack-h", &["lack-g", "lacks pods"], false);

    // The Events are still there.
    tenancy
        .slate
        .patch("deployments/lack-g/web", json!({"spec": {"replicas": 0}}));
    until_status(&member, "", &of_quota, false);
    until_status(&member, "", &of_allow, true);
}

#[test]
fn a_member_sees_a_raise_that_waits_and_nothing_of_other_groups() {
    let tenancy = Site::shared().register("queued", budget(4));
    tenancy.group("queued-g", cpus(1));
    tenancy.group("queued-h", cpus(3));
    let member = tenancy.member("queued-g");
    let waiting = ["A raise waits for room in the site's budget: cpu 2"];
    tenancy.change("queued-g", cpus(2));
    for actor in [&member, &tenancy.slate] {
        until_status(actor, "queued-g", &waiting, true);
    }
    until_status(&member, "", &["queued-h", "Other groups"], false);
    tenancy.change("queued-h", cpus(2));
    until_status(&member, "", &waiting, false);
    tenancy.ask("queued-i", cpus(1));
    until_status(&tenancy.slate, "queued-i", &["BudgetExceeded"], true);
}

#[test]
fn a_request_that_is_withdrawn_while_it_waits_gets_no_namespace() {
    let tenancy = Site::shared().register("withdrawn", budget(1));
    tenancy.ask("withdrawn-g", cpus(2));
    tenancy.until("withdrawn-g", "BudgetExceeded");
    tenancy.change(
        "withdrawn-g",
        json!({"suspended": true, "term": {"until": "2020-01-01"}}),
    );
    tenancy.until("withdrawn-g", "Suspended");
    assert!(!tenancy.admin.exists("namespaces/withdrawn-g"));
    tenancy.change(
        "withdrawn-g",
        with(cpus(1), json!({"suspended": null, "term": null})),
    );
    tenancy.until("withdrawn-g", "Provisioned");
}
