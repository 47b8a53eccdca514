use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::custom_resource;
use super::usage::Gap;

custom_resource! {
    /// The true record of what one namespace used in one month, from which its GroupUsage is derived. It is in no
    /// namespace and has no status, so that it outlasts a deletion and a restore. Only the controller writes it.
    UsageRecord { spec: UsageRecordSpec }, "usagerecords", ClusterResourceScope
}

/// By resource, whole numbers with spaces between them: cores, bytes or devices, times milliseconds.
// The API server takes many times longer over as many fields.
pub type Series = BTreeMap<String, String>;

/// Days and months are those of UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct UsageRecordSpec {
    /// The site's name when this was last written.
    pub site: String,
    /// The federation.
    pub federation: String,
    /// The namespace: a group's, or the system namespace.
    pub group: String,
    /// Such as 2027-01.
    pub month: String,
    /// By resource, a number for each day: cores, bytes or devices, times milliseconds.
    pub days: Series,
    /// By each time at which a term's countFrom divides a day: what was used from then until the end of that day.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub part_days: BTreeMap<String, Series>,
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
    /// When use may have gone unrecorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// In a namespace's latest record: the months that have records of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closed_months: Vec<String>,
    /// By resource, the total of each of those months.
    #[serde(skip_serializing_if = "Series::is_empty")]
    pub closed_totals: Series,
    /// The UID of the GroupUsage of release 0.6 that this was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
}
