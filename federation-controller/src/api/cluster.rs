use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::custom_resource;
use super::policy::GroupPolicy;
use super::resources::ResourceList;
use super::term::{Hours, Term};

custom_resource! {
    /// One federation's tenancy at this site. Its system namespace has the same name.
    Cluster { spec: ClusterSpec, status: ClusterStatus }, "clusters", ClusterResourceScope
}

/// By the month from which they hold, such as 2027-01: the units for one hour of each resource, or of a kind of it.
pub type RateLists = BTreeMap<String, ResourceList>;

/// What the site lends to the federation. Every field is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSpec {
    /// Output: the system namespace, first written when the federation's token works.
    #[serde(rename = "Namespace", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Output: "slate" unless already set.
    #[serde(rename = "Organization", skip_serializing_if = "Option::is_none")]
    pub organization: Option<String>,
    /// A cap on the sum of all groups' quotas. Takes any resource that a ResourceQuota counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<ResourceList>,
    /// The most group namespaces, counting parked and terminating ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = i32::MAX))]
    pub max_groups: Option<u32>,
    /// What the name of a new group must start with; "" for any name. Unless set, the Cluster's name and a dash, or slate-group-.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 62), regex(pattern = "^([a-z0-9][-a-z0-9]*)?$"))]
    pub namespace_prefix: Option<String>,
    /// The system namespace's quota, outside the budget. Unless set, 4 CPUs, 8Gi and 20 pods; {} means none.
    /// A budgeted device, storage, load balancer or node port is 0 unless it is named here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_quota: Option<ResourceList>,
    /// The policy of every group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_defaults: Option<GroupPolicy>,
    /// Policies by group name. They beat groupDefaults and the group's ClusterNS.
    /// Under the Cluster's own name, podSecurity and allow are the system namespace's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 2000))]
    pub groups: Option<BTreeMap<String, GroupPolicy>>,
    /// Takes away the federation's access and refuses new pods in all its namespaces. Deletes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<bool>,
    /// When the loan starts and ends, for the whole federation and its system namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub term: Option<Term>,
    /// The zone of all windows, and of the days in every from and until: an IANA name such as America/Chicago. UTC unless set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// By the month from which they hold ("2027-01"): the service units for one hour of a core, a GiB or a device.
    /// A rate for a model or a StorageClass, as in nvidia.com/gpu@NVIDIA-H100-80GB-HBM3, beats its resource's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 120))]
    pub rates: Option<RateLists>,
    /// Grants are cut to fit the budget, and pods beyond a grant are evicted after this notice: 0s to 720h.
    /// Unless set, a lower budget cuts nothing and no pod is evicted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$|^[0-9]{1,6}[.][0-9]{1,6}[hm]$') && self != '' && duration(self) <= duration('720h')",
        "message": "must be from 0s to 720h, in h, m and s: write a day as 24h",
    }]))]
    pub reclaim_after: Option<String>,
    /// Delete (the default): namespaces go with their owners. Retain: they are parked with their data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The life of a group's token, in h, m and s. 168h unless set; 10m at least.
    #[serde(rename = "credentialTTL", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^([0-9]{1,6}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$|^[0-9]{1,6}[.][0-9]{1,6}[hm]$') && self != '' && duration(self) >= duration('10m') && duration(self) <= duration('87600h')",
        "message": "must be from 10m to 87600h, in h, m and s: write a week as 168h",
    }]))]
    pub credential_ttl: Option<String>,
    /// Raising this replaces the federation's token and its groups' tokens, and kills the old ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub credentials_revision: Option<i64>,
    /// Pins this federation to a shard.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = i32::MAX))]
    pub shard: Option<u32>,
}

impl ClusterSpec {
    /// The organization of the federation and its groups.
    pub fn organization(&self) -> &str {
        self.organization
            .as_deref()
            .filter(|name| !name.is_empty())
            .unwrap_or("slate")
    }

    /// Its own term, and those of its policies.
    pub(crate) fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let named = self.groups.iter_mut().flat_map(BTreeMap::values_mut);
        let policies = self.group_defaults.iter_mut().chain(named);
        let of_policies = policies.filter_map(|policy| policy.term.as_mut());
        self.term.iter_mut().chain(of_policies)
    }

    /// Every list that can name a DeviceClass.
    pub(crate) fn device_lists(&mut self) -> impl Iterator<Item = &mut ResourceList> {
        let policies = self
            .group_defaults
            .iter_mut()
            .chain(self.groups.iter_mut().flat_map(BTreeMap::values_mut));
        let of_policies = policies.flat_map(|policy| {
            [
                policy.quota.as_mut(),
                policy.outside_term.as_mut(),
                policy.term.as_mut().and_then(|term| term.hours.as_mut()),
            ]
        });
        let hours = self.term.as_mut().and_then(|term| term.hours.as_mut());
        [self.budget.as_mut(), self.system_quota.as_mut(), hours]
            .into_iter()
            .chain(of_policies)
            .flatten()
    }
}

/// What happens to a namespace when its owner is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Retain,
}

/// Where the federation stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The generation that the conditions describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready; InTerm where a term applies; and Metered while hours cannot be recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many group namespaces there are, not counting parked ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<u32>,
    /// How many group namespaces are parked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked_groups: Option<u32>,
    /// The sum of what all groups are charged: of every budgeted resource, and of at most 64 others.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub allocated: Option<ResourceList>,
    /// Allocation against budget in one line, for kubectl get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Under a term: the hours that count against it, as of the last hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours_used: Option<Hours>,
    /// Likewise the service units, where there are rates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_used: Option<f64>,
    /// True if the controller runs without rights on pods, and so counts no hours and evicts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage_disabled: Option<bool>,
    /// When the federation's token was last revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_revoked_at: Option<Time>,
    /// Grants and cuts in progress. Only the controller reads this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reservations: Option<Reservations>,
    /// The shard that works this federation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<u32>,
    /// The shard that this federation is being handed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_shard: Option<u32>,
}

/// Grants and cuts that are decided, and may not show on their namespaces yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
// Or the API server would track who owns each entry, at every write.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
#[non_exhaustive]
pub struct Reservations {
    /// Changes with every write of the list, so that a replica notices another's.
    #[serde(default)]
    pub stamp: i64,
    /// What is set aside, by group.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, BTreeMap<String, String>>")]
    pub groups: BTreeMap<String, ResourceList>,
    /// For those of them that have dates, the booking in JSON.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bookings: BTreeMap<String, String>,
    /// For those of them that are cut, the grant and its cap in JSON.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub granted: BTreeMap<String, String>,
}
