//! The meter's round, once a second. Every replica watches the pods, so a handover to one that was running leaves no gap.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::lease::{self, Heartbeat, Lease};
use super::{jobs, retention};
use crate::controller::cache::Cache;
use crate::controller::context::Context;
use crate::controller::request::Result;
use crate::runtime::admin::Probe;
use crate::runtime::retry::Backoff;

const ROUND: Duration = Duration::from_secs(1);
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
/// How long the meter may take to start before the terms that wait for it say so.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a controller that stops goes on writing. It has given up no Lease yet, so this delays the next.
const LAST_WRITES: Duration = Duration::from_secs(1);
/// In seconds: between heartbeats, and for how long an ended pod that is not recorded is kept.
const HEARTBEAT: i64 = 10;
const KEPT_BY_STANDBY: i64 = 10 * 60;
const KEPT_BY_LEADER: i64 = 6 * 3600;
/// A heartbeat has to fit in an annotation.
const MOST_HANDOVERS: usize = 500;

fn now() -> i64 {
    Timestamp::now().as_second()
}

/// The namespaces must be known.
pub async fn run(context: Arc<Context>, probe: Probe) {
    tokio::select! {
        () = start(&context, probe) => {}
        () = complain(&context) => {}
    }
    context.informer.cache.lock().meter.failure = None;
    tokio::spawn(retention::run(context.clone()));
    let mut rounds =
        Rounds { context: context.clone(), tasks: HashMap::new(), inherited: HashMap::new(), last: BTreeMap::new() };
    loop {
        if let Err(error) = rounds.round().await {
            tracing::warn!(cause = error.to_string(), "metering will be tried again");
        }
        sleep(SHORTEST_ROUND).await;
        let _ = timeout(ROUND, context.informer.meter_due.notified()).await;
    }
}

async fn start(context: &Context, probe: Probe) {
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    let began = loop {
        match lease::read(context, now()).await {
            Ok(lease) => break lease.began,
            Err(error) => probe.set(Some(error.to_string())),
        }
        sleep(backoff.fail()).await;
    };
    context.informer.cache.lock().meter.began = began;
    context.watches.start_pods(probe);
    context.informer.until(|cache| cache.meter.listed_at.is_some()).await;
}

async fn complain(context: &Context) {
    loop {
        sleep(PATIENCE).await;
        let problem = context.health.problems().into_iter().find(|problem| problem.starts_with("watch of pods"));
        context.informer.cache.lock().meter.failure = problem.map(|problem| format!("the {problem}"));
        federations(context).iter().for_each(|federation| jobs::wake_waiting(context, federation));
    }
}

/// Those that have an account or a `Cluster`.
fn federations(context: &Context) -> Vec<String> {
    let cache = context.informer.cache.lock();
    let without_account =
        cache.clusters.iter().map(|(name, _)| name).filter(|name| !cache.meter.accounts.contains_key(*name));
    cache.meter.accounts.keys().map(String::as_str).chain(without_account).map(Into::into).collect()
}

struct Rounds {
    context: Arc<Context>,
    /// By federation.
    tasks: HashMap<String, JoinHandle<()>>,
    /// By shard that this replica holds: what its last holder left.
    inherited: HashMap<u32, Option<Heartbeat>>,
    last: BTreeMap<u32, Heartbeat>,
}

impl Rounds {
    async fn round(&mut self) -> Result<()> {
        let context = self.context.clone();
        self.inherit().await?;
        self.tasks.retain(|_, task| !task.is_finished());
        for federation in federations(&context) {
            let is_worked = context.informer.write_deadline(&federation).is_some();
            let Some(writes) = self.tend(&mut context.informer.cache.lock(), &federation, is_worked) else { continue };
            jobs::refresh(&context, &federation);
            let has_job = context.informer.cache.lock().meter.account(&federation).next_job(now()).is_some();
            if (has_job || !writes.is_empty()) && !self.tasks.contains_key(&federation) {
                let (context, name) = (context.clone(), federation.clone());
                self.tasks.insert(federation, tokio::spawn(async move { jobs::work(&context, &name, writes).await }));
            }
        }
        self.beat().await
    }

