//! An observer of its own, which sees every version of the objects that it watches.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::Value;

use crate::actor::{Actor, path};
use crate::text;

/// Hands each object at `address` to `handle` with `ADDED`, and then each change with its type.
/// The watch runs in a thread until `handle` returns false or the control plane is gone.
pub fn watch(actor: &Actor, address: &str, mut handle: impl FnMut(&str, &Value) -> bool + Send + 'static) {
    let list = actor.get(address);
    list["items"].as_array().into_iter().flatten().for_each(|object| _ = handle("ADDED", object));
    let mut version = text(&list["metadata"]["resourceVersion"]).to_owned();
    let (request, joint) = (actor.prepare("GET", &path(address)), if address.contains('?') { '&' } else { '?' });
    // Only the request is kept, so that the thread does not keep the control plane's folder alive.
    let plane = std::sync::Arc::downgrade(&actor.endpoint.scratch);
    let (client, request) = request.timeout(Duration::from_hours(24)).build_split();
    let request = request.expect("a request");
    std::thread::spawn(move || {
        while plane.strong_count() > 0 {
            let mut next = request.try_clone().expect("a request with no body");
            *next.url_mut() =
                format!("{}{joint}watch=1&resourceVersion={version}", request.url()).parse().expect("a URL");
            let Ok(response) = client.execute(next).and_then(|response| response.error_for_status()) else {
                std::thread::sleep(Duration::from_millis(200));
                continue;
            };
            for line in BufReader::new(response).lines().map_while(Result::ok) {
                let Ok(event) = serde_json::from_str::<Value>(&line) else { break };
                if !handle(text(&event["type"]), &event["object"]) || event["type"] == "ERROR" {
                    return;
                }
                version = text(&event["object"]["metadata"]["resourceVersion"]).into();
            }
        }
    });
}
