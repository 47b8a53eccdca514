//! Wakes the owners whose hours have become known, run low, run out or been recorded. No watch tells of that.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::observe::Observer;
use crate::api::Reason;
use crate::lending::verdict::hours_states;
use crate::plan::decide::recent_use;
use crate::plan::observed::{Reading, TermRecord};
use crate::plan::owner::Owner;
use crate::wakeups::Wakeups;

const PERIOD: Duration = Duration::from_secs(1);
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);

pub async fn run(observer: &Observer, wakeups: &Wakeups) {
    let mut states = HashMap::new();
    loop {
        let now = Timestamp::now();
        let mut earlier = std::mem::take(&mut states);
        for group in observer.meter.newly_recorded() {
            if has_old_note(observer, &group, now) {
                wakeups.wake(group);
            }
        }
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

/// Whether what a namespace says of its recent use is due to be written again. While that is fresh, the group has a timer.
fn has_old_note(observer: &Observer, group: &Owner, now: Timestamp) -> bool {
    let namespace = observer
        .cache
        .lock()
        .namespaces
        .get("", group.name())
        .cloned();
    namespace.is_some_and(|namespace| {
        recent_use::next_refresh(&namespace, now).is_none()
            && observer
                .recent_use(group)
                .is_some_and(|months| recent_use::is_stale(&namespace, &months))
    })
}

/// How the hours stood when the namespace was last told.
fn recorded_states(record: TermRecord) -> Vec<Reason> {
    let hours = record.terms.iter().map_while(|entry| entry.used.counted());
    let reading = Reading::Pending(hours.collect());
    let terms: Vec<_> = record
        .terms
        .into_iter()
        .map(|entry| (entry.of, entry.term))
        .collect();
    hours_states(&terms, &reading)
}
