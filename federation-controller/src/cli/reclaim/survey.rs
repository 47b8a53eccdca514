//! What a federation's namespaces have been granted, and what their pods hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use crate::api::{Amount, ResourceName, Resources, in_term};
use crate::cli::inventory::Inventory;
use crate::cli::site::Site;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::{ActivePod, Federation, Namespace, Quota, Selector, Webhook};

pub struct Survey {
    pub cluster: Federation,
    /// The groups' namespaces, and the system namespace.
    pub tenants: Vec<Tenant>,
}

impl Survey {
    /// Of what pods hold, only what is in a quota or in `budget` is kept.
    pub async fn read(site: &Site, federation: &str, budget: &Resources) -> Result<Self> {
        let mut inventory = Inventory::take(site).await?.complete()?;
        let cluster = inventory.clusters.remove(federation).with_context(|| format!("Cluster {federation} is gone"))?;
        let tenant = |namespace: &Namespace| {
            let (name, quota) = (&namespace.meta.name, inventory.quotas.get(&namespace.meta.name).cloned());
            (name.clone(), Tenant { namespace: namespace.clone(), quota, pods: Vec::new() })
        };
        let mut tenants: BTreeMap<_, _> = inventory.namespaces_of(federation).map(tenant).collect();
        let selectors = webhook_selectors(site, |namespace| tenants.contains_key(namespace)).await?;
        let keep = |pod: Object| {
            let Some(Tenant { quota, pods, .. }) = tenants.get_mut(pod.namespace()) else { return };
            let is_limited = |name: &str| {
                budget.contains_key(name) || quota.as_ref().is_some_and(|quota| quota.hard.contains_key(name))
            };
            pods.extend(ActivePod::of(&pod, selectors.get(pod.namespace()).map_or(&[], Vec::as_slice), is_limited));
        };
        site.for_each(Kind::Pod, "", "", keep).await?;
        Ok(Self { cluster, tenants: tenants.into_values().collect() })
    }

    pub fn is_status_current(&self) -> bool {
        self.cluster.status.observed_generation == Some(self.cluster.meta.generation)
    }

    pub fn cannot_evict(&self) -> bool {
        self.cluster.status.usage_disabled == Some(true)
    }

    pub fn is_term_over(&self) -> bool {
        in_term(&self.cluster.status.conditions).is_some_and(|in_term| in_term.status == "False")
    }
}

pub struct Tenant {
    pub namespace: Namespace,
    pub quota: Option<Quota>,
    pub pods: Vec<ActivePod>,
}

impl Tenant {
    pub fn name(&self) -> &str {
        &self.namespace.meta.name
    }

    pub fn is_group(&self) -> bool {
        self.namespace.owner.as_ref().is_some_and(|owner| owner.group.is_some())
    }

    /// Unlike the quota's count, this has a pod until it is really gone.
    pub fn held_by_pods(&self) -> Resources {
        self.pods.iter().map(|pod| &pod.holds).sum()
    }

    /// What the pods that have started hold, by bare name.
    pub fn started(&self) -> Resources {
        let started: Resources = self.pods.iter().filter(|pod| pod.started.is_some()).map(|pod| &pod.holds).sum();
        let by_name = started.iter().map(|(name, &amount)| -> (_, Amount) { (ResourceName::of(name), amount) });
        by_name.filter(|(name, _)| !name.is_limit()).map(|(name, amount)| (name.bare(), amount)).collect()
    }
}

/// By namespace, what selects the pods that the site's webhooks call.
async fn webhook_selectors(site: &Site, is_tenants: impl Fn(&str) -> bool) -> Result<BTreeMap<String, Vec<Selector>>> {
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        site.for_each(kind, "", "", |configuration| webhooks.extend(Webhook::all_in(&configuration))).await?;
    }
    let services: BTreeSet<_> =
        webhooks.iter().filter_map(Webhook::service).filter(|(home, _)| is_tenants(home)).collect();
    let mut selectors = BTreeMap::<_, Vec<_>>::new();
    for (namespace, name) in services {
        let service = site.get(&Kind::Service.within(namespace, name)).await?;
        selectors.entry(namespace.into()).or_default().extend(service.as_ref().map(Selector::of));
    }
    Ok(selectors)
}
