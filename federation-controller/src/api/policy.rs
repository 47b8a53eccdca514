use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::allow::Allow;
use super::resources::ResourceList;
use super::schema;
use super::term::Term;

/// What the site allows a group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupPolicy {
    /// In groupDefaults, replaces the built-in quota (32 CPUs, 128Gi, 200 pods); {} means none. By name, fixes the keys that it lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<ResourceList>,
    /// What pods of the PriorityClass federation-spare may have beyond the quota, until another pod needs it: cpu, memory,
    /// pods (200 unless set) and extended resources. By name it beats that of groupDefaults key by key; {} means none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare: Option<ResourceList>,
    /// Requests for containers that set none, laid over cpu: 100m and memory: 128Mi; {} means none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_requests: Option<ResourceList>,
    /// The pod security level to enforce. Unless set it is baseline, or restricted where the API server or the namespace has that already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_security: Option<PodSecurity>,
    /// Unless set, other groups' pods can connect only to published ports. With true, only pods of the group's and the
    /// system namespace can connect; with false, all. Needs a CNI that enforces NetworkPolicy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolate_network: Option<bool>,
    /// Who may connect too. A namespace's name lets its pods in. An address or a CIDR range lets in what comes from no pod,
    /// such as a cloud's load balancer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::peers")]
    pub allow_from: Option<Vec<String>>,
    /// Labels that the namespace has from its creation. Those of groupDefaults cover the system namespace too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::namespace_labels")]
    pub namespace_labels: Option<BTreeMap<String, String>>,
    /// Annotations that the namespace has from its creation. Those of groupDefaults cover the system namespace too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::namespace_annotations")]
    pub namespace_annotations: Option<BTreeMap<String, String>>,
    /// Nodes, priority, devices, volumes, classes, registries and addresses, enforced by the API server.
    /// That of groupDefaults covers the system namespace too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<Allow>,
    /// The PriorityClass of pods that name none. It is filled in where the cluster has MutatingAdmissionPolicies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_name")]
    pub default_priority_class: Option<String>,
    /// What the group's kubeconfig can do: None (there is no kubeconfig), View (the default), Edit, or Admin, which
    /// adds Roles, RoleBindings and NetworkPolicies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// The most that one of the group's members can do: None, View, Edit or Admin. Unless set, the same as access.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_access: Option<Access>,
    /// When each group's loan starts and ends. By name it beats that of groupDefaults key by key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub term: Option<Term>,
    /// What a group may have before and after its term, to move its data: such as cpu: 1, memory: 2Gi. pods is 1 unless set.
    /// By name it beats that of groupDefaults key by key; {} means nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside_term: Option<ResourceList>,
    /// Takes away all access to the group's namespace and refuses new pods. Deletes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<bool>,
}

/// A level of the Pod Security Standards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PodSecurity {
    Privileged,
    Baseline,
    Restricted,
}

impl PodSecurity {
    /// The level as a namespace label spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

/// What a group's kubeconfig, or a member, can do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Access {
    None,
    View,
    Edit,
    Admin,
}
