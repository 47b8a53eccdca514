//! Proves that the API server enforces the chart's policies: once at the start, and again when one has changed.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::sleep;
use tracing::warn;

use super::context::Context;
use crate::api::names::{CONTROLLER, PROBE_POLICY};
use crate::api::version;
use crate::cache::Cache;
use crate::plan::observed::Unproven;
use crate::runtime::admin::Probe;
use crate::runtime::failure::describe;

/// The dry run shows only that the probe's own policy is in force, and another may have changed a moment after it.
/// The API server looks for changes once a second, so after a change it is given two more rounds.
const AFTER_CHANGE: Duration = Duration::from_secs(2);
/// At the start, policies that are younger than this count as changed.
const YOUNG: SignedDuration = SignedDuration::from_secs(5);
/// How long the dry run may fail before the conditions say so.
const PATIENCE: Duration = Duration::from_secs(10);
const QUICK_RETRY: Duration = Duration::from_millis(100);
const SLOW_RETRY: Duration = Duration::from_secs(2);

/// The process is not ready until the first outcome is known. SLATE registers right after `helm install --wait`, and
/// waits for only a second.
pub async fn run(context: Arc<Context>, readiness: Probe) {
    loop {
        let changes = context.cache.lock().admission.policy_changes;
        let has_changed = |cache: &Cache| cache.admission.policy_changes != changes;
        tokio::select! {
            () = prove(&context, changes, &readiness) => context.cache.until(has_changed).await,
            () = context.cache.until(has_changed) => {}
        }
    }
}

async fn prove(context: &Context, changes: u64, readiness: &Probe) {
    let are_stored = |cache: &Cache| cache.admission.missing_policy.is_none();
    if !are_stored(&context.cache.lock()) {
        readiness.set(None);
        context.cache.until(are_stored).await;
    }
    let created = context.cache.lock().admission.policies_created;
    let has_changed = changes > 0 || Timestamp::now().duration_since(created) < YOUNG;
    let began = Instant::now();
    while let Err(cause) = dry_run(context).await {
        if began.elapsed() < PATIENCE {
            sleep(QUICK_RETRY).await;
        } else {
            record(context, changes, Some(Unproven::Failing(cause)));
            readiness.set(None);
            sleep(SLOW_RETRY).await;
        }
    }
    if has_changed {
        sleep(AFTER_CHANGE).await;
    }
    record(context, changes, None);
    readiness.set(None);
}

/// An outcome counts only for the policies that it was tried on.
fn record(context: &Context, changes: u64, unproven: Option<Unproven>) {
    let mut cache = context.cache.lock();
    if cache.admission.policy_changes != changes || cache.admission.unproven == unproven {
        return;
    }
    if let Some(Unproven::Failing(cause)) = &unproven {
        warn!(cause, "the admission policies are not seen to be in force");
    }
    cache.admission.unproven = unproven;
    for federation in cache.federations() {
        context.wakeups.wake_all(&federation);
    }
}

/// Tries the Event that the probe's policy refuses. Nothing is stored.
async fn dry_run(context: &Context) -> Result<(), String> {
    let namespace = &context.settings.namespace;
    let event = Event {
        metadata: ObjectMeta {
            name: Some(PROBE_POLICY.into()),
            ..ObjectMeta::default()
        },
        regarding: Some(ObjectReference {
            namespace: Some(namespace.clone()),
            ..ObjectReference::default()
        }),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some("Normal".into()),
        action: Some("Probe".into()),
        reason: Some("Probe".into()),
        reporting_controller: Some(CONTROLLER.into()),
        reporting_instance: Some(CONTROLLER.into()),
        ..Event::default()
    };
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    context.transport.throttle.turn().await;
    let events = Api::namespaced(context.transport.client.clone(), namespace);
    let Err(refusal) = events.create(&dry_run, &event).await else {
        return Err(format!(
            "it admits the dry run that {PROBE_POLICY} should refuse"
        ));
    };
    let refusal = describe(&refusal);
    let release = refusal.rsplit(' ').next().and_then(version::against_ours);
    if refusal.contains(&format!("ValidatingAdmissionPolicy '{PROBE_POLICY}'"))
        && release.is_some_and(Ordering::is_ge)
    {
        Ok(())
    } else {
        Err(format!(
            "it answers the dry run of an Event with: {refusal}"
        ))
    }
}
