//! A watch that never ends, and says how it is.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::{Api, Resource};
use kube_runtime::watcher::{self, Event};
use serde::de::DeserializeOwned;

use super::admin::Probe;
use super::describe;
use super::retry::Backoff;

/// The server ends each watch after this long, so one that says nothing for 5 s more is replaced.
pub const SILENCE: Duration = Duration::from_secs(45);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Hands each event to `handle`. After an error it lists again, which also shows that the error has passed.
pub async fn follow<K>(api: Api<K>, selector: &str, page_size: u32, probe: Probe, mut handle: impl FnMut(Event<K>))
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let config = watcher::Config::default().labels(selector).page_size(page_size).timeout(SILENCE.as_secs() as u32);
    let mut backoff = Backoff::up_to(LONGEST_WAIT);
    loop {
        let mut listed_at = None;
        let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    let is_listed = matches!(event, Event::InitDone);
                    handle(event);
                    if is_listed {
                        listed_at = Some(Instant::now());
                        probe.set(None);
                    }
                }
                Err(error) => {
                    let cause = describe(std::error::Error::source(&error).unwrap_or(&error));
                    if listed_at.is_some_and(|at| at.elapsed() > LONGEST_WAIT) {
                        backoff = Backoff::up_to(LONGEST_WAIT);
                    }
                    // The first failures are mostly a new binding that RBAC has not seen yet.
                    if backoff.failures() > 3 {
                        tracing::warn!(watch = probe.name(), cause, "a watch keeps failing");
                    }
                    probe.set(Some(cause));
                    break;
                }
            }
        }
        tokio::time::sleep(backoff.fail()).await;
    }
}
