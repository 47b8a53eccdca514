//! A watch that never ends, and says how it is.
//!
//! kube-runtime's watcher is not used: it holds a whole page of a list, and a page is limited only in objects.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::AsyncBufReadExt;
use kube::Error;
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

use super::admin::Probe;
use super::client::WATCH_TIMEOUT;
use super::failure::describe;
use super::retry::Backoff;
use super::throttle::asked_wait;
use super::transport::{Collection, Transport};
use crate::object::Object;

const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A watch that stays open for this long has worked, whatever ends it.
const STEADY: Duration = Duration::from_secs(1);
/// One that has not worked for this long is reported, and lists again.
const OUTAGE: Duration = Duration::from_secs(5);
/// One that says nothing for this long has lost its connection, and is replaced.
const SILENCE: Duration = WATCH_TIMEOUT.saturating_add(Duration::from_secs(5));

pub enum Event {
    /// A list begins. What it does not show has been deleted.
    Listing,
    Listed(Object),
    ListDone,
    Applied(Object),
    Deleted(Object),
    /// Changes will be heard of late, until the watch resumes or lists again.
    Interrupted,
    Resumed,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    type_: LineType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum LineType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

struct Watcher<'a, F> {
    transport: &'a Transport,
    collection: &'a Collection,
    probe: Probe,
    handle: F,
    /// Where to go on from. Without one it has to list.
    version: Option<String>,
    /// Changes when that version may have been taken back.
    rewinds: Receiver<Option<Instant>>,
    backoff: Backoff,
    failing_since: Option<Instant>,
}

/// Hands each event to `handle`.
pub async fn follow(
    transport: &Transport,
    collection: &Collection,
    probe: Probe,
    handle: impl FnMut(Event),
) {
    let backoff = Backoff::up_to(LONGEST_WAIT);
    let mut watcher = Watcher {
        transport,
        collection,
        probe,
        handle,
        version: None,
        rewinds: transport.rewinds.subscribe(),
        backoff,
        failing_since: None,
    };
    loop {
        if let Err(error) = watcher.list_and_watch().await {
            watcher.note_failure(&error);
            sleep(watcher.backoff.fail().max(asked_wait(&error))).await;
        }
    }
}

impl<F: FnMut(Event)> Watcher<'_, F> {
    async fn list_and_watch(&mut self) -> kube::Result<()> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list().await?,
        };
        self.transport.throttle.turn().await;
        let request = self
            .collection
            .watch(&version)
            .map_err(Error::BuildRequest)?;
        let mut lines = pin!(self.transport.client.request_stream(request).await?);
        let mut line = Vec::new();
        let mut is_steady = false;
        let steady_at = tokio::time::Instant::now() + STEADY;
        loop {
            let read = tokio::select! {
                read = timeout(SILENCE, lines.read_until(b'\n', &mut line)) => read,
                () = tokio::time::sleep_until(steady_at), if !is_steady => {
                    is_steady = true;
                    self.note_recovery();
                    continue;
                }
                Ok(()) = self.rewinds.changed() => {
                    self.version = None;
                    return Ok(());
                }
            };
            match read {
                Ok(Err(error)) => return Err(Error::ReadEvents(error)),
                Ok(Ok(_)) if line.ends_with(b"\n") => self.take_in(&std::mem::take(&mut line))?,
                _ if is_steady => return Ok(()),
                _ => {
                    let cause = std::io::Error::other("the server ends each watch at once");
                    return Err(Error::ReadEvents(cause));
                }
            }
        }
    }

    async fn list(&mut self) -> kube::Result<String> {
        self.rewinds.mark_unchanged();
        let handle = &mut self.handle;
        handle(Event::Listing);
        let version = self
            .transport
            .list(self.collection, |object| handle(Event::Listed(object)))
            .await?;
        handle(Event::ListDone);
        // A list says nothing of whether the watch that failed will work.
        if self.failing_since.is_none() {
            self.probe.set(None);
        }
        Ok(self.version.insert(version).clone())
    }

    fn take_in(&mut self, line: &[u8]) -> kube::Result<()> {
        let Line { type_, object } = serde_json::from_slice(line).map_err(Error::SerdeError)?;
        if let LineType::Error = type_ {
            let status: Status = serde_json::from_str(object.get()).map_err(Error::SerdeError)?;
            return Err(Error::Api(status.boxed()));
        }
        let object: Object = serde_json::from_str(object.get()).map_err(Error::SerdeError)?;
        self.version = Some(object.version().into());
        match type_ {
            LineType::Added | LineType::Modified => (self.handle)(Event::Applied(object)),
            LineType::Deleted => (self.handle)(Event::Deleted(object)),
            LineType::Bookmark | LineType::Error => {}
        }
        Ok(())
    }

    fn note_recovery(&mut self) {
        self.backoff = Backoff::up_to(LONGEST_WAIT);
        self.failing_since = None;
        self.probe.set(None);
        (self.handle)(Event::Resumed);
    }

    fn note_failure(&mut self, error: &Error) {
        (self.handle)(Event::Interrupted);
        let code = if let Error::Api(status) = error {
            Some(status.code)
        } else {
            None
        };
        // Only a watch that had listed counts. The first lists are often refused until RBAC has seen a new binding.
        if self.version.is_some() {
            self.failing_since.get_or_insert_with(Instant::now);
        }
        let has_lasted = self
            .failing_since
            .is_some_and(|since| since.elapsed() >= OUTAGE);
        if has_lasted || self.failing_since.is_none() {
            self.probe.set(Some(describe(error)));
        }
        if has_lasted || self.backoff.failures() > 8 {
            tracing::warn!(
                watch = self.probe.name(),
                cause = describe(error),
                "a watch keeps failing"
            );
        }
        // A server that asks for less load is not helped by a list.
        if code == Some(410) || is_server_away(error) || (has_lasted && code != Some(429)) {
            self.version = None;
        }
    }
}

/// Whether a request found no server, by itself or through a load balancer. A server that was away, however briefly,
/// may come back with restored data. Its versions can then pass the watch's before anyone has seen that they fell.
fn is_server_away(error: &Error) -> bool {
    match error {
        Error::Api(status) => matches!(status.code, 502..=504),
        other => matches!(other, Error::Service(_) | Error::HyperError(_)),
    }
}
