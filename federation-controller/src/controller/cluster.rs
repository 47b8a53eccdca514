//! The `Cluster` controller.

use std::time::Duration;

use serde_json::json;

use super::apply::BY_NAME;
use super::cache::Scene;
use super::error::Result;
use super::session::Session;
use super::{credentials, finalize, watches};
use crate::api::Reason;
use crate::api::names::{annotation, label};
use crate::plan::Finding;
use crate::plan::layout::Layout;
use crate::plan::observed::Federation;
use crate::plan::ownership::{Claim, foreign, may_take_binding};
use crate::plan::policy::Policy;

/// How long the watches in a system namespace may take to sync before that is reported.
const PATIENCE: Duration = Duration::from_secs(10);

/// One pass. `None` leaves the condition as it is.
pub async fn reconcile(session: &Session, scene: &Scene) -> Result<Option<Finding>> {
    let (owner, context) = (&session.owner, &session.context);
    if scene.cluster.is_none() || scene.system.as_ref().is_none_or(|system| system.is_terminating()) {
        watches::stop_system(context, &owner.federation);
        session.remove_global_binding(false).await?;
    }
    let Some(cluster) = scene.cluster.as_deref().filter(|cluster| cluster.meta.deleted.is_none()) else {
        return finalize::cluster(session, scene).await;
    };
    let Some(policy) = scene.policy() else { return Ok(cluster.unreadable.as_deref().cloned()) };
    let claim = Claim::make(owner, scene.namespace.as_ref(), &context.settings.namespace)?;
    let (global, adopted) = (owner.global_binding(), claim.is_adopted());
    let is_mine = |part: &_| may_take_binding(owner, part, adopted);
    let check_global = || match session.part(&global.id) {
        Some(part) if !is_mine(&part) => Err(foreign(&global.id)),
        _ => Ok(()),
    };
    let wanted = policy.system_quota();

    // First what takes access away, then the namespace and its limits, and only then what gives access.
    if !matches!(claim, Claim::Ours(_)) {
        check_global()?;
        wanted.clone()?;
    }
    session.hold().await?;
    match &claim {
        Claim::HandedOver(namespace) => {
            return session.adopt(namespace, cluster.spec.credentials_revision).await.map(|()| None);
        }
        Claim::Ours(namespace) if policy.suspension().is_some() => session.close(namespace, label::SUSPENDED).await?,
        _ => {}
    }
    let present = scene.present();
    let layout = Layout::new(policy, present, wanted.unwrap_or_else(|_| present.grant().quota), false);
    session.establish(&layout, claim.namespace()).await?;
    if !watch_credentials(session).await? {
        return Ok(None);
    }
    let token = credentials::provide_federation(session, cluster.spec.credentials_revision).await?;
    if let Some(suspension) = policy.suspension() {
        return Ok(Some(session.suspended(suspension)));
    }
    session.require_limits(&layout.hard)?;
    session.ensure(&owner.federation_binding(), BY_NAME).await?;
    check_global()?;
    session.ensure(&global, &is_mine).await?;
    conclude(session, cluster, policy, &token?).await.map(Some)
}

/// Gives the controller its rights in the system namespace, and says whether it can see there yet.
pub async fn watch_credentials(session: &Session) -> Result<bool> {
    let (context, federation) = (&session.context, &session.owner.federation);
    session.ensure(&session.owner.controller_binding(&context.settings.namespace), BY_NAME).await?;
    let waited = watches::start_system(context, federation);
    if session.knows_credentials() {
        return Ok(true);
    }
    session.revisit_after(PATIENCE);
    let problem = context.health.problems().into_iter().find(|problem| problem.contains(&format!(" in {federation}:")));
    match problem.filter(|_| waited >= PATIENCE) {
        Some(problem) => Err(Finding::new(
            Reason::ApiError,
            format!("The {problem}. Check the chart's roles and --controller-namespace."),
        )
        .into()),
        None => Ok(false),
    }
}

/// Everything works: tells SLATE's client so, through `spec.Namespace`.
async fn conclude(session: &Session, cluster: &Federation, policy: Policy<'_>, token_hash: &str) -> Result<Finding> {
    let (name, spec) = (session.owner.name(), &cluster.spec);
    let mut warnings = policy.review()?;
    if spec.namespace.as_deref() != Some(name)
        || spec.organization.as_deref() != Some(spec.organization())
        || cluster.token_hash.as_deref() != Some(token_hash)
    {
        if cluster.token_hash.as_deref().is_some_and(|hash| hash != token_hash) {
            let note = format!(
                "The token of {name} has changed, and SLATE still has the old one. Run: slate cluster update --reconfigure"
            );
            session.warn("TokenChanged", note).await?;
        }
        let outputs = json!({"Namespace": name, "Organization": spec.organization()});
        session
            .patch_subject(json!({"metadata": {"annotations": {annotation::TOKEN_HASH: token_hash}}, "spec": outputs}))
            .await?;
    }
    let shards = session.context.settings.shards;
    warnings.extend(
        spec.shard
            .filter(|&pin| pin >= shards)
            .map(|pin| format!("spec.shard is ignored: there is no shard {pin} among {shards}.")),
    );
    Ok(Finding::ready(name, warnings))
}
