//! A watch that never ends, and says how it is.
//!
//! kube-runtime's watcher is not used: it holds a whole page of a list, and a page is limited only in objects.

use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::core::WatchEvent;
use kube::{Resource, ResourceExt};
use kube_runtime::watcher::Event;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::admin::Probe;
use super::client::WATCH_TIMEOUT;
use super::failure::describe;
use super::retry::Backoff;
use super::transport::{Collection, Transport};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A watch that says nothing for this long has lost its connection, and is replaced.
const SILENCE: Duration = WATCH_TIMEOUT.saturating_add(Duration::from_secs(5));

/// Hands each event to `handle`. After an error it lists again, which also shows that the error has passed.
pub async fn follow<K>(transport: &Transport, of: &Collection, probe: Probe, mut handle: impl FnMut(Event<K>))
where
    K: Resource + Clone + DeserializeOwned,
{
    let mut backoff = Backoff::up_to(LONGEST_WAIT);
    loop {
        handle(Event::Init);
        let error = match transport.list(of, |object| handle(Event::InitApply(object))).await {
            Err(error) => error,
            Ok(version) => {
                handle(Event::InitDone);
                probe.set(None);
                let listed_at = Instant::now();
                let Err(error) = watch_from(transport, of, version, &mut handle).await;
                if listed_at.elapsed() > LONGEST_WAIT {
                    backoff = Backoff::up_to(LONGEST_WAIT);
                }
                error
            }
        };
        let cause = describe(&error);
        // The first failures are mostly a new binding that RBAC has not seen yet.
        if backoff.failures() > 3 {
            tracing::warn!(watch = probe.name(), cause, "a watch keeps failing");
        }
        probe.set(Some(cause));
        sleep(backoff.fail()).await;
    }
}

async fn watch_from<K: Resource + Clone + DeserializeOwned>(
    transport: &Transport,
    of: &Collection,
    mut version: String,
    handle: &mut impl FnMut(Event<K>),
) -> kube::Result<Infallible> {
    loop {
        transport.throttle.turn().await;
        let request = of.watch(&version).map_err(kube::Error::BuildRequest)?;
        let mut events = pin!(transport.client.request_events::<K>(request).await?);
        while let Some(event) = timeout(SILENCE, events.next()).await.unwrap_or(None) {
            match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    version = object.resource_version().unwrap_or(version);
                    handle(Event::Apply(object));
                }
                WatchEvent::Deleted(object) => {
                    version = object.resource_version().unwrap_or(version);
                    handle(Event::Delete(object));
                }
                WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            }
        }
    }
}
