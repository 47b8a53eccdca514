//! The fields of tenants' objects that `check` reads. A template is an [`Object`] too.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodAffinityTerm, Toleration, WeightedPodAffinityTerm};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::object::{Items, Object};
use crate::plan::observed::Requirements;

/// The types of volume that every namespace may have.
const ORDINARY_VOLUMES: [&str; 6] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "persistentVolumeClaim",
    "secret",
];

/// The vendors' container runtimes give a container the devices that these name, whatever the pod has asked for.
const DEVICE_VARIABLES: [&str; 6] = [
    "NVIDIA_VISIBLE_DEVICES",
    "NVIDIA_IMEX_CHANNELS",
    "NVIDIA_MIG_CONFIG_DEVICES",
    "NVIDIA_MIG_MONITOR_DEVICES",
    "AMD_VISIBLE_DEVICES",
    "HABANA_VISIBLE_DEVICES",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct PodSpec<'a> {
    init_containers: Items<'a, Container<'a>>,
    containers: Items<'a, Container<'a>>,
    ephemeral_containers: Items<'a, Container<'a>>,
    pub volumes: Items<'a, Volume>,
    pub tolerations: Items<'a, Toleration>,
    pub node_name: String,
    pub node_selector: BTreeMap<String, String>,
    pub runtime_class_name: Option<String>,
    pub priority_class_name: Option<String>,
    pub priority: Option<i32>,
    host_network: bool,
    affinity: Affinity<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Affinity<'a> {
    pod_affinity: AffinityTerms<'a>,
    pod_anti_affinity: AffinityTerms<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct AffinityTerms<'a> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Items<'a, PodAffinityTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Items<'a, WeightedPodAffinityTerm>,
}

