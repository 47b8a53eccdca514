//! What a federation's namespaces have been granted, and what their pods hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DynamicObject;

use crate::api::names::{self, LIMITS};
use crate::api::{Reason, Resources, in_term, ready};
use crate::cli::site::Site;
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Namespace, Occupant, Quota, webhook_services};

pub struct Survey {
    pub cluster: Federation,
    /// The groups' namespaces, and the system namespace.
    pub tenants: Vec<Tenant>,
}

impl Survey {
    pub async fn read(site: &Site, federation: &str) -> Result<Self> {
        Ok(Self { cluster: site.cluster(federation).await?, tenants: tenants(site, federation).await? })
    }

    pub fn is_status_current(&self) -> bool {
        self.cluster.status.observed_generation == Some(self.cluster.meta.generation)
    }

    /// The controller says so only once `reclaimAfter` is set.
    pub fn cannot_evict(&self) -> bool {
        let is_about_eviction = |ready: &Condition| {
            ready.reason == Reason::NotEnforced.to_string() && ready.message.contains("reclaimAfter")
        };
        self.is_status_current() && ready(&self.cluster.status.conditions).is_some_and(is_about_eviction)
    }

    pub fn is_term_over(&self) -> bool {
        in_term(&self.cluster.status.conditions).is_some_and(|in_term| in_term.status == "False")
    }
}

pub struct Tenant {
    pub namespace: Namespace,
    pub quota: Option<Quota>,
    pub pods: Vec<Occupant>,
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
        let mut held = Resources::default();
        self.pods.iter().for_each(|pod| held.add(&pod.holds));
        held
    }
}

async fn tenants(site: &Site, federation: &str) -> Result<Vec<Tenant>> {
    let (ours, quota) = (names::selector_of(federation), Kind::ResourceQuota.resource());
    let limits = ListParams::default().labels(&ours).fields(&format!("metadata.name={LIMITS}"));
    let (namespaces, quotas, validating, mutating) = tokio::try_join!(
        site.list(Kind::Namespace, "", &ours),
        site.list_of(&quota, "", &limits),
        site.list(Kind::ValidatingWebhookConfiguration, "", ""),
        site.list(Kind::MutatingWebhookConfiguration, "", ""),
    )?;
    let configurations = [validating, mutating].concat();
    let mut quotas: BTreeMap<_, _> =
        quotas.iter().filter_map(|quota| Some((quota.namespace()?, Quota::of(&quota.data)))).collect();
    let mut tenants = BTreeMap::new();
    for namespace in namespaces.iter().map(Namespace::of) {
        let name = namespace.meta.name.clone();
        if namespace.owner.as_ref().is_some_and(|owner| owner.name() == name) {
            let tenant = Tenant { namespace, quota: quotas.remove(&name), pods: Vec::new() };
            tenants.insert(name.clone(), (tenant, webhooks(site, &name, &configurations).await?));
        }
    }
    let keep = |pod: DynamicObject| {
        if let Some((tenant, webhooks)) = pod.namespace().and_then(|namespace| tenants.get_mut(&namespace)) {
            tenant.pods.extend(Occupant::of(&pod, webhooks));
        }
    };
    site.for_each(&Kind::Pod.resource(), keep).await?;
    Ok(tenants.into_values().map(|(tenant, _)| tenant).collect())
}

/// The Services in a namespace that these webhook configurations call.
async fn webhooks(site: &Site, namespace: &str, configurations: &[DynamicObject]) -> Result<Vec<DynamicObject>> {
    let names: BTreeSet<_> =
        configurations.iter().flat_map(|configuration| webhook_services(configuration, namespace)).collect();
    let mut services = Vec::new();
    for name in names {
        services.extend(site.get(&Kind::Service.within(namespace, &name)).await?);
    }
    Ok(services)
}
