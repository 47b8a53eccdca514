//! A pod that has not ended, as a reclaim sees it.

use k8s_openapi::jiff::Timestamp;

use super::meta::Meta;
use super::pod::Pod;
use super::webhooks::Selector;
use crate::api::{Amount, Resources};
use crate::object::Object;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ActivePod {
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    /// `None` if it has never run.
    pub started: Option<Timestamp>,
    /// What it takes of a quota, by the quota's names.
    pub holds: Resources,
    /// Its grace period in seconds: the one that it asks for, or the one that it is being deleted with.
    pub grace: i64,
    /// If it is being deleted, when that grace period ends.
    pub leaves_at: Option<Timestamp>,
    pub serves_webhook: bool,
}

impl ActivePod {
    /// `webhooks` select the pods in its namespace that a webhook of the site calls. A pod can name any number of
    /// resources, so only those that are `limited` are kept.
    pub fn of(object: &Object, webhooks: &[Selector], limited: impl Fn(&str) -> bool) -> Option<Self> {
        let pod = Some(object.decode::<Pod>()).filter(|pod| !pod.has_ended())?;
        let meta = Meta::of(&object.metadata);
        let held = pod.held();
        let requests = held.requests.iter().map(|(name, &amount)| (format!("requests.{name}"), amount));
        let limits = held.limits.iter().map(|(name, &amount)| (format!("limits.{name}"), amount));
        let amounts = requests.chain(limits).chain([("pods".into(), Amount::whole(1))]);
        let asked_grace = pod.spec.termination_grace_period_seconds.unwrap_or(30);
        Some(Self {
            name: meta.name,
            uid: meta.uid,
            created: meta.created,
            // A node's clock can be behind.
            started: pod.started_at().map(|start| start.max(pod.scheduled_at().unwrap_or(meta.created))),
            holds: amounts.filter(|(name, _)| limited(name)).collect(),
            grace: object.metadata.deletion_grace_period_seconds.unwrap_or(asked_grace),
            leaves_at: meta.deleted,
            serves_webhook: webhooks.iter().any(|selector| selector.selects(object)),
        })
    }
}
