use serde_json::Value;

use super::json::{items, resources};
use crate::api::Resources;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub hard: Resources,
    /// `status.hard`, which admission enforces, for as long as it differs from `hard`.
    pub lagging: Option<Resources>,
    pub used: Resources,
    /// Whether it applies to some pods only.
    pub is_scoped: bool,
}

impl Quota {
    pub fn of(data: &Value) -> Self {
        let hard = resources(&data["spec"]["hard"]);
        let lagging = Some(resources(&data["status"]["hard"])).filter(|enforced| *enforced != hard);
        let is_scoped = items(&data["spec"]["scopes"])
            .chain(items(&data["spec"]["scopeSelector"]["matchExpressions"]))
            .next()
            .is_some();
        Self { hard, lagging, is_scoped, used: resources(&data["status"]["used"]) }
    }

    /// Whether admission enforces this list, or a tighter one.
    pub fn enforces(&self, hard: &Resources) -> bool {
        self.lagging.is_none() && self.laxer_than(hard).is_empty()
    }

    /// The resources of the list that it limits less, or not for every pod.
    pub fn laxer_than<'a>(&self, hard: &'a Resources) -> Vec<&'a str> {
        let lax =
            hard.iter().filter(|&(name, limit)| self.is_scoped || self.hard.get(name).is_none_or(|own| own > limit));
        lax.map(|(name, _)| name.as_str()).collect()
    }
}
