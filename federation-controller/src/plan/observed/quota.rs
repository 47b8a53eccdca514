use std::borrow::Cow;

use k8s_openapi::api::core::v1::{ScopeSelector, ScopedResourceSelectorRequirement};
use serde::Deserialize;
use serde_json::json;

use super::namespace::Namespace;
use crate::api::names::{ALIAS_QUOTA, GUARANTEED_QUOTA, LIMITS, SPARE_CLASS, SPARE_QUOTA};
use crate::api::{ResourceName, Resources};
use crate::object::Object;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    hard: Resources,
    scopes: Vec<String>,
    scope_selector: ScopeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    hard: Resources,
    used: Resources,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub hard: Resources,
    /// `status.hard`, which admission enforces, for as long as it differs from `hard`.
    pub lagging: Option<Resources>,
    pub used: Resources,
    /// If it applies to other pods than it should, stands for which.
    pub scopes: Option<Box<str>>,
}

/// Which pods the ResourceQuota of this name is for, unless it is for all.
pub fn scope_of(name: &str) -> Option<ScopeSelector> {
    let operator = match name {
        GUARANTEED_QUOTA => "NotIn",
        SPARE_QUOTA => "In",
        _ => return None,
    };
    let class = ScopedResourceSelectorRequirement {
        scope_name: "PriorityClass".into(),
        operator: operator.into(),
        values: Some(vec![SPARE_CLASS.into()]),
    };
    Some(ScopeSelector {
        match_expressions: Some(vec![class]),
    })
}

impl Quota {
    pub fn of(quota: &Object) -> Self {
        let Stored { spec, status } = quota.decode();
        let is_misscoped = !spec.scopes.is_empty()
            || spec.scope_selector != scope_of(quota.name()).unwrap_or_default();
        Self {
            lagging: Some(status.hard).filter(|enforced| *enforced != spec.hard),
            hard: spec.hard,
            used: status.used,
            scopes: is_misscoped
                .then(|| json!([spec.scopes, spec.scope_selector]).to_string().into()),
        }
    }

    /// The ResourceQuotas that enforce a namespace's grant, as one. `find` gives each by its name.
    pub fn of_grant<'a>(
        namespace: &Namespace,
        find: impl Fn(&str) -> Option<&'a Self>,
    ) -> Option<Cow<'a, Self>> {
        let mut parts = [LIMITS, GUARANTEED_QUOTA].into_iter().filter_map(&find);
        let mut whole = Cow::Borrowed(parts.next()?);
        if let Some(guaranteed) = parts.next() {
            whole = Cow::Owned(whole.joined(guaranteed));
        }
        if let Some(mirror) = find(ALIAS_QUOTA) {
            for (resource, class) in namespace.aliases().iter() {
                if let Some(used) = whole.to_mut().used.get_mut(class) {
                    *used = mirror
                        .used
                        .amount(&ResourceName::of(resource).in_quota())
                        .max(*used);
                }
            }
        }
        Some(whole)
    }

    /// Where both have counted a resource, the other's count holds.
    pub fn joined(&self, other: &Self) -> Self {
        let lower = |own: &Resources, others: &Resources| {
            let mut both = own.clone();
            both.extend(others.iter().map(|(name, &limit)| {
                (
                    name.clone(),
                    own.get(name).map_or(limit, |&own| own.min(limit)),
                )
            }));
            both
        };
        let hard = lower(&self.hard, &other.hard);
        let mut used = self.used.clone();
        used.append(&mut other.used.clone());
        let lagging =
            Some(lower(self.enforced(), other.enforced())).filter(|enforced| *enforced != hard);
        Self {
            hard,
            lagging,
            used,
            scopes: self.scopes.clone().or_else(|| other.scopes.clone()),
        }
    }

    /// With the names under which spare use is reclaimed.
    pub fn as_spare(&self) -> Self {
        let lagging = self.lagging.as_ref().map(Resources::as_spare);
        Self {
            hard: self.hard.as_spare(),
            lagging,
            used: self.used.as_spare(),
            scopes: self.scopes.clone(),
        }
    }

    /// The list that admission goes by.
    pub fn enforced(&self) -> &Resources {
        self.lagging.as_ref().unwrap_or(&self.hard)
    }

    /// Whether admission limits a resource, at whatever figure, and will go on doing so.
    pub fn counts(&self, name: &str) -> bool {
        self.scopes.is_none()
            && [&self.hard, self.enforced(), &self.used]
                .iter()
                .all(|list| list.contains_key(name))
    }

    /// Whether admission enforces this list, or a tighter one.
    pub fn enforces(&self, hard: &Resources) -> bool {
        self.lagging.is_none() && self.laxer_than(hard).is_empty()
    }

    /// The resources of the list that it limits less, or not for every pod.
    pub fn laxer_than<'a>(&self, hard: &'a Resources) -> Vec<&'a str> {
        let lax = hard.iter().filter(|&(name, limit)| {
            self.scopes.is_some() || self.hard.get(name).is_none_or(|own| own > limit)
        });
        lax.map(|(name, _)| name.as_str()).collect()
    }
}
