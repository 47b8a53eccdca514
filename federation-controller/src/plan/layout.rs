//! The limits and guardrails that one namespace should have.

use super::grant::Grant;
use super::marks::Marks;
use super::observed::{Namespace, Quota};
use super::policy::Policy;
use crate::api::Resources;
use crate::api::names::label;

pub struct Layout {
    pub marks: Marks,
    /// The ResourceQuota's list. There is no ResourceQuota if it is empty.
    pub hard: Resources,
    /// `None` where there is no readable policy: then all stays as it is.
    pub guardrails: Option<Guardrails>,
}

pub struct Guardrails {
    /// `None` if the policy's list is invalid: then the last good LimitRange stays.
    pub requests: Option<Resources>,
    pub isolated: bool,
    pub suspended: bool,
}

/// A namespace as it is now. Both are `None` before it is made.
#[derive(Clone, Copy, Default)]
pub struct Present<'a> {
    pub namespace: Option<&'a Namespace>,
    pub quota: Option<&'a Quota>,
}

impl Present<'_> {
    pub fn grant(self) -> Grant {
        self.namespace.map(|namespace| Grant::recorded(namespace, self.quota)).unwrap_or_default()
    }

    /// The budget that concerns this namespace. While it is invalid, what is held stays held.
    pub fn budget(self, policy: Policy<'_>) -> Resources {
        if policy.is_for_group() { policy.budget().unwrap_or_else(|_| self.grant().held) } else { Resources::default() }
    }

    /// The quota that it keeps when a request is refused, given what it asked for if that is valid.
    pub fn kept_quota(self, policy: Policy<'_>, wanted: Option<Resources>) -> Resources {
        let caps = wanted.or_else(|| policy.fixed_quota().ok()).unwrap_or_default();
        self.grant().tightened(&caps, &self.budget(policy))
    }
}

impl Layout {
    pub fn new(policy: Policy<'_>, present: Present<'_>, quota: Resources, parked: bool) -> Self {
        let (budget, nothing) = (present.budget(policy), Resources::default());
        let used = present.namespace.map(|_| present.quota.map_or(&nothing, |quota| &quota.used));
        let grant = present.grant().next(quota, &budget, used);
        let (mut hard, suspended) = (grant.hard(&budget), policy.suspension().is_some());
        // Tenants cannot make quotas, so a cap on those could only keep the suspension's own out.
        hard.retain(|name, _| !(suspended && ["resourcequotas", "count/resourcequotas"].contains(&name.as_str())));
        let marks = Marks::default().flag(label::PARKED, parked).flag(label::SUSPENDED, suspended);
        Self {
            marks: marks.grant(&grant).pod_security(policy.enforce(), present.namespace),
            guardrails: Some(Guardrails {
                requests: policy.default_requests(!hard.is_empty()).ok(),
                isolated: policy.isolated(),
                suspended,
            }),
            hard,
        }
    }

    /// A parked namespace follows the site's policy for as long as there is one, but gains nothing.
    pub fn parked(policy: Option<Policy<'_>>, present: Present<'_>) -> Self {
        match policy {
            Some(policy) => Self::new(policy, present, present.kept_quota(policy, None), true),
            None => Self {
                marks: Marks::default().flag(label::PARKED, true),
                hard: present.grant().total(),
                guardrails: None,
            },
        }
    }
}
