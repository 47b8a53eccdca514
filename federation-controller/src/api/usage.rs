use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::custom_resource;
use super::term::Hours;

custom_resource! {
    /// What the pods and volumes of one namespace used in one month. The controller derives it from UsageRecords.
    GroupUsage { status: GroupUsageStatus }, "groupusages", NamespaceResourceScope
}

/// The record. Days and months are those of UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GroupUsageStatus {
    /// The site's name when this was last written.
    pub site: String,
    /// The federation.
    pub federation: String,
    /// The namespace: a group's, or the system namespace.
    pub group: String,
    /// Such as 2027-01.
    pub month: String,
    /// Hours by day and resource: cores, GiB or devices, times hours.
    // Atomic, or `managedFields` would repeat every key and double the record.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub hours: BTreeMap<String, Hours>,
    /// The parts of those that are of a model or a StorageClass, as RESOURCE@KIND.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub hours_by_kind: BTreeMap<String, Hours>,
    /// Likewise those of spare pods, which count against no term.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub spare_hours: BTreeMap<String, Hours>,
    /// All without rounding: cores, bytes or devices, times milliseconds, as whole numbers. Spare use is under spare:NAME.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub exact: BTreeMap<String, BTreeMap<String, String>>,
    /// Use after this time is not in the record yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete_until: Option<Time>,
    /// How many pods were running at that time.
    pub running_pods: u32,
    /// How many volumes were bound at that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_volumes: Option<u32>,
    /// From when the site has recorded storage and models. A record of an earlier release has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kinds_since: Option<Time>,
    /// When nothing was watching. A pod that was deleted in a gap is not counted, or not to its end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

/// A time in which use may have gone unrecorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    /// Its start.
    pub from: Time,
    /// Its end.
    pub to: Time,
}
