//! Hours are measured from pods, and outlive them.

use federation_tests::actor::name;
use federation_tests::manifests::{handed_to, pod};
use federation_tests::pods::{now, second, time};
use federation_tests::{Site, Tenancy, Value, eventually, json, text, throughout};

const GPU: &str = "nvidia.com/gpu";

/// It uses an hour a second.
fn hungry() -> Value {
    pod(json!({GPU: 3600, "cpu": "1800m", "memory": "3600Mi"}))
}

fn lending() -> Value {
    json!({"groupDefaults": {"allow": {"devices": [GPU]}}})
}

fn until_past(second: i64) {
    eventually("time has passed", || now() > second);
}

#[track_caller]
fn until_hours(tenancy: &Tenancy, namespace: &str) -> f64 {
    eventually("there is a record", || Some(tenancy.hours(namespace, GPU)).filter(|&hours| hours > 0.0))
}

#[test]
fn a_pod_counts_from_its_start_to_its_end_and_the_record_outlives_its_federation() {
    let site = Site::shared();
    let tenancy = site.register("metered", lending());
    tenancy.group("metered-g", json!({}));
    tenancy.slate.create("pods/metered-g/waiting", hungry());
    let start = site.admin.run_pod("pods/metered-g/job", hungry());
    until_past(start + 1);
    let seconds = (site.admin.finish_pod("pods/metered-g/job") - start) as f64;
    assert_eq!(until_hours(&tenancy, "metered-g"), seconds);
    assert!((tenancy.hours("metered-g", "cpu") - seconds / 2000.0).abs() < 1e-5);
    assert!((tenancy.hours("metered-g", "memory") - seconds / 1024.0).abs() < 1e-5);

    let address = format!("groupusages/metered/{}", name(&tenancy.records("metered-g")[0]));
    assert_eq!(tenancy.slate.get(&address)["status"]["federation"], "metered");
    assert_eq!(tenancy.slate.try_delete(&address).unwrap_err().code, 403);
    assert_eq!(tenancy.slate.try_patch(&address, json!({"status": null})).unwrap_err().code, 403);

    site.admin.delete(&tenancy.cluster());
    site.admin.until_gone(&tenancy.cluster());
    let copies = site.admin.list("groupusages/kube-system?labelSelector=slateci.io/cluster=metered");
    let days = copies.iter().flat_map(|copy| copy["status"]["hours"].as_object().unwrap().values());
    assert_eq!(days.map(|hours| hours[GPU].as_f64().unwrap()).sum::<f64>(), seconds);
}

#[test]
fn nothing_counts_from_before_a_namespace_was_handed_over() {
    let site = Site::shared();
    let tenancy = site.register("inheritor", lending());
    site.admin.create("namespaces/inherited", handed_to("inheritor"));
    let start = site.admin.run_pod("pods/inherited/job", hungry());
    until_past(start + 2);
    let asked = now();
    tenancy.group("inherited", json!({}));
    until_past(now() + 2);
    let end = site.admin.finish_pod("pods/inherited/job");
    assert!(until_hours(&tenancy, "inherited") <= (end - asked) as f64);
}

#[test]
fn after_an_outage_the_pods_that_exist_are_counted_whole_and_the_gap_is_told() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("outage", lending());
    ["outage-a", "outage-b"].iter().for_each(|group| tenancy.group(group, json!({})));
    let old = json!({"app.kubernetes.io/managed-by": "federation-controller", "slateci.io/month": "2020-01"});
    site.admin.create("groupusages/outage/old.2020-01", json!({"metadata": {"labels": old}}));
    let start = site.admin.run_pod("pods/outage-a/survivor", hungry());
    site.admin.run_pod("pods/outage-b/lost", hungry());
    let short = site.admin.run_pod("pods/outage-a/short", hungry());
    until_past(short);
    let short = site.admin.finish_pod("pods/outage-a/short") - short;
    until_hours(&tenancy, "outage-a");

    site.crash(controller);
    let crashed = now();
    site.admin.remove_pod("pods/outage-b/lost");
    until_past(crashed + 1);
    let expected = (short + site.admin.finish_pod("pods/outage-a/survivor") - start) as f64;
    let controller = site.controller("");
    eventually("all is counted once", || tenancy.hours("outage-a", GPU) == expected);
    let gap = tenancy.records("outage-a").pop().unwrap()["status"]["gaps"][0].take();
    assert!(second(&gap["from"]) <= crashed && crashed + 1 < second(&gap["to"]), "{gap}");
    site.admin.until_gone("groupusages/outage/old.2020-01");

    // The pods that have ended are seen again, and nothing is written for them.
    controller.stop();
    let versions = || {
        tenancy
            .records("outage-a")
            .iter()
            .map(|record| text(&record["metadata"]["resourceVersion"]).to_owned())
            .collect::<Vec<_>>()
    };
    let (before, controller) = (versions(), site.controller(""));
    throughout(3, "the record stays", || versions() == before);

    controller.stop();
    let _controller = site.controller("--no-usage");
    tenancy.set(json!({"reclaimAfter": "0s", "term": {"hours": {GPU: 1}}}));
    site.admin.until_reason(&tenancy.cluster(), "NotEnforced");
    let in_term = |group: &Value, status, reason| {
        group["status"]["conditions"][1]["status"] == status && group["status"]["conditions"][1]["reason"] == reason
    };
    site.admin.until(&tenancy.address("outage-a"), |group| in_term(group, "Unknown", "NotEnforced"));
    tenancy.set(json!({"term": {"until": time(now())}}));
    site.admin.until(&tenancy.address("outage-a"), |group| in_term(group, "False", "Ended"));
    assert!(tenancy.slate.can_write("outage-a") && tenancy.hard("outage-a")["pods"] == "0");
}
