//! The workloads whose pods exist and cannot start.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::warning::{MOST_WORKLOADS, Warning, shortened};
use crate::cli::site::{Forbidden, Site, resource, unless};
use crate::cli::workloads::for_each_in;
use crate::object::{Items, Object};
use crate::plan::address::Kind;

#[derive(Serialize)]
pub struct PendingWorkload {
    /// `Pod` for one that has no owner.
    pub kind: String,
    pub name: String,
    pub pods: usize,
    /// In Kubernetes' words, of the first of the pods.
    pub message: String,
}

/// A workload with what its first pod shows. Only an Event says why a claim of that pod was not made.
pub struct Candidate {
    workload: PendingWorkload,
    namespace: String,
    uid: String,
    lacks_device_claim: bool,
    /// The names of the claims for its ephemeral volumes.
    volume_claims: Vec<String>,
    refusal: Option<Warning>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    node_name: String,
    #[serde(borrow)]
    resource_claims: Items<'a, ClaimSource>,
    #[serde(borrow)]
    volumes: Items<'a, Volume>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    resource_claim_template_name: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Volume {
    name: String,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    #[serde(borrow)]
    conditions: Items<'a, Condition>,
    #[serde(borrow)]
    init_container_statuses: Items<'a, ContainerStatus>,
    #[serde(borrow)]
    container_statuses: Items<'a, ContainerStatus>,
    resource_claim_statuses: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Condition,
}

/// A few for each namespace, as far as the caller may read its pods.
pub async fn candidates(
    site: &Site,
    namespaces: &BTreeSet<&str>,
) -> Result<BTreeMap<String, Vec<Candidate>>> {
    let mut found = BTreeMap::<_, Vec<Candidate>>::new();
    let note = |pod: Object| {
        let Some(new) = Candidate::of(&pod) else {
            return;
        };
        let known = found.entry(new.namespace.clone()).or_default();
        let is_same = |other: &Candidate| {
            other.workload.kind == new.workload.kind && other.workload.name == new.workload.name
        };
        if let Some(place) = known.iter().position(is_same) {
            known[place].workload.pods += 1;
        } else if known.len() < MOST_WORKLOADS {
            known.push(new);
        }
    };
    let pending = Some(("status.phase", "Pending"));
    for_each_in(site, Kind::Pod.into(), namespaces, pending, note).await?;
    Ok(found)
}

impl Candidate {
    /// `None` if nothing shows that the pod is held up.
    fn of(pod: &Object) -> Option<Self> {
        let spec: Spec<'_> = pod.spec();
        let status: Status<'_> = pod.status();
        let claims = spec.resource_claims.iter();
        let templates = claims.filter(|claim| claim.resource_claim_template_name.is_some());
        let lacks_device_claim = templates.count() > status.resource_claim_statuses.len();
        let volume_claims: Vec<_> = spec
            .volumes
            .iter()
            .filter(|volume| volume.ephemeral.is_some() && spec.node_name.is_empty())
            .map(|volume| format!("{}-{}", pod.name(), volume.name))
            .collect();
        let message = status.obstacle();
        let is_held_up = message.is_some() || lacks_device_claim || !volume_claims.is_empty();
        let (kind, name) = workload_of(pod);
        (is_held_up && pod.metadata.deletion_timestamp.is_none()).then(|| Self {
            workload: PendingWorkload {
                kind: kind.into(),
                name: shortened(name),
                pods: 1,
                message: shortened(&message.unwrap_or_default()),
            },
            namespace: pod.namespace().into(),
            uid: pod.uid().into(),
            lacks_device_claim,
            volume_claims,
            refusal: None,
        })
    }

    /// Keeps the latest Event that tells of a claim which the pod may still lack.
    pub fn note(&mut self, warning: &Warning) {
        let may_hold = match warning.reason.as_str() {
            "FailedResourceClaimCreation" => self.lacks_device_claim,
            "FailedBinding" => !self.lacks_device_claim && !self.volume_claims.is_empty(),
            _ => false,
        };
        let is_latest = |known: &Warning| known.last_timestamp <= warning.last_timestamp;
        if may_hold
            && warning.involved_object.uid == self.uid
            && self.refusal.as_ref().is_none_or(is_latest)
        {
            self.refusal = Some(warning.clone());
        }
    }

    /// With its namespace, if a cause is known. A refused claim comes first, since the scheduler says only that it is missing.
    pub async fn confirm(mut self, site: &Site) -> Result<Option<(String, PendingWorkload)>> {
        if let Some(refusal) = self.refusal.take()
            && (self.lacks_device_claim || self.lacks_volume_claim(site).await?)
        {
            self.workload.message = refusal.message;
        }
        Ok((!self.workload.message.is_empty()).then_some((self.namespace, self.workload)))
    }

    async fn lacks_volume_claim(&self, site: &Site) -> Result<bool> {
        for name in &self.volume_claims {
            let found = site.list_named(resource::<PersistentVolumeClaim>(), &self.namespace, name);
            if unless::<Forbidden, _>(found.await)?.is_some_and(|found| found.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Status<'_> {
    /// Why the scheduler has not placed the pod, or why its node does not start a container.
    fn obstacle(&self) -> Option<String> {
        let conditions = self.conditions.iter();
        let unscheduled =
            conditions.filter(|it| it.type_ == "PodScheduled" && it.status == "False");
        let containers = self.init_container_statuses.iter();
        let containers = containers.chain(self.container_statuses.iter());
        unscheduled
            .chain(containers.map(|container| container.state.waiting))
            .map(|obstacle| obstacle.message)
            .find(|message| !message.is_empty())
    }
}

/// The kind and name of what made the pod. A Deployment names its ReplicaSets after itself and this label.
fn workload_of(pod: &Object) -> (&str, &str) {
    let mut owners = pod.metadata.owner_references.iter().flatten();
    let Some(owner) = owners.find(|owner| owner.controller == Some(true)) else {
        return ("Pod", pod.name());
    };
    let deployment = pod
        .label("pod-template-hash")
        .filter(|_| owner.kind == "ReplicaSet")
        .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
    deployment.map_or((&owner.kind, &owner.name), |name| ("Deployment", name))
}
