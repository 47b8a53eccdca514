//! Reads the pods and claims of tenants' namespaces.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ApiResource;

use super::site::{Forbidden, Site, Unserved, unless};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::{Selector, Webhook, Workload};

const AT_ONCE: usize = 16;

/// By namespace, what selects the pods that the site's webhooks call.
pub type Selectors = BTreeMap<String, Vec<Selector>>;

/// Hands on the objects of these namespaces. That takes one list if the caller may list the whole cluster.
/// `field` keeps only those with one value in a field. Returns the namespaces that the caller may not read.
pub async fn for_each_in<'a>(
    site: &Site,
    resource: ApiResource,
    namespaces: &BTreeSet<&'a str>,
    field: Option<(&str, &str)>,
    handle: impl FnMut(Object),
) -> Result<Vec<&'a str>> {
    let handle = RefCell::new(handle);
    let may_list = async |scope: &str| {
        let listed = site.for_some(
            &resource,
            scope,
            |all| match field {
                Some((field, value)) => all.with_field(field, value),
                None => all.in_few_pages(),
            },
            |object| {
                if namespaces.contains(object.namespace()) {
                    handle.borrow_mut()(object);
                }
            },
        );
        anyhow::Ok(unless::<Forbidden, _>(listed.await)?.is_some())
    };
    if namespaces.len() > 1 && may_list("").await? {
        return Ok(Vec::new());
    }
    let if_unread = async |name: &'a str| anyhow::Ok((!may_list(name).await?).then_some(name));
    let each = stream::iter(namespaces.iter().copied())
        .map(if_unread)
        .buffered(AT_ONCE);
    let unread: Vec<_> = each.try_collect().await?;
    Ok(unread.into_iter().flatten().collect())
}

/// Fills empty workloads, which are by namespace. Those that the caller may not read are left out.
pub async fn fill(
    site: &Site,
    mut workloads: BTreeMap<String, Workload>,
    selectors: &Selectors,
) -> Result<BTreeMap<String, Workload>> {
    let names: Vec<_> = workloads.keys().cloned().collect();
    let names = names.iter().map(String::as_str).collect();
    let mut unread = Vec::new();
    if workloads.values().any(Workload::needs_claims) {
        let add = |claim: Object| {
            if let Some(workload) = workloads.get_mut(claim.namespace()) {
                workload.add_claim(&claim);
            }
        };
        let listed = for_each_in(site, Kind::ResourceClaim.into(), &names, None, add).await;
        unread = unless::<Unserved, _>(listed)?.unwrap_or_default();
    }
    let add = |pod: Object| {
        let webhooks = selectors.get(pod.namespace());
        if let Some(workload) = workloads.get_mut(pod.namespace()) {
            workload.add_pod(&pod, webhooks.map_or(&[], Vec::as_slice));
        }
    };
    unread.extend(for_each_in(site, Kind::Pod.into(), &names, None, add).await?);
    for name in unread {
        workloads.remove(name);
    }
    Ok(workloads)
}

pub async fn webhook_selectors(
    site: &Site,
    is_tenants: impl Fn(&str) -> bool,
) -> Result<Selectors> {
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        site.for_each(kind, "", "", |configuration| {
            webhooks.extend(Webhook::all_in(&configuration))
        })
        .await?;
    }
    let services: BTreeSet<_> = webhooks
        .iter()
        .filter_map(Webhook::service)
        .filter(|(home, _)| is_tenants(home))
        .collect();
    let mut selectors = Selectors::new();
    for (namespace, name) in services {
        let service = site.get(&Kind::Service.within(namespace, name)).await?;
        selectors
            .entry(namespace.into())
            .or_default()
            .extend(service.as_ref().map(Selector::of));
    }
    Ok(selectors)
}
