//! Keeps a federation's book and its `Cluster`'s status in step.
//!
//! A grant is first reserved by a conditional write of the status, which names the group. Each such
//! write leaves a new stamp. A replica that finds another's stamp reads the namespaces afresh and
//! honours the reservations, so the budget holds even if two replicas both believe that they lead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::sync::Mutex;

use super::error::{Error, Result};
use super::requests::Write;
use super::session::Session;
use super::triggers::Effects;
use crate::api::names;
use crate::api::{ClusterStatus, Reservations, ResourceList, Resources};
use crate::plan::Finding;
use crate::plan::address::Kind;
use crate::plan::budget::{Book, RESERVATION_LIFE, RESERVATION_USE};
use crate::plan::observed::{Federation, Meta};
use crate::plan::ownership::Owner;
use crate::runtime::batch::Batch;

/// A `Cluster`'s UID and stamp.
type Link = (String, Option<i64>);

#[derive(Default)]
pub struct Ledger {
    /// The link at which the book was last known to be complete. Whoever holds this may write the status.
    chain: Mutex<Option<Link>>,
    confirmations: Batch,
}

/// Gets a group a promise of `raise`, or a place in the queue.
pub fn ask(session: &Session, created: Timestamp, raise: &Resources) -> Result<(), Finding> {
    let owner = &session.owner;
    session.set_asked();
    with_book(session, |book| book.ask(owner.name(), created, raise))
        .map_err(|shortfall| shortfall.finding(&owner.federation, owner.name()))
}

/// Makes a promise safe to act on. Groups that ask together share one request.
pub async fn reserve(session: &Session, decided_on: &Federation, raise: &Resources) -> Result<()> {
    let (asked, desk) = (Instant::now(), session.desk());
    desk.ledger.confirmations.share(confirm(session, &desk.ledger, &decided_on.meta)).await?;
    current(session, &decided_on.meta)?;
    let is_reserved = with_book(session, |book| book.covers(session.owner.name(), raise));
    (is_reserved && asked.elapsed() < RESERVATION_USE).then_some(()).ok_or(Error::Stale)
}

/// Writes the `Cluster`'s status if it is not what the book and `amend` make it.
pub async fn publish(session: &Session, decided_on: &Meta, amend: impl Fn(&mut ClusterStatus)) -> Result<()> {
    let desk = session.desk();
    let mut chain = desk.ledger.chain.lock().await;
    expire(session).await?;
    loop {
        let cluster = current(session, decided_on)?;
        let mut status = with_book(session, |book| status(book, &cluster.status, &BTreeMap::new()));
        amend(&mut status);
        if status == cluster.status {
            return Ok(());
        }
        if status.reservations == cluster.status.reservations {
            return write(session, &cluster, &status).await;
        }
        if is_chained(&chain, &cluster) || status.reservations.is_none() {
            return write_stamped(session, &mut chain, &cluster, status).await;
        }
        open(session, &mut chain).await?;
    }
}

async fn confirm(session: &Session, ledger: &Ledger, decided_on: &Meta) -> Result<()> {
    let mut chain = ledger.chain.lock().await;
    let binds = with_book(session, |book| book.limits().bind());
    if binds && !is_chained(&chain, &*current(session, decided_on)?) {
        open(session, &mut chain).await?;
    }
    let cluster = current(session, decided_on)?;
    let draft = with_book(session, Book::draft);
    if binds {
        is_chained(&chain, &cluster).then_some(()).ok_or(Error::Stale)?;
        let status = with_book(session, |book| status(book, &cluster.status, &draft));
        write_stamped(session, &mut chain, &cluster, status).await?;
    } else {
        // There is nothing to reserve, unless the site has set a budget that the watch has yet to show.
        let id = Kind::Cluster.named(&cluster.meta.name);
        if session.context.get_meta(&id).await?.and_then(|meta| meta.resource_version).as_ref()
            != Some(&cluster.meta.version)
        {
            session.context.get(&id).await?;
        }
        current(session, decided_on)?;
    }
    with_book(session, |book| book.reserve(&draft, Instant::now()));

    Ok(())
}

