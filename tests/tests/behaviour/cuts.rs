//! Who keeps what under a lower budget, and who gets it back when there is room again.

use federation_tests::loans::{GPU, GPUS, booking, gpu_pod, gpus, lending, recorded};
use federation_tests::manifests::{spare, with};
use federation_tests::pods::until_past;
use federation_tests::{Site, assert_has, json};

#[test]
fn of_four_groups_with_one_large_pod_each_only_the_newest_pod_goes() {
    let site = Site::shared();
    let tenancy = site.register("whole", lending(32, "0s"));
    let older = ["whole-a", "whole-c", "whole-d"];
    let mut start = 0;
    for group in older {
        tenancy.group(group, gpus(8));
        start = site.admin.run_pod(&format!("pods/{group}/job"), gpu_pod(8));
    }
    tenancy.group("whole-b", gpus(8));
    until_past(start);
    site.admin.run_pod("pods/whole-b/job", gpu_pod(8));

    let plan = site
        .admin
        .says("reclaim --cluster whole nvidia.com/gpu=24 --dry-run");
    tenancy.set(lending(24, "0s"));
    site.admin.until_gone("pods/whole-b/job");
    site.until_settled("whole");
    for group in older {
        assert_eq!(site.admin.staying_pods(group), ["job"], "{group}");
        assert_eq!(tenancy.hard(group)[GPUS], "8");
        assert!(!plan.contains(group), "{plan}");
    }
    assert_has(&plan, &["whole-b/job"]);
}

#[test]
fn a_budget_that_comes_back_in_part_saves_the_pods_that_fit_in_it() {
    let site = Site::shared();
    let tenancy = site.register("eased", lending(8, "24h"));
    tenancy.group("eased-g", gpus(8));
    for name in ["a", "b", "c", "d"] {
        site.admin
            .run_pod(&format!("pods/eased-g/{name}"), gpu_pod(2));
    }
    tenancy.set(lending(0, "24h"));
    let deadline = tenancy.until_notice("eased-g", GPUS, "0")["deadline"].take();

    tenancy.set(lending(6, "24h"));
    tenancy.until_gpus("eased-g", "6");
    let status = tenancy.until_status("eased-g", |status| {
        status["quota"][GPUS] == "6" && status["notice"][GPUS]["grant"] == "6"
    });
    assert_eq!(
        status["notice"],
        json!({GPUS: {"deadline": deadline, "grant": "6"}})
    );
    assert_eq!(
        status["waiting"],
        json!({"cause": "Cut", "quota": {GPUS: "8"}})
    );

    site.admin
        .says("reclaim --cluster eased nvidia.com/gpu=6 --after 0s --yes");
    tenancy.until_status("eased-g", |status| status["notice"].is_null());
    assert_eq!(site.admin.staying_pods("eased-g"), ["a", "b", "c"]);
}

#[test]
fn what_was_cut_comes_back_before_the_groups_own_raise_and_an_older_request() {
    let site = Site::shared();
    let tenancy = site.register("restored", lending(8, "24h"));
    tenancy.group("restored-older", gpus(0));
    tenancy.group("restored-g", gpus(8));
    site.admin.run_pod("pods/restored-g/job", gpu_pod(4));
    for (group, count) in [("restored-older", 4), ("restored-g", 12)] {
        tenancy.change(group, gpus(count));
        tenancy.until(group, "BudgetExceeded");
    }
    tenancy.set(lending(0, "24h"));
    tenancy.until_notice("restored-g", GPUS, "0");

    tenancy.set(lending(8, "24h"));
    tenancy.until_gpus("restored-g", "8");
    site.until_settled("restored");
    let status = tenancy.status("restored-g");
    assert!(status["notice"].is_null(), "{status}");
    assert_eq!(status["waiting"]["quota"], json!({GPUS: "12"}));
    assert_eq!(tenancy.hard("restored-older")[GPUS], "0");
}

