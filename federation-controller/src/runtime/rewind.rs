//! Notices that resource versions have gone backwards, as they do when etcd is restored from a snapshot.
//!
//! A watch cannot notice that. It waits for a version that is now in the future, and the server tells it nothing.

use std::time::{Duration, Instant};

use tokio::sync::watch::{Receiver, Sender};

use crate::object::Object;

/// Reads go on finding older versions until the lists have arrived. That is no cause to list yet again.
const TIME_TO_LIST: Duration = Duration::from_secs(10);

/// Holds when the watches were last told to list again.
#[derive(Default)]
pub struct Rewinds(Sender<Option<Instant>>);

impl Rewinds {
    /// Says whether a GET's answer is older than the version that a cache held of that very object when the GET was
    /// sent. If it is, every watch lists again.
    pub fn detect(&self, held: Option<u64>, answer: &Object) -> bool {
        let version = answer.version().parse::<u64>().ok();
        let is_older = version
            .zip(held)
            .is_some_and(|(version, held)| version < held);
        let is_news = is_older
            && self
                .0
                .borrow()
                .is_none_or(|told| told.elapsed() >= TIME_TO_LIST);
        if is_news {
            tracing::warn!(
                object = answer.name(),
                held,
                version,
                "resource versions went backwards, as after a restore of etcd: every watch lists again"
            );
            self.0.send_replace(Some(Instant::now()));
        }
        is_older
    }

    /// The receiver changes whenever the watches are to list again.
    pub fn subscribe(&self) -> Receiver<Option<Instant>> {
        self.0.subscribe()
    }
}
