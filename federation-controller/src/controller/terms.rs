//! Wakes the owners whose hours have become known, run low or run out. No watch tells of that.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::observe::Observer;
use crate::plan::rules::verdict::Verdict;
use crate::wakeups::Wakeups;

const PERIOD: Duration = Duration::from_secs(1);
const SHORTEST_PERIOD: Duration = Duration::from_millis(100);

pub async fn run(observer: Observer<'_>, wakeups: &Wakeups) {
    let mut verdicts = HashMap::new();
    loop {
        let mut earlier = std::mem::take(&mut verdicts);
        for (owner, was_waiting) in observer.meter.take_active() {
            let terms = observer.cache.lock().terms(&owner);
            if terms.is_empty() {
                continue;
            }
            let reading = observer.reading(&owner, &terms);
            let recorded = || {
                Some(
                    observer
                        .cache
                        .lock()
                        .namespaces
                        .get("", owner.name())?
                        .term()?
                        .message,
                )
            };
            let verdict = Verdict::of(&owner, &terms, &reading, Timestamp::now()).message;
            if reading.is_pending() {
                continue;
            }
            let has_changed = earlier.remove(&owner).or_else(recorded).as_ref() != Some(&verdict);
            // The `Cluster`'s term binds every group.
            if has_changed && owner.group.is_none() {
                wakeups.wake_all(&owner.federation);
            }
            if has_changed || (was_waiting && reading.is_known()) {
                wakeups.wake(owner.clone());
            }
            verdicts.insert(owner, verdict);
        }
        sleep(SHORTEST_PERIOD).await;
        let _ = timeout(PERIOD, observer.meter.hours_changed.notified()).await;
    }
}
