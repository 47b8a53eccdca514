//! Release 0.6 kept hours only in `GroupUsage`s, and in copies of those. Each becomes one closed record.

use super::record::series_of;
use super::second::Second;
use super::usage::Usage;
use crate::api::names::{annotation, label};
use crate::api::{Gap, GroupUsageStatus, UsageRecordSpec};
use crate::object::Object;
use crate::plan::calendar::{Month, midnight};
use crate::plan::observed::Meta;
use crate::plan::owner::Owner;

/// The ids of such series are this and a number. A month has several if its `Cluster` was deleted and made again.
pub const IMPORTED: &str = "imported-";

pub fn is_imported(series: &str) -> bool {
    series
        .rsplit('.')
        .next()
        .is_some_and(|id| id.starts_with(IMPORTED))
}

/// A `GroupUsage` as a record. One that was restored without its status has lost its hours, and that is a gap.
pub fn imported(object: &Object) -> Option<UsageRecordSpec> {
    let owner = Owner::of(&object.metadata)?;
    let month: Month = object.label(label::MONTH)?.parse().ok()?;
    let status: GroupUsageStatus = object.status();
    let mut spec = UsageRecordSpec {
        site: status.site.clone(),
        complete_until: status.complete_until.clone(),
        running_pods: status.running_pods,
        bound_volumes: status.bound_volumes,
        kinds_since: status.kinds_since.clone(),
        gaps: status.gaps.clone(),
        imported_from: Some(
            object
                .annotation(annotation::COPY_OF)
                .unwrap_or(object.uid())
                .into(),
        ),
        ..UsageRecordSpec::empty(&owner.federation, owner.name(), month)
    };
    for (day, usage) in Usage::by_day(&status).filter(|(day, _)| Month::of(midnight(*day)) == month)
    {
        spec.add(day, &usage);
    }
    if object.annotation(annotation::COPY_OF).is_some() {
        spec.running_pods = 0;
    }
    if status.month.is_empty() {
        let restored = Meta::of(&object.metadata).created.min(month.end());
        spec.gaps = vec![Gap::between(
            Second::of(month.start()),
            Second::of(restored),
        )];
    }
    Some(spec)
}

/// How a record that is to be imported stands to a stored one of its month.
#[derive(Debug, PartialEq)]
pub enum Overlap {
    Contained,
    Newer,
    Other,
}

/// A restore changes the UID, so the same content is the same record too.
pub fn fit(new: &UsageRecordSpec, stored: &UsageRecordSpec) -> Overlap {
    let is_lost = new.complete_until.is_none() && new.days.is_empty();
    if is_lost || (&new.days, &new.complete_until) == (&stored.days, &stored.complete_until) {
        Overlap::Contained
    } else if new.imported_from != stored.imported_from {
        Overlap::Other
    } else if new.complete_until >= stored.complete_until {
        Overlap::Newer
    } else {
        Overlap::Contained
    }
}

/// What all forms of one record have in common, and no other at any site.
pub fn origin(name: &str, spec: &UsageRecordSpec) -> String {
    spec.imported_from
        .clone()
        .unwrap_or_else(|| format!("{}.{}", series_of(name), spec.month))
}
