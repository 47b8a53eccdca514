//! The `ClusterNS` controller.

use serde_json::json;

use super::apply::BY_NAME;
use super::cache::Scene;
use super::error::Result;
use super::session::Session;
use super::{credentials, finalize, ledger};
use crate::api::names::label;
use crate::api::{Access, Reason, Resources};
use crate::plan::Finding;
use crate::plan::layout::Layout;
use crate::plan::objects::members_role;
use crate::plan::observed::{Federation, Group, Part};
use crate::plan::ownership::{Claim, Owned, check_inherited_rights, check_prefix};
use crate::plan::policy::{Policy, limits_warning};

/// One pass. `None` leaves the condition as it is.
pub async fn reconcile(session: &Session, scene: &Scene) -> Result<Option<Finding>> {
    finalize::record_charge_if_terminating(session, scene).await?;
    let Some(group) = scene.group.as_deref().filter(|group| group.meta.deleted.is_none()) else {
        return finalize::group(session, scene).await;
    };
    let (cluster, policy) = federation(session, scene).await?;
    let claim = Claim::make(&session.owner, scene.namespace.as_ref(), &session.context.settings.namespace)?;
    let request = Request { session, scene, group, cluster, policy };
    let wanted = request.wanted_quota(&claim);

    // First what takes access away, then the namespace and its limits, and only then what gives access.
    let (quota, refusal) = match &claim {
        Claim::Vacant => match request.admit(wanted?).await? {
            Some(quota) => (quota, None),
            None => return Ok(None),
        },
        Claim::HandedOver(namespace) => {
            wanted?;
            return session.adopt(namespace, group.spec.credentials_revision).await.map(|()| None);
        }
        Claim::Ours(namespace) => {
            request.withdraw_access(namespace).await?;
            request.resize(wanted).await?
        }
    };
    let layout = Layout::new(policy, scene.present(), quota, false);
    session.establish(&layout, claim.namespace()).await?;
    // After the limits, or a tenant who keeps taking the finalizer off could hold up a suspension.
    session.hold().await?;
    let limited = session.require_limits(&layout.hard);
    let is_open = policy.suspension().is_none() && limited.is_ok();
    if is_open {
        session.ensure(&session.owner.federation_binding(), BY_NAME).await?;
        // In a burst the federation is let into every new group before any gets its account and kubeconfig.
        if group.status.conditions.is_empty() && session.context.queue.postpone(&session.owner) {
            return Ok(None);
        }
    }
    if !session.knows_credentials() {
        return Ok(None);
    }
    let members = request.members().filter(|_| is_open);
    if let Some(account_uid) =
        credentials::provide_group(session, policy, group.spec.credentials_revision, members).await?
    {
        credentials::renew_if_due(session, &account_uid, policy.credential_ttl()).await?;
    }

    match policy.suspension().map(|finding| session.suspended(finding)).or(refusal).or(limited.err()) {
        Some(finding) => Ok(Some(finding)),
        None => request.conclude(&layout.hard).await.map(Some),
    }
}

/// The group's federation. Without one its namespace is parked.
async fn federation<'a>(session: &Session, scene: &'a Scene) -> Result<(&'a Federation, Policy<'a>)> {
    let name = &session.owner.federation;
    let has_home = scene.system.as_ref().is_some_and(|system| !system.is(label::PARKED) && !system.is_terminating());
    let Some(cluster) = scene.cluster.as_deref().filter(|_| has_home) else {
        if let Some(namespace) = scene.owned().filter(|namespace| !namespace.is_terminating()) {
            session.park(scene, &namespace, "it has no federation").await?;
        }
        let message = format!(
            "Namespace {name} is not the system namespace of a working Cluster. Create the ClusterNS in one. If an earlier \
             controller made {name}, a site admin can run federation-controller migrate."
        );
        return Err(Finding::new(Reason::NoFederation, message).into());
    };
    if cluster.meta.deleted.is_some() {
        return Err(Finding::new(Reason::Terminating, format!("Cluster {name} is being deleted.")).into());
    }
    let unreadable = || {
        Finding::new(
            Reason::ApiError,
            format!("The stored spec of Cluster {name} cannot be read. A site admin has to correct it."),
        )
    };
    Ok((cluster, scene.policy().ok_or_else(unreadable)?))
}

/// A live `ClusterNS` in a working federation.
struct Request<'a> {
    session: &'a Session,
    scene: &'a Scene,
    group: &'a Group,
    cluster: &'a Federation,
    policy: Policy<'a>,
}

