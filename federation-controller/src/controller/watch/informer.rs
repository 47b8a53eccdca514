//! Joins the cache to the queue: every update goes in here, and comes out as work.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::core::DynamicObject;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::Notify;

use crate::controller::cache::{Cache, Feed};
use crate::plan::decide::{Urgency, urgency};
use crate::plan::owner::Owner;
use crate::plan::rules::budget::Book;
use crate::runtime::lease::Tenure;
use crate::runtime::queue::{Place, Priority, Queue};
use crate::runtime::store::Update;

/// Changes to a federation's counts are gathered for this long before its status is written.
const GATHER: Duration = Duration::from_millis(500);
/// Likewise while many of its groups wait, when the counts are out of date as soon as they are written.
const BUSY_GATHER: Duration = Duration::from_secs(2);
/// A sweep takes CPU time that follows the number of groups, so what the same change asks of the `Cluster` goes first.
const SWEEP_DELAY: Duration = Duration::from_millis(25);

pub struct Informer {
    pub cache: Mutex<Cache>,
    pub queue: Queue<Owner>,
    pub tenure: Tenure,
    /// Fires when a watch has listed, and after each event of the watches of namespaces and quotas.
    pub watched: Notify,
    /// Fires when a federation has been told to change shards.
    pub reassigned: Notify,
    /// Fires when the meter should not wait for its next round.
    pub meter_due: Notify,
    sweeps: Inbox,
    relisted: Inbox,
    time_to_ready: Histogram,
}

/// Federations that a task has yet to look at.
#[derive(Default)]
struct Inbox {
    federations: Mutex<BTreeSet<String>>,
    filled: Notify,
}

impl Inbox {
    fn add(&self, federation: &str) {
        self.federations.lock().insert(federation.into());
        self.filled.notify_one();
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut *self.federations.lock()).into_iter().collect()
    }
}

impl Informer {
    pub fn new(cache: Cache, time_to_ready: Histogram) -> Self {
        Self {
            cache: Mutex::new(cache),
            queue: Queue::default(),
            tenure: Tenure::default(),
            watched: Notify::new(),
            reassigned: Notify::new(),
            meter_due: Notify::new(),
            sweeps: Inbox::default(),
            relisted: Inbox::default(),
            time_to_ready,
        }
    }

    /// If this replica may write for the federation, the time by which the write must be over.
    pub fn write_deadline(&self, federation: &str) -> Option<Instant> {
        self.tenure.deadline(self.cache.lock().settled_shard_of(federation)?)
    }

    /// Updates the cache, and queues the work that the change calls for.
    pub fn absorb(&self, feed: &Feed, update: Update<'_, DynamicObject>) {
        let mut effects = self.cache.lock().absorb(feed, update);
        effects.now.dedup();
        effects.now.into_iter().for_each(|owner| self.enqueue(owner, Priority::Normal));
        effects.swept.iter().for_each(|federation| self.sweep(federation));
        effects.relisted.iter().for_each(|federation| self.relisted.add(federation));
        for federation in &effects.recounted {
            self.wake_waiting(federation);
            let is_busy = self.queue.depth_of(federation) >= Priority::Normal.width();
            self.enqueue_after(Owner::system(federation), if is_busy { BUSY_GATHER } else { GATHER });
        }
        for (_, took) in effects.readied.iter().filter(|(owner, _)| self.write_deadline(&owner.federation).is_some()) {
            self.time_to_ready.observe(took.as_secs_f64());
        }
        if effects.reassigned {
            self.reassigned.notify_one();
        }
    }

    /// Whatever is done to a book may make room for a group that waits.
    pub fn with_book<T>(&self, federation: &str, action: impl FnOnce(&mut Book) -> T) -> T {
        let result = action(self.cache.lock().book(federation));
        self.wake_waiting(federation);
        result
    }

    pub fn wake_waiting(&self, federation: &str) {
        let woken = self.cache.lock().books.get_mut(federation).map(Book::take_woken);
        woken.iter().flatten().for_each(|group| self.enqueue(Owner::group(federation, group), Priority::Normal));
    }

    /// Works out what a reconcile needs that depends on more than its owner: a reclaim's cuts, and the hours of a term.
    pub fn prepare(&self, owner: &Owner) {
        if self.cache.lock().want_totals(owner, Timestamp::now().as_second()) {
            self.meter_due.notify_one();
        }
        let cut = if owner.group.is_none() { self.cache.lock().recut(&owner.federation) } else { Vec::new() };
        cut.iter().for_each(|group| self.enqueue(Owner::group(&owner.federation, group), Priority::Normal));
    }

    /// Nothing is queued for another replica's federation: gaining its shard brings a sweep.
    pub fn enqueue(&self, owner: Owner, at_least: Priority) {
        if self.write_deadline(&owner.federation).is_some() {
            self.queue.add(owner, |owner| self.place(owner, at_least));
        }
    }

    pub fn enqueue_after(&self, owner: Owner, delay: Duration) {
        let priority = if owner.group.is_some() { Priority::Normal } else { Priority::Lead };
        let place = Place { lane: self.lane(&owner), priority };
        self.queue.add_after(owner, place, delay);
    }

    /// Withdrawals go first, then what someone has just asked for, and last what only follows from a change elsewhere.
    pub fn place(&self, owner: &Owner, at_least: Priority) -> Place {
        let snapshot = self.cache.lock().snapshot(owner);
        let is_unanswered = snapshot.group.as_ref().is_some_and(|group| {
            group.status.observed_generation != Some(group.meta.generation) || group.meta.deleted.is_some()
        });
        let priority = match (&owner.group, urgency(&snapshot, Timestamp::now())) {
            (None, Urgency::Access) => Priority::Critical,
            (None, _) => Priority::Lead,
            (Some(_), Urgency::Access) => Priority::Urgent,
            (Some(_), Urgency::Quota) => Priority::High,
            (Some(_), Urgency::None) if is_unanswered => Priority::Normal,
            (Some(_), Urgency::None) => at_least,
        };
        Place { lane: self.lane(owner), priority }
    }

    /// A federation can also put a `ClusterNS` in each of its groups' namespaces, and gets no more lanes for that.
    fn lane(&self, owner: &Owner) -> String {
        let cache = self.cache.lock();
        let home = cache.namespaces.get("", &owner.federation).and_then(|home| home.owner.as_ref());
        home.unwrap_or(owner).federation.clone()
    }

    /// Has everything in a federation queued soon.
    pub fn sweep(&self, federation: &str) {
        self.sweeps.add(federation);
    }

    pub async fn run_sweeps(&self) {
        loop {
            self.sweeps.filled.notified().await;
            tokio::time::sleep(SWEEP_DELAY).await;
            let federations = self.sweeps.take();
            for federation in federations.iter().filter(|federation| self.write_deadline(federation).is_some()) {
                let owners = self.cache.lock().owners_in(federation);
                for batch in owners.chunks(32) {
                    batch.iter().for_each(|owner| self.enqueue(owner.clone(), Priority::Low));
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Waits until the Secrets of some federations have been listed, and names those.
    pub async fn next_relisted(&self) -> Vec<String> {
        self.relisted.filled.notified().await;
        self.relisted.take()
    }

    /// Waits until the watches have made `holds` true.
    pub async fn until(&self, holds: impl Fn(&Cache) -> bool) {
        loop {
            let event = self.watched.notified();
            if holds(&self.cache.lock()) {
                return;
            }
            event.await;
        }
    }
}
