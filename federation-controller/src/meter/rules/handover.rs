//! What a replica leaves for the next, should it stop. Every replica watches the pods, so most handovers leave no gap.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::second::Second;
use crate::api::Gap;
use crate::api::names::annotation;
use crate::object::Object;

/// One shard's last sign of life.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Until this second every pod was seen.
    pub at: Second,
    /// By federation.
    pub open: BTreeMap<String, Handover>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Handover {
    /// Absent if all is recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncounted_since: Option<Second>,
    /// A replica that began to watch before this second has seen every pod of which something is not recorded.
    pub watch_before: Second,
    /// Those that are in no record yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

impl Heartbeat {
    /// By shard, those on the meter's Lease.
    pub fn all_in(lease: &Object) -> BTreeMap<u32, Self> {
        let read = |(key, value): (&String, &String)| {
            Some((
                key.strip_prefix(annotation::SHARD)?.parse().ok()?,
                serde_json::from_str(value).ok()?,
            ))
        };
        lease
            .metadata
            .annotations
            .iter()
            .flatten()
            .filter_map(read)
            .collect()
    }

    /// Until when the records have all that a federation's pods have used, but for gaps.
    pub fn complete_until(&self, federation: &str) -> Second {
        let open = self.open.get(federation);
        open.and_then(|open| open.uncounted_since)
            .unwrap_or(self.at)
    }
}

impl Handover {
    /// With no pod to count, by a replica that had seen all until `at`.
    pub fn idle(at: Second) -> Self {
        Self {
            watch_before: at + 1,
            ..Self::default()
        }
    }

    /// What a replica that has watched since then may have missed. A pod that has gone takes all that was not recorded of it.
    pub fn missed(&self, seen_since: Second) -> Option<Gap> {
        let from = self.uncounted_since.unwrap_or(self.watch_before - 1);
        (seen_since >= self.watch_before.max(from)).then(|| Gap::between(from, seen_since))
    }
}
