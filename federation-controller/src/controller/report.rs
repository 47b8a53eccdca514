//! The one place where a reconcile's result becomes status and Events.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube_runtime::events::EventType;
use serde_json::json;
use tracing::info;

use super::error::{Error, Result};
use super::ledger;
use super::requests::Write;
use super::session::Session;
use crate::api::{ClusterNSStatus, READY, Reason, ResourceList, ready};
use crate::plan::Finding;
use crate::plan::observed::{Group, Meta};

/// An Event's note may have 1,024 bytes, and says the same as the condition.
const LONGEST_MESSAGE: usize = 1000;

pub async fn report(session: &Session, finding: &Finding) -> Result<()> {
    let (Some(subject), scene) = (session.subject(), session.scene()) else { return Ok(()) };
    let before = match (&session.owner.group, &scene.group, &scene.cluster) {
        (Some(_), Some(group), _) => ready(&group.status.conditions),
        (None, _, Some(cluster)) => ready(&cluster.status.conditions),
        _ => return Ok(()),
    };
    let condition = condition(finding, before, subject.generation);
    match &scene.group {
        Some(group) => report_group(session, group, &subject, &condition).await?,
        None => {
            ledger::schedule_expiry(session);
            let is_only_shard = session.context.settings.shards == 1;
            ledger::publish(session, &subject, |status| {
                status.observed_generation = condition.observed_generation;
                status.conditions = vec![condition.clone()];
                status.shard = status.shard.or(is_only_shard.then_some(0));
            })
            .await?;
        }
    }
    if before.is_none_or(|before| before.reason != condition.reason) {
        info!(reason = condition.reason, detail = condition.message, "the condition changed");
        let type_ = match finding.reason {
            Reason::Provisioned | Reason::Provisioning | Reason::Terminating => EventType::Normal,
            _ => EventType::Warning,
        };
        session.announce(&condition.reason, type_, condition.message.clone());
    }
    for warning in
        finding.warnings.iter().filter(|warning| before.is_none_or(|before| !before.message.contains(*warning)))
    {
        session.announce("PolicyWarning", EventType::Warning, warning.clone());
    }
    Ok(())
}

async fn report_group(session: &Session, group: &Group, subject: &Meta, condition: &Condition) -> Result<()> {
    let (scene, secret) = (session.scene(), session.owner.secret_id());
    let present = scene.present();
    let credential =
        session.part(&secret).filter(|_| present.namespace.is_some()).and_then(|part| part.credential().cloned());
    let mut status = ClusterNSStatus {
        observed_generation: condition.observed_generation,
        conditions: vec![condition.clone()],
        quota: present.namespace.map(|_| ResourceList::from(&present.grant().total())),
        kubeconfig_secret: credential.as_ref().map(|_| secret.name),
        credential_expiry: credential.map(|credential| Time(credential.claims.expires)),
    };
    if !session.knows_credentials() {
        status.kubeconfig_secret.clone_from(&group.status.kubeconfig_secret);
        status.credential_expiry.clone_from(&group.status.credential_expiry);
    }
    if status == group.status {
        return Ok(());
    }
    group.meta.same_intent(subject).then_some(()).ok_or(Error::Stale)?;
    let body = json!({"metadata": {"name": subject.name, "resourceVersion": subject.version}, "status": status});
    session.write_conditional(&session.owner.id(), Write::ReplaceStatus(body)).await.map(drop)
}

fn condition(finding: &Finding, before: Option<&Condition>, generation: i64) -> Condition {
    let status = if finding.reason == Reason::Provisioned { "True" } else { "False" };
    let mut message = finding
        .warnings
        .iter()
        .fold(format!("{}{}", finding.message, finding.aside), |text, warning| format!("{text} Warning: {warning}"));
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    let says_the_same = |before: &&Condition| !finding.aside.is_empty() && before.message.starts_with(&finding.message);
    Condition {
        type_: READY.into(),
        status: status.into(),
        reason: finding.reason.to_string(),
        message: before.filter(says_the_same).map_or(message, |before| before.message.clone()),
        observed_generation: Some(generation),
        last_transition_time: before
            .filter(|before| before.status == status)
            .map_or_else(|| Time(Timestamp::now()), |before| before.last_transition_time.clone()),
    }
}
