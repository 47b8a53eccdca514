use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// Where a namespace's tenants may run, and what they may name. The entry "*" allows anything in any list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Allow {
    /// The labels of the nodes that are lent. Every pod's nodeSelector must have them all. Unless set, every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::node_labels")]
    pub nodes: Option<BTreeMap<String, String>>,
    /// The keys of the taints that pods may tolerate, besides those that Kubernetes adds and those in the domain of a
    /// device that the pod asks for. "*" also lets a pod name its node.
    /// ResourceClaims may tolerate only these keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::qualified_names")]
    pub tolerations: Option<Vec<String>>,
    /// The highest priority that a pod may have. Unless set, that of the cluster's default class, or else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub max_priority: Option<i32>,
    /// The StorageClasses that claims may have. Unless set, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_names")]
    pub storage_classes: Option<Vec<String>>,
    /// Where images may come from: a registry's host, with or without a path. A short image name means docker.io. Unless set, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::registries")]
    pub registries: Option<Vec<String>>,
    /// The IngressClasses that Ingresses may have. Unless set, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::ingress_classes")]
    pub ingress_classes: Option<Vec<String>>,
    /// The hosts of Ingresses and routes, each with its subdomains. {group} stands for the namespace's name. Unless set, none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::hosts")]
    pub hosts: Option<Vec<String>>,
    /// The addresses or CIDR ranges that Services may have as externalIPs or loadBalancerIP, and Gateways as addresses. Unless set, none.
    #[serde(rename = "externalIPs", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::addresses")]
    pub external_ips: Option<Vec<String>>,
    /// Types of volume, such as nfs, besides those of the pod security level restricted. With podSecurity: privileged, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::volume_types")]
    pub volume_types: Option<Vec<String>>,
    /// Extended resources and DeviceClasses that need no quota. Others are allowed only if the site's budget or quota names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::qualified_names")]
    pub devices: Option<Vec<String>>,
    /// The RuntimeClasses that pods may have. Unless set, none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_names")]
    pub runtime_classes: Option<Vec<String>>,
    /// The VolumeAttributesClasses that claims may have. Unless set, none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_names")]
    pub volume_attributes_classes: Option<Vec<String>>,
    /// Whether a pod's affinity or anti-affinity may name other namespaces, and so keep their pods off nodes. Unless set, it may not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross_namespace_affinity: Option<bool>,
}
