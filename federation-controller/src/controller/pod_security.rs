//! Finds out whether the API server's default pod security level is stricter than ours. A label would override it.

use std::sync::Arc;
use std::time::Duration;

use kube::api::PostParams;
use kube::core::DynamicObject;
use kube::{Api, Client};
use serde_json::json;
use tracing::warn;

use super::context::Context;
use crate::api::PodSecurity;
use crate::api::names::PROBE_NAMESPACE;
use crate::plan::address::Kind;
use crate::plan::observed::LeastLevel;
use crate::runtime::failure::{Cause, describe};
use crate::runtime::retry::Backoff;

/// The default changes only with a restart of the API server.
const PERIOD: Duration = Duration::from_mins(5);
/// The first failures are mostly a new binding that RBAC has not seen yet.
const PASSING_FAILURES: u32 = 6;

pub async fn run(context: Arc<Context>) {
    loop {
        let mut backoff = Backoff::up_to(Duration::from_secs(10));
        let level = loop {
            context.transport.throttle.turn().await;
            match least_level(&context.transport.client, PROBE_NAMESPACE).await {
                Ok(level) => break level,
                Err(error) if backoff.failures() >= PASSING_FAILURES => {
                    report_failure(&context, &error)
                }
                Err(_) => {}
            }
            tokio::time::sleep(backoff.fail()).await;
        };
        record(&context, LeastLevel::Known(level));
        tokio::time::sleep(PERIOD).await;
    }
}

/// A level that was known stays so.
fn report_failure(context: &Context, error: &kube::Error) {
    let cause = format!(
        "the dry run of a pod in namespace {PROBE_NAMESPACE} fails: {}",
        describe(error)
    );
    warn!(cause, "cannot learn the default pod security level");
    if context.cache.lock().admission.least_level.known().is_none() {
        record(context, LeastLevel::Failing(cause));
    }
}

fn record(context: &Context, level: LeastLevel) {
    let mut cache = context.cache.lock();
    if cache.admission.least_level != level {
        cache.admission.least_level = level;
        cache
            .federations()
            .iter()
            .for_each(|federation| context.wakeups.wake_all(federation));
    }
}

/// Tries a pod that passes only `baseline` in a namespace that has no level of its own. Nothing is stored.
///
/// A site's webhook may harden the pod, but will hardly take its `nfs` volume away. OpenShift refuses that volume before
/// pod security sees it, so the second try has none.
pub async fn least_level(client: &Client, namespace: &str) -> kube::Result<PodSecurity> {
    let kind = Kind::Pod.resource();
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let pods = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind);
    let try_with = async |volumes| {
        let spec = json!({"containers": [{"name": "probe", "image": "probe"}], "volumes": volumes});
        match pods
            .create(
                &dry_run,
                &DynamicObject::new("probe", &kind).data(json!({"spec": spec})),
            )
            .await
        {
            Err(error) if Cause::of(&error) == Cause::PodSecurity => Ok(PodSecurity::Restricted),
            // Policies are asked after pod security.
            Err(error) if Cause::of(&error) != Cause::Policy => Err(error),
            _ => Ok(PodSecurity::Baseline),
        }
    };
    match try_with(json!([{"name": "probe", "nfs": {"server": "probe.invalid", "path": "/"}}]))
        .await
    {
        Err(_) => try_with(json!([])).await,
        known => known,
    }
}
