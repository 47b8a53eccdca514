use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cluster::RateLists;
use super::kind::custom_resource;
use super::policy::GroupPolicy;
use super::resources::ResourceList;
use super::schema;
use super::term::{Hours, Term};

custom_resource! {
    /// What a federation may know of its Cluster. Only the controller writes it.
    ClusterView { status: ClusterViewStatus }, "clusterviews", NamespaceResourceScope
}

/// What the site lends, and how much of it is free.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterViewStatus {
    /// The site's name.
    pub site: String,
    /// The API server that kubeconfigs name.
    pub server: String,
    /// Set if the site has not given that address, and members may be unable to reach it. It says what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_warning: Option<String>,
    /// Its CA, in base64. Absent if its certificate is a public one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_authority_data: Option<String>,
    /// The cap on the sum of all groups' quotas.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub budget: Option<ResourceList>,
    /// The sum of what all groups are charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub allocated: Option<ResourceList>,
    /// What a request with no dates could get of each budgeted resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub free: Option<ResourceList>,
    /// What is free, from now on. Each step lasts until the next, and there are at most 64.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calendar: Vec<CalendarStep>,
    /// The notice before pods are evicted. Without one, no hardware is free for a date until it is given back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reclaim_after: Option<String>,
    /// What each group's spare pods may have, unless the site gives a group something else by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub spare: Option<ResourceList>,
    /// The most group namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_groups: Option<u32>,
    /// How many group namespaces count against that, parked ones included.
    pub groups: u32,
    /// What the name of a new group must start with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_prefix: Option<String>,
    /// The federation's term.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::copy")]
    pub term: Option<Term>,
    /// The zone of all windows, and of the days in every from and until.
    pub time_zone: String,
    /// The hours that count against the federation's term.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours_used: Option<Hours>,
    /// Likewise the service units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_used: Option<f64>,
    /// By the month from which they hold: the service units for one hour of each resource or kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::copy")]
    pub rates: Option<RateLists>,
    /// The policy of every group: what the site wrote, and the built-in quota, requests, pod security and access where it wrote none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::copy")]
    pub group_defaults: Option<GroupPolicy>,
    /// How people log in, if they can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,
}

/// A time in which what is free does not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CalendarStep {
    /// Its start. That of the first is in the past.
    pub from: Time,
    /// Of each budgeted resource.
    #[schemars(with = "BTreeMap<String, String>")]
    pub free: ResourceList,
}

/// The site's OpenID Connect settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Login {
    /// The issuer.
    pub issuer_url: String,
    /// The public client to log in with.
    pub client_id: String,
    /// Scopes to ask for besides openid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
}
