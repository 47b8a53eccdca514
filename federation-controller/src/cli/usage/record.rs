//! What a report needs of one record, whether a `UsageRecord` or a `GroupUsage`.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::period::{Period, Step, parse_month};
use crate::api::names::annotation;
use crate::api::{Gap, UsageRecordSpec};
use crate::meter::rules::{Usage, imported, origin};
use crate::object::Object;
use crate::plan::calendar::Month;
use crate::plan::owner::Owner;

pub struct MonthlyUse {
    /// What all forms of the same hours have in common. A derived `GroupUsage` can sum up several.
    pub origins: Vec<String>,
    pub site: String,
    pub owner: Owner,
    pub month: Month,
    /// By the label of the row that it belongs in.
    pub usage: BTreeMap<String, Usage>,
    pub complete_until: Option<Timestamp>,
    /// Whether there were pods or volumes at that time whose later use belongs in this record, and in the period.
    pub is_behind: bool,
    pub gaps: Vec<Gap>,
    /// From when it has storage and models. A record of an earlier release has none.
    pub kinds_since: Option<Timestamp>,
}

impl MonthlyUse {
    /// These two give `None` for an object that is not the controller's, or is of another month.
    pub fn of_record(object: &Object, period: Period, by: Option<Step>) -> Option<Self> {
        let spec: UsageRecordSpec = object.spec();
        // The latest of an imported series only sums up the others.
        let spec = Some(spec).filter(|spec| !spec.closed_months.contains(&spec.month))?;
        Self::new(vec![origin(object.name(), &spec)], spec, period, by)
    }

    pub fn of_group_usage(object: &Object, period: Period, by: Option<Step>) -> Option<Self> {
        let spec = imported(object)?;
        let origins = match object.annotation(annotation::SOURCES) {
            Some(sources) => sources.split(',').map(Into::into).collect(),
            None => vec![origin(object.name(), &spec)],
        };
        Self::new(origins, spec, period, by)
    }

    fn new(
        origins: Vec<String>,
        spec: UsageRecordSpec,
        period: Period,
        by: Option<Step>,
    ) -> Option<Self> {
        let month = parse_month(&spec.month).ok()?;
        if month.last < period.first || period.last < month.first {
            return None;
        }
        let mut usage = BTreeMap::<String, Usage>::new();
        let label = |day| by.map_or_else(|| period.label(), |step| step.label(day));
        if by == Some(Step::Day) {
            let days = spec
                .by_day()
                .into_iter()
                .filter(|(day, _)| period.contains(*day));
            usage.extend(days.map(|(day, used)| (label(day), used)));
        } else {
            let total = spec.total_of(period.first.max(month.first), period.last.min(month.last));
            usage.extend((!total.is_empty()).then(|| (label(month.first), total)));
        }
        let complete_until = spec.complete_until.as_ref().map(|time| time.0);
        let stops_early = complete_until.is_some_and(|time| time < period.end().min(month.end()));
        Some(Self {
            origins,
            is_behind: spec.is_open() && stops_early,
            site: spec.site,
            owner: Owner::of_namespace(&spec.federation, &spec.group),
            month: Month::of(month.start()),
            kinds_since: spec.kinds_since.map(|time| time.0),
            usage,
            complete_until,
            gaps: spec.gaps,
        })
    }
}
