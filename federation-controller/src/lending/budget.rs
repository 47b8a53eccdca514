//! What a `Cluster` holds its groups to together.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::schedule::Schedule;
use crate::api::{ClusterSpec, ResourceName, Resources};
use crate::plan::observed::{Federation, Recalls};
use crate::plan::rules::policy::Policy;
use crate::plan::zone::Zone;

/// A notice that is to end at a given time is given this much earlier than it must be, so that a busy queue does not delay its end.
pub const LEAD: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub amounts: Resources,
    /// Set if there is no `Cluster`, or its budget cannot be read. Nothing then rises, and no cut is made or eased.
    pub is_unknown: bool,
    pub max_groups: Option<u32>,
    /// Whether a lower budget cuts grants, as it does under `reclaimAfter`.
    pub cuts: bool,
    /// The length of a notice. `None` if no pod is ever evicted.
    pub notice: Option<Duration>,
    pub recalls: Recalls,
    /// The end of the federation's own term.
    pub until: Option<Timestamp>,
    /// `None` if it cannot be read. Each record then keeps its own.
    pub zone: Option<Zone>,
}

impl Budget {
    pub fn of_spec(spec: &ClusterSpec, can_evict: bool) -> Self {
        let policy = Policy::new("", spec, None);
        let amounts = policy.budget();
        let until = spec.term.as_ref().and_then(|term| term.until.as_deref());
        let zone = policy.zone().ok();
        Self {
            is_unknown: amounts.is_err(),
            amounts: amounts.unwrap_or_default(),
            max_groups: spec.max_groups,
            cuts: policy.reclaim_after().is_some(),
            notice: policy.reclaim_after().filter(|_| can_evict),
            recalls: Recalls::new(),
            until: zone
                .as_ref()
                .zip(until)
                .and_then(|(zone, until)| zone.end(until)),
            zone,
        }
    }

    pub fn of(cluster: Option<&Federation>, can_evict: bool) -> Self {
        match cluster.filter(|cluster| cluster.unreadable.is_none()) {
            Some(cluster) => Self {
                recalls: cluster.recalls.clone(),
                ..Self::of_spec(&cluster.spec, can_evict)
            },
            None => Self {
                is_unknown: true,
                ..Self::default()
            },
        }
    }

    /// For a command, which learns from the status whether the controller can evict.
    pub fn of_cluster(cluster: &Federation) -> Self {
        Self::of(Some(cluster), cluster.status.usage_disabled != Some(true))
    }

    /// The system namespace is outside the budget, and gets the same notice.
    pub fn for_system_namespace(&self) -> Self {
        Self {
            notice: self.notice,
            recalls: self.recalls.clone(),
            ..Self::default()
        }
    }

    pub fn covers(&self, resource: &str) -> bool {
        self.amounts.contains_key(resource)
    }

    /// Whether one group's grant can keep another waiting.
    pub fn binds(&self) -> bool {
        !self.amounts.is_empty() || self.max_groups.is_some()
    }

    /// Whether use above a grant is made to end.
    pub fn evicts(&self, resource: &str) -> bool {
        self.notice.is_some() && ResourceName::of(resource).is_held_by_pods()
    }

    /// From when a group whose grant ends at this time can get its notice early.
    pub fn early_notice_from(&self, end: Timestamp) -> Option<Timestamp> {
        end.checked_sub(self.notice? + LEAD).ok()
    }

    /// The closings up to this time have their notices now.
    pub fn announced_until(&self, now: Timestamp) -> Option<Timestamp> {
        now.checked_add(self.notice? + LEAD).ok()
    }

    /// What a grant takes of the budget. Where nothing is evicted, its end cannot be counted on before it has come.
    pub fn cost(&self, resource: &str, granted: &Schedule, now: Timestamp) -> Schedule {
        if self.evicts(resource) {
            // While a new zone reaches the records one by one, the sums must not have two.
            self.zone
                .as_ref()
                .map_or_else(|| granted.clone(), |zone| granted.in_zone(zone))
        } else {
            granted.since(now).never_falling()
        }
    }
}
