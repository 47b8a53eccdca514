//! From release 0.7.0, whose tenants run what is now refused, by the steps in the changelog.

use std::collections::BTreeMap;

use federation_tests::actor::name;
use federation_tests::manifests::{pod, service, with};
use federation_tests::pods::now;
use federation_tests::release::Release;
use federation_tests::site::chart;
use federation_tests::{Controller, Options, Plane, Site, Tenancy, Value, eventually, json, text};

use crate::changelog;

const GPU: &str = "nvidia.com/gpu";
/// Those that keep their `ClusterNS`, with the reason of each.
const GROUPS: [(&str, &str); 4] = [
    ("live", "Provisioned"),
    ("booked", "Provisioned"),
    ("paused", "Suspended"),
    ("shut", "Suspended"),
];

fn pod_that_repels_others() -> Value {
    let term = json!({"labelSelector": {}, "namespaceSelector": {}, "topologyKey": "kubernetes.io/hostname"});
    let repulsion = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let spec = json!({"affinity": {"podAntiAffinity": repulsion}});
    with(pod(json!({})), json!({"spec": spec}))
}

fn pod_that_sees_all_gpus() -> Value {
    let mut pod = pod(json!({}));
    pod["spec"]["containers"][0]["env"] =
        json!([{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]);
    pod
}

fn fill(site: &Site) -> Tenancy {
    let admin = &site.admin;
    let defaults = json!({"quota": {"cpu": 1}, "access": "Edit"});
    let spec = json!({"budget": {"cpu": 10, GPU: 3608}, "reclaimAfter": "1s", "deletionPolicy": "Retain", "groupDefaults": defaults});
    let tenancy = site.register("slate-system", spec);
    let live = json!({"quota": {"cpu": 2, GPU: 3600}, "credentialsRevision": 1, "term": {"hours": {GPU: 9000}}});
    tenancy.group("live", live);
    let term = json!({"from": "2100-01-01", "until": "2100-01-05"});
    tenancy.ask("booked", json!({"quota": {GPU: 8}, "term": term}));
    for group in ["paused", "shut", "parked"] {
        tenancy.group(group, json!({}));
    }
    for namespace in ["slate-system", "live", "paused", "shut", "parked"] {
        admin.run_pod(&format!("pods/{namespace}/work"), pod(json!({})));
        let data = json!({"data": {"results": "42"}});
        admin.create(&format!("configmaps/{namespace}/data"), data);
    }
    admin.run_pod("pods/live/repels", pod_that_repels_others());
    admin.run_pod("pods/live/sees", pod_that_sees_all_gpus());
    let published = service(json!({"type": "NodePort", "selector": {"app": "work"}}));
    admin.create("services/live/web", published);

    let start = admin.run_pod("pods/live/done", pod(json!({GPU: 3600})));
    eventually("time has passed", || now() > start + 1);
    let hours = (admin.finish_pod("pods/live/done") - start) as f64;
    eventually("its hours are recorded", || {
        tenancy.hours("live", GPU) == hours
    });

    tenancy.change("paused", json!({"suspended": true}));
    tenancy.set(json!({"groups": {"shut": {"suspended": true}}}));
    tenancy.slate.delete(&tenancy.address("parked"));
    admin.until_gone(&tenancy.address("parked"));
    tenancy.set(json!({"deletionPolicy": "Delete"}));
    tenancy
}

/// Waits until each group stands where it should, and returns what must outlast the upgrade.
fn stored(tenancy: &Tenancy) -> BTreeMap<String, Value> {
    let admin = &tenancy.admin;
    admin.until_reason(&tenancy.cluster(), "Provisioned");
    let mut stored = BTreeMap::new();
    for (group, reason) in GROUPS {
        tenancy.until(group, reason);
        let object = admin.get(&tenancy.address(group));
        let status = &object["status"];
        let kept = json!([object["spec"], status["quota"], status["booking"]]);
        stored.insert(tenancy.address(group), kept);
    }
    for namespace in admin.list("namespaces?labelSelector=slateci.io/cluster") {
        let metadata = &namespace["metadata"];
        let record = ["quota", "booking", "credentials-revision"]
            .map(|key| &metadata["annotations"][format!("slateci.io/{key}")]);
        let flags =
            ["parked", "suspended"].map(|key| &metadata["labels"][format!("slateci.io/{key}")]);
        let kept = json!([
            metadata["uid"],
            metadata["deletionTimestamp"],
            record,
            flags
        ]);
        stored.insert(format!("namespaces/{}", name(&namespace)), kept);
        for kind in ["pods", "configmaps", "services"] {
            for object in admin.list(&format!("{kind}/{}", name(&namespace))) {
                let metadata = &object["metadata"];
                let address = format!("{kind}/{}/{}", text(&metadata["namespace"]), name(&object));
                if name(&object) != "kube-root-ca.crt" {
                    let life = [&metadata["uid"], &metadata["deletionTimestamp"]];
                    stored.insert(address, json!([life, object["data"], object["spec"]]));
                }
            }
        }
    }
    stored.insert("hours".into(), tenancy.hours("live", GPU).into());
    stored.insert("token".into(), tenancy.member("live").token.into());
    stored
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn the_upgrade_stops_no_pod_and_loses_nothing() {
    let old = Release::v0_7_0().unwrap();
    let plane = Plane::start(&Options::with_idle_nodes(&[])).unwrap();
    let site = Site::install(plane, "helm3", &old.chart, "").unwrap();
    let controller = Controller::spawn(&mut site.account.command(&old.program));
    let controller = controller.unwrap().ready().unwrap();
    let tenancy = fill(&site);
    let helm = |chart: &str, flags: &str| {
        let line = format!("helm3 upgrade federation-controller {chart} -n kube-system {flags}");
        site.admin.run(&line).unwrap()
    };
    helm(
        &old.chart,
        "--take-ownership --set-json clusters.slate-system={}",
    );
    let before = stored(&tenancy);
    let member = tenancy.member("live");

    changelog::follow_steps(&site, "helm3", "slate-system", controller);
    // The new controller has not run yet, so only the first step protects the Cluster.
    helm(&chart(), "--reset-values");
    let cluster = site.admin.get(&tenancy.cluster());
    assert!(cluster["metadata"]["deletionTimestamp"].is_null());

    // With no observedGeneration, the next status is known to be the new controller's.
    let _controller = site.controller("");
    tenancy.set(json!({"maxGroups": 20}));
    for (group, reason) in GROUPS {
        let address = tenancy.address(group);
        let erased = json!({"status": {"observedGeneration": null}});
        let status = format!("{}/status", federation_tests::address::path(&address));
        site.admin.request("PATCH", &status, &erased).unwrap();
        tenancy.until(group, reason);
    }
    tenancy.group("new", json!({}));
    let after = stored(&tenancy);
    for (address, kept) in &before {
        assert_eq!(after.get(address), Some(kept), "{address}");
    }
    assert!(member.can_write("live") && tenancy.slate.can_write("live"));
    assert!(!tenancy.slate.can_read("shut") && !tenancy.slate.can_read("parked"));
    site.admin
        .until_admitted("pods/live", &pod_that_repels_others());
}