impl Request<'_> {
    fn check_prefix(&self) -> Result<(), Finding> {
        check_prefix(self.session.owner.name(), self.cluster.spec.namespace_prefix.as_deref())
    }

    /// The access that the group's kubeconfig should have, site suspension aside.
    fn members(&self) -> Option<Access> {
        let is_withheld = self.group.spec.suspended == Some(true) || self.group.unreadable.is_some();
        Some(self.policy.access()).filter(|access| !is_withheld && *access != Access::None)
    }

    async fn withdraw_access(&self, namespace: &Owned) -> Result<()> {
        let session = self.session;
        if let (true, Err(refusal)) = (namespace.is(label::PARKED), self.check_prefix()) {
            session.park(self.scene, namespace, "its name is not allowed").await?;
            return Err(refusal.into());
        }
        if self.policy.suspension().is_some() {
            session.close(namespace, label::SUSPENDED).await?;
        }
        let role = self.members().map(members_role);
        let has_other_role = |part: &Part| part.binding().map(|binding| binding.role.as_str()) != role;
        session.remove(&session.owner.members_id(), &has_other_role).await
    }

    fn wanted_quota(&self, claim: &Claim) -> Result<Resources, Finding> {
        self.group.unreadable.as_deref().cloned().map_or(Ok(()), Err)?;
        self.policy.default_requests(true)?;
        self.policy.quota(&self.group.spec, claim.is_adopted())
    }

    fn ask(&self, raise: &Resources) -> Result<(), Finding> {
        self.policy.budget()?;
        ledger::ask(self.session, self.group.meta.created, raise)
    }

    /// Decides on a group that has no namespace yet. `None` means that it is too early to say.
    async fn admit(&self, quota: Resources) -> Result<Option<Resources>> {
        let session = self.session;
        self.check_prefix()?;
        self.policy.suspension().map_or(Ok(()), Err)?;
        check_inherited_rights(&session.owner, session.context.cache.lock().foreign_cluster_bindings())?;
        if self.policy.access() != Access::None {
            credentials::check_names(session)?;
        }
        self.ask(&quota)?;
        if !session.knows_credentials() {
            return Ok(None);
        }
        // The finalizer's write shows the ClusterNS to be current, the ledger the Cluster, and
        // creating the namespace that it was absent. So a new group needs no other reads.
        if self.group.meta.is_held() {
            session.require_verified()?;
        }
        let (held, reserved) = tokio::join!(session.hold(), ledger::reserve(session, self.cluster, &quota));
        held.and(reserved)?;
        session.set_verified();
        Ok(Some(quota))
    }

    /// Decides the quota of a group that has its namespace. A refusal refuses only what is new.
    async fn resize(&self, wanted: Result<Resources, Finding>) -> Result<(Resources, Option<Finding>)> {
        let present = self.scene.present();
        let refused = |wanted, refusal| Ok((present.kept_quota(self.policy, wanted), Some(refusal)));
        let wanted = match wanted {
            Ok(wanted) => wanted,
            Err(refusal) => return refused(None, refusal),
        };
        let raise = present.grant().raise(&wanted);
        if let Err(refusal) =
            self.check_prefix().and_then(|()| if raise.is_empty() { Ok(()) } else { self.ask(&raise) })
        {
            return refused(Some(wanted), refusal);
        }
        if !raise.is_empty() {
            self.session.require_verified()?;
            ledger::reserve(self.session, self.cluster, &raise).await?;
        }
        Ok((wanted, None))
    }

    /// Everything works: tells SLATE's client so, through `spec.Namespace`.
    async fn conclude(&self, hard: &Resources) -> Result<Finding> {
        let (session, spec) = (self.session, &self.group.spec);
        let name = session.owner.name();
        if spec.suspended == Some(true) {
            return Ok(Finding::new(
                Reason::Suspended,
                format!(
                    "The federation has suspended the kubeconfig of {name}. To undo that, run: federation-controller resume {name}"
                ),
            ));
        }
        let organization = self.cluster.spec.organization();
        if (spec.namespace.as_deref(), spec.organization.as_deref()) != (Some(name), Some(organization)) {
            let asked_at = session.context.cache.lock().asked_at.get(&session.owner).copied();
            session.patch_subject(json!({"spec": {"Namespace": name, "Organization": organization}})).await?;
            asked_at.inspect(|at| session.context.metrics.time_to_ready.observe(at.elapsed().as_secs_f64()));
        }
        Ok(Finding::ready(name, limits_warning(hard)))
    }
}
