//! Reads pods and claims afresh, for the controller and the commands alike.

use std::collections::{BTreeMap, BTreeSet};

use super::api::Api;
use super::error::Error;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Selector, Webhook, Workload};
use crate::runtime::failure::Cause;

/// By namespace, what selects the pods that the site's webhooks call.
pub type Selectors = BTreeMap<String, Vec<Selector>>;

/// The controller's client, or a command's.
pub trait Reader {
    type Error;

    /// Hands on the objects of a kind that has no namespace.
    async fn visit(&self, kind: Kind, handle: impl FnMut(Object)) -> Result<(), Self::Error>;

    /// Hands on at least the objects of these namespaces. Returns those that the caller may not read.
    async fn visit_in(
        &self,
        kind: Kind,
        namespaces: &[String],
        handle: impl FnMut(Object),
    ) -> Result<Vec<String>, Self::Error>;

    async fn find(&self, id: &Id) -> Result<Option<Object>, Self::Error>;

    /// Whether a list failed because the API server has no such kind.
    fn is_unserved(error: &Self::Error) -> bool;
}

impl Reader for Api<'_> {
    type Error = Error;

    async fn visit(&self, kind: Kind, handle: impl FnMut(Object)) -> Result<(), Error> {
        self.each(kind, "", "", handle).await
    }

    async fn visit_in(
        &self,
        kind: Kind,
        namespaces: &[String],
        handle: impl FnMut(Object),
    ) -> Result<Vec<String>, Error> {
        let scope = if let [only] = namespaces {
            only.as_str()
        } else {
            ""
        };
        self.each(kind, scope, "", handle).await?;
        Ok(Vec::new())
    }

    async fn find(&self, id: &Id) -> Result<Option<Object>, Error> {
        self.get(id).await
    }

    fn is_unserved(error: &Error) -> bool {
        error.is(Cause::NotFound)
    }
}

/// Like [`fill`], and first looks up which pods the site's webhooks call.
pub async fn list_pods<R: Reader>(
    reader: &R,
    empty: BTreeMap<String, Workload>,
) -> Result<BTreeMap<String, Workload>, R::Error> {
    let selectors = webhook_selectors(reader, |name| empty.contains_key(name)).await?;
    fill(reader, empty, &selectors).await
}

/// Fills empty workloads, which are by namespace. Those that the caller may not read are left out.
pub async fn fill<R: Reader>(
    reader: &R,
    mut workloads: BTreeMap<String, Workload>,
    selectors: &Selectors,
) -> Result<BTreeMap<String, Workload>, R::Error> {
    let names: Vec<_> = workloads.keys().cloned().collect();
    let mut unread = Vec::new();
    if workloads.values().any(Workload::needs_claims) {
        let add = |claim: Object| {
            if let Some(workload) = workloads.get_mut(claim.namespace()) {
                workload.add_claim(&claim);
            }
        };
        match reader.visit_in(Kind::ResourceClaim, &names, add).await {
            Err(error) if R::is_unserved(&error) => {}
            listed => unread = listed?,
        }
    }
    let add = |pod: Object| {
        let webhooks = selectors.get(pod.namespace());
        if let Some(workload) = workloads.get_mut(pod.namespace()) {
            workload.add_pod(&pod, webhooks.map_or(&[], Vec::as_slice));
        }
    };
    unread.extend(reader.visit_in(Kind::Pod, &names, add).await?);
    for name in unread {
        workloads.remove(&name);
    }
    Ok(workloads)
}

pub async fn webhook_selectors<R: Reader>(
    reader: &R,
    is_tenants: impl Fn(&str) -> bool,
) -> Result<Selectors, R::Error> {
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        reader
            .visit(kind, |configuration| {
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
        let service = reader.find(&Kind::Service.within(namespace, name)).await?;
        selectors
            .entry(namespace.into())
            .or_default()
            .extend(service.as_ref().map(Selector::of));
    }
    Ok(selectors)
}
