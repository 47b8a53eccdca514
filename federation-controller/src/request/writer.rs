//! Writes that are made only under the Lease of the federation's shard.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use tokio::time::timeout_at;

use super::api::{Api, Write};
use super::error::{Error, Result};
use crate::cache::SharedCache;
use crate::object::Object;
use crate::plan::address::Id;
use crate::runtime::lease::Tenure;

/// Which federations are this replica's.
pub struct Fence {
    pub tenure: Tenure,
    cache: Arc<SharedCache>,
}

impl Fence {
    pub fn new(cache: Arc<SharedCache>) -> Self {
        Self {
            tenure: Tenure::default(),
            cache,
        }
    }

    /// Whether new work may start. It may not while the federation is being handed to another shard.
    pub fn works(&self, federation: &str) -> bool {
        self.cache
            .lock()
            .settled_shard_of(federation)
            .is_some_and(|shard| self.tenure.holds(shard))
    }

    /// If a write may begin, the time by which it must be over.
    fn deadline(&self, federation: &str) -> Option<Instant> {
        self.tenure.deadline(self.cache.lock().shard_of(federation))
    }
}

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub api: Api<'a>,
    pub fence: &'a Fence,
    pub federation: &'a str,
    /// After this the decision is too old for a write to begin on it.
    pub begin_by: Option<Instant>,
}

impl Writer<'_> {
    pub async fn write(self, id: &Id, write: Write) -> Result<Object> {
        self.fenced(|| self.api.write(id, write)).await
    }

    /// A slow request goes on for as long as the Lease is renewed, and so fails by its own timeout.
    pub async fn fenced<T, F: Future<Output = Result<T>>>(
        self,
        request: impl FnOnce() -> F,
    ) -> Result<T> {
        self.api.wait_for_turn().await;
        if self.begin_by.is_some_and(|limit| Instant::now() > limit) {
            return Err(Error::Stale);
        }
        let mut request = pin!(request());
        loop {
            let deadline = self.fence.deadline(self.federation).ok_or(Error::Fenced)?;
            if let Ok(answer) = timeout_at(deadline.into(), &mut request).await {
                return answer;
            }
        }
    }
}
