//! What the worker is doing, for those who wait for it or tell of it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::plan::owner::Owner;

#[derive(Default)]
pub struct Activity {
    pub running: Mutex<HashSet<Owner>>,
    depth: AtomicUsize,
}

impl Activity {
    pub fn runs_in(&self, is_concerned: impl Fn(&str) -> bool) -> bool {
        self.running
            .lock()
            .iter()
            .any(|owner| is_concerned(&owner.federation))
    }

    /// How many owners wait for a reconcile.
    pub fn depth(&self) -> usize {
        self.depth.load(Relaxed)
    }

    pub fn set_depth(&self, depth: usize) {
        self.depth.store(depth, Relaxed);
    }
}
