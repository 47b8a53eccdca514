//! What nodes and volumes cost the controller in memory, and the nodes' heartbeats in work.

use anyhow::{Result, ensure};
use federation_tests::address::path;
use federation_tests::manifests::claim;
use federation_tests::pods::{now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Site, Value, json};

use super::metering;
use super::timing::{FEDERATION, Figures, WIDTH, figures, names, provide, until_quiet};

const VOLUMES_PER_NODE: usize = 2;
const VOLUMES_PER_GROUP: usize = 50;
/// About what NVIDIA's and Kubernetes' feature discovery put on a node.
const LABELS: usize = 60;

/// Nothing but the trial writes a node or a claim.
pub fn options() -> Options {
    Options {
        manager_flags: vec!["--controllers=serviceaccount,serviceaccount-token,resourcequota,clusterrole-aggregation,root-ca-cert-publisher".into()],
        ..metering::options()
    }
}

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let admin = &site.admin;
    let groups = names("", (count * VOLUMES_PER_NODE).div_ceil(VOLUMES_PER_GROUP));
    let controller = site.controller("");
    let policy = json!({"groupDefaults": {"allow": {"storageClasses": ["*"]}}});
    provide(
        &site.register(FEDERATION, policy),
        &controller,
        &groups,
        &json!({}),
    )?;
    controller.stop();
    let controller = site.controller("");
    until_quiet(&controller)?;
    let without = controller.peak_memory();
    controller.stop();

    let set_status = |address: &str, status: Value| {
        let patch = json!({"status": status});
        admin
            .request("PATCH", &format!("{}/status", path(address)), &patch)
            .expect(address);
    };
    let nodes = Vec::from_iter((0..count).map(|index| format!("nodes/n{index}")));
    in_parallel(WIDTH, &nodes, |node| {
        let features = (0..LABELS).map(|index| (format!("feature.example.org/f{index}"), "true"));
        let mut labels: Value = features.collect();
        labels["nvidia.com/gpu.product"] = format!("Model-{}", &node[node.len() - 1..]).into();
        admin.create(node, json!({"metadata": {"labels": labels}}));
    });
    in_parallel(WIDTH, &groups, |group| {
        for index in 0..VOLUMES_PER_GROUP {
            let address = format!("persistentvolumeclaims/{group}/v{index}");
            admin.create(&address, claim(Some(["fast", "slow"][index % 2])));
            set_status(&address, json!({"phase": "Bound"}));
        }
    });
    let controller = site.controller("");
    let volumes = (groups.len() * VOLUMES_PER_GROUP) as f64;
    let series = format!(r#"in_use{{federation="{FEDERATION}",resource="storage""#);
    federation_tests::eventually("it has counted them all", || {
        controller.try_metric(&series) == Some(volumes)
    });
    until_quiet(&controller)?;
    let added = controller.peak_memory() - without;

    let reconciles = || controller.metric("reconciles_total");
    let before = (reconciles(), controller.cpu_time());
    in_parallel(WIDTH, &nodes, |node| {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time(now())});
        set_status(node, json!({"conditions": [ready]}));
    });
    until_quiet(&controller)?;
    ensure!(reconciles() == before.0, "a heartbeat caused a reconcile");
    Ok(figures([
        ("kinds_without_mib", without),
        ("kinds_added_mib", added),
        (
            "heartbeat_cpu_ms",
            (controller.cpu_time() - before.1) * 1000.0 / count as f64,
        ),
    ]))
}
