use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::custom_resource;
use super::members::Members;
use super::policy::Access;
use super::resources::ResourceList;
use super::term::{Hours, Term};

custom_resource! {
    /// One group of the federation in whose system namespace it stands. The group's namespace has the same name.
    ClusterNS { spec: ClusterNSSpec, status: ClusterNSStatus }, "clusternss", NamespaceResourceScope
}

/// What the federation asks for the group. Every field is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.term) || !has(self.term.closed)",
    "message": "only the site sets term.closed; say in term.open when the group needs its hardware",
}]))]
#[non_exhaustive]
pub struct ClusterNSSpec {
    /// Output: the group's namespace, first written when everything works.
    #[serde(rename = "Namespace", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Output: the Cluster's Organization.
    #[serde(rename = "Organization", skip_serializing_if = "Option::is_none")]
    pub organization: Option<String>,
    /// The quota asked for, laid key by key over the site's defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<ResourceList>,
    /// The federation's own limit on the group. It binds beside the site's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub term: Option<Term>,
    /// The most that the group's kubeconfig can do, if that is less than the site allows. With None there is no shared token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// People who work in the namespace under their own names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<Members>,
    /// Takes away the access of the group's kubeconfig, its members and the accounts in its namespace. Its pods go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended: Option<bool>,
    /// Raising this replaces the group's token and kills every old copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub credentials_revision: Option<i64>,
}

impl ClusterNSSpec {
    /// Every list that can name a DeviceClass.
    pub(crate) fn device_lists(&mut self) -> impl Iterator<Item = &mut ResourceList> {
        self.quota
            .iter_mut()
            .chain(self.term.as_mut().and_then(|term| term.hours.as_mut()))
    }
}

/// What the group has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterNSStatus {
    /// The generation that the conditions describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, and InTerm where a term applies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The quota that is in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub quota: Option<ResourceList>,
    /// The devices in that quota, in one line for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub devices: Option<String>,
    /// The first end of all its terms, as it is in force: the last day, or a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// Under a term with dates: what the budget holds for its pods, and for when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub booking: Option<BookingStatus>,
    /// What it asks for and does not have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<WaitingStatus>,
    /// While a notice runs: by resource, what its use has to fit, and by when.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notice: BTreeMap<String, NoticeStatus>,
    /// What its spare pods may have now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub spare: Option<ResourceList>,
    /// Under a term: the hours that the group has used, as of the last hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hours_used: Option<Hours>,
    /// Likewise the service units, where the site has rates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units_used: Option<f64>,
    /// What the group's kubeconfig can do now. That is less than spec.access where the site allows less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// If the group names members: the most that any of them can do now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_access: Option<Access>,
    /// The Secret, in this namespace, that holds the group's kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret: Option<String>,
    /// When the token in that kubeconfig expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_expiry: Option<Time>,
    /// Until when any token that the group was given works. After credentialTTL is lowered, that is later than credentialExpiry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_valid_until: Option<Time>,
    /// When the group's tokens were last revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials_revoked_at: Option<Time>,
}

/// Hardware that is a group's between two times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BookingStatus {
    /// Its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// The first instant after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// What pods may request meanwhile.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub quota: ResourceList,
}

/// A request that waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WaitingStatus {
    /// Why it waits.
    pub cause: WaitingCause,
    /// What is asked for, of the resources that wait.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub quota: ResourceList,
    /// The start that is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// The first instant after the dates that are asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// A hint: what was free for those dates, of each resource that did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub free: Option<ResourceList>,
    /// A hint, if the group has not started: the first start with which a term of the same length would have fitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fits_from: Option<Time>,
    /// When the hints were worked out. They are refreshed when the request changes, and otherwise at most hourly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Time>,
}

/// Budget: it does not fit. NewDates: they do not fit, and the old ones hold. MaxGroups: no new namespace is allowed.
/// Cut: the site has taken it back for now. Handover: other groups' pods have yet to go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum WaitingCause {
    Budget,
    NewDates,
    MaxGroups,
    Cut,
    Handover,
}

/// The next deadline of a notice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NoticeStatus {
    /// From then pods are evicted.
    pub deadline: Time,
    /// What the use has to fit by then.
    pub grant: String,
}