#[test]
fn suspended_and_parked_groups_are_cut_and_get_it_back_and_spare_pods_stay() {
    let site = Site::shared();
    let allowance = json!({"cpu": 1, "memory": "1Gi", GPU: 2});
    let policy =
        json!({"deletionPolicy": "Retain", "groups": {"mixed-spare": {"spare": allowance}}});
    let tenancy = site.register("mixed", with(lending(6, "24h"), policy));
    let groups = ["mixed-parked", "mixed-shut", "mixed-spare"];
    for group in groups {
        tenancy.group(group, gpus(2));
        for name in ["a", "b"] {
            site.admin
                .run_pod(&format!("pods/{group}/{name}"), gpu_pod(1));
        }
    }
    let extra = spare(gpu_pod(2));
    site.admin.run_pod("pods/mixed-spare/extra", extra);
    tenancy.set(json!({"groups": {"mixed-shut": {"suspended": true}}}));
    tenancy.until("mixed-shut", "Suspended");
    tenancy.slate.delete(&tenancy.address("mixed-parked"));
    tenancy.until_parked("mixed-parked");
    tenancy.ask("mixed-new", gpus(1));
    tenancy.until("mixed-new", "BudgetExceeded");

    site.admin
        .says("reclaim --cluster mixed nvidia.com/gpu=3 --after 0s --yes");
    assert_eq!(
        groups.map(|group| site.admin.staying_pods(group)),
        [vec!["a"], vec!["a"], vec!["a", "extra"]]
    );

    tenancy.set(lending(6, "24h"));
    for group in groups {
        site.admin
            .until(&format!("namespaces/{group}"), |namespace| {
                recorded(namespace, "quota")[GPUS] == "2"
            });
    }
    assert!(!site.admin.exists("namespaces/mixed-new"));
    assert!(!tenancy.slate.can_read("mixed-shut") && !tenancy.slate.can_read("mixed-parked"));
}

#[test]
fn hours_that_are_spent_during_a_cut_give_the_room_to_the_other_group() {
    let site = Site::shared();
    let tenancy = site.register("spending", lending(4, "24h"));
    for group in ["spending-a", "spending-b"] {
        tenancy.group(group, gpus(2));
    }
    tenancy.set(lending(2, "24h"));
    for group in ["spending-a", "spending-b"] {
        tenancy.until_gpus(group, "1");
    }
    tenancy.change("spending-a", json!({"term": {"hours": {GPU: 0}}}));
    tenancy.until_gpus("spending-a", "0");
    tenancy.until_gpus("spending-b", "2");

    // Spent hours free the grant, so more hours are a new request.
    tenancy.change("spending-a", json!({"term": {"hours": {GPU: 100}}}));
    let status = tenancy.until_status("spending-a", |status| status["waiting"].is_object());
    assert_eq!(status["waiting"]["cause"], "Budget");
    assert_eq!(tenancy.hard("spending-b")[GPUS], "2");
}

#[test]
fn without_metering_check_says_what_is_cut_and_the_cut_is_made_and_eased_with_no_notice() {
    let site = Site::private();
    let _controller = site.controller("--no-usage");
    let tenancy = site.register("f", json!({"budget": {GPU: 8}}));
    tenancy.group("running", gpus(4));
    tenancy.group("booked", booking(4, "2035-03-01", "2035-03-05"));
    site.admin.run_pod("pods/running/job", gpu_pod(4));

    let manifest = json!({"apiVersion": "slateci.io/v1alpha2", "kind": "Cluster", "metadata": {"name": "f"}, "spec": lending(2, "0s")});
    let file = site.scratch.write("lower.json", manifest.to_string());
    let line = format!("federation-controller check -f {file} -o json");
    let output = site.admin.command_line(&line).unwrap().output().unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &[
            "Their grants are cut at once, and what they use already stays.",
            "Its booking from 2035-03-01 until 2035-03-05 does not fit",
        ],
    );
    tenancy.set(lending(2, "0s"));
    tenancy.until_gpus("running", "2");
    tenancy.until("booked", "BudgetExceeded");
    site.until_settled("f");
    assert!(tenancy.status("running")["notice"].is_null());
    assert_eq!(site.admin.staying_pods("running"), ["job"]);

    tenancy.set(lending(3, "0s"));
    tenancy.until_gpus("running", "3");
    tenancy.set(lending(8, "0s"));
    tenancy.until_gpus("running", "4");
    tenancy.until("booked", "Provisioned");
}
