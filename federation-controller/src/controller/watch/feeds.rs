//! Starts and stops the watches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube_runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::informer::Informer;
use crate::api::names::{self, CONTROLLER, label};
use crate::controller::cache::{Cache, Feed, PUBLIC_NAMESPACE};
use crate::plan::address::Kind;
use crate::plan::observed::Credentials;
use crate::runtime::admin::{Health, Probe};
use crate::runtime::lean::Lean;
use crate::runtime::store::{Store, Update};
use crate::runtime::transport::{Collection, Transport};
use crate::runtime::watch::follow;

/// How long the watches in a system namespace may take to sync before that is reported.
const PATIENCE: Duration = Duration::from_secs(9);

const SITE_KINDS: [Kind; 12] = [
    Kind::Cluster,
    Kind::ClusterNS,
    Kind::ClusterView,
    Kind::Namespace,
    Kind::ResourceQuota,
    Kind::LimitRange,
    Kind::NetworkPolicy,
    Kind::RoleBinding,
    Kind::ClusterRoleBinding,
    Kind::ConfigMap,
    Kind::ValidatingAdmissionPolicy,
    Kind::ValidatingAdmissionPolicyBinding,
];

pub struct Watches {
    transport: Arc<Transport>,
    /// For the watches in system namespaces, whose number follows that of the federations.
    multiplexed: Arc<Transport>,
    informer: Arc<Informer>,
    health: Health,
    /// The watches in each system namespace, which end when they are dropped, and when they began.
    in_system: Mutex<HashMap<String, (JoinSet<()>, Instant)>>,
}

impl Watches {
    pub fn new(
        transport: Arc<Transport>,
        multiplexed: Arc<Transport>,
        informer: Arc<Informer>,
        health: Health,
    ) -> Self {
        Self { transport, multiplexed, informer, health, in_system: Mutex::default() }
    }

    /// Starts the cluster-wide watches, and returns when all have listed.
    pub async fn start_site(&self) {
        let feeds = SITE_KINDS.map(Feed::Site);
        for feed in feeds.iter().chain(&Feed::OF_THIS_RELEASE) {
            tokio::spawn(self.watch(feed.clone()));
        }
        let have_listed = |cache: &Cache| {
            let are_synced = |feeds: &[Feed]| feeds.iter().all(|feed| cache.is_synced(feed));
            are_synced(&feeds) && (are_synced(&Feed::OF_THIS_RELEASE) || !cache.has_current_policies())
        };
        self.informer.until(have_listed).await;
        self.informer.cache.lock().review_admission();
    }

    /// Starts the watch of pods. It needs the namespaces to be known.
    pub fn start_pods(&self, probe: Probe) {
        let (transport, informer) = (self.transport.clone(), self.informer.clone());
        let handle = move |event: Event<Lean>| {
            let event = map(event, |Lean(object)| object);
            informer.cache.lock().absorb_pod(&event, Timestamp::now().as_second());
            if matches!(event, Event::InitDone) {
                informer.watched.notify_waiters();
            }
        };
        tokio::spawn(async move { follow(&transport, &Collection::new(&Kind::Pod.path(""), ""), probe, handle).await });
    }

    pub fn start_system(&self, federation: &str) {
        let start = || (Feed::in_system(federation).into_iter().map(|feed| self.watch(feed)).collect(), Instant::now());
        self.in_system.lock().entry(federation.into()).or_insert_with(start);
    }

    pub fn stop_system(&self, federation: &str) {
        self.in_system.lock().remove(federation);
        let mut cache = self.informer.cache.lock();
        cache.rejected.remove(federation);
        Feed::in_system(federation).iter().for_each(|feed| drop(cache.parts.remove(feed)));
    }

    /// The federations whose system namespaces are watched.
    pub fn federations(&self) -> Vec<String> {
        self.in_system.lock().keys().cloned().collect()
    }

    pub fn credentials(&self, federation: &str) -> Credentials {
        if self.informer.cache.lock().knows_credentials(federation) {
            return Credentials::Known;
        }
        if self.in_system.lock().get(federation).is_none_or(|(_, began)| began.elapsed() < PATIENCE) {
            return Credentials::Pending;
        }
        let problem =
            self.health.problems().into_iter().find(|problem| problem.contains(&format!(" in {federation}:")));
        problem.map_or(Credentials::Pending, Credentials::Failing)
    }

    fn watch(&self, feed: Feed) -> impl Future<Output = ()> + use<> {
        let transport = if matches!(feed, Feed::Site(_)) { self.transport.clone() } else { self.multiplexed.clone() };
        let (informer, plural) = (self.informer.clone(), feed.kind().resource().plural);
        let (name, namespace) = match &feed {
            Feed::Site(Kind::ConfigMap) => (plural, PUBLIC_NAMESPACE),
            Feed::Site(_) => (plural, ""),
            Feed::System(_, federation) => (format!("{plural} in {federation}"), federation.as_str()),
            Feed::OtherSecrets(federation) => (format!("other secrets in {federation}"), federation.as_str()),
        };
        let selector = match &feed {
            Feed::OtherSecrets(_) => format!("{}!={CONTROLLER}", label::MANAGED_BY),
            feed if feed.is_ours_only() => names::selector(),
            _ => String::new(),
        };
        let mut collection = Collection::new(&feed.kind().path(namespace), &selector);
        collection.metadata_only = matches!(feed, Feed::OtherSecrets(_));
        let probe = self.health.probe(&format!("watch of {name}"));
        informer.cache.lock().parts.insert(feed.clone(), Store::default());
        async move {
            let handle = |event: Event<Lean>| {
                let event = map(event, |Lean(object)| object);
                informer.absorb(&feed, Update::Watched(&event));
                if matches!(event, Event::InitDone) || matches!(feed.kind(), Kind::Namespace | Kind::ResourceQuota) {
                    informer.watched.notify_waiters();
                }
            };
            follow(&transport, &collection, probe, handle).await;
        }
    }
}

fn map<A, B>(event: Event<A>, object: impl Fn(A) -> B) -> Event<B> {
    match event {
        Event::Init => Event::Init,
        Event::InitDone => Event::InitDone,
        Event::InitApply(inner) => Event::InitApply(object(inner)),
        Event::Apply(inner) => Event::Apply(object(inner)),
        Event::Delete(inner) => Event::Delete(object(inner)),
    }
}
