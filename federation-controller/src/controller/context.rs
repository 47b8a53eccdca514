//! What all of the controller's tasks share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use kube::core::DynamicObject;
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::cache::{Cache, Feed};
use super::events::Outbox;
use super::ledger::Ledger;
use super::metrics::Metrics;
use super::watches::SystemWatches;
use crate::plan::ownership::Owner;
use crate::runtime::admin::Health;
use crate::runtime::batch::Batch;
use crate::runtime::client::{self, REQUEST_TIMEOUT};
use crate::runtime::lease::Tenure;
use crate::runtime::queue::{Job, Queue};
use crate::runtime::store::Update;

/// How many of one federation's objects are worked at once. The more, the more groups share each reservation,
/// but each takes up to two connections, and those are memory.
const WIDTH: usize = 48;
/// Changes to a federation's counts are gathered for this long before its status is written.
const GATHER: Duration = Duration::from_millis(500);

pub struct Settings {
    pub namespace: String,
    pub api_server_url: Option<String>,
    pub shards: u32,
}

pub struct Context {
    pub settings: Settings,
    /// This process's name on its Leases.
    pub identity: String,
    pub client: Client,
    pub own_server: String,
    pub cache: Mutex<Cache>,
    /// Fires when a watch has listed, and after each event of the watch of namespaces.
    pub watched: Notify,
    /// Fires when a federation has been told to change shards.
    pub reassigned: Notify,
    pub queue: Queue<Owner>,
    pub tenure: Tenure,
    pub health: Health,
    pub metrics: Metrics,
    pub outbox: Outbox,
    pub desks: Mutex<HashMap<String, Arc<Desk>>>,
    pub system_watches: Mutex<HashMap<String, SystemWatches>>,
}

/// What the passes of one federation share.
#[derive(Default)]
pub struct Desk {
    pub ledger: Ledger,
    /// Fresh reads of the `Cluster` and the system namespace.
    pub reads: Batch,
}

impl Job for Owner {
    fn lane(&self) -> &str {
        &self.federation
    }

    fn is_urgent(&self) -> bool {
        self.group.is_none()
    }
}

impl Context {
    pub fn new(mut config: Config, settings: Settings) -> Result<Self> {
        // Each object has its own backoff, and a retry hidden in the client could outlast the Lease.
        config.default_retry = false;
        let metrics = Metrics::default();
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "replica".into());
        Ok(Self {
            settings,
            identity: format!("{host}_{:08x}", rand::random::<u32>()),
            own_server: config.cluster_url.to_string().trim_end_matches('/').into(),
            client: client::connect(config, REQUEST_TIMEOUT, metrics.request_counter())?,
            cache: Mutex::default(),
            watched: Notify::new(),
            reassigned: Notify::new(),
            queue: Queue::new(WIDTH),
            tenure: Tenure::default(),
            health: Health::default(),
            metrics,
            outbox: Outbox::default(),
            desks: Mutex::default(),
            system_watches: Mutex::default(),
        })
    }

    /// If this replica may write for the federation, the time by which the write must be over.
    pub fn mandate(&self, federation: &str) -> Option<Instant> {
        self.tenure.deadline(self.cache.lock().settled_shard_of(federation)?)
    }

    /// Updates the cache, and queues the work that the change calls for.
    pub fn absorb(&self, feed: &Feed, update: Update<'_, DynamicObject>) {
        let effects = self.cache.lock().absorb(feed, update);
        effects.now.into_iter().for_each(|owner| self.queue.add(owner));
        effects.recounted.iter().for_each(|federation| self.recounted(federation));
        if effects.reassigned {
            self.reassigned.notify_one();
        }
    }

    /// Acts on a change in a federation's book.
    pub fn recounted(&self, federation: &str) {
        self.wake_waiting(federation);
        self.queue.add_after(Owner::system(federation), GATHER);
    }

    pub fn wake_waiting(&self, federation: &str) {
        let woken = self.cache.lock().books.get_mut(federation).map(|book| book.take_woken());
        woken.iter().flatten().for_each(|group| self.queue.add(Owner::group(federation, group)));
    }
}
