//! One timer for each key.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use tokio::time::{Instant, sleep_until};

pub struct Timers<K> {
    by_time: BTreeSet<(Instant, K)>,
    by_key: HashMap<K, Instant>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self {
            by_time: BTreeSet::new(),
            by_key: HashMap::new(),
        }
    }
}

impl<K: Clone + Ord + Hash> Timers<K> {
    /// Of several times for one key, the earliest counts.
    pub fn set(&mut self, key: K, at: Instant) {
        if self.by_key.get(&key).is_none_or(|&earlier| at < earlier) {
            self.cancel(&key);
            self.by_time.insert((at, key.clone()));
            self.by_key.insert(key, at);
        }
    }

    pub fn cancel(&mut self, key: &K) {
        if let Some((key, at)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(at, key));
        }
    }

    pub async fn next(&mut self) -> K {
        let Some((at, key)) = self.by_time.first().cloned() else {
            return std::future::pending().await;
        };
        sleep_until(at).await;
        self.cancel(&key);
        key
    }
}
