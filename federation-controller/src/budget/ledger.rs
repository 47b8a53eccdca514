//! Keeps a federation's book and its `Cluster`'s status in step.
//!
//! A grant is first reserved by a conditional write of the status, which names the group. Each such
//! write leaves a new stamp. A replica that finds another's stamp reads the namespaces afresh and
//! honours the reservations, so the budget holds even if two replicas both believe that they lead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tokio::sync::Mutex;

use super::book::{Book, RESERVATION_LIFE, RESERVATION_USE};
use super::books::Books;
use crate::api::{ClusterStatus, Reservations, ResourceList, names};
use crate::plan::address::Kind;
use crate::plan::observed::{Booking, Federation, Meta, Share};
use crate::plan::owner::Owner;
use crate::request::{Error, Result, Write, Writer};
use crate::runtime::batch::Batch;

/// A `Cluster`'s UID and stamp.
type Link = (String, Option<i64>);

pub struct Ledger {
    books: Arc<Books>,
    /// The link at which the book was last known to be complete. Whoever holds this may write the status.
    chain: Mutex<Option<Link>>,
    confirmations: Batch,
}

impl Ledger {
    pub fn new(books: Arc<Books>) -> Self {
        Self {
            books,
            chain: Mutex::default(),
            confirmations: Batch::default(),
        }
    }

    /// Makes a promise safe to act on. Groups that ask together share one request.
    pub async fn reserve(
        &self,
        writer: Writer<'_>,
        decided_on: &Meta,
        group: &str,
        raise: &Share,
    ) -> Result<()> {
        self.confirmations
            .share(|| self.confirm(writer, decided_on))
            .await?;
        current(writer, decided_on)?;
        self.books
            .with(writer.federation, |book| book.covers(group, raise))
            .then_some(())
            .ok_or(Error::Stale)
    }

    /// Writes the `Cluster`'s status if it is not what the book and `amend` make it.
    pub async fn publish(
        &self,
        writer: Writer<'_>,
        decided_on: &Meta,
        amend: impl Fn(&mut ClusterStatus),
    ) -> Result<()> {
        let mut chain = self.chain.lock().await;
        self.expire(writer).await?;
        loop {
            let cluster = current(writer, decided_on)?;
            let mut status = self.books.with(writer.federation, |book| {
                status(book, &cluster.status, &BTreeMap::new())
            });
            amend(&mut status);
            if status == cluster.status {
                return Ok(());
            }
            if status.reservations == cluster.status.reservations {
                return write(writer, &cluster, &status).await;
            }
            if is_chained(&chain, &cluster) || status.reservations.is_none() {
                return write_stamped(writer, &mut chain, &cluster, status).await;
            }
            self.open(writer, &mut chain).await?;
        }
    }

    async fn confirm(&self, writer: Writer<'_>, decided_on: &Meta) -> Result<()> {
        let mut chain = self.chain.lock().await;
        let binds = self
            .books
            .with(writer.federation, |book| book.limits().bind());
        if binds && !is_chained(&chain, &*current(writer, decided_on)?) {
            self.open(writer, &mut chain).await?;
        }
        let cluster = current(writer, decided_on)?;
        let draft = self.books.with(writer.federation, Book::draft);
        if binds {
            is_chained(&chain, &cluster)
                .then_some(())
                .ok_or(Error::Stale)?;
            let status = self.books.with(writer.federation, |book| {
                status(book, &cluster.status, &draft)
            });
            write_stamped(writer, &mut chain, &cluster, status).await?;
        } else {
            // There is nothing to reserve, unless the site has set a budget that the watch has yet to show.
            let id = Kind::Cluster.named(&cluster.meta.name);
            if writer
                .api
                .get_meta(&id)
                .await?
                .and_then(|meta| meta.resource_version)
                .as_ref()
                != Some(&cluster.meta.version)
            {
                writer.api.get(&id).await?;
            }
            current(writer, decided_on)?;
        }
        self.books.with(writer.federation, |book| {
            book.reserve(&draft, Instant::now())
        });
        Ok(())
    }

