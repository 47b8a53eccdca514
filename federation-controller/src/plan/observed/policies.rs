//! What the API server does to tenants' requests: the chart's policies, and its own defaults.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBindingSpec;
use k8s_openapi::api::scheduling::v1 as scheduling;
use k8s_openapi::jiff::Timestamp;

use super::classes::Classes;
use crate::api::names::{POLICIES, SPARE_CLASS};
use crate::api::{PodSecurity, version};
use crate::object::Object;
use crate::plan::address::{Id, Kind};

#[derive(Clone, Debug, Default)]
pub struct Admission {
    /// One of the chart's policies that is missing, only warns, or is older than the controller.
    pub missing_policy: Option<&'static str>,
    /// In a snapshot: an object that concerns the owner, and that the controller cannot read.
    pub unreadable: Option<Id>,
    /// Set until a dry run has shown that the API server enforces the policies as they are now.
    pub unproven: Option<Unproven>,
    /// How often a policy or a binding has changed since they were first listed.
    pub policy_changes: u64,
    /// When the newest of those in the first list was created.
    pub policies_created: Timestamp,
    pub least_level: LeastLevel,
    pub priorities: Arc<Priorities>,
    pub classes: Arc<Classes>,
    pub devices: DeviceSupport,
    /// The extended resources that a DeviceClass backs.
    pub backed: Arc<BTreeSet<String>>,
}

impl Admission {
    /// Whether the chart's policies hold tenants to what was lent.
    pub fn is_enforced(&self) -> bool {
        self.missing_policy.is_none() && self.unproven.is_none()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unproven {
    Pending,
    /// The dry run has kept failing, for this cause.
    Failing(String),
}

/// Whether the API server counts the devices of a DeviceClass. It is not asked until something names one, or lends a device as spare.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum DeviceSupport {
    #[default]
    Unasked,
    Pending,
    Unserved,
    Failing(String),
    Served,
}

/// The pod security level below which no default may go: `baseline`, or the API server's own if that is stricter.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LeastLevel {
    #[default]
    Pending,
    Failing(String),
    Known(PodSecurity),
}

impl LeastLevel {
    pub fn known(&self) -> Option<PodSecurity> {
        if let Self::Known(level) = self {
            Some(*level)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PriorityClass {
    pub value: i32,
    pub is_default: bool,
    pub preempts: bool,
}

impl PriorityClass {
    pub fn of(class: &Object) -> Self {
        let class: scheduling::PriorityClass = class.decode();
        Self {
            value: class.value,
            is_default: class.global_default == Some(true),
            preempts: class.preemption_policy.as_deref() != Some("Never"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Priorities {
    pub classes: BTreeMap<String, i32>,
    /// That of a pod with no class.
    pub unnamed: i32,
    /// The default class, if its pods would not preempt a spare pod.
    pub yielding_default: Option<String>,
}

impl FromIterator<(String, PriorityClass)> for Priorities {
    fn from_iter<I: IntoIterator<Item = (String, PriorityClass)>>(classes: I) -> Self {
        let classes: Vec<_> = classes.into_iter().collect();
        // Of several default classes, admission takes the lowest.
        let default = classes
            .iter()
            .filter(|(_, class)| class.is_default)
            .min_by_key(|(_, class)| (class.value, class.preempts));
        let spare = classes.iter().find(|(name, _)| name == SPARE_CLASS);
        let yields = |class: &PriorityClass| {
            !class.preempts || spare.is_some_and(|(_, spare)| class.value <= spare.value)
        };
        Self {
            unnamed: default.map_or(0, |(_, class)| class.value),
            yielding_default: default
                .filter(|(_, class)| yields(class))
                .map(|(name, _)| name.clone()),
            classes: classes
                .into_iter()
                .map(|(name, class)| (name, class.value))
                .collect(),
        }
    }
}

/// Whether an admission policy, or a binding, is one of the chart's, and does what this release relies on.
pub fn is_in_force(kind: Kind, object: &Object) -> bool {
    let is_fit = if kind == Kind::ValidatingAdmissionPolicy {
        let release = object.label("app.kubernetes.io/version");
        release
            .and_then(version::against_ours)
            .is_some_and(Ordering::is_ge)
    } else {
        object
            .spec::<ValidatingAdmissionPolicyBindingSpec>()
            .validation_actions
            .iter()
            .flatten()
            .any(|action| action == "Deny")
    };
    is_fit && POLICIES.contains(&object.name())
}
