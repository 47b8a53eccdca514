//! The rules of lending, worked out apart from the product: in small whole numbers, and hour by hour.
//!
//! A story that runs over weeks is judged by [`season`], half an hour at a time.

mod budgets;
mod facts;
mod pods;
mod rest;
mod season;
mod walk;
mod writes;

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

pub use self::budgets::{new_budget, turns};
pub use self::facts::{Facts, Grant};
pub use self::pods::{eviction, recall};
pub use self::rest::rest;
pub use self::walk::Season;
pub use self::writes::write;
use super::store::Objects;
use super::units::Group;

/// What has happened since the controller was last at rest.
#[derive(Default)]
pub struct Recent {
    /// A write that was decided just before an edit may land after it. So it is right if any of these specs make it so.
    specs: Vec<Objects>,
    /// The groups for which the `Cluster` has listed a reservation.
    pub stored: BTreeSet<Group>,
    pub has_new_budget: bool,
    /// Whether a late write has raised a ResourceQuota above its namespace's record. Pods that nobody counted on can then start.
    has_stray_quota: bool,
    /// Whether anything has ever happened that may make a booking start late. This is never forgotten.
    pub is_disturbed: bool,
    /// When a spec was last edited, or the controller last came back. A notice may end late for that. Nor is this forgotten.
    pub last_surprise: Timestamp,
}

impl Recent {
    pub fn remember(&mut self, objects: &Objects) {
        self.specs.push(objects.clone());
    }

    /// The controller is at rest.
    pub fn forget(&mut self, objects: &Objects) {
        *self = Self {
            specs: vec![objects.clone()],
            is_disturbed: self.is_disturbed,
            last_surprise: self.last_surprise,
            ..Self::default()
        };
    }

    /// The controller hears of the last edit before it writes again.
    pub fn keep_only_the_last(&mut self) {
        self.specs.drain(..self.specs.len() - 1);
    }
}
