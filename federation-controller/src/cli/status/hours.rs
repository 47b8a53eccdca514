//! Brings the hours of a federation's terms up to date from its records.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::report::FederationReport;
use crate::api::{GroupUsageStatus, names};
use crate::cli::inventory::Inventory;
use crate::cli::site::{Forbidden, Site, unless};
use crate::object::Object;
use crate::plan::address::Kind;

pub async fn count(
    site: &Site,
    inventory: &Inventory,
    federation: &mut FederationReport,
    now: Timestamp,
) -> Result<()> {
    let name = federation.name.as_str();
    let groups = federation.groups.iter_mut();
    // The federation's own terms go by the name of its system namespace. They take every group's records, so
    // beside one group they keep the hours that the namespace has noted.
    let mut terms: BTreeMap<_, _> = groups
        .map(|group| (group.name.as_str(), &mut group.lending))
        .chain(
            inventory
                .only
                .is_none()
                .then_some((name, &mut federation.lending)),
        )
        .filter(|(_, lending)| lending.has_metered_hours())
        .filter_map(|(namespace, lending)| Some((namespace, lending.term.as_mut()?)))
        .collect();
    if terms.is_empty() {
        return Ok(());
    }
    let add = |object: Object| {
        let record: GroupUsageStatus = object.status();
        let group = Some(record.group.as_str()).filter(|&group| group != name);
        for namespace in group.into_iter().chain([name]) {
            if let Some(term) = terms.get_mut(namespace) {
                term.count(&record, now);
            }
        }
    };
    let mut selector = names::counting();
    if let Some(owner) = &inventory.only {
        selector += &format!(",{}={}", names::label::GROUP, owner.name());
    }
    let listed = site.for_each(Kind::GroupUsage, name, &selector, add).await;
    if unless::<Forbidden, _>(listed)?.is_some() {
        for (namespace, term) in terms {
            term.finish_counting(inventory.namespaces[namespace].ours_since(), now);
        }
    }
    Ok(())
}
