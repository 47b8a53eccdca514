//! What binds spare pods, and how `spare` is turned on, lowered and turned off.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use federation_tests::actor::name;
use federation_tests::manifests::{brief, pod, spare, with, workload};
use federation_tests::watch::watch;
use federation_tests::{Site, Value, assert_has, eventually, json};

const GPU: &str = "nvidia.com/gpu";

fn cpus(count: u64) -> Value {
    brief(pod(json!({"cpu": count})))
}

fn lending(spare: Value) -> Value {
    json!({"groupDefaults": {"spare": spare}})
}

#[test]
fn the_class_is_no_way_round_any_limit() {
    let site = Site::shared();
    let tenancy = site.register("round", json!({"budget": {"cpu": 2, "amd.com/gpu": 1}, "groupDefaults": {"quota": {"cpu": 2, "amd.com/gpu": 1}}}));
    tenancy.group("round-g", json!({}));
    let refused =
        |pod: Value, words: &[&str]| tenancy.slate.until_refused("pods/round-g", &pod, words);
    refused(spare(cpus(1)), &["spare: no spare pod can start"]);
    assert_has(
        &tenancy
            .slate
            .objections("deployments/round-g", workload(spare(cpus(1)))),
        &["no spare pod can start"],
    );

    tenancy.set(lending(json!({"cpu": 8, "memory": "1Gi", GPU: 1})));
    tenancy
        .slate
        .until_admitted("pods/round-g", &spare(pod(json!({"cpu": 8, GPU: 1}))));
    tenancy
        .slate
        .until_refused("pods/round", &spare(cpus(1)), &["no spare pod can start"]);
    refused(spare(cpus(9)), &["slate-spare"]);
    refused(cpus(3), &["slate-guaranteed"]);
    refused(pod(json!({GPU: 1})), &["allow.devices"]);
    refused(
        spare(pod(json!({"amd.com/gpu": 1}))),
        &["amd.com/gpu", "names it in spare"],
    );
    let having = |spec: Value| with(spare(cpus(1)), json!({"spec": spec}));
    refused(
        having(json!({"terminationGracePeriodSeconds": 121})),
        &["within 120 s"],
    );
    refused(
        having(json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]})),
        &["ResourceClaim"],
    );
    refused(
        having(json!({"tolerations": [{"key": "reserved", "operator": "Exists"}]})),
        &["allow.tolerations"],
    );

    tenancy.change("round-g", json!({"term": {"until": "2020-01-01"}}));
    refused(spare(cpus(1)), &["outside its term"]);
    tenancy.change("round-g", json!({"term": null}));
    tenancy
        .slate
        .until_admitted("pods/round-g", &spare(cpus(1)));
    tenancy.set(json!({"groups": {"round-g": {"suspended": true}}}));
    site.admin
        .until_refused("pods/round-g", &spare(cpus(1)), &["slate-suspended"]);

    tenancy.set(lending(json!({"memory": null})));
    let output = site
        .admin
        .command_line("federation-controller check round -o json")
        .unwrap()
        .output()
        .unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &[
            "unusableSpare",
            "spare gives no memory",
            "No allowed node has the nvidia.com/gpu",
        ],
    );
    tenancy.set(lending(
        json!({"a100.deviceclass.resource.k8s.io/devices": 1}),
    ));
    assert_has(
        &site.admin.until_reason(&tenancy.cluster(), "InvalidQuota"),
        &["groupDefaults.spare", "cannot be spare"],
    );
}

#[test]
fn turning_it_on_or_off_evicts_nothing_and_leaves_no_moment_without_a_limit_and_lowering_it_gives_notice()
 {
    let site = Site::shared();
    let group = "turn-g";
    let admin = &site.admin;
    let tenancy = site.register(
        "turn",
        json!({"reclaimAfter": "2s", "groupDefaults": {"quota": {"cpu": 2, "secrets": 5}}}),
    );
    tenancy.group(group, json!({}));
    admin.run_pod("pods/turn-g/guaranteed", cpus(2));
    let was_unlimited = Arc::new(AtomicBool::new(false));
    let mut limiting = std::collections::BTreeSet::new();
    let noted = was_unlimited.clone();
    let _watching = watch(admin, "resourcequotas/turn-g", move |change, quota| {
        let limits = change != "DELETED"
            && [&quota["spec"], &quota["status"]]
                .iter()
                .all(|part| part["hard"]["requests.cpu"] == "2");
        if limits && name(quota) != "slate-spare" {
            limiting.insert(name(quota).to_owned());
        } else {
            limiting.remove(name(quota));
        }
        noted.fetch_or(limiting.is_empty(), Relaxed);
    });
    let pods = || {
        admin
            .list("pods/turn-g")
            .iter()
            .map(|pod| name(pod).to_owned())
            .collect::<Vec<_>>()
    };

    tenancy.set(lending(json!({"cpu": 6, "memory": "1Gi"})));
    for address in ["pods/turn-g/spare-1", "pods/turn-g/spare-2"] {
        admin.run_pod(address, spare(cpus(3)));
    }
    tenancy.set(lending(json!({"cpu": 3})));
    assert_has(
        &tenancy.until_event(group, "ReclaimNotice")["message"].to_string(),
        &["3 spare:cpu"],
    );
    eventually("the later spare pod goes", || {
        pods() == ["guaranteed", "spare-1"]
    });

    admin.until("namespaces/turn-g", |namespace| {
        namespace["metadata"]["annotations"]["slateci.io/notice"].is_null()
    });

    tenancy.set(lending(Value::Null));
    tenancy
        .slate
        .until_refused("pods/turn-g", &spare(cpus(0)), &["no spare pod can start"]);
    admin.until_reconciled(&tenancy.address(group));
    assert_eq!(pods(), ["guaranteed", "spare-1"], "what runs stays");
    // An eviction would have had a notice first.
    let namespace = admin.get("namespaces/turn-g");
    assert!(namespace["metadata"]["annotations"]["slateci.io/notice"].is_null());
    admin.remove_pod("pods/turn-g/spare-1");
    eventually("one quota is left", || {
        admin.list("resourcequotas/turn-g").len() == 1
    });
    tenancy.until_hard(group, json!({"requests.cpu": "2", "secrets": "5"}));
    assert!(!was_unlimited.load(Relaxed) && pods() == ["guaranteed"]);
}
