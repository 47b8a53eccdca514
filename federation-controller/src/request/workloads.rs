//! Reads pods and claims afresh, for the controller and the commands alike.

use std::collections::{BTreeMap, BTreeSet};

use super::api::Api;
use super::error::Error;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Selector, Webhook, Workload};
use crate::runtime::failure::Cause;

/// The controller's client, or a command's.
pub trait Reader {
    type Error;

    /// An empty namespace means all.
    async fn visit(
        &self,
        kind: Kind,
        namespace: &str,
        handle: impl FnMut(Object),
    ) -> Result<(), Self::Error>;

    async fn find(&self, id: &Id) -> Result<Option<Object>, Self::Error>;

    /// Whether a list failed because the API server has no such kind.
    fn is_unserved(error: &Self::Error) -> bool;
}

impl Reader for Api<'_> {
    type Error = Error;

    async fn visit(
        &self,
        kind: Kind,
        namespace: &str,
        handle: impl FnMut(Object),
    ) -> Result<(), Error> {
        self.each(kind, namespace, "", handle).await
    }

    async fn find(&self, id: &Id) -> Result<Option<Object>, Error> {
        self.get(id).await
    }

    fn is_unserved(error: &Error) -> bool {
        error.is(Cause::NotFound)
    }
}

/// Fills the workloads, which are by namespace. `scope` is the one namespace to read, or empty for all.
pub async fn list_pods<R: Reader>(
    reader: &R,
    scope: &str,
    mut workloads: BTreeMap<String, Workload>,
) -> Result<BTreeMap<String, Workload>, R::Error> {
    let mut webhooks = Vec::new();
    for kind in Kind::WEBHOOKS {
        reader
            .visit(kind, "", |configuration| {
                webhooks.extend(Webhook::all_in(&configuration))
            })
            .await?;
    }
    let services: BTreeSet<_> = webhooks
        .iter()
        .filter_map(Webhook::service)
        .filter(|(home, _)| workloads.contains_key(*home))
        .collect();
    let mut selectors = BTreeMap::<_, Vec<_>>::new();
    for (home, name) in services {
        let service = reader.find(&Kind::Service.within(home, name)).await?;
        selectors
            .entry(home)
            .or_default()
            .extend(service.as_ref().map(Selector::of));
    }
    if workloads.values().any(Workload::needs_claims) {
        let add_claim = |claim: Object| {
            if let Some(workload) = workloads.get_mut(claim.namespace()) {
                workload.add_claim(&claim);
            }
        };
        match reader.visit(Kind::ResourceClaim, scope, add_claim).await {
            Err(error) if R::is_unserved(&error) => {}
            listed => listed?,
        }
    }
    let add_pod = |pod: Object| {
        if let Some(workload) = workloads.get_mut(pod.namespace()) {
            workload.add_pod(
                &pod,
                selectors.get(pod.namespace()).map_or(&[], Vec::as_slice),
            );
        }
    };
    reader.visit(Kind::Pod, scope, add_pod).await?;
    Ok(workloads)
}
