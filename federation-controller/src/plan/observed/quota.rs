use serde_json::Value;

use super::json::resources;
use crate::api::Resources;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub hard: Resources,
    /// `status.hard`, which admission enforces, for as long as it differs from `hard`.
    pub lagging: Option<Resources>,
    pub used: Resources,
}

impl Quota {
    pub fn of(data: &Value) -> Self {
        let hard = resources(&data["spec"]["hard"]);
        let lagging = Some(resources(&data["status"]["hard"])).filter(|enforced| *enforced != hard);
        Self { hard, lagging, used: resources(&data["status"]["used"]) }
    }

    /// Whether admission enforces exactly this list.
    pub fn enforces(&self, hard: &Resources) -> bool {
        self.hard == *hard && self.lagging.is_none()
    }
}
