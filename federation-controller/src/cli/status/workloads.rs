//! The workloads that lack pods, because the API server refuses to make them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::{DaemonSet, ReplicaSet, StatefulSet};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, ReplicationController};
use k8s_openapi::jiff::Timestamp;
use kube::api::ApiResource;
use serde::{Deserialize, Serialize};

use crate::cli::site::{Forbidden, Site, resource, unless};
use crate::object::Object;

/// For each namespace, the latest.
const MOST_WORKLOADS: usize = 5;
const LONGEST_MESSAGE: usize = 1000;
const AT_ONCE: usize = 16;

#[derive(Serialize)]
pub struct Refusal {
    pub kind: String,
    pub name: String,
    /// In the API server's words.
    pub message: String,
}

/// By namespace.
pub type Refusals = BTreeMap<String, Vec<Refusal>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Failure {
    involved_object: Reference,
    last_timestamp: Option<Timestamp>,
    message: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Reference {
    kind: String,
    namespace: String,
    name: String,
    uid: String,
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

/// Of these namespaces, as far as the caller may read them. An Event stays for an hour, so each workload is asked too.
pub async fn refusals(site: &Site, namespaces: &BTreeSet<&str>) -> Result<Refusals> {
    let mut failures = None;
    if namespaces.len() > 1 {
        failures = latest_failures(site, "", namespaces).await?;
    }
    let failures = match failures {
        Some(failures) => failures,
        None => {
            let each = stream::iter(namespaces).map(|name| latest_failures(site, name, namespaces));
            let found: Vec<_> = each.buffered(AT_ONCE).try_collect().await?;
            found.into_iter().flatten().flatten().collect()
        }
    };
    let confirmed = stream::iter(failures).map(|failure| confirm(site, failure));
    let confirmed: Vec<_> = confirmed.buffered(AT_ONCE).try_collect().await?;
    let mut refusals = Refusals::new();
    for (namespace, refusal) in confirmed.into_iter().flatten() {
        refusals.entry(namespace).or_default().push(refusal);
    }
    Ok(refusals)
}

/// `None` if the caller may not list the Events in `scope`.
async fn latest_failures(
    site: &Site,
    scope: &str,
    namespaces: &BTreeSet<&str>,
) -> Result<Option<Vec<Failure>>> {
    let mut by_namespace = BTreeMap::<String, Vec<Failure>>::new();
    let note = |event: Object| {
        if !namespaces.contains(event.namespace()) {
            return;
        }
        let mut failure: Failure = event.decode();
        failure.message = failure.message.chars().take(LONGEST_MESSAGE).collect();
        let known = by_namespace.entry(event.namespace().into()).or_default();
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
    };
    let events = resource::<Event>();
    let listed = site.for_some(
        &events,
        scope,
        |all| all.with_field("reason", "FailedCreate"),
        note,
    );
    let listed = unless::<Forbidden, _>(listed.await)?;
    Ok(listed.map(|()| by_namespace.into_values().flatten().collect()))
}

/// With its namespace, if the workload still lacks pods. A ReplicaSet goes by the name of its Deployment.
async fn confirm(site: &Site, failure: Failure) -> Result<Option<(String, Refusal)>> {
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