    /// Reads the heartbeats of the shards that have just been gained, before the first of this replica replaces them.
    async fn inherit(&mut self) -> Result<()> {
        let held = held_shards(&self.context);
        self.inherited.retain(|shard, _| held.contains(shard));
        if held.len() > self.inherited.len() {
            let began = self.context.informer.cache.lock().meter.began;
            let Lease { mut heartbeats, .. } = lease::read(&self.context, began).await?;
            for shard in held {
                self.inherited.entry(shard).or_insert_with(|| heartbeats.remove(&shard));
            }
        }
        Ok(())
    }

    /// Returns the namespaces whose records are due, if this replica writes them.
    fn tend(&self, cache: &mut Cache, federation: &str, is_worked: bool) -> Option<Vec<String>> {
        let (now, inherited) = (now(), self.inherited.get(&cache.shard_of(federation)).filter(|_| is_worked));
        let Cache { meter, namespaces, clusters, .. } = cache;
        let home = namespaces.get("", federation);
        let has_home = home.is_some_and(|home| home.owner.is_some() && !home.is_terminating());
        let created = clusters.get("", federation).map(|cluster| cluster.meta.created.as_second());
        let (seen_since, is_blind) = (meter.listed_at.unwrap_or(now), meter.blind_since.is_some());
        let account = meter.account(federation);
        account.abandon(now - if account.is_taken_over && has_home { KEPT_BY_LEADER } else { KEPT_BY_STANDBY });
        account
            .tabs
            .retain(|name, tab| !tab.is_empty() || (tab.owes_gap && has_home) || namespaces.get("", name).is_some());
        if account.tabs.is_empty() && created.is_none() {
            meter.accounts.remove(federation);
            return None;
        }
        // The records go with the system namespace, and so must their totals.
        let Some(before) = inherited.filter(|_| home.is_none_or(|home| !home.is_terminating())) else {
            account.hand_over();
            return None;
        };
        if !account.is_taken_over {
            let before = before.as_ref().filter(|_| created.is_none_or(|created| created <= seen_since));
            account.take_over(
                before.map(|beat| beat.at),
                before.and_then(|beat| beat.open.get(federation)),
                seen_since,
            );
        }
        Some(if has_home && !is_blind { account.due_writes(now) } else { Vec::new() })
    }

    /// A federation that has its first pods is worth a heartbeat at once.
    async fn beat(&mut self) -> Result<()> {
        let mut beats = heartbeats(&self.context);
        beats.retain(|shard, _| self.inherited.contains_key(shard));
        let is_due = |(shard, beat): (&u32, &Heartbeat)| {
            self.last
                .get(shard)
                .is_none_or(|last| beat.at >= last.at + HEARTBEAT || !beat.open.keys().eq(last.open.keys()))
        };
        if beats.iter().any(is_due) {
            let written = lease::beat(&self.context, &beats).await;
            self.last = beats;
            // Reading it again makes it, if it has been deleted.
            if written.is_err() {
                let began = self.context.informer.cache.lock().meter.began;
                lease::read(&self.context, began).await?;
            }
        }
        Ok(())
    }
}

fn held_shards(context: &Context) -> Vec<u32> {
    (0..context.settings.shards).filter(|&shard| context.informer.tenure.holds(shard)).collect()
}

fn heartbeats(context: &Context) -> BTreeMap<u32, Heartbeat> {
    let cache = context.informer.cache.lock();
    let at = cache.meter.horizon(now());
    let mut beats: BTreeMap<_, _> =
        held_shards(context).into_iter().map(|shard| (shard, Heartbeat { at, open: BTreeMap::new() })).collect();
    for (federation, account) in &cache.meter.accounts {
        let Some(beat) = beats.get_mut(&cache.shard_of(federation)).filter(|beat| beat.open.len() < MOST_HANDOVERS)
        else {
            continue;
        };
        beat.open.extend(account.handover(at).map(|handover| (federation.clone(), handover)));
    }
    beats
}

/// Records what it can before the controller stops.
pub async fn finish(context: &Context) {
    let open: Vec<_> = {
        let cache = context.informer.cache.lock();
        let worked = cache.meter.accounts.iter().filter(|(_, account)| account.is_taken_over);
        worked.map(|(federation, account)| (federation.clone(), account.open_tabs())).collect()
    };
    if open.is_empty() {
        return;
    }
    let writes = open.iter().map(|(federation, namespaces)| jobs::work(context, federation, namespaces.clone()));
    let _ = timeout(LAST_WRITES, join_all(writes)).await;
    let _ = timeout(LAST_WRITES / 2, lease::beat(context, &heartbeats(context))).await;
}
