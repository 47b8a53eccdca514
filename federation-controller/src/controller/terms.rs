//! Wakes the owners whose hours have become known, run low or run out. No watch tells of that.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::observe::Observer;
use crate::api::Reason;
use crate::lending::verdict::hours_states;
use crate::plan::observed::{Reading, TermRecord};
use crate::wakeups::Wakeups;

const PERIOD: Duration = Duration::from_secs(1);
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);

pub async fn run(observer: &Observer, wakeups: &Wakeups) {
    let mut states = HashMap::new();
    loop {
        let now = Timestamp::now();
        let mut earlier = std::mem::take(&mut states);
        for (owner, was_waiting) in observer.meter.take_active() {
            let terms = observer.cache.lock().terms(&owner, now);
            if terms.is_empty() {
                continue;
            }
            let reading = observer.reading(&owner, &terms);
            if reading.is_pending() {
                continue;
            }
            let recorded = || {
                let record = observer
                    .cache
                    .lock()
                    .namespaces
                    .get("", owner.name())?
                    .term()?;
                Some(recorded_states(record))
            };
            let current = hours_states(&terms, &reading);
            let has_changed = earlier.remove(&owner).or_else(recorded).as_ref() != Some(&current);
            // The `Cluster`'s term binds every group.
            if has_changed && owner.group.is_none() {
                wakeups.wake_all(&owner.federation);
            }
            if has_changed || (was_waiting && reading.is_known()) {
                wakeups.wake(owner.clone());
            }
            states.insert(owner, current);
        }
        sleep(SHORTEST_PERIOD).await;
        let _ = timeout(PERIOD, observer.meter.hours_changed.notified()).await;
    }
}

/// How the hours stood when the namespace was last told.
fn recorded_states(record: TermRecord) -> Vec<Reason> {
    let hours = record
        .terms
        .iter()
        .map_while(|entry| entry.hours_used.clone());
    let reading = Reading::Pending(hours.collect());
    let terms: Vec<_> = record
        .terms
        .into_iter()
        .map(|entry| (entry.of, entry.term))
        .collect();
    hours_states(&terms, &reading)
}
