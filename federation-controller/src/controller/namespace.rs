//! What both controllers do to a namespace: adopt it, mark it, limit it, close it and park it.

use std::time::Duration;

use kube_runtime::events::EventType;
use serde_json::json;
use tracing::info;

use super::apply::BY_NAME;
use super::cache::Scene;
use super::error::Result;
use super::requests::Write;
use super::session::Session;
use super::watches;
use crate::api::names::{LIMITS, SUSPENSION_QUOTA, annotation, label};
use crate::api::{Amount, Reason, ResourceList, Resources};
use crate::plan::Finding;
use crate::plan::address::Kind;
use crate::plan::grant::Grant;
use crate::plan::layout::{Guardrails, Layout};
use crate::plan::marks::Marks;
use crate::plan::objects::Desired;
use crate::plan::observed::{Meta, Namespace, Part};
use crate::plan::ownership::{Owned, may_take_binding};
use crate::plan::policy::built_in_requests;

/// The longest wait for the watch to show a namespace that was just made.
const ECHO: Duration = Duration::from_millis(20);
/// How much longer the API server's own watch may take. It adds to the median, and takes more off the tail.
const SETTLE: Duration = Duration::from_millis(4);

impl Session {
    pub async fn mark(&self, marks: &Marks, current: Option<&Namespace>) -> Result<()> {
        let Some(metadata) = marks.changes(&self.owner, current) else { return Ok(()) };
        let written = self.write_namespace(metadata).await?;
        if current.is_none() {
            // Admission sleeps 50 ms on a write to a namespace that its own watch has not shown yet.
            let version = Meta::of(&written.metadata).version.parse().unwrap_or_default();
            let echo = watches::until(&self.context, || self.context.cache.lock().namespaces.watched() >= version);
            let _ = tokio::time::timeout(ECHO, echo).await;
            tokio::time::sleep(SETTLE).await;
        }
        Ok(())
    }

    /// Labels a namespace that was handed over. The next pass finds it ours and does the rest.
    pub async fn adopt(&self, namespace: &Namespace, revision: Option<i64>) -> Result<()> {
        self.hold().await?;
        let marks = Marks::default()
            .flag(annotation::ADOPTED, true)
            .grant(&Grant::default())
            .revision(revision.unwrap_or_default());
        self.mark(&marks, Some(namespace)).await?;
        info!("adopted the namespace");
        Ok(())
    }

    /// Makes the namespace and its limits as laid out.
    pub async fn establish(&self, layout: &Layout, current: Option<&Namespace>) -> Result<()> {
        self.mark(&layout.marks, current).await?;
        let quota = self.limit(LIMITS, &layout.hard, current.is_none());
        let Some(Guardrails { requests, isolated, suspended }) = &layout.guardrails else { return quota.await };
        let no_pods: Resources = suspended.then_some(("pods", Amount::ZERO)).into_iter().collect();
        let requests = match requests {
            None if self.part(&self.owner.part(Kind::LimitRange, LIMITS)).is_some() => None,
            None => Some(self.want_if(!layout.hard.is_empty(), self.owner.limit_range(&built_in_requests()))),
            Some(requests) => Some(self.want_if(!requests.is_empty(), self.owner.limit_range(requests))),
        };
        // Each runs to its end even if another fails: a cancelled write might still land.
        let (quota, suspension, requests, isolation) = tokio::join!(
            quota,
            self.limit(SUSPENSION_QUOTA, &no_pods, false),
            futures::future::OptionFuture::from(requests),
            self.want_if(*isolated, self.owner.network_policy()),
        );
        quota.and(suspension).and(requests.unwrap_or(Ok(()))).and(isolation)
    }

    /// Refuses to go on until admission enforces the quota.
    pub fn require_limits(&self, hard: &Resources) -> Result<(), Finding> {
        self.require_enforced(LIMITS, hard)
    }

    /// Takes away the bindings that let tenants in. `flag` is the label that will record this.
    pub async fn close(&self, namespace: &Owned, flag: &str) -> Result<()> {
        let mut bindings = vec![self.owner.part(Kind::RoleBinding, self.owner.name())];
        bindings.extend(self.owner.group.as_ref().map(|_| self.owner.members_id()));
        for id in &bindings {
            if namespace.is(flag) { self.remove(id, BY_NAME).await? } else { self.hunt(id, BY_NAME).await? }
        }
        self.remove_global_binding(namespace.is(annotation::ADOPTED)).await
    }

    pub async fn remove_global_binding(&self, adopted: bool) -> Result<()> {
        if self.owner.group.is_some() {
            return Ok(());
        }
        self.remove(&self.owner.global_binding().id, &|part| may_take_binding(&self.owner, part, adopted)).await
    }

    /// Keeps a namespace that has outlived its owner, with its data and limits and without tenants.
    pub async fn park(&self, scene: &Scene, namespace: &Owned, cause: &str) -> Result<()> {
        self.close(namespace, label::PARKED).await?;
        self.establish(&Layout::parked(scene.policy(), scene.present()), Some(namespace)).await?;
        if !namespace.is(label::PARKED) {
            info!(cause, "parked the namespace");
            self.announce(
                "Parked",
                EventType::Normal,
                format!("Namespace {} is parked with its data, because {cause}.", self.owner.name()),
            );
        }
        Ok(())
    }

    /// Says that a site suspension is in force, once it is.
    pub fn suspended(&self, finding: Finding) -> Finding {
        self.require_enforced(SUSPENSION_QUOTA, &[("pods", Amount::ZERO)].into_iter().collect())
            .err()
            .unwrap_or(finding)
    }

    fn require_enforced(&self, name: &str, hard: &Resources) -> Result<(), Finding> {
        let id = self.owner.part(Kind::ResourceQuota, name);
        let is_enforced =
            |part: &Part| part.quota().is_some_and(|quota| quota.hard == *hard && quota.lagging.is_none());
        if hard.is_empty() || self.part(&id).is_some_and(|part| is_enforced(&part)) {
            return Ok(());
        }
        Err(Finding::new(Reason::Provisioning, format!("Waiting for kube-controller-manager to count {id}.")))
    }

    async fn want_if(&self, wanted: bool, desired: Desired) -> Result<()> {
        if wanted { self.ensure(&desired, BY_NAME).await.map(drop) } else { self.remove(&desired.id, BY_NAME).await }
    }

    /// A quota limits nothing until it has a status. Only in a namespace that was just made do we
    /// know the use, zero, and so need not wait for the controller manager to count it.
    async fn limit(&self, name: &str, hard: &Resources, is_empty: bool) -> Result<()> {
        let desired = self.owner.quota(name, hard);
        if hard.is_empty() {
            return self.remove(&desired.id, BY_NAME).await;
        }
        let Some(mut quota) = self.ensure(&desired, BY_NAME).await?.filter(|_| is_empty) else { return Ok(()) };
        // The quota counts itself.
        let used: Resources =
            hard.keys().map(|name| (name, Amount::whole(name.ends_with("resourcequotas").into()))).collect();
        quota.data["status"] = json!({"hard": ResourceList::from(hard), "used": ResourceList::from(&used)});
        match self.write(&desired.id, Write::ReplaceStatus(json!(quota))).await {
            Err(error) if error.is_conflict() => self.context.get(&desired.id).await.map(drop),
            written => written.map(drop),
        }
    }
}
