//! A pod: what it asks for, and when it ran.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::writes::Writes;
use crate::api::Resources;
use crate::api::names::SPARE_CLASS;
use crate::object::Items;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod<'a> {
    #[serde(borrow)]
    metadata: Writes<'a>,
    #[serde(borrow)]
    pub spec: PodResources<'a>,
    #[serde(borrow)]
    status: Status<'a>,
}

/// What a pod's spec, or a template's, takes of a node.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodResources<'a> {
    #[serde(borrow)]
    init_containers: Items<'a, Container>,
    #[serde(borrow)]
    containers: Items<'a, Container>,
    resources: Requirements,
    overhead: Resources,
    pub termination_grace_period_seconds: Option<i64>,
    pub node_name: String,
    priority_class_name: String,
    pub priority: i32,
    #[serde(borrow)]
    resource_claims: Items<'a, ClaimReference>,
}

/// One from a template has its name in the status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimReference {
    resource_claim_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_policy: Option<String>,
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    phase: String,
    start_time: Option<Timestamp>,
    /// Before Kubernetes 1.33, in place of a condition.
    resize: String,
    #[serde(borrow)]
    conditions: Items<'a, Condition>,
    #[serde(borrow)]
    init_container_statuses: Items<'a, ContainerStatus>,
    #[serde(borrow)]
    container_statuses: Items<'a, ContainerStatus>,
    #[serde(borrow)]
    resource_claim_statuses: Items<'a, ClaimReference>,
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    reason: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    state: ContainerState,
    resources: Requirements,
    allocated_resources: Resources,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    terminated: Option<Termination>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Termination {
    finished_at: Option<Timestamp>,
}

impl PodResources<'_> {
    /// The requests that the scheduler reckons, by bare name. In a template a limit stands for a missing request.
    pub fn requests(&self, defaults: &Resources) -> Resources {
        self.total(&self.resources.requests, |mut container| {
            let mut requests = defaults.clone();
            requests.append(&mut container.resources.limits);
            requests.append(&mut container.resources.requests);
            requests
        })
    }

    pub fn limits(&self) -> Resources {
        self.total(&self.resources.limits, |container| {
            container.resources.limits
        })
    }

    pub fn is_spare(&self) -> bool {
        self.priority_class_name == SPARE_CLASS
    }

    pub fn has_claims(&self) -> bool {
        !self.resource_claims.is_empty()
    }

    pub fn has_container_without_limit(&self, resource: &str) -> bool {
        let mut containers = self.init_containers.iter().chain(self.containers.iter());
        containers.any(|container| !container.resources.limits.contains_key(resource))
    }

    fn total(&self, of_pod: &Resources, of: impl Fn(Container) -> Resources) -> Resources {
        // Sidecars run beside all that starts after them. Other init containers run one at a time.
        let mut running = Resources::default();
        let mut peak = Resources::default();
        for container in self.init_containers.iter() {
            let is_sidecar = container.restart_policy.as_deref() == Some("Always");
            let mut meanwhile = of(container);
            meanwhile.add(&running);
            peak.raise_to(&meanwhile);
            if is_sidecar {
                running = meanwhile;
            }
        }
        for container in self.containers.iter() {
            running.add(&of(container));
        }
        peak.raise_to(&running);
        peak.append(&mut of_pod.clone());
        peak.add(&self.overhead);
        peak
    }
}

