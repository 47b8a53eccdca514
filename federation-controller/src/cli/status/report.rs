//! The `-o json` format.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::lending::LendingReport;
use super::workloads::Troubles;
use crate::api::{Access, Reason, ResourceList, ResourceName, Resources, ready};
use crate::cli::contexts::Failure;
use crate::cli::rights::ForeignRight;
use crate::plan::observed::{Quota, RecentUse, Usable};
use crate::plan::zone::Zone;

/// With `--all-contexts`.
#[derive(Serialize)]
pub struct SitesReport<'a> {
    pub sites: Vec<SiteReport<'a>>,
    pub failed: &'a [Failure],
}

#[derive(Serialize)]
pub struct SiteReport<'a> {
    pub context: &'a str,
    #[serde(flatten)]
    pub report: &'a Report,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// `None` if the caller may not read Leases.
    pub controller_running: Option<bool>,
    pub shards: Vec<Shard>,
    pub federations: Vec<FederationReport>,
    /// For a member, in place of the federations.
    pub memberships: Vec<MembershipReport>,
    /// Why a group that the kubeconfig names is not among them.
    pub warnings: Vec<String>,
    /// What the caller's rights keep out of the report.
    pub hidden: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Shard {
    pub shard: u32,
    pub holder: Option<String>,
    pub federations: Vec<String>,
    pub groups: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FederationReport {
    pub name: String,
    /// `None` if the caller may not read the `Cluster`.
    #[serde(flatten)]
    pub state: Option<State>,
    /// Whether there is a `Cluster`, or a view of one, that the caller may read.
    #[serde(skip)]
    pub is_known: bool,
    /// Whether `groups` has only the one that was asked about.
    #[serde(skip)]
    pub is_excerpt: bool,
    pub shard: Option<u32>,
    pub max_groups: Option<u32>,
    pub budget: ResourceList,
    pub granted: ResourceList,
    /// What a request with no dates could get of the budget.
    pub free: ResourceList,
    /// What is free now besides that, and is booked for later.
    pub booked: ResourceList,
    /// When the first of those bookings starts.
    pub booked_from: Option<Timestamp>,
    pub time_zone: Zone,
    pub used: Option<ResourceList>,
    /// What the groups have been granted, and do not use.
    pub unused: Option<ResourceList>,
    /// What their spare pods use, outside the budget.
    pub spare_used: Option<ResourceList>,
    /// What the system namespace uses, outside the budget, as far as that is counted.
    pub system_used: Option<ResourceList>,
    pub warnings: Vec<String>,
    pub groups: Vec<GroupReport>,
    pub parked: Vec<String>,
    pub foreign_rights: Vec<ForeignRight>,
    /// The RoleBindings that a tenant still has in its parked, suspended and terminating namespaces.
    pub remaining_bindings: Vec<String>,
    /// The controller's own, in namespaces whose labels were taken off.
    pub stranded_bindings: Vec<String>,
    /// The `Cluster`'s term, and the system namespace's notices.
    #[serde(flatten)]
    pub lending: LendingReport,
}

impl FederationReport {
    /// `calendar` has what is free from each time on. Its first step has the present in it.
    pub fn note_bookings(&mut self, calendar: &[(Timestamp, Resources)]) {
        let Some((_, free_now)) = calendar.first() else {
            return;
        };
        let booked = free_now.less(&Resources::from(&self.free));
        self.booked = booked.above(&Resources::default()).into();
        let first = calendar.iter().find(|(_, free)| !free.covers(free_now));
        self.booked_from = first.map(|&(from, _)| from);
    }

    /// Those that are budgeted or granted, by their names in a quota.
    pub fn devices(&self) -> BTreeSet<&str> {
        self.budget
            .0
            .keys()
            .chain(self.granted.0.keys())
            .map(String::as_str)
            .filter(|name| ResourceName::of(name).is_device())
            .collect()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupReport {
    pub name: String,
    #[serde(flatten)]
    pub state: State,
    pub granted: ResourceList,
    pub used: Option<ResourceList>,
    #[serde(flatten)]
    pub spare: SpareReport,
    /// Whether it was refused a namespace.
    pub refused: bool,
    /// What it used when the budget first covered that, and may go on using.
    pub held: ResourceList,
    pub credential_expiry: Option<Time>,
    pub credentials_valid_until: Option<Time>,
    pub credentials_revoked_at: Option<Time>,
    #[serde(flatten)]
    pub troubles: Troubles,
    #[serde(flatten)]
    pub lending: LendingReport,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MembershipReport {
    pub name: String,
    pub federation: String,
    pub access: Access,
    pub granted: ResourceList,
    pub used: ResourceList,
    #[serde(flatten)]
    pub spare: SpareReport,
    /// By the setting's name, with commas in a list. One that is absent allows anything.
    pub allowed: BTreeMap<&'static str, String>,
    /// By kind, the site's classes that the group may use.
    pub classes: BTreeMap<String, Usable>,
    #[serde(flatten)]
    pub lending: LendingReport,
    #[serde(flatten)]
    pub troubles: Troubles,
    /// `None` until some use has been recorded.
    pub recent_use: Option<RecentUse>,
    /// That of the caller's own token.
    pub credential_expiry: Option<Timestamp>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpareReport {
    /// What spare pods may have. `None` if there can be none.
    pub spare: Option<ResourceList>,
    pub spare_used: Option<ResourceList>,
}

impl SpareReport {
    pub fn of(quota: &Quota) -> Self {
        Self {
            spare: Some((&quota.hard).into()),
            spare_used: Some((&quota.used).into()),
        }
    }
}

#[derive(Serialize)]
pub struct State {
    /// Whether its tenants can work. That is not so in a suspended `Cluster`, though its condition is true.
    pub ready: bool,
    pub reason: String,
    pub message: String,
}

impl State {
    pub fn of(conditions: &[Condition]) -> Self {
        match ready(conditions) {
            Some(ready) => Self {
                ready: Reason::Provisioned.is_in(Some(ready)),
                reason: ready.reason.clone(),
                message: ready.message.clone(),
            },
            None => Self::not_ready(Reason::Provisioning, "It is waiting for the controller."),
        }
    }

    /// Those that end the message of an owner that is ready. Any other message is shown whole.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let warnings = self.message.split(" Warning: ").skip(1);
        warnings.filter(|_| self.ready)
    }

    pub fn not_ready(reason: Reason, message: &str) -> Self {
        Self {
            ready: false,
            reason: reason.to_string(),
            message: message.into(),
        }
    }
}
