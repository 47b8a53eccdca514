//! What holds a namespace's quota, as a reclaim sees it: the pods that have not ended, and the claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::aliases::Aliases;
use super::device_claim::DeviceClaim;
use super::meta::Meta;
use super::pod::Pod;
use super::webhooks::Selector;
use crate::api::{Amount, ResourceName, Resources};
use crate::object::{Object, read_whole};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActivePod {
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    /// `None` if it has never run.
    pub started: Option<Timestamp>,
    /// What it takes of a quota by itself, by the quota's names.
    pub holds: Resources,
    /// Other pods may share these.
    pub claims: Vec<Arc<DeviceClaim>>,
    /// Its grace period in seconds: the one that it asks for, or the one that it is being deleted with.
    pub grace: i64,
    /// If it is being deleted, when that grace period ends.
    pub leaves_at: Option<Timestamp>,
    pub serves_webhook: bool,
    pub is_spare: bool,
    pub priority: i32,
    /// The UID of its controlling owner, such as a Job.
    pub owner: Option<String>,
}

impl ActivePod {
    /// The pod that started first has the lowest. Those that never started follow, by their creation.
    pub fn age(&self) -> (Timestamp, Timestamp) {
        (self.started.unwrap_or(Timestamp::MAX), self.created)
    }

    /// What the pods of one workload have in common.
    pub fn workload(&self) -> &str {
        self.owner.as_deref().unwrap_or(&self.name)
    }

    pub fn with_claims(&self) -> Resources {
        self.claims
            .iter()
            .map(|claim| claim.needed())
            .chain([&self.holds])
            .sum()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub pods: Vec<ActivePod>,
    /// By name.
    pub claims: BTreeMap<String, Arc<DeviceClaim>>,
    /// A pod or a claim could not be read, so more may be in use than this says.
    pub is_incomplete: bool,
    /// A pod can name any number of resources, so only these are kept.
    limited: BTreeSet<String>,
    aliases: Aliases,
}

impl Workload {
    pub fn new<'a>(limited: impl IntoIterator<Item = &'a String>, aliases: Aliases) -> Self {
        Self {
            limited: limited.into_iter().cloned().collect(),
            aliases,
            ..Self::default()
        }
    }

    #[cfg(test)]
    pub fn of_pods(pods: Vec<ActivePod>) -> Self {
        Self {
            pods,
            ..Self::default()
        }
    }

    pub fn needs_claims(&self) -> bool {
        self.limited
            .iter()
            .any(|name| ResourceName::of(name).device_class().is_some())
    }

    /// The claims come before the pods.
    pub fn add_claim(&mut self, claim: &Object) {
        let (claim, is_whole) =
            read_whole(|| DeviceClaim::of(claim, |name| self.limited.contains(name)));
        self.is_incomplete |= !is_whole;
        self.claims
            .extend(claim.map(|claim| (claim.name.clone(), claim.into())));
    }

    /// `webhooks` select the pods in its namespace that a webhook of the site calls.
    pub fn add_pod(&mut self, object: &Object, webhooks: &[Selector]) {
        let ((), is_whole) = read_whole(|| self.read_pod(object, webhooks));
        self.is_incomplete |= !is_whole;
    }

    fn read_pod(&mut self, object: &Object, webhooks: &[Selector]) {
        let pod: Pod = object.decode();
        if pod.has_ended() {
            return;
        }
        let meta = Meta::of(&object.metadata);
        let asked_grace = pod.spec.termination_grace_period_seconds.unwrap_or(30);
        let names: BTreeSet<_> = pod
            .claim_names()
            .filter(|name| self.claims.contains_key(name))
            .collect();
        let mut owners = object.metadata.owner_references.iter().flatten();
        self.pods.push(ActivePod {
            name: meta.name,
            uid: meta.uid,
            created: meta.created,
            // A node's clock can be behind.
            started: pod
                .started_at()
                .map(|start| start.max(pod.scheduled_at().unwrap_or(meta.created))),
            holds: self.holds(&pod),
            claims: names.iter().map(|name| self.claims[name].clone()).collect(),
            grace: object
                .metadata
                .deletion_grace_period_seconds
                .unwrap_or(asked_grace),
            leaves_at: meta.deleted,
            serves_webhook: webhooks.iter().any(|selector| selector.selects(object)),
            is_spare: pod.spec.is_spare(),
            priority: pod.spec.priority,
            owner: owners
                .find(|owner| owner.controller == Some(true))
                .map(|owner| owner.uid.clone()),
        });
    }

    fn holds(&self, pod: &Pod<'_>) -> Resources {
        let held = pod.held();
        let requests = self.aliases.fold(held.requests);
        let requests = requests
            .iter()
            .map(|(name, &amount)| (ResourceName::of(name).in_quota(), amount));
        let limits = held
            .limits
            .iter()
            .map(|(name, &amount)| (format!("limits.{name}"), amount));
        let mut holds: Resources = requests
            .chain(limits)
            .chain([("pods".into(), Amount::whole(1))])
            .collect();
        if pod.spec.is_spare() && self.limited.contains(&ResourceName::of("pods").as_spare()) {
            let spare = holds
                .only(|name| name.can_be_scoped() && !name.is_limit())
                .as_spare();
            holds = holds.only(|name| !name.can_be_scoped());
            holds.add(&spare);
        }
        holds.retain(|name, _| self.limited.contains(name));
        holds
    }

    /// Unlike a quota's count, this has a pod until it is really gone.
    pub fn held(&self) -> Resources {
        self.pods
            .iter()
            .map(|pod| &pod.holds)
            .chain(self.claims.values().map(|claim| &claim.charge))
            .sum()
    }

    /// The room that it takes to keep all of it. A claim that a pod has counts only for the devices that it was given.
    pub fn needed(&self) -> Resources {
        let claims = self.pods.iter().flat_map(|pod| &pod.claims);
        let used: BTreeSet<_> = claims.map(|claim| &claim.name).collect();
        let claims = self.claims.values().map(|claim| {
            if used.contains(&claim.name) {
                claim.needed()
            } else {
                &claim.charge
            }
        });
        self.pods.iter().map(|pod| &pod.holds).chain(claims).sum()
    }

    /// Only the pods that have started, and their claims.
    pub fn started(&self) -> Self {
        let pods: Vec<_> = self
            .pods
            .iter()
            .filter(|pod| pod.started.is_some())
            .cloned()
            .collect();
        let claims = pods.iter().flat_map(|pod| &pod.claims);
        Self {
            claims: claims
                .map(|claim| (claim.name.clone(), claim.clone()))
                .collect(),
            pods,
            ..Self::default()
        }
    }

    pub fn is_used(&self, claim: &DeviceClaim) -> bool {
        claim.allocated.is_some()
            || self
                .pods
                .iter()
                .flat_map(|pod| &pod.claims)
                .any(|used| used.name == claim.name)
    }
}
