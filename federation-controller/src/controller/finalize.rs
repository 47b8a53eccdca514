//! What happens when an owner is deleted, or is simply absent.

use std::sync::Arc;

use serde_json::json;
use tracing::info;

use super::cache::Scene;
use super::error::{Error, Result};
use super::requests::{Write, found};
use super::session::Session;
use super::{cluster, credentials};
use crate::api::Reason;
use crate::api::names::{self, CLUSTER_CRD, GROUP_CRD, LIMITS, annotation, label};
use crate::plan::address::Kind;
use crate::plan::budget::Holding;
use crate::plan::deletion::{Doomed, Evidence, judge};
use crate::plan::marks::Marks;
use crate::plan::observed::{Meta, Namespace, Stored};
use crate::plan::ownership::{Owned, Owner, terminating};
use crate::plan::{Finding, grant};

pub async fn group(session: &Session, scene: &Scene) -> Result<Option<Finding>> {
    let is_held = session.subject().is_some_and(|meta| meta.is_held());
    let Some(namespace) = scene.owned() else {
        credentials::collect(session).await?;
        return session.let_go().await.map(|()| None);
    };
    if namespace.is_terminating() {
        credentials::collect(session).await?;
        return Ok(Some(terminating(&namespace)));
    }
    match if is_held { sentence(session, &namespace).await? } else { Err("its ClusterNS is gone") } {
        Ok(doomed) => {
            session.context.get(&session.owner.part(Kind::ResourceQuota, LIMITS)).await?;
            record_charge(session, &namespace).await?;
            delete(session, &doomed).await?;
        }
        Err(cause) => {
            session.park(scene, &namespace, cause).await?;
            session.let_go().await?;
        }
    }
    Ok(None)
}

pub async fn cluster(session: &Session, scene: &Scene) -> Result<Option<Finding>> {
    let is_held = session.subject().is_some_and(|meta| meta.is_held());
    match scene.owned() {
        Some(namespace) if namespace.is_terminating() => return Ok(Some(terminating(&namespace))),
        Some(namespace) => {
            match if is_held { sentence(session, &namespace).await? } else { Err("its Cluster is gone") } {
                Ok(doomed) => return dissolve(session, scene, &namespace, &doomed).await,
                Err(cause) => session.park(scene, &namespace, cause).await?,
            }
        }
        None => {}
    }
    // The groups park themselves when they see that the system namespace is parked or gone.
    let open = groups_where(session, |holding| !holding.parked && !holding.terminating);
    if !open.is_empty() {
        return Ok(Some(waiting_for("to be parked", open)));
    }
    session.let_go().await.map(|()| None)
}

/// Deletes a federation's groups, and then its system namespace unless a group is parked.
async fn dissolve(session: &Session, scene: &Scene, namespace: &Owned, doomed: &Doomed) -> Result<Option<Finding>> {
    let (context, federation) = (&session.context, &session.owner.federation);
    session.close(namespace, label::PARKED).await?;
    cluster::watch_credentials(session).await?;
    let groups: Vec<Meta> = context.cache.lock().groups_of(federation).map(|group| group.meta.clone()).collect();
    for group in groups.iter().filter(|group| group.deleted.is_none()) {
        found(
            session
                .write(&Kind::ClusterNS.within(federation, &group.name), Write::Delete(json!({"uid": group.uid})))
                .await,
        )?;
    }
    let lingering = groups
        .into_iter()
        .map(|group| group.name)
        .chain(groups_where(session, |holding| holding.terminating))
        .collect::<Vec<_>>();
    if !lingering.is_empty() {
        return Ok(Some(waiting_for("to be deleted; kubectl describe clusterns says what holds each up", lingering)));
    }
    if !groups_where(session, |_| true).is_empty() {
        return session.park(scene, namespace, "one of its groups is").await.map(|()| None);
    }
    let of_groups = format!("{},{}", names::selector_of(federation), label::GROUP);
    if context.list(Kind::ClusterNS, federation, "").await? + context.list(Kind::Namespace, "", &of_groups).await? > 0 {
        return Err(Error::Stale);
    }
    delete(session, doomed).await.map(|()| None)
}

/// Asks the API server whether the namespace may go. What `verify` read does not serve, since it came through the cache.
async fn sentence(session: &Session, namespace: &Owned) -> Result<Result<Doomed, &'static str>> {
    session.require_verified()?;
    let (context, system) = (&session.context, Owner::system(&session.owner.federation));
    let ids = (
        system.id(),
        system.namespace_id(),
        [CLUSTER_CRD, GROUP_CRD].map(|name| Kind::CustomResourceDefinition.named(name)),
    );
    let (cluster, home, cluster_crd, group_crd) = tokio::try_join!(
        context.get(&ids.0),
        context.get(&ids.1),
        context.get_meta(&ids.2[0]),
        context.get_meta(&ids.2[1])
    )?;
    let evidence = Evidence {
        cluster: cluster.as_ref().map(Stored::of),
        system: Owned::prove(&system, home.map(|home| Arc::new(Namespace::of(&home))).as_ref()),
        crds: [cluster_crd, group_crd],
    };
    Ok(judge(&session.owner, namespace, &evidence))
}

/// The preconditions fail if the namespace was replaced, or if an admin has just taken our marks off.
async fn delete(session: &Session, namespace: &Doomed) -> Result<()> {
    let preconditions = json!({"uid": namespace.meta.uid, "resourceVersion": session.namespace_version()});
    session.write(&session.owner.namespace_id(), Write::Delete(preconditions)).await?;
    info!("deleting the namespace");
    Ok(())
}

pub async fn record_charge_if_terminating(session: &Session, scene: &Scene) -> Result<()> {
    match scene.owned().filter(|namespace| namespace.is_terminating()) {
        Some(namespace) => record_charge(session, &namespace).await,
        None => Ok(()),
    }
}

/// A dying namespace loses its ResourceQuota first. If it uses more than its grant, a restart would forget that.
async fn record_charge(session: &Session, namespace: &Owned) -> Result<()> {
    let (owner, recorded) = (&session.owner, grant::charge(namespace, None));
    let charge = session
        .context
        .cache
        .lock()
        .book(&owner.federation)
        .holding(owner.name())
        .map(|holding| holding.charge.clone());
    match charge.filter(|charge| !recorded.covers(charge)) {
        Some(charge) => {
            session.mark(&Marks::default().resources(annotation::CHARGE, Some(&charge)), Some(namespace)).await
        }
        None => Ok(()),
    }
}

/// The federation's group namespaces that pass a test.
fn groups_where(session: &Session, test: impl Fn(&Holding) -> bool) -> Vec<String> {
    let mut cache = session.context.cache.lock();
    let holdings = cache.book(&session.owner.federation).holdings();
    holdings.filter(|(_, holding)| test(holding)).map(|(group, _)| group.into()).collect()
}

fn waiting_for(what: &str, mut groups: Vec<String>) -> Finding {
    groups.sort();
    groups.dedup();
    let others = if groups.len() > 3 { " and others" } else { "" };
    groups.truncate(3);
    Finding::new(Reason::Terminating, format!("Waiting for {}{others} {what}.", groups.join(", ")))
}
