//! Reads one site, in a number of requests that follows neither its groups nor the months.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::jiff::Timestamp;

use super::period::Step;
use super::query::Query;
use super::record::MonthlyUse;
use super::report::SiteRecords;
use super::{list, rates};
use crate::api::names::{self, METER_LEASE, annotation, label};
use crate::api::{ClusterStatus, ClusterViewStatus};
use crate::cli::site::{Forbidden, Site, unless};
use crate::meter::rules::Heartbeat;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::owner::Owner;

/// More months than this cover all that is kept, and would only make the selector long.
const MOST_MONTHS: usize = 48;

impl Query {
    pub async fn read(&self, site: &Site) -> Result<SiteRecords> {
        // This comes first, so that the records have at least what it says that they have.
        let meter = Kind::Lease.within(&site.controller_namespace, METER_LEASE);
        let meter = unless::<Forbidden, _>(site.get(&meter).await)?;
        // Only the admin reads the true records, which deleted federations leave too.
        let (namespace, records) = match unless::<Forbidden, _>(self.records(site, "").await)? {
            Some(records) => (String::new(), records),
            None => {
                let federation = self.own_federation(site).await?;
                let records = self.records(site, &federation).await;
                let records = records.map_err(|error| with_advice(site, &federation, error))?;
                (federation, records)
            }
        };
        let clusters = unless::<Forbidden, _>(site.list(Kind::Cluster, "", "").await)?;
        let named = records.iter().filter(|record| !record.site.is_empty());
        let newest = named.max_by_key(|record| record.complete_until);
        let mut views = Vec::new();
        if newest.is_none() || clusters.is_none() {
            let listed = site.list(Kind::ClusterView, &namespace, "").await;
            views = unless::<Forbidden, _>(listed)?.unwrap_or_default();
        }
        let name = newest.map_or_else(|| name_in(&views), |newest| newest.site.clone());
        let rates = match &clusters {
            Some(clusters) => rates::of_clusters(site, clusters).await?,
            None => rates::of_views(&views),
        };
        let is_running = site.is_controller_running().await?;
        let warning = match (is_running, &meter) {
            (Some(false), _) => Some(format!(
                "No controller is running at {name}, so no use is being recorded."
            )),
            (_, Some(None)) => Some(format!(
                "Use is not metered at {name}: see the chart's value usage.enabled."
            )),
            _ => None,
        };
        let meter = meter.flatten();
        let began = meter
            .as_ref()
            .and_then(|lease| Some(lease.spec::<LeaseSpec>().acquire_time?.0));
        let beats = meter.as_ref().map(Heartbeat::all_in).unwrap_or_default();
        let complete_until = clusters.and_then(|clusters| self.complete_until(&clusters, &beats));
        let kinds_since = meter
            .as_ref()
            .and_then(|lease| lease.annotation(annotation::KINDS_SINCE)?.parse().ok());
        let handovers = beats.into_values().flat_map(|beat| beat.open);
        let concerning = handovers.filter(|(name, _)| self.concerns(name));
        let gaps = concerning.flat_map(|(_, handover)| handover.gaps).collect();
        Ok(SiteRecords {
            site: name,
            records,
            gaps,
            began,
            kinds_since,
            rates,
            complete_until,
            warning,
        })
    }

    fn concerns(&self, federation: &str) -> bool {
        self.federation
            .as_ref()
            .is_none_or(|only| only == federation)
    }

    /// The heartbeat of a shard that no longer exists stays on the Lease, so only those with a federation count.
    fn complete_until(
        &self,
        clusters: &[Object],
        beats: &BTreeMap<u32, Heartbeat>,
    ) -> Option<Timestamp> {
        let newest = beats.values().map(|beat| beat.at).max()?;
        let of_cluster = |cluster: &Object| {
            let shard = cluster.status::<ClusterStatus>().shard.unwrap_or_default();
            Some(beats.get(&shard)?.complete_until(cluster.name()))
        };
        let concerned = clusters
            .iter()
            .filter(|cluster| self.concerns(cluster.name()));
        Some(
            concerned
                .filter_map(of_cluster)
                .fold(newest, Ord::min)
                .time(),
        )
    }

