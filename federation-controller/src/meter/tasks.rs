//! What runs for as long as the controller does: the watches, the rounds, the jobs and the retention.

use std::collections::HashMap;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::federation::Job;
use super::requests::{retention, run_jobs};
use super::rounds::Rounds;
use super::state::{Meter, Trouble};
use crate::api::names::{self, label};
use crate::cache::{Cache, Feed};
use crate::meter::clock::this_second;
use crate::plan::address::Kind;
use crate::plan::observed::DeviceSupport;
use crate::request::{Api, Fence, Writer};
use crate::runtime::admin::{Health, Probe};
use crate::runtime::store::Update;
use crate::runtime::transport::{Collection, Transport};
use crate::runtime::watch::{Event, follow};
use crate::wakeups::Wakeups;

const ROUND: Duration = Duration::from_secs(1);
const SHORTEST_ROUND: Duration = Duration::from_millis(50);
/// The list of `GroupUsage`s has every month, and nothing waits for it.
const BEFORE_COPIES: Duration = Duration::from_secs(5);
const NODES: &str = "watch of nodes";
const VOLUMES: &str = "watch of persistentvolumeclaims";
const PODS: &str = "watch of pods";
const CLAIMS: &str = "watch of resourceclaims";
const RECORDS: &str = "watch of usagerecords";

#[derive(Clone, Copy)]
pub struct Tasks<'a> {
    pub meter: &'a Meter,
    pub api: Api<'a>,
    pub fence: &'a Fence,
    /// For the watches.
    pub transport: &'a Transport,
    pub health: &'a Health,
    pub wakeups: &'a Wakeups,
}

