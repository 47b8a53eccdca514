//! A stretch of time.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::plan::zone::Zone;

/// From one instant up to another. Either end can be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dates {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Dates {
    pub const ALWAYS: Self = Self {
        from: None,
        until: None,
    };

    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self {
            from: Some(start).filter(|&start| start > Timestamp::MIN),
            until: Some(end).filter(|&end| end < Timestamp::MAX),
        }
    }

    pub fn since(start: Timestamp) -> Self {
        Self::between(start, Timestamp::MAX)
    }

    pub fn start(self) -> Timestamp {
        self.from.unwrap_or(Timestamp::MIN)
    }

    pub fn end(self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX)
    }

    pub fn length(self) -> SignedDuration {
        self.end().duration_since(self.start())
    }

    pub fn is_empty(self) -> bool {
        self.start() >= self.end()
    }

    pub fn contains(self, time: Timestamp) -> bool {
        (self.start()..self.end()).contains(&time)
    }

    pub fn covers(self, other: Self) -> bool {
        self.within(other) == other
    }

    /// As in " from 2035-02-01 until 2035-02-03". It is empty if there are no dates.
    pub fn spelt(self, zone: &Zone) -> String {
        let from = self
            .from
            .map(|from| format!(" from {}", zone.as_from(from)));
        let until = self
            .until
            .map(|until| format!(" until {}", zone.as_until(until)));
        from.into_iter().chain(until).collect()
    }

    /// The time that is in both.
    pub fn within(self, other: Self) -> Self {
        Self::between(self.start().max(other.start()), self.end().min(other.end()))
    }
}
