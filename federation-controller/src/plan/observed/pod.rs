//! What a pod asks for.

use serde_json::Value;

use super::json::{items, resources};
use crate::api::Resources;

/// A pod spec's containers of all three kinds.
pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|kind| items(&spec[kind]))
}

/// The requests that the scheduler reckons for a pod spec, by bare name. In a template a limit stands for a missing request.
pub fn pod_requests(spec: &Value) -> Resources {
    total(spec, "requests", |container| {
        let mut requests = resources(&container["resources"]["limits"]);
        requests.append(&mut resources(&container["resources"]["requests"]));
        requests
    })
}

/// The same for a pod that exists. While it is being resized it holds the larger of its old and new requests.
pub fn held_requests(pod: &Value) -> Resources {
    let status = &pod["status"];
    let is_infeasible = status["resize"] == "Infeasible"
        || items(&status["conditions"])
            .any(|condition| condition["type"] == "PodResizePending" && condition["reason"] == "Infeasible");
    total(&pod["spec"], "requests", |container| {
        let mut requests = resources(&container["resources"]["requests"]);
        let mut actual = container_statuses(status).filter(|actual| actual["name"] == container["name"]);
        let mut actual = actual.next().map(|actual| resources(&actual["resources"]["requests"])).unwrap_or_default();
        if is_infeasible {
            requests.append(&mut actual);
        }
        requests.raise_to(&actual);
        requests
    })
}

pub fn pod_limits(spec: &Value) -> Resources {
    total(spec, "limits", |container| resources(&container["resources"]["limits"]))
}

pub fn container_statuses(status: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|kind| items(&status[kind]))
}

pub fn has_ended(status: &Value) -> bool {
    status["phase"] == "Succeeded" || status["phase"] == "Failed"
}

fn total(spec: &Value, field: &str, of: impl Fn(&Value) -> Resources) -> Resources {
    // Sidecars run beside all that starts after them. Other init containers run one at a time.
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in items(&spec["initContainers"]) {
        let mut meanwhile = of(container);
        meanwhile.add(&running);
        peak.raise_to(&meanwhile);
        if container["restartPolicy"] == "Always" {
            running = meanwhile;
        }
    }
    items(&spec["containers"]).for_each(|container| running.add(&of(container)));
    peak.raise_to(&running);
    peak.append(&mut resources(&spec["resources"][field]));
    peak.add(&resources(&spec["overhead"]));
    peak
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn init_containers_sidecars_and_overhead_count_as_the_scheduler_counts_them() {
        let cpus = |count: &str| json!({"resources": {"requests": {"cpu": count}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        let total = |init: Value| {
            let spec =
                json!({"initContainers": init, "containers": [cpus("2"), cpus("1")], "overhead": {"cpu": "100m"}});
            pod_requests(&spec).amount("cpu").to_string()
        };
        assert_eq!(
            [total(json!([])), total(json!([cpus("5"), sidecar])), total(json!([sidecar, cpus("5")]))],
            ["3100m", "5100m", "6100m"]
        );
        assert_eq!(total(json!([sidecar])), "4100m");
    }
}
