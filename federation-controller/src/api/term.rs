use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resources::ResourceList;
use super::schema;

/// Hours by bare resource name: cores, GiB or devices, times hours.
pub type Hours = BTreeMap<String, f64>;

/// When a loan starts, and when it ends: on a date, or when its hours are spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = schema::term_rules()))]
#[non_exhaustive]
pub struct Term {
    /// The first day, in UTC (2027-02-01), or an RFC 3339 time. Until then the hardware is booked, and no pod can start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub from: Option<String>,
    /// The last day, in UTC (2027-06-30), or an RFC 3339 time. After it no pod can start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub until: Option<String>,
    /// Cores, GiB or devices, times hours: of cpu, memory, or a resource such as nvidia.com/gpu.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<ResourceList>,
    /// The first day whose use counts, in UTC (2027-01-01), or an RFC 3339 time. Unless set, all that is recorded does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub count_from: Option<String>,
}
