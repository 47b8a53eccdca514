//! What a federation's namespaces have been granted, and what their pods hold.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;

use super::request::Request;
use crate::api::{ResourceName, Resources};
use crate::cli::inventory::Inventory;
use crate::cli::site::Site;
use crate::lending::{Budget, News};
use crate::plan::observed::{Federation, Namespace, Quota, Workload};
use crate::request::list_pods;

pub struct Survey {
    /// When it was read. All dates are judged by this moment.
    pub now: Timestamp,
    /// As it is stored.
    pub cluster: Federation,
    /// As the request makes it.
    pub budget: Budget,
    /// The groups' namespaces, and the system namespace.
    pub tenants: Vec<Tenant>,
}

impl Survey {
    /// Of what pods hold, only what is in a quota or in the new budget is kept.
    pub async fn read(site: &Site, federation: &str, request: &Request) -> Result<Self> {
        let mut inventory = Inventory::take(site).await?.complete()?;
        let cluster = inventory
            .clusters
            .remove(federation)
            .with_context(|| format!("Cluster {federation} is gone"))?;
        let changed = request.applied_to(&cluster);
        let budget = Budget::of_cluster(&changed);
        let now = Timestamp::now();
        let tenant = |namespace: &Namespace| {
            let name = &namespace.meta.name;
            let quota = inventory.quotas.get(&namespace.meta.name).cloned();
            let spare = inventory
                .spare_quotas
                .get(name)
                .map(Quota::as_spare)
                .unwrap_or_default();
            let limited = quota
                .iter()
                .chain([&spare])
                .flat_map(|quota| quota.hard.keys())
                .chain(budget.amounts.keys());
            let workload = Workload::new(limited, namespace.aliases());
            (
                name.clone(),
                Tenant {
                    namespace: namespace.clone(),
                    news: inventory.asking(&changed, namespace, now),
                    quota,
                    workload,
                },
            )
        };
        let mut tenants: BTreeMap<_, _> = inventory.namespaces_of(federation).map(tenant).collect();
        let empty = tenants
            .iter()
            .map(|(name, tenant)| (name.clone(), tenant.workload.clone()));
        let mut filled = list_pods(site, empty.collect()).await?;
        for (name, tenant) in &mut tenants {
            tenant.workload = filled.remove(name).with_context(|| {
                format!("these credentials may not list the pods and claims in {name}")
            })?;
        }
        Ok(Self {
            now,
            cluster,
            budget,
            tenants: tenants.into_values().collect(),
        })
    }

    pub fn is_status_current(&self) -> bool {
        self.cluster.status.observed_generation == Some(self.cluster.meta.generation)
    }

    pub fn cannot_evict(&self) -> bool {
        self.cluster.status.usage_disabled == Some(true)
    }
}

pub struct Tenant {
    pub namespace: Namespace,
    pub news: News,
    pub quota: Option<Quota>,
    pub workload: Workload,
}

impl Tenant {
    pub fn name(&self) -> &str {
        &self.namespace.meta.name
    }

    pub fn is_group(&self) -> bool {
        self.namespace
            .owner
            .as_ref()
            .is_some_and(|owner| owner.group.is_some())
    }

    /// As it will be once Kubernetes has counted what the budget covers.
    pub fn counted(&self, budget: &Resources) -> News {
        let mut news = self.news.clone();
        let held = self.workload.held();
        if let Some(seen) = &mut news.namespace {
            for resource in budget
                .keys()
                .filter(|name| ResourceName::of(name).is_held_by_pods())
            {
                seen.usage
                    .used
                    .entry(resource.clone())
                    .or_insert(held.amount(resource));
            }
        }
        news
    }

    /// When the last notice that it has been given for any of these resources ends.
    pub fn deadline(&self, resources: &Resources) -> Option<Timestamp> {
        let notices = self.namespace.notices().into_iter();
        let given = notices.filter(|(resource, _)| resources.contains_key(resource));
        let cuts = given.flat_map(|(_, notice)| notice.earlier.into_iter().chain([notice.latest]));
        cuts.filter(|cut| cut.closing.is_none())
            .map(|cut| cut.deadline)
            .max()
    }
}
