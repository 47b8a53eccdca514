//! The Leases' names and times, and which of them this replica holds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub const DURATION: Duration = Duration::from_secs(15);
/// How long after the start of its last renewal a holder may begin a write.
const WORKING_TIME: Duration = Duration::from_secs(10);

pub(super) const NAME_LABEL: &str = "app.kubernetes.io/name";

/// Selects the Leases that are named `PREFIX-0` and up.
pub fn selector(prefix: &str) -> String {
    format!("{NAME_LABEL}={prefix}")
}

pub fn index(prefix: &str, name: &str) -> Option<u32> {
    name.strip_prefix(prefix)?.strip_prefix('-')?.parse().ok()
}

/// Which Leases this replica may act under, right now.
#[derive(Default)]
pub struct Tenure {
    pub(super) state: Mutex<State>,
    /// Fires when a Lease has been gained.
    pub gained: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub renewed: BTreeMap<u32, Instant>,
    /// Held, but about to be given up: no new work may start.
    pub leaving: BTreeSet<u32>,
    pub taken: BTreeSet<u32>,
    newly_gained: BTreeSet<u32>,
}

impl Tenure {
    /// If a write may begin under this Lease, the time by which it must be over.
    pub fn deadline(&self, index: u32) -> Option<Instant> {
        let state = self.state.lock();
        let renewed = state
            .renewed
            .get(&index)
            .filter(|at| at.elapsed() < WORKING_TIME && !state.leaving.contains(&index))?;
        Some(*renewed + DURATION - Duration::from_secs(1))
    }

    pub fn holds(&self, index: u32) -> bool {
        self.deadline(index).is_some()
    }

    pub fn held(&self) -> impl Iterator<Item = u32> {
        let renewed: Vec<_> = self.state.lock().renewed.keys().copied().collect();
        renewed.into_iter().filter(|&index| self.holds(index))
    }

    /// Whether no replica at all holds the Lease.
    pub fn is_vacant(&self, index: u32) -> bool {
        !self.state.lock().taken.contains(&index)
    }

    /// The Leases gained since the last call.
    pub fn take_gained(&self) -> BTreeSet<u32> {
        std::mem::take(&mut self.state.lock().newly_gained)
    }

    pub(super) fn renew(&self, index: u32, at: Instant) -> bool {
        let is_new = !self.holds(index);
        let mut state = self.state.lock();
        state.renewed.insert(index, at);
        state.leaving.remove(&index);
        if is_new {
            state.newly_gained.insert(index);
            self.gained.notify_one();
        }
        is_new
    }
}
