//! The cache, as tasks share it.

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::stores::Cache;

pub struct SharedCache {
    cache: Mutex<Cache>,
    /// Fires when a watch has listed, and after each event that a task may be waiting for.
    pub watched: Notify,
}

impl SharedCache {
    pub fn new(cache: Cache) -> Self {
        Self {
            cache: Mutex::new(cache),
            watched: Notify::new(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock()
    }

    /// Waits until the watches have made `holds` true.
    pub async fn until(&self, holds: impl Fn(&Cache) -> bool) {
        loop {
            let event = self.watched.notified();
            if holds(&self.lock()) {
                return;
            }
            event.await;
        }
    }
}
