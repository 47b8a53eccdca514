//! The meter's times.

use std::ops::{Add, Sub};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::plan::calendar::at;

/// Lengths of time are plain numbers of seconds.
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// A time in whole seconds, since Kubernetes gives none finer. It is stored as a count since 1970, and that year is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Second(pub i64);

impl Second {
    pub const LONG_AGO: Self = Self(0);
    pub const NEVER: Self = Self(i64::MAX);

    pub fn of(time: Timestamp) -> Self {
        Self(time.as_second())
    }

    pub fn time(self) -> Timestamp {
        at(self.0)
    }

    /// In UTC.
    pub fn start_of_day(self) -> Self {
        self - self.0.rem_euclid(DAY)
    }
}

impl Add<i64> for Second {
    type Output = Self;

    fn add(self, seconds: i64) -> Self {
        Self(self.0 + seconds)
    }
}

impl Sub<i64> for Second {
    type Output = Self;

    fn sub(self, seconds: i64) -> Self {
        Self(self.0 - seconds)
    }
}

impl Sub for Second {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}
