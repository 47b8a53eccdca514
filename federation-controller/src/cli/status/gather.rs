//! Reads the site, for its admin in a number of requests that does not follow the number of groups.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DynamicObject;

use super::hours;
use super::report::{FederationReport, Report};
use super::seen::Seen;
use crate::api::names::{self, LIMITS};
use crate::api::{ClusterViewStatus, Resources};
use crate::cli::rights::foreign_rights;
use crate::cli::site::{Forbidden, Site, resource, unless};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Group, Namespace, Quota, pod_requests};

const AT_ONCE: usize = 16;

/// `None` if the caller may not list the groups of any federation.
pub async fn report(site: &Site, only: Option<&str>) -> Result<Option<Report>> {
    let (ours, visible) =
        (names::selector(), async |kind, selector| unless::<Forbidden, _>(site.list(kind, "", selector).await));
    let (clusters, groups, namespaces, quotas, bindings, holders) = tokio::try_join!(
        visible(Kind::Cluster, ""),
        visible(Kind::ClusterNS, ""),
        visible(Kind::Namespace, &ours),
        visible(Kind::ResourceQuota, &ours),
        visible(Kind::ClusterRoleBinding, ""),
        async { unless::<Forbidden, _>(site.holders().await) },
    )?;
    // A federation's token sees its own system namespace, which its kubeconfig names.
    let only = only.or(groups.is_none().then(|| site.client.default_namespace()));
    let groups = match groups {
        Some(groups) => Some(groups),
        None => unless::<Forbidden, _>(site.list(Kind::ClusterNS, only.unwrap_or_default(), "").await)?,
    };
    let Some(groups) = groups else { return Ok(None) };
    let may_list_namespaces = namespaces.is_some();
    let namespaces = match namespaces {
        Some(namespaces) => namespaces,
        None => get_namespaces(site, groups.iter().map(ResourceExt::name_any).chain(only.map(Into::into))).await?,
    };
    let view = match only.filter(|_| clusters.is_none()) {
        Some(federation) => unless::<Forbidden, _>(site.view(federation).await)?.flatten(),
        None => None,
    };
    let hidden = [
        (holders.is_none(), "whether a controller is running"),
        (clusters.is_none(), if view.is_some() { "the Cluster's condition" } else { "the Cluster and its budget" }),
        (quotas.is_none(), "what is used"),
        (!may_list_namespaces, "parked namespaces"),
        (bindings.is_none(), "cluster-wide rights"),
    ];
    let mut seen = Seen {
        clusters: clusters
            .map(|clusters| clusters.iter().map(|cluster| (cluster.name_any(), Federation::of(cluster))).collect()),
        groups: groups.iter().map(Group::of).collect(),
        namespaces: namespaces.iter().map(|namespace| (namespace.name_any(), Namespace::of(namespace))).collect(),
        quotas: quotas.map(|quotas| {
            quotas
                .iter()
                .filter(|quota| quota.name_any() == LIMITS)
                .filter_map(|quota| Some((quota.namespace()?, Quota::of(&quota.data))))
                .collect()
        }),
        role_bindings: Vec::new(),
    };
    if seen.may_have_bindings_left() {
        seen.role_bindings = visible(Kind::RoleBinding, "").await?.unwrap_or_default();
    }
    let mut federations = Vec::new();
    for name in seen.federations().into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let is_tenants = |namespace: &str| seen.owner(namespace).is_some_and(|owner| owner.federation == name);
        let mut federation = seen.federation(name, foreign_rights(bindings.as_deref().unwrap_or_default(), is_tenants));
        if let Some(view) = &view {
            complete_from(view, &mut federation);
        }
        count_system_pods(site, &mut federation).await?;
        hours::count(site, &mut federation).await?;
        federations.push(federation);
    }
    ensure!(only.is_none() || !federations.is_empty(), "there is no Cluster {}", only.unwrap_or_default());
    Ok(Some(Report {
        controller_running: holders.as_ref().map(|holders| holders.values().any(Option::is_some)),
        shards: holders.map(|holders| seen.shards(holders)).unwrap_or_default(),
        federations,
        hidden: hidden.into_iter().filter_map(|(is_hidden, what)| is_hidden.then_some(what)).collect(),
        ..Report::default()
    }))
}

/// A federation may not list namespaces, and so takes a request for each of its own.
async fn get_namespaces(site: &Site, names: impl Iterator<Item = String>) -> Result<Vec<DynamicObject>> {
    let get = async |name: String| unless::<Forbidden, _>(site.get(&Kind::Namespace.named(&name)).await);
    let found: Vec<_> = stream::iter(names).map(get).buffered(AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().flatten().collect())
}

/// The view stands in for a `Cluster` that the caller may not read.
fn complete_from(view: &ClusterViewStatus, federation: &mut FederationReport) {
    federation.is_known = true;
    federation.budget = view.budget.clone().unwrap_or_default();
    federation.free = view.free.clone().unwrap_or_default();
    federation.max_groups = view.max_groups;
    federation.granted.0.extend(view.allocated.clone().unwrap_or_default().0);
}

/// Where no `systemQuota` counts a lent device, only the pods show who has it.
async fn count_system_pods(site: &Site, federation: &mut FederationReport) -> Result<()> {
    let mut used = federation.system_used.as_ref().map(Resources::from).unwrap_or_default();
    if federation.devices().iter().all(|device| used.contains_key(*device)) {
        return Ok(());
    }
    let live = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let Some(pods) = unless::<Forbidden, _>(site.list_of(&resource::<Pod>(), &federation.name, &live).await)? else {
        return Ok(());
    };
    let mut requests = Resources::default();
    pods.iter().for_each(|pod| requests.add(&pod_requests(&pod.data["spec"])));
    for name in federation.budget.0.keys().map(String::as_str).chain(federation.devices()) {
        if let Some(bare) = name.strip_prefix("requests.").filter(|bare| *bare != "storage") {
            used.entry(name.into()).or_insert(requests.amount(bare));
        }
    }
    federation.system_used = Some((&used).into());
    Ok(())
}
