//! Reads the federations' rates, and says which of them a report has used.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::bill::Row;
use super::period::Period;
use crate::api::{ClusterSpec, ClusterViewStatus};
use crate::cli::site::{Forbidden, Site, unless};
use crate::object::Object;
use crate::plan::calendar::{Month, midnight};
use crate::plan::finding::{Finding, some_of};
use crate::plan::observed::{DeviceClass, Federation};
use crate::plan::rules::rates::{RateList, Rates};

/// By federation. One with no rates is left out.
pub type SiteRates = BTreeMap<String, Result<Rates, Finding>>;

/// The rates of one federation, as far as they hold in a report's period.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tariff {
    site: String,
    federation: String,
    /// By the month from which they hold.
    rates: BTreeMap<String, RateList>,
    /// The resources and kinds that were used in some month without a rate.
    unrated: BTreeSet<String>,
}

fn entry(name: &str, spec: &ClusterSpec) -> Option<(String, Result<Rates, Finding>)> {
    let rates = Rates::of(spec);
    (!rates.as_ref().is_ok_and(Rates::is_empty)).then(|| (name.into(), rates))
}

pub async fn of_clusters(site: &Site, clusters: &[Object]) -> Result<SiteRates> {
    let mut clusters = Vec::from_iter(clusters.iter().map(Federation::of));
    clusters.retain(|cluster| cluster.spec.rates.is_some());
    let mut classes = Vec::new();
    if clusters
        .iter()
        .any(|it| it.device_classes().next().is_some())
    {
        let listed = site
            .list_if_served(("resource.k8s.io", "DeviceClass"))
            .await;
        classes.extend(
            unless::<Forbidden, _>(listed)?
                .iter()
                .flatten()
                .map(DeviceClass::of),
        );
    }
    let clusters = clusters.into_iter().map(|cluster| cluster.among(&classes));
    Ok(clusters
        .filter_map(|it| entry(&it.meta.name, &it.spec))
        .collect())
}

pub fn of_views(views: &[Object]) -> SiteRates {
    let read = |view: &Object| {
        let spec = ClusterSpec {
            rates: view.status::<ClusterViewStatus>().rates,
            ..ClusterSpec::default()
        };
        entry(view.name(), &spec)
    };
    views.iter().filter_map(read).collect()
}

impl Tariff {
    /// `rows` are all of one federation at one site.
    pub fn of(rows: &[Row], rates: &Rates, period: Period) -> Self {
        let [first, last] = [period.first, period.last].map(|day| Month::of(midnight(day)));
        let held = rates
            .entries_since(first)
            .take_while(|(month, _)| *month <= last);
        let unrated = rows.iter().flat_map(|row| row.bill.unrated());
        Self {
            site: rows[0].site.clone(),
            federation: rows[0].federation.clone(),
            rates: held
                .map(|(month, list)| (month.to_string(), list.clone()))
                .collect(),
            unrated: unrated.map(Into::into).collect(),
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let Self {
            site, federation, ..
        } = self;
        let tell = |(month, list): (&String, &RateList)| {
            let each = Vec::from_iter(list.iter().map(|(name, rate)| format!("{name} {rate}")));
            format!(
                "The units for one hour, for {federation} at {site} from {month}: {}.",
                each.join(", ")
            )
        };
        let mut notes = Vec::from_iter(self.rates.iter().map(tell));
        if !self.unrated.is_empty() {
            let names = some_of(&Vec::from_iter(&self.unrated));
            notes.push(format!(
                "Some use of {federation} at {site} has no rate, and costs no units: {names}."
            ));
        }
        notes
    }
}
