//! Reads the API server's answers in bounded memory, however large a user has made the objects.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use futures::{AsyncRead, AsyncReadExt};
use kube::api::{ListParams, WatchParams};
use kube::core::{ListMeta, Request};
use kube::{Client, Error};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::client::{REQUEST_TIMEOUT, WATCH_TIMEOUT};
use super::rewind::Rewinds;
use super::throttle::{Throttle, asked_wait};
use crate::object::Object;

/// Answers above this size are read one at a time.
pub const LARGE_ANSWER: u64 = 64 << 10;
const PAGE_ITEMS: u32 = 250;
/// A page above this size is dropped and asked for in parts, unless it is one object.
const PAGE_BYTES: u64 = 2 << 20;

pub type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub struct Transport {
    pub client: Client,
    pub throttle: Arc<Throttle>,
    pub rewinds: Arc<Rewinds>,
    large_requests: Semaphore,
    large_answers: Semaphore,
}

/// The objects of one kind that a list or a watch is about.
pub struct Collection {
    url: Request,
    selector: String,
    /// Whether only the objects' metadata is asked for.
    metadata_only: bool,
    field_selector: Option<String>,
    most_items: u32,
    /// Whether the next list is to come from the API server's cache.
    is_next_cached: AtomicBool,
    /// How many objects the next list asks for at first.
    first_limit: AtomicU32,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Collection {
    pub fn new(path: &str, selector: &str) -> Self {
        Self {
            url: Request::new(path),
            selector: selector.into(),
            most_items: PAGE_ITEMS,
            is_next_cached: false.into(),
            first_limit: PAGE_ITEMS.into(),
            metadata_only: false,
            field_selector: None,
        }
    }

    /// For a caller that a person waits for. A page is still limited in bytes.
    pub fn in_few_pages(self) -> Self {
        let most_items = 16 * PAGE_ITEMS;
        Self {
            most_items,
            first_limit: most_items.into(),
            ..self
        }
    }

    /// For a few small objects among very many. The API server reads all of them from etcd to fill a page, but filters its
    /// cache at once. That can be a moment behind, so a later list does not use it, and never goes back in time.
    pub fn sparse(self) -> Self {
        Self {
            is_next_cached: true.into(),
            ..self
        }
    }

    pub fn metadata_only(self) -> Self {
        Self {
            metadata_only: true,
            ..self
        }
    }

    pub fn named(self, name: &str) -> Self {
        self.with_field("metadata.name", name)
    }

    pub fn with_field(self, field: &str, value: &str) -> Self {
        Self {
            field_selector: Some(format!("{field}={value}")),
            ..self
        }
    }

    fn page(&self, limit: u32, continue_token: Option<String>) -> Built {
        let params = ListParams {
            continue_token,
            field_selector: self.field_selector.clone(),
            ..ListParams::default().labels(&self.selector).limit(limit)
        };
        let params = if self.is_next_cached.load(Relaxed) {
            ListParams {
                limit: None,
                ..params
            }
            .match_any()
        } else {
            params
        };
        if self.metadata_only {
            self.url.list_metadata(&params)
        } else {
            self.url.list(&params)
        }
    }

    pub fn watch(&self, version: &str) -> Built {
        let params = WatchParams::default()
            .labels(&self.selector)
            .timeout(WATCH_TIMEOUT.as_secs() as u32);
        if self.metadata_only {
            self.url.watch_metadata(&params, version)
        } else {
            self.url.watch(&params, version)
        }
    }
}

impl Transport {
    pub fn new(client: Client, throttle: Arc<Throttle>, rewinds: Arc<Rewinds>) -> Self {
        Self {
            client,
            throttle,
            rewinds,
            large_requests: Semaphore::new(1),
            large_answers: Semaphore::new(1),
        }
    }

    /// The caller has waited for the throttle. A connection's buffers grow with its answers, and stay so, and
    /// that is why requests that are known to have large ones are also sent one at a time.
    pub async fn object(&self, request: Built, is_large: bool) -> kube::Result<Object> {
        let _turn = if is_large {
            Some(self.large_requests.acquire().await)
        } else {
            None
        };
        let stream = self
            .client
            .request_stream(request.map_err(Error::BuildRequest)?)
            .await?;
        let (body, _permit) = self.read(Box::pin(stream), u64::MAX).await?;
        serde_json::from_slice(&body).map_err(Error::SerdeError)
    }

    /// Reads up to `most` bytes. If they are many, no other large answer is read while the permit lives.
    async fn read(
        &self,
        mut stream: impl AsyncRead + Unpin,
        most: u64,
    ) -> kube::Result<(Vec<u8>, Option<SemaphorePermit<'_>>)> {
        let mut body = Vec::new();
        if read_up_to(&mut stream, LARGE_ANSWER, &mut body).await? {
            return Ok((body, None));
        }
        let permit = self.large_answers.acquire().await.ok();
        read_up_to(&mut stream, most - LARGE_ANSWER, &mut body).await?;
        Ok((body, permit))
    }

    /// Hands each object to `handle`, and returns the version of the list.
    pub async fn list(
        &self,
        of: &Collection,
        mut handle: impl FnMut(Object),
    ) -> kube::Result<String> {
        let mut limit = of.first_limit.load(Relaxed);
        let mut continue_token = None;
        loop {
            let ask = || async {
                self.throttle.turn().await;
                let request = of
                    .page(limit, continue_token.clone())
                    .map_err(Error::BuildRequest)?;
                self.client.request_stream(request).await
            };
            // The server begins to cache a custom kind at its first list, and turns that one away.
            let answer = match ask().await {
                Err(error) if !asked_wait(&error).is_zero() => {
                    tokio::time::sleep(asked_wait(&error)).await;
                    ask().await
                }
                answer => answer,
            };
            // A page can be so large that the server does not even begin its answer in time.
            let is_unanswered = matches!(answer, Err(Error::Service(_)));
            of.first_limit.store(
                if is_unanswered {
                    limit.div_ceil(8)
                } else {
                    limit
                },
                Relaxed,
            );
            let most = if limit > 1 && !of.is_next_cached.load(Relaxed) {
                PAGE_BYTES
            } else {
                u64::MAX
            };
            let (body, _permit) = self.read(Box::pin(answer?), most).await?;
            if body.len() as u64 == most {
                limit = limit.div_ceil(8);
                continue;
            }
            let page: Page<'_> = serde_json::from_slice(&body).map_err(Error::SerdeError)?;
            for item in page.items.into_iter().flatten() {
                handle(serde_json::from_str(item.get()).map_err(Error::SerdeError)?);
            }
            continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if continue_token.is_none() {
                of.is_next_cached.store(false, Relaxed);
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
            if (body.len() as u64) < PAGE_BYTES / 3 {
                limit = of.most_items.min(limit * 2);
            }
        }
    }
}

/// Says whether that was all.
async fn read_up_to(
    stream: impl AsyncRead + Unpin,
    most: u64,
    body: &mut Vec<u8>,
) -> kube::Result<bool> {
    match tokio::time::timeout(REQUEST_TIMEOUT, stream.take(most).read_to_end(body)).await {
        Ok(read) => Ok((read.map_err(|error| Error::Service(error.into()))? as u64) < most),
        Err(_) => Err(Error::Service("the answer broke off".into())),
    }
}
