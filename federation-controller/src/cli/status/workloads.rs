//! The workloads that do not run: the API server refuses their pods, or those cannot start.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::{DaemonSet, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, ReplicationController};
use kube::api::ApiResource;
use serde::{Deserialize, Serialize};

use super::pending::{self, PendingWorkload};
use super::warning::{MOST_WORKLOADS, Reference, Warning};
use crate::cli::site::{Forbidden, Site, resource, unless};
use crate::cli::workloads::for_each_in;
use crate::object::Object;

const AT_ONCE: usize = 16;

#[derive(Serialize)]
pub struct Refusal {
    pub kind: String,
    pub name: String,
    /// In the API server's words.
    pub message: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Troubles {
    pub refused_workloads: Vec<Refusal>,
    pub pending_workloads: Vec<PendingWorkload>,
}

/// What the specs and statuses of all kinds of workload say of their numbers of pods.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    replicas: u64,
    desired_number_scheduled: u64,
    current_number_scheduled: u64,
    parallelism: u64,
    completions: Option<u64>,
    active: u64,
    succeeded: u64,
    suspend: bool,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
}

/// By namespace, as far as the caller may read them. An Event stays for an hour, so each workload is asked too.
pub async fn troubles(
    site: &Site,
    namespaces: &BTreeSet<&str>,
) -> Result<BTreeMap<String, Troubles>> {
    let mut candidates = pending::candidates(site, namespaces).await?;
    let mut failures = BTreeMap::<String, Vec<Warning>>::new();
    let note = |event: Object| {
        let warning = Warning::of(&event);
        for candidate in candidates.get_mut(event.namespace()).into_iter().flatten() {
            candidate.note(&warning);
        }
        if warning.reason == "FailedCreate" {
            let known = failures.entry(event.namespace().into()).or_default();
            keep_latest(known, warning);
        }
    };
    let warnings = Some(("type", "Warning"));
    for_each_in(site, resource::<Event>(), namespaces, warnings, note).await?;

    let mut troubles = BTreeMap::<_, Troubles>::new();
    let failures = stream::iter(failures.into_values().flatten());
    let mut refused = failures.map(|it| confirm(site, it)).buffered(AT_ONCE);
    while let Some(confirmed) = refused.try_next().await? {
        if let Some((namespace, refusal)) = confirmed {
            let known = troubles.entry(namespace).or_default();
            known.refused_workloads.push(refusal);
        }
    }
    let candidates = stream::iter(candidates.into_values().flatten());
    let mut pending = candidates.map(|it| it.confirm(site)).buffered(AT_ONCE);
    while let Some(confirmed) = pending.try_next().await? {
        if let Some((namespace, workload)) = confirmed {
            let known = troubles.entry(namespace).or_default();
            known.pending_workloads.push(workload);
        }
    }
    Ok(troubles)
}

/// Keeps the latest failure of each workload, for the few that failed last.
fn keep_latest(known: &mut Vec<Warning>, failure: Warning) {
    match known
        .iter_mut()
        .find(|it| it.involved_object == failure.involved_object)
    {
        Some(other) if other.last_timestamp > failure.last_timestamp => {}
        Some(other) => *other = failure,
        None => known.push(failure),
    }
    known.sort_by_key(|failure| std::cmp::Reverse(failure.last_timestamp));
    known.truncate(MOST_WORKLOADS);
}

/// With its namespace, if the workload still lacks pods. A ReplicaSet goes by the name of its Deployment.
async fn confirm(site: &Site, failure: Warning) -> Result<Option<(String, Refusal)>> {
    let Reference {
        kind,
        namespace,
        name,
        uid,
    } = failure.involved_object;
    let Some(resource) = kind_of_workload(&kind) else {
        return Ok(None);
    };
    let found = unless::<Forbidden, _>(site.list_named(resource, &namespace, &name).await)?;
    let mut found = found.iter().flatten();
    let Some(workload) = found.find(|it| it.uid() == uid && lacks_pods(it)) else {
        return Ok(None);
    };
    let mut owners = workload.metadata.owner_references.iter().flatten();
    let (kind, name) = owners
        .find(|owner| owner.kind == "Deployment")
        .map_or((kind, name), |owner| {
            (owner.kind.clone(), owner.name.clone())
        });
    Ok(Some((
        namespace,
        Refusal {
            kind,
            name,
            message: failure.message,
        },
    )))
}

fn kind_of_workload(kind: &str) -> Option<ApiResource> {
    let kinds = [
        resource::<ReplicaSet>(),
        resource::<StatefulSet>(),
        resource::<DaemonSet>(),
        resource::<Job>(),
        resource::<ReplicationController>(),
    ];
    kinds.into_iter().find(|resource| resource.kind == kind)
}

fn lacks_pods(workload: &Object) -> bool {
    let spec: Counts = workload.spec();
    let status: Counts = workload.status();
    let is_over = status.conditions.iter().any(|condition| {
        ["Complete", "Failed"].contains(&condition.type_.as_str()) && condition.status == "True"
    });
    let to_do = match spec.completions {
        _ if is_over || spec.suspend => 0,
        Some(completions) => completions.saturating_sub(status.succeeded),
        None if status.succeeded > 0 => 0,
        None => u64::MAX,
    };
    status.replicas < spec.replicas
        || status.current_number_scheduled < status.desired_number_scheduled
        || status.active < spec.parallelism.min(to_do)
}
