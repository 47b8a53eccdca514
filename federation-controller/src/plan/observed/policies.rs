//! What the API server does to tenants' requests: the chart's policies, and its own defaults.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::DynamicObject;
use semver::Version;

use super::json::items;
use crate::api::names::POLICIES;
use crate::api::{PodSecurity, VERSION};
use crate::plan::address::Kind;

#[derive(Clone, Debug, Default)]
pub struct Admission {
    /// One of the chart's policies that is missing, only warns, or is older than the controller.
    pub missing_policy: Option<&'static str>,
    pub least_level: LeastLevel,
    pub priorities: Arc<Priorities>,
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
        if let Self::Known(level) = self { Some(*level) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PriorityClass {
    pub value: i32,
    pub is_default: bool,
}

impl PriorityClass {
    pub fn of(class: &DynamicObject) -> Self {
        let value = class.data["value"].as_i64().and_then(|value| value.try_into().ok());
        Self { value: value.unwrap_or_default(), is_default: class.data["globalDefault"] == true }
    }
}

#[derive(Debug, Default)]
pub struct Priorities {
    pub classes: BTreeMap<String, i32>,
    /// That of a pod with no class.
    pub unnamed: i32,
}

impl FromIterator<(String, PriorityClass)> for Priorities {
    fn from_iter<I: IntoIterator<Item = (String, PriorityClass)>>(classes: I) -> Self {
        let classes: Vec<_> = classes.into_iter().collect();
        // Of several default classes, admission takes the lowest.
        let unnamed = classes.iter().filter(|(_, class)| class.is_default).map(|(_, class)| class.value).min();
        Self {
            classes: classes.into_iter().map(|(name, class)| (name, class.value)).collect(),
            unnamed: unnamed.unwrap_or_default(),
        }
    }
}

/// Whether an admission policy, or a binding, is one of the chart's, and does what this release relies on.
pub fn is_in_force(kind: Kind, object: &DynamicObject) -> bool {
    let is_fit = if kind == Kind::ValidatingAdmissionPolicy {
        let release = object.labels().get("app.kubernetes.io/version");
        release.and_then(|release| Version::parse(release).ok()) >= Version::parse(VERSION).ok()
    } else {
        items(&object.data["spec"]["validationActions"]).any(|action| action == "Deny")
    };
    is_fit && POLICIES.contains(&object.name_any().as_str())
}
