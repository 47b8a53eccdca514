//! Brings the hours of a federation's terms up to date from its records.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::report::FederationReport;
use crate::api::{GroupUsageStatus, names};
use crate::cli::site::{Forbidden, Site, unless};
use crate::object::Object;
use crate::plan::address::Kind;

pub async fn count(site: &Site, federation: &mut FederationReport) -> Result<()> {
    let FederationReport {
        name, loan, groups, ..
    } = federation;
    let metered = groups
        .iter_mut()
        .filter(|group| group.loan.has_metered_hours());
    let mut groups: BTreeMap<_, _> = metered
        .map(|group| (group.name.as_str(), &mut group.loan))
        .collect();
    if groups.is_empty() && !loan.has_metered_hours() {
        return Ok(());
    }
    let now = Timestamp::now();
    let add = |object: Object| {
        let record: GroupUsageStatus = object.status();
        loan.count(&record, now);
        if let Some(group) = groups.get_mut(record.group.as_str()) {
            group.count(&record, now);
        }
    };
    if unless::<Forbidden, _>(
        site.for_each(Kind::GroupUsage, name, &names::counting(), add)
            .await,
    )?
    .is_some()
    {
        groups
            .into_values()
            .chain([loan])
            .for_each(|loan| loan.finish_counting(now));
    }
    Ok(())
}
