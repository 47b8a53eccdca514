//! Groups that have less than was asked for, and what `status` says of them.

use federation_tests::actor::condition;
use federation_tests::manifests::{
    budget, claim, cpus, device_claim, device_class, devices_of, pod, with, workload,
};
use federation_tests::{Actor, Site, Value, assert_has, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";

fn lending(gpus: u64) -> Value {
    json!({"budget": {GPU: gpus}, "reclaimAfter": "1h"})
}

fn booking(gpus: u64, from: &str, until: &str) -> Value {
    json!({"quota": {GPU: gpus}, "term": {"from": from, "until": until}})
}

/// What a member's `status` says once the namespace tells that something waits.
#[track_caller]
fn once_waiting(member: &Actor, group: &str) -> String {
    member.until(&format!("namespaces/{group}"), |namespace| {
        namespace["metadata"]["annotations"]["slateci.io/waiting"].is_string()
    });
    member.says("status")
}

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

#[test]
fn a_workload_whose_pods_cannot_start_is_named_with_the_cause() {
    let site = Site::private();
    let _controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let admin = &site.admin;
    admin.create("deviceclasses/a100", device_class("a100"));
    site.add_node("small", json!({}), json!({"cpu": "1"}), json!([]));
    let quota = |count: u64| json!({"quota": {"cpu": 100, devices_of("a100"): count, "persistentvolumeclaims": count - 1}});
    let tenancy = site.register("f", json!({"groupDefaults": quota(1)}));
    tenancy.group("g", json!({}));
    let slate = &tenancy.slate;
    slate.create(
        "resourceclaimtemplates/g/two",
        json!({"spec": device_claim("a100", 2)}),
    );
    let claiming = json!({"spec": {"restartPolicy": "Never", "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "two"}]}});
    let job = json!({"spec": {"parallelism": 2, "template": with(pod(json!({})), claiming)}});
    slate.create("jobs/g/train", job);
    slate.create("deployments/g/web", workload(pod(json!({"cpu": "2"}))));
    let volume = json!({"name": "data", "ephemeral": {"volumeClaimTemplate": claim(None)}});
    let scratch = with(pod(json!({})), json!({"spec": {"volumes": [volume]}}));
    eventually("the pod is admitted", || {
        slate.try_create("pods/g/scratch", scratch.clone())
    });
    slate.create("pods/g/typo", pod(json!({})));
    admin.until("pods/g/typo", |pod| pod["spec"]["nodeName"].is_string());
    let waiting = json!({"waiting": {"reason": "ErrImagePull", "message": "no such image"}});
    let container = json!({"name": "main", "image": "pause", "imageID": "", "ready": false, "restartCount": 0, "state": waiting});
    admin.set_pod_status("pods/g/typo", json!({"containerStatuses": [container]}));

    let causes = [
        "Job train has 2 pods that cannot start.",
        "requested: a100.deviceclass.resource.k8s.io/devices=2",
        "Deployment web has 1 pod that cannot start.",
        "Insufficient cpu",
        "Pod scratch cannot start.",
        "requested: persistentvolumeclaims=1",
        "Pod typo cannot start. no such image",
    ];
    let member = tenancy.member("g");
    for actor in [&member, slate, admin] {
        until_status(actor, "g", &causes, true);
    }

    // The Events are still there when the claims have been made, and the pods wait for a node.
    tenancy.set(json!({"groupDefaults": quota(4)}));
    until_status(&member, "", &["exceeded quota"], false);
    until_status(&member, "", &["Job train", "Pod scratch"], true);
}

#[test]
fn a_cut_is_told_as_a_cut_with_the_pods_that_would_go() {
    let tenancy = Site::shared().register("told", lending(4));
    let admin = &tenancy.admin;
    tenancy.group("told-g", json!({"quota": {GPU: 4}}));
    // Within one second, the later name counts as the newer pod.
    for (name, gpus) in [("a-old", 2), ("b-newer", 1), ("c-newest", 1)] {
        admin.run_pod(&format!("pods/told-g/{name}"), pod(json!({GPU: gpus})));
    }
    let cut_to = |gpus: u64| {
        tenancy.set(lending(gpus));
        admin.until("namespaces/told-g", |namespace| {
            let notice = text(&namespace["metadata"]["annotations"]["slateci.io/notice"]);
            let notice: Value = serde_json::from_str(notice).unwrap_or_default();
            text(&notice["requests.nvidia.com/gpu"]["grant"]).parse() == Ok(gpus)
        });
    };
    cut_to(3);
    let member = tenancy.member("told-g");
    let hedge = "may not see the site's webhooks";
    let shown = member.says("status");
    assert_has(
        &shown,
        &[
            "The site has cut nvidia.com/gpu from 4 to 3",
            "pod c-newest",
            hedge,
        ],
    );
    assert!(!shown.contains("raise") && !shown.contains("b-newer"));
    let shown = admin.says("status told-g");
    assert!(shown.contains("pod c-newest") && !shown.contains(hedge));

    // A second cut has a notice of its own, and the first one still runs.
    cut_to(2);
    let report: Value = serde_json::from_str(&member.says("status -o json")).unwrap();
    let evictions = report["memberships"][0]["evictions"].as_array().unwrap();
    let mut names: Vec<_> = evictions.iter().map(|it| text(&it["name"])).collect();
    names.sort();
    assert_eq!(names, ["b-newer", "c-newest"]);
}

#[test]
fn an_extension_that_waits_is_shown_apart_from_the_dates_in_force() {
    let tenancy = Site::shared().register("apart", lending(4));
    tenancy.group("apart-g", booking(4, "2035-03-01", "2035-03-05"));
    tenancy.group("apart-h", booking(3, "2035-03-06", "2035-03-20"));
    tenancy.change("apart-g", json!({"term": {"until": "2035-03-09"}}));
    tenancy.until("apart-g", "BudgetExceeded");
    let shown = once_waiting(&tenancy.member("apart-g"), "apart-g");
    assert_has(
        &shown,
        &[
            "Term set by the federation: from 2035-03-01, until 2035-03-05",
            "New dates wait for room in the site's budget: from 2035-03-01 until 2035-03-09",
        ],
    );
    assert!(!shown.contains("raise"), "{shown}");
    assert_has(
        &tenancy.slate.says("calendar"),
        &[
            "apart-g 2035-03-01 2035-03-05 4",
            "apart-g asks to move to nvidia.com/gpu 4 from 2035-03-01 until 2035-03-09",
        ],
    );
}

#[test]
fn a_booking_that_is_sent_back_is_told_as_that() {
    let tenancy = Site::shared().register("resent", lending(4));
    tenancy.group("resent-g", booking(4, "2035-03-01", "2035-03-05"));
    tenancy.set(lending(3));
    tenancy.until("resent-g", "BudgetExceeded");
    let shown = once_waiting(&tenancy.member("resent-g"), "resent-g");
    assert_has(
        &shown,
        &[
            "The site has lowered its budget, and the booking waits for room again: nvidia.com/gpu 4",
        ],
    );
    assert!(!shown.contains("raise"), "{shown}");
}

#[test]
fn a_refusal_says_what_is_asked_for_and_what_is_free_and_follows_the_request() {
    let tenancy = Site::shared().register("worded", lending(4));
    tenancy.group("worded-g", booking(3, "2035-03-01", "2035-03-05"));
    tenancy.group("worded-h", booking(2, "2035-04-01", "2035-04-05"));
    tenancy.ask("worded-i", booking(4, "2035-03-02", "2035-03-03"));
    assert_has(
        &tenancy.until("worded-i", "BudgetExceeded"),
        &[
            "asks for 4 of nvidia.com/gpu from 2035-03-02 until 2035-03-03",
            "only 1 of nvidia.com/gpu free",
        ],
    );
    tenancy.change("worded-i", booking(4, "2035-04-02", "2035-04-03"));
    let moved = tenancy.admin.until_observed(&tenancy.address("worded-i"));
    let message = text(&condition(&moved, "Ready")["message"]);
    assert_has(message, &["only 2 of nvidia.com/gpu free"]);
    assert!(!message.contains("2035-03"), "{message}");
    let report: Value = serde_json::from_str(&tenancy.slate.says("calendar -o json")).unwrap();
    let waiting = &report["calendars"][0]["waiting"][0];
    assert_eq!(
        [&waiting["group"], &waiting["cause"], &waiting["fitsFrom"]],
        ["worded-i", "Budget", "2035-04-06T00:00:00Z"]
    );
}
