//! What a report is asked for.

use k8s_openapi::jiff::Timestamp;

use super::period::{Period, Step};

pub struct Query {
    pub federation: Option<String>,
    /// All groups' records are read all the same, since any of them may be the only one to tell of a gap.
    pub group: Option<String>,
    pub period: Period,
    pub by: Option<Step>,
    pub now: Timestamp,
}
