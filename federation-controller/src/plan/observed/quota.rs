use k8s_openapi::api::core::v1::ScopeSelector;
use serde::Deserialize;
use serde_json::json;

use crate::api::Resources;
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
    /// If it applies to some pods only, stands for which.
    pub scopes: Option<Box<str>>,
}

impl Quota {
    pub fn of(quota: &Object) -> Self {
        let Stored { spec, status } = quota.decode();
        let selected = spec.scope_selector.match_expressions.unwrap_or_default();
        let is_scoped = !spec.scopes.is_empty() || !selected.is_empty();
        Self {
            lagging: Some(status.hard).filter(|enforced| *enforced != spec.hard),
            hard: spec.hard,
            used: status.used,
            scopes: is_scoped.then(|| json!([spec.scopes, selected]).to_string().into()),
        }
    }

    /// Whether admission enforces this list, or a tighter one.
    pub fn enforces(&self, hard: &Resources) -> bool {
        self.lagging.is_none() && self.laxer_than(hard).is_empty()
    }

    /// The resources of the list that it limits less, or not for every pod.
    pub fn laxer_than<'a>(&self, hard: &'a Resources) -> Vec<&'a str> {
        let lax = hard
            .iter()
            .filter(|&(name, limit)| self.scopes.is_some() || self.hard.get(name).is_none_or(|own| own > limit));
        lax.map(|(name, _)| name.as_str()).collect()
    }
}
