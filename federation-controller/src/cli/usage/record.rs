//! What a report needs of one `GroupUsage`.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::period::{Period, Step, parse_day, parse_month};
use crate::api::names::annotation;
use crate::api::{Gap, GroupUsage};
use crate::plan::owner::Owner;
use crate::plan::rules::usage::Usage;

pub struct Record {
    /// The UID of the record, or of the one that it is a copy of.
    pub origin: String,
    pub is_copy: bool,
    pub site: String,
    pub owner: Owner,
    /// By the label of the row that it belongs in.
    pub usage: BTreeMap<String, Usage>,
    pub complete_until: Option<Timestamp>,
    /// Whether pods were running at that time whose later use belongs in this record, and in the period.
    pub is_behind: bool,
    pub gaps: Vec<Gap>,
}

impl Record {
    /// `None` for an object that is not the controller's, or is of another month.
    pub fn of(object: GroupUsage, period: Period, by: Option<Step>) -> Option<Self> {
        let (owner, status) = (Owner::of(&object.metadata)?, &object.status);
        let month = parse_month(&status.month).ok()?;
        if month.last < period.first || period.last < month.first {
            return None;
        }
        let mut usage = BTreeMap::<String, Usage>::new();
        for day in status.exact.keys().filter_map(|day| parse_day(day).ok()).filter(|day| period.contains(*day)) {
            let label = by.map_or_else(|| period.label(), |step| step.label(day));
            usage.entry(label).or_default().add(&Usage::of_day(status, &day.to_string()));
        }
        let original = object.annotations().get(annotation::COPY_OF).cloned();
        let complete_until = status.complete_until.as_ref().map(|time| time.0);
        let stops_early = complete_until.is_some_and(|time| time < period.end().min(month.end()));
        Some(Self {
            is_copy: original.is_some(),
            is_behind: original.is_none() && status.running_pods > 0 && stops_early,
            origin: original.or(object.metadata.uid)?,
            site: object.status.site,
            owner,
            usage,
            complete_until,
            gaps: object.status.gaps,
        })
    }
}
