use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// Where a namespace's tenants may run, and what they may name. An absent key allows anything, and an empty list nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Allow {
    /// The labels of the nodes that are lent. Every pod's nodeSelector must have them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::node_labels")]
    pub nodes: Option<BTreeMap<String, String>>,
    /// The keys of the taints that pods may tolerate. No toleration is added for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::taint_keys")]
    pub tolerations: Option<Vec<String>>,
    /// The highest priority that a pod may have. The site's pods preempt a tenant's only if theirs is higher.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub max_priority: Option<i32>,
    /// The StorageClasses that claims may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_names")]
    pub storage_classes: Option<Vec<String>>,
    /// Where images may come from: a registry's host, with or without a path. A short image name means docker.io.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::registries")]
    pub registries: Option<Vec<String>>,
    /// The IngressClasses that Ingresses may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::class_names")]
    pub ingress_classes: Option<Vec<String>>,
    /// The hosts of Ingresses, each with its subdomains. {group} stands for the namespace's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::hosts")]
    pub hosts: Option<Vec<String>>,
    /// The addresses or CIDR ranges that Services may have as externalIPs or loadBalancerIP.
    #[serde(rename = "externalIPs", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::addresses")]
    pub external_ips: Option<Vec<String>>,
}
