//! `allow` with a real kube-scheduler.

use federation_tests::actor::{condition, name};
use federation_tests::manifests::{pod, with};
use federation_tests::programs::features::mutating_policies;
use federation_tests::{Options, Site, Value, eventually, json};

fn needing(cpus: &str, spec: Value) -> Value {
    with(
        pod(json!({"cpu": cpus})),
        json!({"spec": with(json!({"terminationGracePeriodSeconds": 0}), spec)}),
    )
}

#[test]
fn a_tenants_pods_land_only_on_lent_nodes_and_yield_to_the_sites() {
    let site = Site::start(&Options::with_idle_nodes(mutating_policies())).unwrap();
    let _controller = site.controller("");
    let _scheduler = site.scheduler().unwrap();
    let admin = &site.admin;
    site.add_node(
        "lent",
        json!({"example.org/pool": "lent"}),
        json!({"cpu": "4"}),
        json!([]),
    );
    site.add_node("reserved", json!({}), json!({"cpu": "64"}), json!([]));
    admin.create("priorityclasses/backfill", json!({"value": -10}));
    admin.create(
        "priorityclasses/usual",
        json!({"value": 5, "globalDefault": true}),
    );
    let policy = json!({"allow": {"nodes": {"example.org/pool": "lent"}, "maxPriority": -1}, "defaultPriorityClass": "backfill"});
    let tenancy = site.register("f", json!({"groupDefaults": policy}));
    tenancy.group("g", json!({}));
    let node_of = |address: &str| admin.get(address)["spec"]["nodeName"].take();

    // The manifests know nothing of the site.
    let first = eventually("pods are filled in", || {
        tenancy
            .slate
            .try_create("pods/g/first", needing("3", json!({})))
    });
    assert!(
        first["spec"]["priority"] == -10
            && first["spec"]["nodeSelector"] == json!({"example.org/pool": "lent"})
    );
    admin.until("pods/g/first", |pod| pod["spec"]["nodeName"] == "lent");
    let add_pod_that_waits = |address: &str| {
        tenancy.slate.create(address, needing("3", json!({})));
        admin.until(address, |pod| {
            condition(pod, "PodScheduled")["reason"] == "Unschedulable"
        });
    };
    add_pod_that_waits("pods/g/second");
    assert!(
        tenancy
            .slate
            .objections(
                "pods/g",
                needing("1", json!({"priorityClassName": "usual"}))
            )
            .contains("allow.maxPriority")
    );
    assert!(
        tenancy
            .slate
            .objections(
                "pods/g",
                needing("1", json!({"nodeSelector": {"example.org/pool": "x"}}))
            )
            .contains("allow.nodes")
    );

    admin.create(
        "pods/default/deadline",
        needing("4", json!({"nodeSelector": {"example.org/pool": "lent"}})),
    );
    admin.until("pods/default/deadline", |pod| {
        pod["spec"]["nodeName"] == "lent"
    });
    assert!(admin.list("pods/g").iter().map(name).eq(["second"]));
    add_pod_that_waits("pods/g/third");
    assert!(node_of("pods/g/second").is_null() && node_of("pods/default/deadline") == "lent");
}