impl<'a> Tasks<'a> {
    /// The process is not ready from this call until the watches have listed. The namespaces must be known when it is awaited.
    pub fn run(self) -> impl Future<Output = ()> + use<'a> {
        let of_use = (!self.meter.lock().is_off)
            .then(|| [NODES, PODS, VOLUMES].map(|it| self.health.probe(it)));
        let records = self.health.probe(RECORDS);
        async move {
            let retention = retention::run(self.api, self.fence);
            tokio::join!(
                self.watch_use(of_use),
                self.watch_claims(),
                self.watch_records(records),
                self.watch_copies(),
                self.rounds(),
                self.jobs(),
                retention
            );
        }
    }

    /// The pods are listed after the nodes, since a pod keeps the model that it is first seen with.
    async fn watch_use(self, probes: Option<[Probe; 3]>) {
        let Some([nodes, pods, volumes]) = probes else {
            return;
        };
        let has_listed = Notify::new();
        let labels = self.api.cache.lock().settings.model_labels.clone();
        let see_node = |event| {
            self.meter.lock().see_node_event(&labels, &event);
            if let Event::ListDone = event {
                has_listed.notify_one();
            }
        };
        let all_nodes = Collection::new(&Kind::Node.path(""), "").metadata_only();
        tokio::join!(
            follow(self.transport, &all_nodes, nodes, see_node),
            has_listed.notified().then(|()| self.watch(Kind::Pod, pods)),
            self.watch(Kind::PersistentVolumeClaim, volumes),
        );
    }

    async fn watch(self, kind: Kind, probe: Probe) {
        let handle = |event| {
            let mut cache = self.api.cache.lock();
            self.meter.lock().see_event(&mut cache, kind, &event);
            if cache.admission.devices == DeviceSupport::Pending {
                self.api.cache.watched.notify_waiters();
            }
            // A reclaim's cuts wait to know which pods run.
            if let Event::ListDone = event {
                cache
                    .clusters
                    .iter()
                    .for_each(|(federation, _)| self.wakeups.recount(federation));
                self.meter.hurry();
            }
        };
        follow(
            self.transport,
            &Collection::new(&kind.path(""), ""),
            probe,
            handle,
        )
        .await;
    }

    async fn watch_claims(self) {
        if self.meter.lock().is_off {
            return;
        }
        let cache = self.api.cache;
        let is_served = |cache: &Cache| cache.admission.devices == DeviceSupport::Served;
        let has_classes = |cache: &Cache| {
            let mut classes = cache.objects_in(&Feed::Site(Kind::DeviceClass));
            is_served(cache) && classes.next().is_some()
        };
        let claims = Collection::new(&Kind::ResourceClaim.path(""), "");
        loop {
            cache.until(has_classes).await;
            let handle = |event| {
                let cache = cache.lock();
                self.meter.lock().see_claim_event(&cache, &event);
            };
            tokio::select! {
                () = follow(self.transport, &claims, self.health.probe(CLAIMS), handle) => {}
                () = cache.until(|cache| !is_served(cache)) => {}
            }
            self.meter.lock().forget_claims();
        }
    }

    async fn watch_records(self, probe: Probe) {
        let latest = Collection::new(
            &Kind::UsageRecord.path(""),
            &format!("{},{}", names::selector(), label::LATEST),
        )
        .sparse();
        let handle = |event| {
            self.meter.lock().see_latest(Update::Watched(&event));
            if let Event::ListDone = event {
                self.meter.hurry();
            }
        };
        follow(self.transport, &latest, probe, handle).await;
    }

    async fn watch_copies(self) {
        sleep(BEFORE_COPIES).await;
        while !self.meter.lock().latest.is_synced() {
            sleep(ROUND).await;
        }
        let copies =
            Collection::new(&Kind::GroupUsage.path(""), &names::selector()).metadata_only();
        let home = self.api.cache.lock().settings.namespace.clone();
        let probe = Health::default().probe("watch of groupusages");
        follow(self.transport, &copies, probe, |event| {
            self.meter.lock().see_copy_event(&home, &event)
        })
        .await;
    }

    async fn rounds(self) {
        let mut rounds = Rounds::new(self.meter, self.api, self.fence);
        loop {
            let failure = rounds
                .round()
                .await
                .err()
                .map(|error| format!("the controller {error}"));
            if let Some(cause) = &failure {
                tracing::warn!(cause, "metering will be tried again");
                sleep(ROUND).await;
            }
            self.report_failures(failure);
            pause(&self.meter.round_due).await;
        }
    }

    /// Wakes each `Cluster` whose condition has to change.
    fn report_failures(self, of_round: Option<String>) {
        let mut state = self.meter.lock();
        state.note_trouble(Trouble::Lease, of_round);
        for (trouble, probe) in [
            (Trouble::Nodes, NODES),
            (Trouble::Pods, PODS),
            (Trouble::Volumes, VOLUMES),
            (Trouble::Claims, CLAIMS),
            (Trouble::Records, RECORDS),
        ] {
            state.note_trouble(
                trouble,
                self.health
                    .problem_of(probe)
                    .map(|problem| format!("the {probe}: {problem}")),
            );
        }
        let failing: HashMap<_, _> = state
            .federations
            .keys()
            .filter_map(|name| Some((name.clone(), state.failure(name)?)))
            .collect();
        let before = &state.reported;
        for name in before
            .keys()
            .chain(failing.keys())
            .filter(|name| before.get(*name) != failing.get(*name))
        {
            self.wakeups.recount(name);
        }
        state.reported = failing;
    }

    async fn jobs(self) {
        let mut running = FuturesUnordered::new();
        loop {
            for (federation, jobs) in self.due_jobs() {
                running.push(async move {
                    let writer = Writer {
                        api: self.api,
                        fence: self.fence,
                        federation: &federation,
                        begin_by: None,
                    };
                    run_jobs(self.meter, writer, jobs).await;
                });
            }
            let work = async {
                while running.next().await.is_some() {}
                std::future::pending().await
            };
            tokio::select! {
                () = work => {}
                () = pause(&self.meter.jobs_due) => {}
            }
        }
    }

    fn due_jobs(self) -> Vec<(String, Vec<Job>)> {
        let cache = self.api.cache.lock();
        let mut state = self.meter.lock();
        let is_blind = state.blind_since().is_some() || state.is_off;
        let mut due = Vec::new();
        for (name, federation) in state
            .federations
            .iter_mut()
            .filter(|(_, it)| it.account.is_worked() && !it.has_jobs_running)
        {
            let jobs = federation.jobs(this_second(), is_blind, cache.has_home(name));
            if !jobs.is_empty() {
                federation.has_jobs_running = true;
                due.push((name.clone(), jobs));
            }
        }
        due
    }
}

async fn pause(due: &Notify) {
    sleep(SHORTEST_ROUND).await;
    let _ = timeout(ROUND, due.notified()).await;
}
