//! Where all news of objects comes in: from watches, and from the answers to requests.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::Notify;

use super::lender::Lender;
use crate::cache::{Effects, Feed, SharedCache};
use crate::meter::Meter;
use crate::request::{Fence, Sink};
use crate::runtime::store::Update;
use crate::wakeups::Wakeups;

pub struct Intake {
    pub cache: Arc<SharedCache>,
    pub lender: Arc<Lender>,
    pub meter: Arc<Meter>,
    pub fence: Arc<Fence>,
    pub wakeups: Arc<Wakeups>,
    pub time_to_ready: Histogram,
    pub signals: Signals,
}

/// For the tasks that follow more than one owner.
#[derive(Default)]
pub struct Signals {
    /// Fires when a federation may have been told to change shards.
    pub edited: Notify,
    relisted: Mutex<BTreeSet<String>>,
    has_relisted: Notify,
}

impl Signals {
    /// Waits until the Secrets of some federations have been listed, and names those.
    pub async fn next_relisted(&self) -> Vec<String> {
        self.has_relisted.notified().await;
        std::mem::take(&mut *self.relisted.lock())
            .into_iter()
            .collect()
    }
}

impl Sink for Intake {
    fn absorb(&self, feed: &Feed, update: Update<'_>) {
        let effects = self.cache.lock().absorb(feed, update);
        self.keep_in_step(&effects);
        for owner in effects.now {
            self.wakeups.wake(owner);
        }
        for owner in effects.reported {
            self.wakeups.check_report(owner);
        }
        for federation in &effects.swept {
            self.wakeups.wake_all(federation);
        }
        for federation in &effects.recounted {
            self.wakeups.recount(federation);
        }
        for federation in effects.relisted {
            self.signals.relisted.lock().insert(federation);
            self.signals.has_relisted.notify_one();
        }
        for (_, took) in effects
            .readied
            .iter()
            .filter(|(owner, _)| self.fence.works(&owner.federation))
        {
            self.time_to_ready.observe(took.as_secs_f64());
        }
    }
}

impl Intake {
    fn keep_in_step(&self, effects: &Effects) {
        if !effects.edited.is_empty() {
            self.signals.edited.notify_one();
        }
        for federation in &effects.all_charged {
            self.lender.note_all(federation);
        }
        for group in &effects.charged {
            self.lender.note(group);
        }
        for change in &effects.namespaces {
            self.meter
                .see_namespace(change.old.as_deref(), change.new.as_deref());
        }
    }
}
