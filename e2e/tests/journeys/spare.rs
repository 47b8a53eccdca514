//! Spare capacity. The real scheduler places and preempts the pods.

use federation_tests::actor::name;
use federation_tests::address::path;
use federation_tests::docs::blocks;
use federation_tests::manifests::{brief, pod, spare};
use federation_tests::pods::{now, time};
use federation_tests::{Site, Value, assert_has, eventually, json};

const GPU: &str = "nvidia.com/gpu";

fn gpus(count: u64) -> Value {
    brief(pod(json!({GPU: count})))
}

#[test]
fn spare_pods_fill_an_idle_node_and_give_way_with_no_controller_running() {
    let site = Site::private();
    let controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let admin = &site.admin;
    site.add_node("idle", json!({}), json!({"cpu": "64", GPU: "4"}), json!([]));
    admin
        .submit(
            "apply",
            &blocks("guide.md", "Lend what stands idle", "yaml")[0],
        )
        .unwrap();
    let tenancy = site.tenancy("portal");
    let atlas = "portal-atlas";
    let cms = "portal-cms";
    [atlas, cms]
        .iter()
        .for_each(|group| tenancy.group(group, json!({"term": {"hours": {GPU: 100}}})));
    let lent = json!({"pods": "200", "requests.cpu": "64", "requests.memory": "256Gi", "requests.nvidia.com/gpu": "8"});
    admin.until(&tenancy.address(atlas), |group| {
        group["status"]["spare"] == lent
    });
    tenancy.slate.until("clusterviews/portal/portal", |view| {
        view["status"]["spare"] == lent
    });

    // The members' Job has four pods of a GPU each, on a grant of one.
    let member = tenancy.member(atlas);
    member.until_admitted(&format!("pods/{atlas}"), &spare(gpus(1)));
    member
        .submit(
            "apply",
            &blocks("members.md", "Run on spare capacity", "yaml")[0],
        )
        .unwrap();
    let pods = || admin.list(&format!("pods/{atlas}"));
    let address = |pod: &Value| format!("pods/{atlas}/{}", name(pod));
    let four = eventually("the Job has its pods", || {
        Some(pods()).filter(|pods| pods.len() == 4)
    });
    let started = four
        .iter()
        .map(|pod| admin.start_when_bound(&address(pod)))
        .max()
        .unwrap();
    let budget = json!({"spec": {"maxUnavailable": 0, "selector": {}}});
    member.create(&format!("poddisruptionbudgets/{atlas}/all"), budget);
    admin.until(&format!("resourcequotas/{atlas}/slate-spare"), |quota| {
        quota["status"]["used"]["requests.nvidia.com/gpu"] == "4"
    });
    assert_has(
        &admin.says("status"),
        &[
            "SPARE",
            "nvidia.com/gpu 4/8",
            "Granted and unused: cpu 32, memory 128Gi, nvidia.com/gpu 2",
        ],
    );
    assert_has(&member.says("status"), &["SPARE", "0 1 4/8"]);

    // Nothing lets such a pod stay for long.
    let slow = json!({"gracePeriodSeconds": 121});
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(&four[0])}, "deleteOptions": slow});
    let target = path(&address(&four[0]));
    for refusal in [
        member.request("DELETE", &target, &slow),
        member.request("POST", &format!("{target}/eviction"), &eviction),
    ] {
        assert_has(&refusal.unwrap_err().message, &["within 120 s"]);
    }

    eventually("some time has passed", || now() > started + 1);
    assert!(controller.stop());
    admin.create("pods/default/ours", gpus(3));
    tenancy
        .slate
        .create(&format!("pods/{cms}/guaranteed"), gpus(1));
    // The Job backs off for 80 s from the end of its fourth pod, so the pods are said to have ended long ago.
    let state = json!({"terminated": {"exitCode": 143, "finishedAt": time(now() - 600)}});
    let container = json!({"name": four[0]["spec"]["containers"][0]["name"], "image": "pause", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let stopped = json!({"phase": "Failed", "containerStatuses": [container]});
    eventually("both have taken their places", || {
        // As the kubelet would, within the grace period.
        for pod in pods()
            .iter()
            .filter(|pod| pod["metadata"]["deletionGracePeriodSeconds"] == 60)
        {
            admin.set_pod_status(&address(pod), stopped.clone());
            admin.remove_pod(&address(pod));
        }
        ["pods/default/ours".into(), format!("pods/{cms}/guaranteed")]
            .iter()
            .all(|pod| admin.get(pod)["spec"]["nodeName"] == "idle")
    });
    eventually("the Job has made its pods again", || {
        pods()
            .iter()
            .filter(|pod| pod["spec"]["nodeName"].is_null())
            .count()
            == 4
    });
    assert!(admin.get(&format!("jobs/{atlas}/sweep"))["status"]["failed"].is_null());

    let _controller = site.controller("");
    let record = eventually("the hours are recorded", || tenancy.records(atlas).pop());
    assert!(
        record["status"]["spareHours"].to_string().contains(GPU)
            && tenancy.hours(atlas, GPU) == 0.0,
        "{record}"
    );
    let rows: Value = serde_json::from_str(&admin.says("usage -o json")).unwrap();
    assert!(
        rows["rows"][0]["spareHours"][GPU].as_f64() > Some(0.0)
            && rows["rows"][0]["hours"] == json!({}),
        "{rows}"
    );
    assert_has(&admin.says("usage -o csv"), &[",spare:nvidia.com/gpu,"]);
    assert_has(
        &admin.says("usage -o html"),
        &["spare nvidia.com/gpu", "GPU-hours"],
    );
    assert_eq!(
        admin.get(&tenancy.address(atlas))["status"]["hoursUsed"],
        json!({})
    );
}

#[test]
fn none_starts_while_the_default_class_would_not_preempt_it() {
    let site = Site::private();
    let _controller = site.controller("");
    let admin = &site.admin;
    let lent = json!({"spare": {"cpu": 8, "memory": "1Gi", GPU: 2}});
    let tenancy = site.register("f", json!({"reclaimAfter": "0s", "groupDefaults": lent}));
    tenancy.group("g", json!({}));
    tenancy.slate.until_admitted("pods/g", &spare(gpus(1)));
    admin.run_pod("pods/g/earlier", spare(gpus(1)));

    let polite = json!({"value": 100, "globalDefault": true, "preemptionPolicy": "Never"});
    admin.create("priorityclasses/polite", polite);
    tenancy
        .slate
        .until_refused("pods/g", &spare(gpus(1)), &["no spare pod can start"]);
    let cause = "nothing would preempt it: pods of the default PriorityClass polite";
    for address in [tenancy.cluster(), tenancy.address("g")] {
        eventually("the condition says why", || {
            admin.until_reason(&address, "Provisioned").contains(cause)
        });
    }
    for address in ["clusterviews/f/f".into(), tenancy.address("g")] {
        admin.until(&address, |object| object["status"]["spare"].is_null());
    }
    let mut check = admin
        .command_line("federation-controller check -o json")
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&check.output().unwrap().stdout),
        &["unusableSpare", cause, r#""name": "earlier""#],
    );

    admin.delete("priorityclasses/polite");
    admin.until(&tenancy.address("g"), |group| {
        group["status"]["spare"].is_object()
    });
    assert!(admin.get("pods/g/earlier")["metadata"]["uid"].is_string());
    tenancy.slate.until_admitted("pods/g", &spare(gpus(0)));
}
