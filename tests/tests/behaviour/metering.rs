//! Hours are measured from pods, and outlive them.

use federation_tests::actor::{condition, name};
use federation_tests::manifests::{handed_to, pod, with};
use federation_tests::pods::{now, second, time, until_past};
use federation_tests::{Site, Tenancy, Value, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";

/// It uses an hour a second.
fn hungry() -> Value {
    pod(json!({GPU: 3600, "cpu": "1800m", "memory": "3600Mi"}))
}

fn lending() -> Value {
    json!({"groupDefaults": {"allow": {"devices": [GPU]}}})
}

#[track_caller]
fn until_hours(tenancy: &Tenancy, namespace: &str) -> f64 {
    eventually("there is a record", || {
        Some(tenancy.hours(namespace, GPU)).filter(|&hours| hours > 0.0)
    })
}

#[test]
fn a_pod_counts_from_its_start_to_its_end_and_only_the_controller_writes_its_record() {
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

    let address = format!(
        "groupusages/metered/{}",
        name(&tenancy.records("metered-g")[0])
    );
    assert_eq!(
        tenancy.slate.get(&address)["status"]["federation"],
        "metered"
    );
    assert_eq!(tenancy.slate.try_delete(&address).unwrap_err().code, 403);
    assert_eq!(
        tenancy
            .slate
            .try_patch(&address, json!({"status": null}))
            .unwrap_err()
            .code,
        403
    );
    assert_eq!(tenancy.slate.try_get("usagerecords").unwrap_err().code, 403);
}

#[test]
fn nothing_counts_from_before_a_namespace_was_handed_over() {
    let site = Site::shared();
    let tenancy = site.register("inheritor", lending());
    site.admin
        .create("namespaces/inherited", handed_to("inheritor"));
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
    ["outage-a", "outage-b", "outage-marker"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let old = json!({"app.kubernetes.io/managed-by": "federation-controller", "slateci.io/month": "2020-01"});
    site.admin.create(
        "groupusages/outage/old.2020-01",
        json!({"metadata": {"labels": old}}),
    );
    run_job(&site, "pods/outage-marker/job");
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
    eventually("all is counted once", || {
        tenancy.hours("outage-a", GPU) == expected
    });
    let gap = tenancy.records("outage-a").pop().unwrap()["status"]["gaps"][0].take();
    assert!(
        second(&gap["from"]) <= crashed && crashed + 1 < second(&gap["to"]),
        "{gap}"
    );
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
    let before = versions();
    let controller = site.controller("");
    tenancy.until_records_checked("outage-marker");
    // A controller that stops first writes all that it has.
    controller.stop();
    assert_eq!(versions(), before);

    let _controller = site.controller("--no-usage");
    tenancy.set(json!({"reclaimAfter": "0s", "term": {"hours": {GPU: 1}}}));
    site.admin.until_reason(&tenancy.cluster(), "NotEnforced");
    let in_term = |group: &Value, status, reason| {
        condition(group, "InTerm")["status"] == status
            && condition(group, "InTerm")["reason"] == reason
    };
    site.admin.until(&tenancy.address("outage-a"), |group| {
        in_term(group, "Unknown", "NotEnforced")
    });
    tenancy.set(json!({"term": {"until": time(now())}}));
    site.admin.until(&tenancy.address("outage-a"), |group| {
        in_term(group, "False", "Ended")
    });
    assert!(tenancy.slate.can_write("outage-a") && tenancy.hard("outage-a")["pods"] == "0");
}

/// Runs a pod for two seconds or so, and returns its hours.
fn run_job(site: &Site, address: &str) -> f64 {
    let start = site.admin.run_pod(address, hungry());
    until_past(start + 1);
    (site.admin.finish_pod(address) - start) as f64
}

/// Its rows and gaps.
fn reported(site: &Site, federation: &str) -> Value {
    let line = format!("federation-controller usage {federation} -o json");
    let report = serde_json::from_str(&site.admin.run(&line).unwrap()).unwrap();
    with(report, json!({"completeUntil": null}))
}

#[test]
fn hours_and_a_spent_term_outlast_each_accident() {
    let site = Site::shared();
    let spec = with(lending(), json!({"term": {"hours": {GPU: 1}}}));
    let tenancy = site.register("mishap", spec.clone());
    tenancy.group("mishap-g", json!({}));
    let hours = run_job(site, "pods/mishap-g/job");
    let until_whole = || {
        eventually("the federation has its record", || {
            tenancy.hours("mishap-g", GPU) == hours
        });
        site.admin.until(&tenancy.cluster(), |cluster| {
            condition(cluster, "InTerm")["reason"] == "HoursSpent"
        });
    };
    until_whole();
    let report = reported(site, "mishap");

    let mut record = tenancy.records("mishap-g").remove(0);
    let address = format!("groupusages/mishap/{}", name(&record));
    site.admin.patch(&address, json!({"status": null}));
    until_whole();
    site.admin.delete(&address);
    let metadata = record["metadata"].take();
    let marks = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let _ = site.admin.try_create(&address, json!({"metadata": marks}));
    until_whole();

    let home = site.admin.uid("namespaces/mishap");
    site.admin.delete("namespaces/mishap");
    site.admin.until("namespaces/mishap", |new| {
        new.is_object() && new["metadata"]["uid"] != home
    });
    until_whole();

    site.admin.delete(&tenancy.cluster());
    site.admin.until_gone(&tenancy.cluster());
    assert_eq!(reported(site, "mishap"), report);
    site.register("mishap", spec);
    until_whole();
    assert_eq!(reported(site, "mishap"), report);
}

#[test]
fn a_record_of_release_0_6_that_has_lost_its_status_is_a_gap_and_stops_nothing() {
    let site = Site::shared();
    let tenancy = site.register("blank", lending());
    tenancy.group("blank-g", json!({}));
    let month = &time(now())[..7];
    let labels = json!({
        "app.kubernetes.io/managed-by": "federation-controller",
        "slateci.io/cluster": "blank", "slateci.io/group": "blank-g", "slateci.io/month": month,
    });
    site.admin.create(
        &format!("groupusages/blank/blank-g.{month}"),
        json!({"metadata": {"labels": labels}}),
    );
    let hours = run_job(site, "pods/blank-g/job");
    eventually("new use is recorded", || {
        tenancy.hours("blank-g", GPU) == hours
    });
    assert_eq!(
        reported(site, "blank")["gaps"][0]["from"],
        format!("{month}-01T00:00:00Z")
    );
    site.admin.delete(&tenancy.cluster());
    site.admin.until_gone(&tenancy.cluster());
}

#[test]
fn a_pod_counts_only_between_its_creation_and_the_end_of_its_grace_period() {
    let site = Site::shared();
    let tenancy = site.register("clock", lending());
    ["clock-behind", "clock-dead"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({})));
    let created = second(
        &tenancy.slate.create("pods/clock-behind/job", hungry())["metadata"]["creationTimestamp"],
    );
    site.admin.set_pod_status(
        "pods/clock-behind/job",
        json!({"phase": "Running", "startTime": time(now() - 60)}),
    );
    let start = site.admin.run_pod("pods/clock-dead/job", hungry());
    until_past(start + 1);
    site.admin.remove_pod("pods/clock-behind/job");
    let longest = (now() - created) as f64;
    let deleted = site
        .admin
        .try_delete("pods/clock-dead/job?gracePeriodSeconds=2")
        .unwrap();

    assert!(until_hours(&tenancy, "clock-behind") <= longest);
    assert_eq!(
        until_hours(&tenancy, "clock-dead"),
        (second(&deleted["metadata"]["deletionTimestamp"]) - start) as f64
    );
    assert_eq!(tenancy.records("clock-dead")[0]["status"]["runningPods"], 0);
}

#[test]
fn every_device_that_a_quota_names_is_counted_as_a_device() {
    let site = Site::shared();
    let devices: Value = (0..40)
        .map(|index| (format!("example.org/{index}-storage"), json!(3600)))
        .collect();
    let tenancy = site.register(
        "various",
        json!({"groupDefaults": {"allow": {"devices": ["*"]}}}),
    );
    tenancy.group("various-g", json!({"quota": devices}));
    let start = site
        .admin
        .run_pod("pods/various-g/job", pod(devices.clone()));
    until_past(start);
    let hours = (site.admin.finish_pod("pods/various-g/job") - start) as f64;
    eventually("all are recorded", || {
        devices
            .as_object()
            .unwrap()
            .keys()
            .all(|name| tenancy.hours("various-g", name) == hours)
    });
}

#[test]
fn a_planned_handover_loses_no_pod_that_has_just_ended() {
    let site = Site::private();
    let first = site.controller("--shards 2");
    let tenancies = [0, 1].map(|shard| {
        site.register(
            &format!("relay{shard}"),
            with(lending(), json!({"shard": shard})),
        )
    });
    let groups: Vec<_> = tenancies
        .iter()
        .flat_map(|tenancy| (0..8).map(move |index| (tenancy, format!("{}-{index}", tenancy.name))))
        .collect();
    groups
        .iter()
        .for_each(|(tenancy, group)| tenancy.group(group, json!({})));
    let mut hours = vec![0.0; groups.len()];
    // After the first round a record is not written again for a minute, and so the replica that joins never sees these.
    let mut run_round = |round| {
        let address = |group| format!("pods/{group}/job{round}");
        let starts: Vec<_> = groups
            .iter()
            .map(|(_, group)| site.admin.run_pod(&address(group), hungry()))
            .collect();
        until_past(now());
        for (index, (_, group)) in groups.iter().enumerate() {
            hours[index] += (site.admin.finish_pod(&address(group)) - starts[index]) as f64;
            site.admin.remove_pod(&address(group));
        }
    };
    run_round(0);
    run_round(1);
    let second = site.controller("--shards 2");
    eventually("it has its share", || second.shards_held() == 1);
    run_round(2);
    let third = site.controller("--shards 2");
    assert!(first.stop() && second.stop());
    eventually("it has both", || third.shards_held() == 2);
    for ((tenancy, group), hours) in groups.iter().zip(hours) {
        eventually(&format!("{group} has {hours} hours"), || {
            let recorded = tenancy.hours(group, GPU);
            if recorded == hours {
                Ok(())
            } else {
                Err(recorded)
            }
        });
    }
    assert_eq!(reported(&site, "")["gaps"], json!([]));
    // These are whole numbers, which the API server stores in another form than they were sent.
    eventually("the meter leaves the other records alone", || {
        let before = site.requests().len();
        tenancies[0].until_records_checked("relay0-0");
        let mut requests = site.requests().split_off(before);
        requests
            .retain(|request| request.contains("/groupusages/") && !request.contains("/relay0-0."));
        if requests.is_empty() {
            Ok(())
        } else {
            Err(requests)
        }
    });
}

#[test]
fn a_meter_that_cannot_write_says_so_until_it_can() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("mute", json!({}));
    site.require(
        "no-heartbeat",
        "leases",
        "request.name != 'federation-controller-meter'",
        "not now",
    );
    // A federation's first pod calls for a heartbeat at once.
    site.admin.run_pod("pods/mute/job", pod(json!({})));
    let cluster = site.admin.until(&tenancy.cluster(), |cluster| {
        condition(cluster, "Metered").is_object()
    });
    let metered = condition(&cluster, "Metered");
    assert!(
        metered["status"] == "False" && text(&metered["message"]).contains("not now"),
        "{metered}"
    );
    assert_eq!(controller.metric("meter_failing"), 1.0);
    site.admin
        .delete("validatingadmissionpolicybindings/no-heartbeat");
    site.admin.until(&tenancy.cluster(), |cluster| {
        condition(cluster, "Metered").is_null()
    });
    assert_eq!(controller.metric("meter_failing"), 0.0);
}
