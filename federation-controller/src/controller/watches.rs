//! Starts and stops the watches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::api::names::{self, CONTROLLER, label};
use crate::cache::{Cache, Feed, PUBLIC_NAMESPACE, SharedCache};
use crate::plan::address::Kind;
use crate::plan::observed::{Credentials, DeviceSupport};
use crate::request::Sink;
use crate::runtime::admin::Health;
use crate::runtime::store::{Store, Update};
use crate::runtime::transport::{Collection, Transport};
use crate::runtime::watch::{Event, follow};

/// How long the watches in a system namespace may take to sync before that is reported.
const PATIENCE: Duration = Duration::from_secs(9);

const SITE_KINDS: [Kind; 17] = [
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
    Kind::Service,
    Kind::PriorityClass,
    Kind::StorageClass,
    Kind::IngressClass,
    Kind::RuntimeClass,
    Kind::ValidatingAdmissionPolicy,
    Kind::ValidatingAdmissionPolicyBinding,
];

pub struct Watches {
    transport: Arc<Transport>,
    /// For the watches in system namespaces, whose number follows that of the federations.
    multiplexed: Arc<Transport>,
    cache: Arc<SharedCache>,
    sink: Arc<dyn Sink + Send>,
    health: Health,
    /// The watches in each system namespace, which end when they are dropped, and when they began.
    in_system: Mutex<HashMap<String, (JoinSet<()>, Instant)>>,
}

impl Watches {
    pub fn new(
        transport: Arc<Transport>,
        multiplexed: Arc<Transport>,
        cache: Arc<SharedCache>,
        sink: Arc<dyn Sink + Send>,
        health: Health,
    ) -> Self {
        Self {
            transport,
            multiplexed,
            cache,
            sink,
            health,
            in_system: Mutex::default(),
        }
    }

    /// Starts the cluster-wide watches, and returns when all have listed.
    pub async fn start_site(&self) {
        let feeds = SITE_KINDS.map(Feed::Site);
        for feed in &feeds {
            tokio::spawn(self.watch(feed.clone()));
        }
        let have_listed = |cache: &Cache| {
            // Without the classes, a device could go by another name than before the restart, and its grant be cut.
            let knows_devices = !matches!(
                cache.admission.devices,
                DeviceSupport::Pending | DeviceSupport::Failing(_)
            ) || cache
                .clusters
                .iter()
                .all(|(_, cluster)| cluster.device_classes().next().is_none());
            knows_devices && feeds.iter().all(|feed| cache.is_synced(feed))
        };
        self.cache.until(have_listed).await;
        self.cache.lock().review_admission();
    }

    pub fn start_system(&self, federation: &str) {
        let start = || {
            (
                Feed::in_system(federation)
                    .into_iter()
                    .map(|feed| self.watch(feed))
                    .collect(),
                Instant::now(),
            )
        };
        self.in_system
            .lock()
            .entry(federation.into())
            .or_insert_with(start);
    }

    pub fn stop_system(&self, federation: &str) {
        self.in_system.lock().remove(federation);
        let mut cache = self.cache.lock();
        cache.rejected.remove(federation);
        for feed in Feed::in_system(federation).iter() {
            cache.objects.remove(feed);
        }
    }

    /// The federations whose system namespaces are watched.
    pub fn federations(&self) -> Vec<String> {
        self.in_system.lock().keys().cloned().collect()
    }

    pub fn credentials(&self, federation: &str) -> Credentials {
        if self.cache.lock().knows_credentials(federation) {
            return Credentials::Known;
        }
        if self
            .in_system
            .lock()
            .get(federation)
            .is_none_or(|(_, began)| began.elapsed() < PATIENCE)
        {
            return Credentials::Pending;
        }
        let problem = |feed: &Feed| {
            Some(format!(
                "{}: {}",
                probe_name(feed),
                self.health.problem_of(&probe_name(feed))?
            ))
        };
        Feed::in_system(federation)
            .iter()
            .find_map(problem)
            .map_or(Credentials::Pending, Credentials::Failing)
    }

    pub fn watch(&self, feed: Feed) -> impl Future<Output = ()> + use<> {
        let transport = if matches!(feed, Feed::Site(_)) {
            self.transport.clone()
        } else {
            self.multiplexed.clone()
        };
        let cache = self.cache.clone();
        let sink = self.sink.clone();
        let probe = self.health.probe(&probe_name(&feed));
        cache.lock().objects.insert(feed.clone(), Store::default());
        async move {
            let handle = |event| {
                sink.absorb(&feed, Update::Watched(&event));
                let is_awaited = matches!(
                    feed.kind(),
                    Kind::Namespace
                        | Kind::Cluster
                        | Kind::ClusterNS
                        | Kind::DeviceClass
                        | Kind::ResourceQuota
                ) || Kind::ADMISSION.contains(&feed.kind());
                if is_awaited || matches!(event, Event::ListDone) {
                    cache.watched.notify_waiters();
                }
            };
            follow(&transport, &collection(&feed), probe, handle).await;
        }
    }
}

fn collection(feed: &Feed) -> Collection {
    let selector = if feed.is_ours_only() {
        names::selector()
    } else {
        String::new()
    };
    match feed {
        Feed::Site(Kind::ConfigMap) => Collection::new(&Kind::ConfigMap.path(PUBLIC_NAMESPACE), ""),
        Feed::Site(kind) => Collection::new(&kind.path(""), &selector),
        Feed::System(kind, federation) => Collection::new(&kind.path(federation), &selector),
        Feed::OtherSecrets(federation) => Collection::new(
            &Kind::Secret.path(federation),
            &format!("{}!={CONTROLLER}", label::MANAGED_BY),
        )
        .metadata_only(),
    }
}

fn probe_name(feed: &Feed) -> String {
    let plural = feed.kind().resource().plural;
    match feed {
        Feed::Site(_) => format!("watch of {plural}"),
        Feed::System(_, federation) => format!("watch of {plural} in {federation}"),
        Feed::OtherSecrets(federation) => format!("watch of other secrets in {federation}"),
    }
}
