//! A pod, as a reclaim sees it.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::Value;

use super::json::{items, text};
use super::meta::Meta;
use super::pod::{has_ended, held_requests, pod_limits};
use crate::api::{Amount, Resources};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Occupant {
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    pub has_node: bool,
    /// What it takes of a quota, by the quota's names.
    pub holds: Resources,
    /// Its grace period in seconds: the one that it asks for, or the one that it is being deleted with.
    pub grace: i64,
    /// If it is being deleted, when that grace period ends.
    pub leaves_at: Option<Timestamp>,
    pub serves_webhook: bool,
}

impl Occupant {
    /// `None` for a pod that has ended. `webhooks` are the Services in its namespace that a webhook of the site calls.
    pub fn of(pod: &DynamicObject, webhooks: &[DynamicObject]) -> Option<Self> {
        let (meta, spec) = (Meta::of(&pod.metadata), &pod.data["spec"]);
        if has_ended(&pod.data["status"]) {
            return None;
        }
        let named = |prefix: &'static str, amounts: Resources| {
            amounts.iter().map(|(name, &amount)| (format!("{prefix}.{name}"), amount)).collect::<Vec<_>>()
        };
        let amounts = [named("requests", held_requests(&pod.data)), named("limits", pod_limits(spec))].concat();
        let asked_grace = spec["terminationGracePeriodSeconds"].as_i64().unwrap_or(30);
        Some(Self {
            name: meta.name,
            uid: meta.uid,
            created: meta.created,
            has_node: !text(&spec["nodeName"]).is_empty(),
            holds: amounts.into_iter().chain([("pods".into(), Amount::whole(1))]).collect(),
            grace: pod.metadata.deletion_grace_period_seconds.unwrap_or(asked_grace),
            leaves_at: meta.deleted,
            serves_webhook: webhooks.iter().any(|service| selects(&service.data["spec"]["selector"], pod)),
        })
    }
}

fn selects(selector: &Value, pod: &DynamicObject) -> bool {
    let has = |(key, value): (&String, &Value)| pod.labels().get(key).is_some_and(|own| value == own);
    selector.as_object().is_some_and(|labels| !labels.is_empty() && labels.iter().all(has))
}

/// The names of the Services in a namespace that a validating or mutating webhook configuration calls.
pub fn webhook_services(configuration: &DynamicObject, namespace: &str) -> BTreeSet<String> {
    let services = items(&configuration.data["webhooks"]).map(|webhook| &webhook["clientConfig"]["service"]);
    services.filter(|service| service["namespace"] == namespace).map(|service| text(&service["name"]).into()).collect()
}