impl AffinityTerms<'_> {
    fn reach_past(&self, own: &str) -> bool {
        let preferred = self.preferred.iter().map(|term| term.pod_affinity_term);
        self.required.iter().chain(preferred).any(|term| {
            let names_others = term.namespaces.iter().flatten().any(|name| name != own);
            let selects_others = term.namespace_selector.is_some_and(|selector| {
                let labels = selector.match_labels.unwrap_or_default();
                labels
                    .get("kubernetes.io/metadata.name")
                    .is_none_or(|name| name != own)
            });
            names_others || selects_others
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Container<'a> {
    image: Option<String>,
    ports: Items<'a, ContainerPort>,
    env: Items<'a, Variable>,
    liveness_probe: Handler,
    readiness_probe: Handler,
    startup_probe: Handler,
    lifecycle: Lifecycle,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lifecycle {
    post_start: Handler,
    pre_stop: Handler,
}

/// A probe or a hook.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Handler {
    http_get: Host,
    tcp_socket: Host,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    name: String,
    value: String,
    value_from: Option<IgnoredAny>,
}

impl Variable {
    fn takes_devices(&self) -> bool {
        let is_harmless = self.value_from.is_none() && ["", "none", "void"].contains(&&*self.value);
        DEVICE_VARIABLES.contains(&&*self.name) && !is_harmless
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContainerPort {
    host_port: Option<u16>,
}

#[derive(Deserialize)]
pub struct Volume {
    image: Option<ImageVolume>,
    pub ephemeral: Option<EphemeralVolume>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(rename = "projected")]
    _projected: Option<IgnoredAny>,
    /// Its one other field is named after its type.
    #[serde(flatten)]
    source: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct ImageVolume {
    reference: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EphemeralVolume {
    pub volume_claim_template: Option<Object>,
}

impl<'a> PodSpec<'a> {
    fn containers(&self) -> impl Iterator<Item = Container<'a>> {
        self.init_containers
            .iter()
            .chain(self.containers.iter())
            .chain(self.ephemeral_containers.iter())
    }

    pub fn images(&self) -> impl Iterator<Item = String> {
        let of_volumes = self
            .volumes
            .iter()
            .filter_map(|volume| volume.image?.reference);
        self.containers()
            .filter_map(|container| container.image)
            .chain(of_volumes)
    }

    /// The name of the first variable by which a container takes devices.
    pub fn device_variable(&self) -> Option<String> {
        self.containers()
            .find_map(|container| container.env.iter().find(Variable::takes_devices))
            .map(|variable| variable.name)
    }

    /// Whether its affinity or anti-affinity is about pods of other namespaces than this one.
    pub fn has_affinity_past(&self, namespace: &str) -> bool {
        self.affinity.pod_affinity.reach_past(namespace)
            || self.affinity.pod_anti_affinity.reach_past(namespace)
    }

    /// Whether a probe or a hook has the kubelet connect to a host that the pod names.
    pub fn probes_a_host(&self) -> bool {
        let mut handlers = self.containers().flat_map(|container| {
            [
                container.liveness_probe,
                container.readiness_probe,
                container.startup_probe,
                container.lifecycle.post_start,
                container.lifecycle.pre_stop,
            ]
        });
        handlers.any(|handler| handler.http_get.host.is_some() || handler.tcp_socket.host.is_some())
    }

    /// Those that need an exception.
    pub fn volume_types(&self) -> impl Iterator<Item = String> {
        let types = self
            .volumes
            .iter()
            .flat_map(|volume| volume.source.into_keys());
        types.filter(|type_| !ORDINARY_VOLUMES.contains(&type_.as_str()))
    }

    pub fn has_host_port(&self) -> bool {
        !self.host_network
            && self
                .containers()
                .any(|container| container.ports.iter().any(|port| port.host_port > Some(0)))
    }
}

/// The key of the first annotation by which a pod takes devices through the Container Device Interface.
pub fn device_annotation(pod: &Object) -> Option<&String> {
    let annotations = pod.metadata.annotations.as_ref()?;
    annotations.keys().find(|key| key.contains("cdi.k8s.io/"))
}

/// Whether a pod's `nodeName` is its author's choice. Binding it to a node leaves no trace in `managedFields`.
pub fn names_its_node(pod: &Object) -> bool {
    #[derive(Default, Deserialize)]
    struct Pod {
        metadata: Metadata,
    }
    #[derive(Default, Deserialize)]
    struct Metadata {
        #[serde(default, rename = "managedFields")]
        managed_fields: Vec<Manager>,
    }
    #[derive(Deserialize)]
    struct Manager {
        #[serde(default, rename = "fieldsV1")]
        fields: Managed,
    }
    #[derive(Default, Deserialize)]
    struct Managed {
        #[serde(rename = "f:spec")]
        spec: Option<Box<Self>>,
        #[serde(rename = "f:nodeName")]
        node_name: Option<IgnoredAny>,
    }
    let managers = pod.decode::<Pod>().metadata.managed_fields;
    managers
        .into_iter()
        .filter_map(|manager| manager.fields.spec)
        .any(|spec| spec.node_name.is_some())
}

/// The spec of whatever has a template, and of a CronJob.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct WorkloadSpec<'a> {
    pub replicas: Option<u64>,
    pub parallelism: Option<u64>,
    pub template: Option<Object>,
    pub job_template: Option<Object>,
    pub volume_claim_templates: Items<'a, Object>,
}

/// Of any kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Status<'a> {
    phase: String,
    conditions: Items<'a, Condition>,
    pub desired_number_scheduled: Option<u64>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
}

impl Status<'_> {
    /// A pod or a Job that has ended is never made again.
    pub fn is_over(&self) -> bool {
        let is_end = |condition: Condition| {
            ["Complete", "Failed"].contains(&&*condition.type_) && condition.status == "True"
        };
        ["Succeeded", "Failed"].contains(&&*self.phase) || self.conditions.iter().any(is_end)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeClaimSpec {
    storage_class_name: Option<String>,
    pub volume_attributes_class_name: Option<String>,
    pub resources: Requirements,
}

/// The annotation is the older spelling, and still wins.
pub fn storage_classes(claim: &Object) -> impl Iterator<Item = String> {
    let annotated = claim
        .annotation("volume.beta.kubernetes.io/storage-class")
        .map(Into::into);
    annotated
        .into_iter()
        .chain(claim.spec::<VolumeClaimSpec>().storage_class_name)
}

/// The spec of an Ingress, or of any of Gateway API's kinds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct RoutingSpec<'a> {
    pub ingress_class_name: Option<String>,
    pub default_backend: Option<IgnoredAny>,
    pub rules: Items<'a, Host>,
    pub hostnames: Items<'a, String>,
    pub listeners: Items<'a, Host>,
    pub addresses: Items<'a, GatewayAddress>,
    parent_refs: Items<'a, Parent>,
}

#[derive(Deserialize)]
struct Parent {
    group: Option<String>,
    kind: Option<String>,
    namespace: Option<String>,
}

impl RoutingSpec<'_> {
    /// Whether it has parents, and each is a Service of this namespace.
    pub fn is_mesh_route(&self, namespace: &str) -> bool {
        let is_own_service = |parent: Parent| {
            matches!(parent.group.as_deref(), Some("" | "core"))
                && parent.kind.as_deref() == Some("Service")
                && parent.namespace.is_none_or(|home| home == namespace)
        };
        !self.parent_refs.is_empty() && self.parent_refs.iter().all(is_own_service)
    }
}

#[derive(Deserialize)]
pub struct GatewayAddress {
    pub value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Host {
    #[serde(alias = "hostname")]
    pub host: Option<String>,
    pub protocol: String,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct IngressTls<'a> {
    pub tls: Items<'a, Certificate>,
}

#[derive(Deserialize)]
pub struct Certificate {
    pub hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkPolicySpec {
    pub policy_types: Vec<String>,
}