    /// Takes the book over from whoever wrote last. The `Cluster` is read first: any grant that it no
    /// longer lists as reserved has been made, and so is in the lists that follow.
    async fn open(&self, writer: Writer<'_>, chain: &mut Option<Link>) -> Result<()> {
        let (api, federation) = (writer.api, writer.federation);
        let cluster = Federation::of(
            &api.get(&Kind::Cluster.named(federation))
                .await?
                .ok_or(Error::Stale)?,
        );
        let selector = names::selector_of(federation);
        tokio::try_join!(
            api.list(Kind::Namespace, "", &selector),
            api.list(Kind::ResourceQuota, "", &selector)
        )?;
        let inherited = cluster
            .status
            .reservations
            .as_ref()
            .map(shares)
            .unwrap_or_default();
        self.books.with(writer.federation, |book| {
            let now = Instant::now();
            book.reserved_for(RESERVATION_USE, now)
                .iter()
                .for_each(|group| book.release(group));
            book.reserve(&inherited, now);
        });
        for group in inherited.keys() {
            self.books
                .see_group(&api.cache.lock(), &Owner::group(federation, group));
        }
        *chain = Some(link(&cluster));
        Ok(())
    }

    /// Drops the reservations that nobody can act on any more, after a look at whether they did.
    async fn expire(&self, writer: Writer<'_>) -> Result<()> {
        for group in self.books.with(writer.federation, |book| {
            book.reserved_for(RESERVATION_LIFE, Instant::now())
        }) {
            writer.api.get(&Kind::Namespace.named(&group)).await?;
            self.books
                .with(writer.federation, |book| book.release(&group));
        }
        Ok(())
    }
}

fn status(book: &Book, before: &ClusterStatus, draft: &BTreeMap<String, Share>) -> ClusterStatus {
    let mut reserved = book.reservations();
    draft.iter().for_each(|(group, raise)| {
        reserved
            .entry(group.clone())
            .or_insert_with(|| raise.clone())
            .raise_to(raise)
    });
    let (groups, parked) = book.counts();
    // The other keys are the tenant's to choose, and so must not reach the status.
    reserved
        .values_mut()
        .for_each(|raise| raise.retain(|name| book.limits().budget.contains_key(name)));
    let booked = reserved
        .iter()
        .filter(|(_, raise)| raise.booking != Booking::default());
    let reservations = Reservations {
        stamp: before
            .reservations
            .as_ref()
            .map_or(0, |reservations| reservations.stamp),
        bookings: booked
            .map(|(group, raise)| (group.clone(), json!(raise.booking).to_string()))
            .collect(),
        groups: reserved
            .into_iter()
            .map(|(group, raise)| (group, raise.grant.into()))
            .collect(),
    };
    ClusterStatus {
        groups: Some(groups),
        parked_groups: Some(parked),
        allocated: Some((&book.published()).into()),
        summary: Some(book.summary()),
        reservations: book.limits().bind().then_some(reservations),
        ..before.clone()
    }
}

fn shares(reservations: &Reservations) -> BTreeMap<String, Share> {
    let share = |(group, grant): (&String, &ResourceList)| {
        let booking = reservations
            .bookings
            .get(group)
            .and_then(|text| serde_json::from_str(text).ok());
        (
            group.clone(),
            Share {
                grant: grant.into(),
                booking: booking.unwrap_or_default(),
            },
        )
    };
    reservations.groups.iter().map(share).collect()
}

async fn write_stamped(
    writer: Writer<'_>,
    chain: &mut Option<Link>,
    cluster: &Federation,
    mut status: ClusterStatus,
) -> Result<()> {
    let stamp = status.reservations.as_mut().map(|reservations| {
        reservations.stamp = rand::random::<u32>().into();
        reservations.stamp
    });
    write(writer, cluster, &status).await?;
    *chain = stamp.map(|stamp| (cluster.meta.uid.clone(), Some(stamp)));
    Ok(())
}

async fn write(writer: Writer<'_>, cluster: &Federation, status: &ClusterStatus) -> Result<()> {
    let id = Kind::Cluster.named(&cluster.meta.name);
    let body = json!({"metadata": {"name": id.name, "resourceVersion": cluster.meta.version}, "status": status});
    let written = writer.write(&id, Write::ReplaceStatus(body)).await;
    if written.as_ref().is_err_and(Error::is_conflict) {
        writer.api.get(&id).await?;
    }
    written.map(drop)
}

/// The `Cluster` as the cache has it, provided that its spec is still the one decided on.
fn current(writer: Writer<'_>, decided_on: &Meta) -> Result<Arc<Federation>> {
    let cluster = writer
        .api
        .cache
        .lock()
        .clusters
        .get("", writer.federation)
        .cloned();
    cluster
        .filter(|cluster| cluster.meta.same_intent(decided_on))
        .ok_or(Error::Stale)
}

fn link(cluster: &Federation) -> Link {
    (
        cluster.meta.uid.clone(),
        cluster
            .status
            .reservations
            .as_ref()
            .map(|reservations| reservations.stamp),
    )
}

fn is_chained(chain: &Option<Link>, cluster: &Federation) -> bool {
    *chain == Some(link(cluster))
}
