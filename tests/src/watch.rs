//! An observer of its own, which sees every version of the objects that it watches.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

use crate::actor::Actor;
use crate::address::path;
use crate::text;

/// A watch under way. Dropping it fails the test if the watch has missed events, since nothing that it saw then proves anything.
#[must_use]
pub struct Watching(Arc<OnceLock<String>>);

impl Watching {
    /// Why the watch has ended, if it has.
    pub fn failure(&self) -> Option<&str> {
        self.0.get().map(String::as_str)
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        if let Some(failure) = self.failure().filter(|_| !std::thread::panicking()) {
            panic!("{failure}");
        }
    }
}

/// Hands each object at `address` to `handle` with `ADDED`, and then, from a thread, each change with its type.
pub fn watch(
    actor: &Actor,
    address: &str,
    mut handle: impl FnMut(&str, &Value) + Send + 'static,
) -> Watching {
    let list = actor.get(address);
    list["items"]
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|object| handle("ADDED", object));
    let mut version = text(&list["metadata"]["resourceVersion"]).to_owned();
    let request = actor.prepare("GET", &path(address));
    let joint = if address.contains('?') { '&' } else { '?' };
    // Only the request is kept, so that the thread does not keep the control plane's folder alive.
    let (client, request) = request.timeout(Duration::from_hours(24)).build_split();
    let request = request.expect("a request");
    let watching = Watching(Arc::default());
    let outcome = Arc::downgrade(&watching.0);
    std::thread::spawn(move || {
        while outcome.strong_count() > 0 {
            let mut next = request.try_clone().expect("a request with no body");
            *next.url_mut() = format!("{}{joint}watch=1&resourceVersion={version}", request.url())
                .parse()
                .expect("a URL");
            // The API server may be restarting. The watch goes on from the same version, so nothing is missed.
            let Ok(response) = client
                .execute(next)
                .and_then(|response| response.error_for_status())
            else {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            };
            for line in BufReader::new(response).lines().map_while(Result::ok) {
                let (Ok(event), Some(outcome)) =
                    (serde_json::from_str::<Value>(&line), outcome.upgrade())
                else {
                    break;
                };
                if event["type"] == "ERROR" {
                    outcome.get_or_init(|| {
                        format!(
                            "the watch of {} missed events: {}",
                            request.url(),
                            event["object"]
                        )
                    });
                    return;
                }
                handle(text(&event["type"]), &event["object"]);
                version = text(&event["object"]["metadata"]["resourceVersion"]).into();
            }
        }
    });
    watching
}