    /// A mistyped name must not pass for a federation or a group that used nothing.
    pub async fn ensure_known(&self, site: &Site, reading: &SiteRecords) -> Result<()> {
        let has_record = |group: &str| reading.records.iter().any(|it| it.owner.name() == group);
        if let Some(group) = self.group.as_deref().filter(|group| !has_record(group)) {
            let namespace = unless::<Forbidden, _>(site.get(&Kind::Namespace.named(group)).await)?;
            let owner = namespace.flatten().and_then(|it| Owner::of(&it.metadata));
            ensure!(
                owner.is_some_and(|owner| self.concerns(&owner.federation)),
                "there is no group {group}, and no record of one for {}; federation-controller status lists them",
                self.period.in_words()
            );
        }
        let Some(federation) = self
            .federation
            .as_ref()
            .filter(|_| reading.records.is_empty())
        else {
            return Ok(());
        };
        let cluster = unless::<Forbidden, _>(site.get(&Kind::Cluster.named(federation)).await)?;
        ensure!(
            !matches!(cluster, Some(None)),
            "there is no Cluster {federation}, and no record of one for {}; federation-controller status lists them",
            self.period.in_words()
        );
        Ok(())
    }

    async fn records(&self, site: &Site, namespace: &str) -> Result<Vec<MonthlyUse>> {
        let mut selector = self
            .federation
            .as_deref()
            .map_or_else(names::selector, names::selector_of);
        let months = self.period.labels(Step::Month);
        if months.len() <= MOST_MONTHS {
            selector += &format!(",{} in ({})", label::MONTH, months.join(","));
        }
        let mut found = Vec::new();
        let copies = if namespace.is_empty() {
            format!("!{}", label::USAGE)
        } else {
            names::counting()
        };
        // These come first, so that one which is imported meanwhile is in the second list.
        let keep = |object| found.extend(MonthlyUse::of_group_usage(&object, self.period, self.by));
        list::for_each(
            site,
            Kind::GroupUsage,
            namespace,
            &format!("{selector},{copies}"),
            keep,
        )
        .await?;
        if namespace.is_empty() {
            let keep = |object| found.extend(MonthlyUse::of_record(&object, self.period, self.by));
            list::for_each(site, Kind::UsageRecord, "", &selector, keep).await?;
        }
        Ok(found)
    }

    async fn own_federation(&self, site: &Site) -> Result<String> {
        let of_token = site.caller.tenant.as_ref().map(|tenant| &tenant.federation);
        if let Some(federation) = self.federation.as_ref().or(of_token) {
            return Ok(federation.clone());
        }
        let home = site.client.default_namespace();
        let namespace =
            unless::<Forbidden, _>(site.get(&Kind::Namespace.named(home)).await)?.flatten();
        let owner = namespace.and_then(|namespace| Owner::of(&namespace.metadata));
        owner.map(|owner| owner.federation).ok_or_else(|| {
            anyhow!("these credentials may not read the whole site's records of use; name a federation, or ask the site's admin")
        })
    }
}

fn with_advice(site: &Site, federation: &str, error: anyhow::Error) -> anyhow::Error {
    if !error.is::<Forbidden>() || site.caller.tenant == Some(Owner::system(federation)) {
        return error;
    }
    anyhow!(
        "{error}. For a report, ask whoever runs the federation {federation}, or the site's admin"
    )
}

fn name_in(views: &[Object]) -> String {
    let mut names = views
        .iter()
        .map(|view| view.status::<ClusterViewStatus>().site);
    names
        .find(|name| !name.is_empty())
        .unwrap_or("this site".into())
}
