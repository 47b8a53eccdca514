//! Starts and stops the watches that feed the cache.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Api;
use kube::core::{DynamicObject, PartialObjectMeta};
use kube_runtime::watcher::Event;
use tokio::task::JoinSet;

use super::cache::Feed;
use super::context::Context;
use crate::api::names::{self, CONTROLLER, label};
use crate::plan::address::Kind;
use crate::runtime::lean::Lean;
use crate::runtime::store::{Store, Update};
use crate::runtime::watch::follow;

const PAGE: u32 = 200;
/// Even a Secret's metadata can be large: `kubectl apply` copies the data into an annotation.
const SECRET_PAGE: u32 = 20;
pub const PUBLIC_NAMESPACE: &str = "kube-public";

/// The watches in one system namespace. Dropping this ends them.
pub struct SystemWatches {
    _tasks: JoinSet<()>,
    started: Instant,
}

/// Starts the cluster-wide watches, and returns when all have listed.
pub async fn start_site(context: &Arc<Context>) {
    use Kind::{
        Cluster, ClusterNS, ClusterRoleBinding, ConfigMap, LimitRange, Namespace, NetworkPolicy, ResourceQuota,
        RoleBinding,
    };
    let feeds = [
        Cluster,
        ClusterNS,
        Namespace,
        ResourceQuota,
        LimitRange,
        NetworkPolicy,
        RoleBinding,
        ClusterRoleBinding,
        ConfigMap,
    ]
    .map(Feed::Site);
    for feed in &feeds {
        tokio::spawn(watch(context, feed.clone()));
    }
    until(context, || feeds.iter().all(|feed| context.cache.lock().is_synced(feed))).await;
}

/// Makes sure that a system namespace is watched, and says since how long.
pub fn start_system(context: &Arc<Context>, federation: &str) -> Duration {
    let mut all = context.system_watches.lock();
    let watches = all.entry(federation.into()).or_insert_with(|| SystemWatches {
        _tasks: Feed::in_system(federation).into_iter().map(|feed| watch(context, feed)).collect(),
        started: Instant::now(),
    });
    watches.started.elapsed()
}

pub fn stop_system(context: &Context, federation: &str) {
    context.system_watches.lock().remove(federation);
    let mut cache = context.cache.lock();
    Feed::in_system(federation).iter().for_each(|feed| drop(cache.parts.remove(feed)));
}

/// Waits until the watches have made `holds` true.
pub async fn until(context: &Context, holds: impl Fn() -> bool) {
    loop {
        let event = context.watched.notified();
        if holds() {
            return;
        }
        event.await;
    }
}

fn watch(context: &Arc<Context>, feed: Feed) -> impl Future<Output = ()> + use<> {
    let (context, resource) = (context.clone(), feed.kind().resource());
    let (name, namespace) = match &feed {
        Feed::Site(kind) => (resource.plural.clone(), (*kind == Kind::ConfigMap).then(|| PUBLIC_NAMESPACE.to_owned())),
        Feed::System(_, federation) => (format!("{} in {federation}", resource.plural), Some(federation.clone())),
        Feed::OtherSecrets(federation) => (format!("other secrets in {federation}"), Some(federation.clone())),
    };
    let probe = context.health.probe(&format!("watch of {name}"));
    context.cache.lock().parts.insert(feed.clone(), Store::default());
    async move {
        let client = context.client.clone();
        let handle = |event: Event<DynamicObject>| {
            context.absorb(&feed, Update::Watched(&event));
            if matches!(event, Event::InitDone) || feed.kind() == Kind::Namespace {
                context.watched.notify_waiters();
            }
        };
        if let Feed::OtherSecrets(federation) = &feed {
            let api = Api::namespaced_with(client, federation, &resource);
            let selector = format!("{}!={CONTROLLER}", label::MANAGED_BY);
            let bare = |partial: PartialObjectMeta| DynamicObject {
                types: None,
                metadata: partial.metadata,
                data: Default::default(),
            };
            return follow(api, &selector, SECRET_PAGE, probe, |event| handle(map(event, bare))).await;
        }
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client, &namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let selector = if feed.is_ours_only() { names::selector() } else { String::new() };
        follow(api, &selector, PAGE, probe, |event| handle(map(event, |Lean(object)| object))).await;
    }
}

fn map<K>(event: Event<K>, object: impl Fn(K) -> DynamicObject) -> Event<DynamicObject> {
    match event {
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
        Event::InitApply(inner) => Event::InitApply(object(inner)),
        Event::Apply(inner) => Event::Apply(object(inner)),
        Event::Delete(inner) => Event::Delete(object(inner)),
    }
}
