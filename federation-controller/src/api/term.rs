use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantity::Quantity;
use super::resources::ResourceList;
use super::schema;

/// Hours by bare resource name: cores, GiB or devices, times hours.
pub type Hours = BTreeMap<String, f64>;

/// Inside the program, service units go by this name beside the hours. They run out in the same way.
pub const UNITS: &str = "units";

/// When a loan starts, and when it ends: on a date, or when its hours are spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = schema::term_rules()))]
#[non_exhaustive]
pub struct Term {
    /// The first day (2027-02-01) in the Cluster's timeZone, or an RFC 3339 time. Until then the hardware is booked, and no pod can start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub from: Option<String>,
    /// The last day (2027-06-30) in the Cluster's timeZone, or an RFC 3339 time. After it no pod can start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub until: Option<String>,
    /// Cores, GiB or devices, times hours: of cpu, memory, or a resource such as nvidia.com/gpu.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours: Option<ResourceList>,
    /// Service units: the sum of all hours times the Cluster's rates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<Quantity>,
    /// The first day whose use counts, in UTC (2027-01-01), or an RFC 3339 time. Unless set, all that is recorded does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::day_or_time")]
    pub count_from: Option<String>,
    /// The hours and units count anew from the start of each month, quarter or year, in UTC. Nothing is carried over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew: Option<Renewal>,
    /// A resource that any of these windows is about is lent only inside those that are about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16))]
    pub open: Option<Vec<Window>>,
    /// Nothing that these windows are about is lent inside them, and the groups keep their bookings. Only the site sets this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub closed: Option<Vec<Window>>,
}

impl Term {
    /// The resources that its windows name.
    pub(crate) fn window_resources(&mut self) -> impl Iterator<Item = &mut String> {
        let windows = self.open.iter_mut().chain(&mut self.closed).flatten();
        windows.flat_map(|window| window.resources.iter_mut().flatten())
    }
}

/// How often a term's hours count anew.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Renewal {
    Monthly,
    Quarterly,
    Yearly,
}

/// The moments that meet all that is set here. Days and times are those of the Cluster's timeZone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Window {
    /// The first day (2027-03-02), or an RFC 3339 time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::window_date")]
    pub from: Option<String>,
    /// The last day, or an RFC 3339 time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::window_date")]
    pub until: Option<String>,
    /// The days on which it starts, such as Mon, monday or Mon-Fri. Every day unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::weekdays")]
    pub days: Option<Vec<String>>,
    /// The time of day at which it starts, in quotes: "18:00". It is 00:00 unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::time_of_day")]
    pub start: Option<String>,
    /// The time of day at which it ends, on the next day if that is not after the start. It is 24:00 unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::time_of_day")]
    pub end: Option<String>,
    /// What it is about, such as nvidia.com/gpu. Unless set, that is pods and all that they request.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8), inner(length(max = 317)))]
    pub resources: Option<Vec<String>>,
    /// What the groups are told of a closure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub reason: Option<String>,
}
