//! The `-o json` format.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Serialize;

use crate::api::{Reason, ResourceList, ready};
use crate::cli::rights::ForeignRight;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// `None` if the caller may not read Leases.
    pub controller_running: Option<bool>,
    pub shards: Vec<Shard>,
    pub federations: Vec<FederationReport>,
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
    pub shard: Option<u32>,
    pub max_groups: Option<u32>,
    pub budget: ResourceList,
    pub granted: ResourceList,
    pub used: Option<ResourceList>,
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
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupReport {
    pub name: String,
    #[serde(flatten)]
    pub state: State,
    pub granted: ResourceList,
    pub used: Option<ResourceList>,
    /// Whether it was refused a namespace.
    pub refused: bool,
    /// What it used when the budget first covered that, and may go on using.
    pub held: ResourceList,
    pub credential_expiry: Option<Time>,
}

#[derive(Serialize)]
pub struct State {
    pub ready: bool,
    pub reason: String,
    pub message: String,
}

impl State {
    pub fn of(conditions: &[Condition]) -> Self {
        match ready(conditions) {
            Some(ready) => {
                Self { ready: ready.status == "True", reason: ready.reason.clone(), message: ready.message.clone() }
            }
            None => Self::not_ready(Reason::Provisioning, "It is waiting for the controller."),
        }
    }

    pub fn not_ready(reason: Reason, message: &str) -> Self {
        Self { ready: false, reason: reason.to_string(), message: message.into() }
    }
}
