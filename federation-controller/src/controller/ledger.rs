//! Stores a federation's decisions in its `Cluster`'s status.
//!
//! A decision is first reserved by a conditional write of the status, which names the group. Each such
//! write leaves a new stamp. A replica that finds another's stamp reads the namespaces afresh and
//! honours the reservations, so the budget holds even if two replicas both believe that they lead.

use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::sync::Mutex;

use super::lender::{Lender, Link};
use crate::api::{ClusterStatus, Reservations, names};
use crate::lending::{Book, Draft, Pods, Record};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Meta};
use crate::request::{Error, Result, Write, Writer};
use crate::runtime::batch::Batch;

pub struct Ledger {
    lender: Arc<Lender>,
    /// Whoever holds this may write the status.
    pen: Mutex<()>,
    confirmations: Batch,
}

impl Ledger {
    pub fn new(lender: Arc<Lender>) -> Self {
        Self {
            lender,
            pen: Mutex::default(),
            confirmations: Batch::default(),
        }
    }

    /// Makes a decision safe to act on. Groups that ask together share one request.
    pub async fn reserve(
        &self,
        writer: Writer<'_>,
        decided_on: &Meta,
        group: &str,
        record: &Record,
    ) -> Result<()> {
        self.lender
            .edit(writer.federation, |book| book.claim(group));
        let confirmed = self
            .confirmations
            .share(|| self.confirm(writer, decided_on))
            .await;
        let is_stored = self
            .lender
            .edit(writer.federation, |book| book.is_stored(group, record));
        confirmed?;
        current(writer, decided_on)?;
        is_stored.then_some(()).ok_or(Error::Stale)
    }

    /// Writes the `Cluster`'s status if it is not what the book and `amend` make it.
    pub async fn publish(
        &self,
        writer: Writer<'_>,
        decided_on: &Meta,
        amend: impl Fn(&mut ClusterStatus),
    ) -> Result<()> {
        let _pen = self.pen.lock().await;
        self.expire(writer).await?;
        loop {
            let cluster = current(writer, decided_on)?;
            let mut status = self.decided(writer, |book| {
                status(book, &cluster.status, &Draft::default())
            });
            amend(&mut status);
            if status == cluster.status {
                return Ok(());
            }
            if status.reservations == cluster.status.reservations {
                return write(writer, &cluster, &status).await;
            }
            if self.is_linked(&cluster) || status.reservations.is_none() {
                return self.write_stamped(writer, &cluster, status).await;
            }
            self.open(writer).await?;
        }
    }

    async fn confirm(&self, writer: Writer<'_>, decided_on: &Meta) -> Result<()> {
        let _pen = self.pen.lock().await;
        let binds = self.decided(writer, |book| book.budget().binds());
        if binds && !self.is_linked(&*current(writer, decided_on)?) {
            self.open(writer).await?;
        }
        let cluster = current(writer, decided_on)?;
        let draft = self.decided(writer, Book::draft);
        if binds {
            self.is_linked(&cluster).then_some(()).ok_or(Error::Stale)?;
            let status = self.lender.edit(writer.federation, |book| {
                status(book, &cluster.status, &draft)
            });
            self.write_stamped(writer, &cluster, status).await?;
        } else {
            // There is nothing to reserve, unless the site has set a budget that the watch has yet to show.
            let id = Kind::Cluster.named(&cluster.meta.name);
            let version = writer
                .api
                .get_meta(&id)
                .await?
                .and_then(|meta| meta.resource_version);
            if version.as_ref() != Some(&cluster.meta.version) {
                writer.api.get(&id).await?;
            }
            current(writer, decided_on)?;
        }
        self.update(writer);
        self.lender.edit(writer.federation, |book| {
            book.reserve(draft, Instant::now())
        });
        Ok(())
    }

    /// Takes the book over from whoever wrote last. The `Cluster` is read first: any decision that it no
    /// longer lists as reserved has been acted on, and so is in the lists that follow.
    async fn open(&self, writer: Writer<'_>) -> Result<()> {
        let api = writer.api;
        let federation = writer.federation;
        let stored = api.get(&Kind::Cluster.named(federation)).await?;
        let cluster = Federation::of(&stored.ok_or(Error::Stale)?);
        let selector = names::selector_of(federation);
        tokio::try_join!(
            api.list(Kind::Namespace, "", &selector),
            api.list(Kind::ResourceQuota, "", &selector)
        )?;
        self.update(writer);
        if let Some(listing) = &cluster.status.reservations {
            self.lender
                .edit(federation, |book| book.inherit(listing, Instant::now()));
        }
        self.lender
            .link(federation, |link| *link = Some(link_of(&cluster)));
        Ok(())
    }

    /// Drops the reservations that nobody can act on any more, after a look at whether they did.
    async fn expire(&self, writer: Writer<'_>) -> Result<()> {
        for group in self
            .lender
            .edit(writer.federation, |book| book.expired(Instant::now()))
        {
            writer.api.get(&Kind::Namespace.named(&group)).await?;
            self.update(writer);
            self.lender
                .edit(writer.federation, |book| book.release(&group));
        }
        Ok(())
    }

    /// Reads the book when it has all that the cache has.
    fn decided<T>(&self, writer: Writer<'_>, read: impl FnOnce(&Book) -> T) -> T {
        self.update(writer);
        self.lender.edit(writer.federation, |book| read(book))
    }

    fn update(&self, writer: Writer<'_>) {
        self.lender
            .update(writer.federation, None, &Pods::NotListed, Timestamp::now());
    }

    fn is_linked(&self, cluster: &Federation) -> bool {
        self.lender
            .link(&cluster.meta.name, |link| *link == Some(link_of(cluster)))
    }

    async fn write_stamped(
        &self,
        writer: Writer<'_>,
        cluster: &Federation,
        mut status: ClusterStatus,
    ) -> Result<()> {
        let stamp = status.reservations.as_mut().map(|reservations| {
            reservations.stamp = rand::random::<u32>().into();
            reservations.stamp
        });
        write(writer, cluster, &status).await?;
        let next = stamp.map(|stamp| (cluster.meta.uid.clone(), Some(stamp)));
        // If the book was dropped meanwhile, its successor has yet to read the reservations.
        self.lender
            .link(writer.federation, |link| *link = link.take().and(next));
        Ok(())
    }
}

fn status(book: &Book, before: &ClusterStatus, draft: &Draft) -> ClusterStatus {
    let (groups, parked) = book.counts();
    let reservations = book.budget().binds().then(|| Reservations {
        stamp: before
            .reservations
            .as_ref()
            .map_or(0, |reservations| reservations.stamp),
        ..book.listing(draft)
    });
    ClusterStatus {
        groups: Some(groups),
        parked_groups: Some(parked),
        allocated: Some((&book.published()).into()),
        summary: Some(book.summary()),
        reservations,
        ..before.clone()
    }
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

fn link_of(cluster: &Federation) -> Link {
    let stamp = cluster
        .status
        .reservations
        .as_ref()
        .map(|reservations| reservations.stamp);
    (cluster.meta.uid.clone(), stamp)
}
