//! How any part of the controller asks for a reconcile. Only the worker reads these, and it decides the order.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::plan::owner::Owner;

#[derive(Default)]
pub struct Wakeups {
    pending: Mutex<Woken>,
    filled: Notify,
}

#[derive(Debug, Default)]
pub struct Woken {
    pub owners: Vec<Owner>,
    /// The federations in which every owner is concerned.
    pub federations: BTreeSet<String>,
    /// The federations whose counts have changed. More changes usually follow, so these can wait a moment.
    pub recounted: BTreeSet<String>,
    /// The owners whose condition has come to report an error.
    pub reported: Vec<Owner>,
}

impl Wakeups {
    pub fn wake(&self, owner: Owner) {
        self.add(|woken| {
            if woken.owners.last() != Some(&owner) {
                woken.owners.push(owner);
            }
        });
    }

    pub fn wake_all(&self, federation: &str) {
        self.add(|woken| {
            woken.federations.insert(federation.into());
        });
    }

    pub fn recount(&self, federation: &str) {
        self.add(|woken| {
            woken.recounted.insert(federation.into());
        });
    }

    pub fn check_report(&self, owner: Owner) {
        self.add(|woken| woken.reported.push(owner));
    }

    fn add(&self, change: impl FnOnce(&mut Woken)) {
        change(&mut self.pending.lock());
        self.filled.notify_one();
    }

    pub async fn next(&self) -> Woken {
        self.filled.notified().await;
        std::mem::take(&mut self.pending.lock())
    }
}
