//! Writes that are made only under the Lease of the federation's shard.

use std::pin::pin;
use std::time::Instant;

use kube::core::DynamicObject;
use tokio::time::timeout_at;

use super::api::{Api, Write};
use super::error::{Error, Result};
use crate::plan::address::Id;

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub api: Api<'a>,
    pub federation: &'a str,
    /// After this the decision is too old for a write to begin on it.
    pub begin_by: Option<Instant>,
}

impl Writer<'_> {
    pub async fn write(self, id: &Id, write: Write) -> Result<DynamicObject> {
        self.fenced(|| self.api.write(id, write)).await
    }

    /// A slow request goes on for as long as the Lease is renewed, and so fails by its own timeout.
    pub async fn fenced<T, F: Future<Output = Result<T>>>(self, request: impl FnOnce() -> F) -> Result<T> {
        self.api.wait_for_turn().await;
        if self.begin_by.is_some_and(|limit| Instant::now() > limit) {
            return Err(Error::Stale);
        }
        let mut request = pin!(request());
        loop {
            let deadline = self.api.informer.write_deadline(self.federation).ok_or(Error::Fenced)?;
            if let Ok(answer) = timeout_at(deadline.into(), &mut request).await {
                return answer;
            }
        }
    }
}
