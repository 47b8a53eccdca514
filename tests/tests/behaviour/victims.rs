//! The order in which one group's pods get their room.

use federation_tests::actor::name;
use federation_tests::loans::{gpu_pod, gpus, lending};
use federation_tests::manifests::{brief, pod, spare, with};
use federation_tests::pods::until_past;
use federation_tests::{Site, Tenancy, Value, eventually, json};

/// Lowers the group's quota, and returns the pods that are left when only so many are.
#[track_caller]
fn survivors(tenancy: &Tenancy, group: &str, lower: Value, count: usize) -> Vec<String> {
    tenancy.change(group, lower);
    eventually("pods have gone", || {
        tenancy.admin.staying_pods(group).len() <= count
    });
    tenancy.admin.until_reconciled(&tenancy.address(group));
    tenancy.admin.staying_pods(group)
}

#[test]
fn of_two_jobs_that_started_in_turns_the_first_stays_whole() {
    let site = Site::shared();
    let tenancy = site.register("gangs", lending(4, "0s"));
    tenancy.group("gangs-g", gpus(4));
    let template = with(gpu_pod(1), json!({"spec": {"restartPolicy": "Never"}}));
    let job = json!({"spec": {"parallelism": 2, "template": template}});
    let [first, second] = ["first", "second"].map(|job_name| {
        tenancy
            .slate
            .create(&format!("jobs/gangs-g/{job_name}"), job.clone());
        eventually("the Job has its pods", || {
            let selected = format!("pods/gangs-g?labelSelector=job-name%3D{job_name}");
            let pods = site.admin.list(&selected);
            let names: Vec<_> = pods.iter().map(|pod| name(pod).to_owned()).collect();
            (names.len() == 2).then_some(names)
        })
    });
    let start = |pod: &String| site.admin.start_pod(&format!("pods/gangs-g/{pod}"));
    until_past(start(&first[0]));
    until_past(start(&second[0]));
    start(&first[1]);
    start(&second[1]);
    assert_eq!(survivors(&tenancy, "gangs-g", gpus(2), 2), first);
}

#[test]
fn an_old_pod_of_low_priority_goes_before_a_newer_one() {
    // A new class changes what every group's namespace records.
    let site = Site::private();
    let _controller = site.controller("");
    let tenancy = site.register("ranked", lending(2, "0s"));
    tenancy.group("ranked-g", gpus(2));
    site.admin
        .create("priorityclasses/ranked-low", json!({"value": -10}));
    let low = json!({"spec": {"priorityClassName": "ranked-low"}});
    // Within one second, the later name counts as the newer pod.
    site.admin.run_pod("pods/ranked-g/a", with(gpu_pod(1), low));
    site.admin.run_pod("pods/ranked-g/b", gpu_pod(1));
    assert_eq!(survivors(&tenancy, "ranked-g", gpus(1), 1), ["b"]);
}

#[test]
fn an_old_spare_pod_goes_before_a_guaranteed_one_where_both_count() {
    let site = Site::shared();
    let allowance = json!({"spare": {"cpu": 1, "memory": "1Gi"}});
    let tenancy = site.register(
        "scratch",
        json!({"reclaimAfter": "0s", "groupDefaults": allowance}),
    );
    let storage = |size: &str| json!({"quota": {"ephemeral-storage": size}});
    tenancy.group("scratch-g", storage("2Gi"));
    let writer = brief(pod(json!({"ephemeral-storage": "1Gi"})));
    site.admin
        .run_pod("pods/scratch-g/a", spare(writer.clone()));
    site.admin.run_pod("pods/scratch-g/b", writer);
    assert_eq!(survivors(&tenancy, "scratch-g", storage("1Gi"), 1), ["b"]);
}