/// Takes the book over from whoever wrote last. The `Cluster` is read first: any grant that it no
/// longer lists as reserved has been made, and so is in the lists that follow.
async fn open(session: &Session, chain: &mut Option<Link>) -> Result<()> {
    let (context, federation) = (&session.context, &session.owner.federation);
    let cluster = Federation::of(&context.get(&Kind::Cluster.named(federation)).await?.ok_or(Error::Stale)?);
    let selector = names::selector_of(federation);
    tokio::try_join!(context.list(Kind::Namespace, "", &selector), context.list(Kind::ResourceQuota, "", &selector))?;
    let listed = cluster.status.reservations.iter().flat_map(|reservations| &reservations.groups);
    let inherited: BTreeMap<_, _> = listed.map(|(group, list)| (group.clone(), Resources::from(list))).collect();
    with_book(session, |book| {
        let now = Instant::now();
        book.reserved_for(RESERVATION_USE, now).iter().for_each(|group| book.release(group));
        book.reserve(&inherited, now);
    });
    inherited
        .keys()
        .for_each(|group| context.cache.lock().recount(&Owner::group(federation, group), &mut Effects::default()));
    context.wake_waiting(federation);
    *chain = Some(link(&cluster));
    Ok(())
}

/// Drops the reservations that nobody can act on any more, after a look at whether they did.
async fn expire(session: &Session) -> Result<()> {
    for group in with_book(session, |book| book.reserved_for(RESERVATION_LIFE, Instant::now())) {
        session.context.get(&Kind::Namespace.named(&group)).await?;
        with_book(session, |book| book.release(&group));
    }
    Ok(())
}

fn status(book: &Book, before: &ClusterStatus, draft: &BTreeMap<String, Resources>) -> ClusterStatus {
    let mut reserved = book.reservations();
    draft.iter().for_each(|(group, raise)| reserved.entry(group.clone()).or_default().raise_to(raise));
    let (groups, parked) = book.counts();
    let reservations = Reservations {
        stamp: before.reservations.as_ref().map_or(0, |reservations| reservations.stamp),
        groups: reserved.iter().map(|(group, raise)| (group.clone(), ResourceList::from(raise))).collect(),
    };
    ClusterStatus {
        groups: Some(groups),
        parked_groups: Some(parked),
        allocated: Some(book.allocated().into()),
        summary: Some(book.summary()),
        reservations: book.limits().bind().then_some(reservations),
        ..before.clone()
    }
}

async fn write_stamped(
    session: &Session,
    chain: &mut Option<Link>,
    cluster: &Federation,
    mut status: ClusterStatus,
) -> Result<()> {
    let stamp = status.reservations.as_mut().map(|reservations| {
        reservations.stamp = rand::random::<u32>().into();
        reservations.stamp
    });
    write(session, cluster, &status).await?;
    *chain = stamp.map(|stamp| (cluster.meta.uid.clone(), Some(stamp)));
    Ok(())
}

async fn write(session: &Session, cluster: &Federation, status: &ClusterStatus) -> Result<()> {
    let id = Kind::Cluster.named(&cluster.meta.name);
    let body = json!({"metadata": {"name": id.name, "resourceVersion": cluster.meta.version}, "status": status});
    let written = session.write_conditional(&id, Write::ReplaceStatus(body)).await;
    if written.as_ref().is_err_and(Error::is_conflict) {
        session.context.get(&id).await?;
    }
    written.map(drop)
}

/// Looks again while there are reservations, so that they expire.
pub fn schedule_expiry(session: &Session) {
    if with_book(session, |book| !book.reservations().is_empty()) {
        session.revisit_after(Duration::from_secs(2));
    }
}

/// The `Cluster` as the cache has it, provided that its spec is still the one decided on.
fn current(session: &Session, decided_on: &Meta) -> Result<Arc<Federation>> {
    let cluster = session.context.cache.lock().clusters.get("", &session.owner.federation).cloned();
    cluster.filter(|cluster| cluster.meta.same_intent(decided_on)).ok_or(Error::Stale)
}

fn link(cluster: &Federation) -> Link {
    (cluster.meta.uid.clone(), cluster.status.reservations.as_ref().map(|reservations| reservations.stamp))
}

fn is_chained(chain: &Option<Link>, cluster: &Federation) -> bool {
    *chain == Some(link(cluster))
}

/// Whatever is done to a book may make room for a group that waits.
pub fn with_book<T>(session: &Session, action: impl FnOnce(&mut Book) -> T) -> T {
    let result = action(session.context.cache.lock().book(&session.owner.federation));
    session.context.wake_waiting(&session.owner.federation);
    result
}