impl Pod<'_> {
    /// By bare name. While it is being resized it holds the larger of its old and new amounts.
    pub fn held(&self) -> Requirements {
        let is_infeasible = self.status.resize == "Infeasible"
            || self
                .condition("PodResizePending")
                .is_some_and(|pending| pending.reason == "Infeasible");
        let larger = |mut asked: Resources, actual: Option<&Resources>| {
            let Some(actual) = actual else { return asked };
            if is_infeasible {
                asked.append(&mut actual.clone());
            }
            asked.raise_to(actual);
            asked
        };
        let actual = self.actual_resources();
        let asked = &self.spec.resources;
        let of_pod = &self.status.resources;
        let pod_level = |asked: &Resources, actual| {
            let mut amounts = larger(asked.clone(), Some(actual));
            amounts.retain(|name, _| asked.contains_key(name));
            amounts
        };
        Requirements {
            requests: self
                .spec
                .total(&pod_level(&asked.requests, &of_pod.requests), |container| {
                    larger(
                        container.resources.requests,
                        actual.get(&container.name).map(|actual| &actual.requests),
                    )
                }),
            limits: self
                .spec
                .total(&pod_level(&asked.limits, &of_pod.limits), |container| {
                    larger(
                        container.resources.limits,
                        actual.get(&container.name).map(|actual| &actual.limits),
                    )
                }),
        }
    }

    /// By container.
    fn actual_resources(&self) -> HashMap<String, Requirements> {
        let actual = |mut status: ContainerStatus| {
            status
                .resources
                .requests
                .raise_to(&status.allocated_resources);
            (status.name, status.resources)
        };
        self.container_statuses().map(actual).collect()
    }

    pub fn claim_names(&self) -> impl Iterator<Item = String> {
        let references = self
            .spec
            .resource_claims
            .iter()
            .chain(self.status.resource_claim_statuses.iter());
        references.filter_map(|reference| reference.resource_claim_name)
    }

    pub fn has_ended(&self) -> bool {
        ["Succeeded", "Failed"].contains(&self.status.phase.as_str())
    }

    /// By its node's clock.
    pub fn started_at(&self) -> Option<Timestamp> {
        self.status.start_time
    }

    /// By its node's clock, when the last container ended that says so.
    pub fn last_finish(&self) -> Option<Timestamp> {
        self.container_statuses()
            .filter_map(|status| self.finish_of(status))
            .max()
    }

    pub fn have_all_containers_finished(&self) -> bool {
        self.status
            .container_statuses
            .iter()
            .all(|status| self.finish_of(status).is_some())
    }

    /// A container that never began can say that it ended in 1970.
    fn finish_of(&self, status: ContainerStatus) -> Option<Timestamp> {
        status
            .state
            .terminated?
            .finished_at
            .filter(|&end| Some(end) >= self.status.start_time)
    }

    /// By the API server's clock, unless the pod named its own node.
    pub fn scheduled_at(&self) -> Option<Timestamp> {
        self.condition("PodScheduled")
            .filter(|scheduled| scheduled.status == "True")?
            .last_transition_time
    }

    /// By the API server's clock, when its status was last written.
    pub fn reported_at(&self) -> Option<Timestamp> {
        self.metadata.last_of_status()
    }

    fn condition(&self, type_: &str) -> Option<Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }

    fn container_statuses(&self) -> impl Iterator<Item = ContainerStatus> {
        self.status
            .init_container_statuses
            .iter()
            .chain(self.status.container_statuses.iter())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::Object;

    #[test]
    fn init_containers_sidecars_and_overhead_count_as_the_scheduler_counts_them() {
        let cpus = |count: &str| json!({"resources": {"requests": {"cpu": count}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        let total = |init: Value| {
            let spec = json!({"initContainers": init, "containers": [cpus("2"), cpus("1")], "overhead": {"cpu": "100m"}});
            let pod = Object::of(&json!({"spec": spec}));
            pod.decode::<Pod>()
                .spec
                .requests(&Resources::default())
                .amount("cpu")
                .to_string()
        };
        assert_eq!(
            [
                total(json!([])),
                total(json!([cpus("5"), sidecar])),
                total(json!([sidecar, cpus("5")]))
            ],
            ["3100m", "5100m", "6100m"]
        );
        assert_eq!(total(json!([sidecar])), "4100m");
    }

    #[test]
    fn a_pod_that_shrinks_holds_the_old_amounts_until_its_node_says_otherwise() {
        let sized = |size| json!([{"name": "a", "resources": {"requests": {"memory": size}, "limits": {"memory": size}}}]);
        let pod = json!({"spec": {"containers": sized("1Gi")}, "status": {"containerStatuses": sized("8Gi")}});
        let held = Object::of(&pod).decode::<Pod>().held();
        assert_eq!(
            [held.requests, held.limits].map(|amounts| amounts.amount("memory").as_bytes()),
            ["8Gi", "8Gi"]
        );
    }
}
