//! Decides which shard works each federation, and moves federations between them.
//!
//! The holder of shard 0 plans, and writes `status.nextShard`. That stops the work on the old
//! shard, whose holder then writes `status.shard` when the last reconcile has ended and the hours are recorded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tracing::{debug, info};

use super::context::Context;
use crate::cache::Feed;
use crate::plan::address::Kind;
use crate::plan::observed::Federation;
use crate::plan::rules::shards::{Load, assign};
use crate::request::Write;

pub async fn run(context: Arc<Context>) {
    let mut pause = Duration::ZERO;
    loop {
        tokio::select! {
            () = context.fence.tenure.gained.notified() => {}
            () = context.intake.signals.edited.notified() => {}
            () = tokio::time::sleep(pause) => {}
        }
        take_up(&context, &context.fence.tenure.take_gained());
        if context.fence.tenure.holds(0) {
            plan(&context).await;
        }
        let is_draining = hand_over(&context).await;
        put_down(&context);
        pause = Duration::from_millis(if is_draining { 20 } else { 1000 });
    }
}

/// Queues everything on shards that were just gained, leftovers of deleted federations included.
fn take_up(context: &Context, shards: &BTreeSet<u32>) {
    if shards.is_empty() {
        return;
    }
    let cache = context.cache.lock();
    let namespaces = cache
        .namespaces
        .iter()
        .filter_map(|(_, namespace)| namespace.owner.as_ref());
    let bindings = cache
        .objects_in(&Feed::Site(Kind::ClusterRoleBinding))
        .filter_map(|(_, cached)| cached.owner.as_ref());
    let federations: BTreeSet<&str> = (namespaces
        .chain(bindings)
        .map(|owner| owner.federation.as_str()))
    .chain(cache.clusters.iter().map(|(name, _)| name))
    .chain(
        cache
            .groups
            .iter()
            .map(|(_, group)| group.meta.namespace.as_str()),
    )
    .collect();
    for federation in federations
        .into_iter()
        .filter(|federation| shards.contains(&cache.shard_of(federation)))
    {
        context.wakeups.wake_all(federation);
    }
}

/// Forgets what was kept for federations that are gone, or that another replica works now.
fn put_down(context: &Context) {
    let cache = context.cache.lock();
    context.shared.lock().retain(|federation, shared| {
        cache.clusters.get("", federation).is_some() || Arc::strong_count(shared) > 1
    });
    drop(cache);
    for federation in context
        .watches
        .federations()
        .iter()
        .filter(|federation| !context.fence.works(federation))
    {
        context.watches.stop_system(federation);
    }
    for federation in context.lender.federations(|_| true) {
        let is_empty = context
            .lender
            .read(&federation, |book| book.groups().next().is_none());
        let is_gone = context.cache.lock().clusters.get("", &federation).is_none();
        if !context.fence.works(&federation) || (is_gone && is_empty == Some(true)) {
            context.lender.forget(&federation);
        }
    }
}

async fn plan(context: &Context) {
    let shards = context.settings.shards;
    let clusters = clusters(context);
    let mut weights = HashMap::<String, usize>::new();
    if shards > 1 {
        context
            .cache
            .lock()
            .groups
            .iter()
            .for_each(|(_, group)| *weights.entry(group.meta.namespace.clone()).or_default() += 1);
    }
    let load = |cluster: &Arc<Federation>| Load {
        weight: weights.get(&cluster.meta.name).copied().unwrap_or_default(),
        shard: cluster.status.next_shard.or(cluster.status.shard),
        pin: cluster.spec.shard,
    };
    let loads: Vec<_> = clusters.iter().map(load).collect();
    for ((cluster, load), shard) in clusters.iter().zip(&loads).zip(assign(&loads, shards)) {
        // A move is a pause, and SLATE gives a registration only one second.
        let is_registering = cluster.spec.namespace.is_none()
            && Timestamp::now().duration_since(cluster.meta.created) < SignedDuration::from_secs(5);
        if load.shard != Some(shard) && !is_registering && (shards > 1 || load.shard.is_some()) {
            let field = if load.shard.is_none() && shard == 0 {
                "shard"
            } else {
                "nextShard"
            };
            patch(context, cluster, json!({"status": {field: shard}})).await;
        }
    }
}

/// Completes the moves that are this replica's to complete. Says whether one still waits for work to end.
async fn hand_over(context: &Context) -> bool {
    let tenure = &context.fence.tenure;
    let mut is_draining = false;
    for cluster in clusters(context) {
        let from = cluster.status.shard.unwrap_or_default();
        let Some(to) = cluster.status.next_shard else {
            continue;
        };
        let is_retired = from >= context.settings.shards && tenure.is_vacant(from);
        if !tenure.holds(if is_retired { 0 } else { from }) {
            continue;
        }
        let is_moving = |federation: &str| federation == cluster.meta.name;
        if !context.meter.wind_down(&format!("shard {to}"), is_moving) || context.activity.runs_in(is_moving) {
            is_draining = true;
        } else if patch(
            context,
            &cluster,
            json!({"metadata": {"resourceVersion": cluster.meta.version}, "status": {"shard": to, "nextShard": null}}),
        )
        .await
        {
            info!(cluster = cluster.meta.name, from, to, "moved the federation to another shard");
        }
    }
    is_draining
}

async fn patch(context: &Context, cluster: &Federation, patch: Value) -> bool {
    let api = context.api(false);
    api.wait_for_turn().await;
    let written = api
        .write(
            &Kind::Cluster.named(&cluster.meta.name),
            Write::PatchStatus(patch),
        )
        .await;
    if let Err(error) = &written {
        debug!(cause = error.to_string(), "the move will be tried again");
    }
    written.is_ok()
}

fn clusters(context: &Context) -> Vec<Arc<Federation>> {
    context
        .cache
        .lock()
        .clusters
        .iter()
        .map(|(_, cluster)| cluster.clone())
        .collect()
}
