//! Stories and the checker count in small whole numbers: hours of one day, GPUs and mebibytes.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Resources};
use crate::plan::calendar::at;

/// A group's name is one letter.
pub type Group = char;

/// Terms start and end at whole hours below this. So nothing changes after the last of them.
pub const HOURS: usize = 14;

/// An amount for each hour. The last lasts for ever.
pub type Hourly = [i64; HOURS];

/// A resource is its place in the lists below.
pub type Resource = usize;
pub const GPU: Resource = 0;
pub const MEMORY: Resource = 1;
pub const DISK: Resource = 2;
/// The number of pods. It is never in the budget, and is limited only outside a term.
pub const PODS: Resource = 3;
pub const LENT: [Resource; 3] = [GPU, MEMORY, DISK];
pub const OF_PODS: [Resource; 3] = [GPU, MEMORY, PODS];

pub const WORDS: [&str; 4] = ["gpu", "mem", "disk", "pods"];
pub const NAMES: [&str; 4] = [
    "requests.nvidia.com/gpu",
    "requests.memory",
    "requests.storage",
    "pods",
];
/// In thousandths.
const UNITS: [i128; 4] = [1000, 1000 << 20, 1000 << 20, 1000];

pub type Counts = [i64; 4];
/// `None` is not listed.
pub type Limits = [Option<i64>; 4];

/// Midnight on 1 January 2030, when every story begins.
const START: i64 = 1_893_456_000;

pub fn hour(hour: usize) -> Timestamp {
    at(START) + hours(hour)
}

pub fn hours(count: usize) -> Duration {
    Duration::from_hours(count as u64)
}

/// The place of a time in an [`Hourly`].
pub fn hour_of(time: Timestamp) -> usize {
    (((time.as_second() - START) / 3600) as usize).min(HOURS - 1)
}

pub fn count(resource: Resource, amount: Amount) -> i64 {
    let thousandths = amount.thousandths();
    assert_eq!(thousandths % UNITS[resource], 0, "a share is not whole");
    (thousandths / UNITS[resource]) as i64
}

pub fn limits(list: &Resources) -> Limits {
    std::array::from_fn(|resource| Some(count(resource, *list.get(NAMES[resource])?)))
}

pub fn resources(limits: Limits) -> Resources {
    let entry = |resource: Resource| {
        let amount = Amount::from_thousandths(i128::from(limits[resource]?) * UNITS[resource]);
        Some((NAMES[resource], amount))
    };
    (0..NAMES.len()).filter_map(entry).collect()
}
