//! A work queue in which lanes take turns, and each key has its own backoff and timer.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::retry::Backoff;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

pub trait Job: Clone + Ord + Hash {
    fn lane(&self) -> &str;
    /// Whether it goes to the front of its lane.
    fn is_urgent(&self) -> bool;
}

/// No key runs twice at once, and one that is added while it runs is run again.
pub struct Queue<K> {
    state: Mutex<State<K>>,
    changed: Notify,
    /// How many jobs may run in one lane. All lanes together get twice that, so one cannot fill the pool.
    width: usize,
}

#[derive(PartialEq)]
enum Phase {
    Queued,
    Running,
    RunningAndAdded,
}

struct Lane<K> {
    name: String,
    queued: VecDeque<K>,
    running: usize,
}

struct State<K> {
    lanes: VecDeque<Lane<K>>,
    phases: HashMap<K, Phase>,
    timers: BTreeSet<(Instant, K)>,
    due: HashMap<K, Instant>,
    backoffs: HashMap<K, Backoff>,
}

impl<K: Job> Queue<K> {
    pub fn new(width: usize) -> Self {
        let state = State {
            lanes: VecDeque::new(),
            phases: HashMap::new(),
            timers: BTreeSet::new(),
            due: HashMap::new(),
            backoffs: HashMap::new(),
        };
        Self { state: Mutex::new(state), changed: Notify::new(), width }
    }

    pub fn add(&self, key: K) {
        self.state.lock().add(key);
        self.changed.notify_one();
    }

    /// Of several timers for one key, the earliest counts. Running the key cancels it.
    pub fn add_after(&self, key: K, delay: Duration) {
        let (mut state, at) = (self.state.lock(), Instant::now() + delay);
        if state.due.get(&key).is_none_or(|due| at < *due) {
            state.cancel_timer(&key);
            state.timers.insert((at, key.clone()));
            state.due.insert(key, at);
            self.changed.notify_one();
        }
    }

    /// Waits for a job. Only one task may call this.
    pub async fn next(&self) -> K {
        loop {
            let wake_at = {
                let mut state = self.state.lock();
                if let Some(key) = state.take(self.width) {
                    return key;
                }
                state.timers.first().map_or_else(|| Instant::now() + LONGEST_BACKOFF, |(at, _)| *at)
            };
            let _ = tokio::time::timeout_at(wake_at, self.changed.notified()).await;
        }
    }

    /// Ends a job that `next` gave out. One that failed is tried again after its backoff.
    pub fn finish(&self, key: K, failed: bool) {
        if failed {
            let delay =
                self.state.lock().backoffs.entry(key.clone()).or_insert_with(|| Backoff::up_to(LONGEST_BACKOFF)).fail();
            self.add_after(key.clone(), delay);
        }
        let mut state = self.state.lock();
        if !failed {
            state.backoffs.remove(&key);
        }
        state.lane(key.lane()).running -= 1;
        if state.phases.remove(&key) == Some(Phase::RunningAndAdded) {
            state.add(key);
        }
        state.lanes.retain(|lane| lane.running > 0 || !lane.queued.is_empty());
        self.changed.notify_one();
    }

    /// How many times in a row the key has failed.
    pub fn failures(&self, key: &K) -> u32 {
        self.state.lock().backoffs.get(key).map_or(0, Backoff::failures)
    }

    pub fn depth(&self) -> usize {
        self.state.lock().lanes.iter().map(|lane| lane.queued.len()).sum()
    }

    pub fn busy_lanes(&self) -> Vec<String> {
        self.state.lock().lanes.iter().filter(|lane| lane.running > 0).map(|lane| lane.name.clone()).collect()
    }
}

impl<K: Job> State<K> {
    fn add(&mut self, key: K) {
        match self.phases.get_mut(&key) {
            Some(Phase::Queued) => {}
            Some(phase) => *phase = Phase::RunningAndAdded,
            None => {
                self.phases.insert(key.clone(), Phase::Queued);
                let queued = &mut self.lane(key.lane()).queued;
                if key.is_urgent() { queued.push_front(key) } else { queued.push_back(key) }
            }
        }
    }

    fn take(&mut self, width: usize) -> Option<K> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= Instant::now()).cloned() {
            self.cancel_timer(&key);
            self.add(key);
        }
        let running: usize = self.lanes.iter().map(|lane| lane.running).sum();
        let turn = self
            .lanes
            .iter()
            .position(|lane| running < 2 * width && lane.running < width && !lane.queued.is_empty())?;
        let mut lane = self.lanes.remove(turn)?;
        let key = lane.queued.pop_front()?;
        lane.running += 1;
        self.lanes.push_back(lane);
        self.phases.insert(key.clone(), Phase::Running);
        self.cancel_timer(&key);
        Some(key)
    }

    fn cancel_timer(&mut self, key: &K) {
        if let Some((key, at)) = self.due.remove_entry(key) {
            self.timers.remove(&(at, key));
        }
    }

    /// A lane that was idle has the next turn.
    fn lane(&mut self, name: &str) -> &mut Lane<K> {
        let index = self.lanes.iter().position(|lane| lane.name == name).unwrap_or_else(|| {
            self.lanes.push_front(Lane { name: name.into(), queued: VecDeque::new(), running: 0 });
            0
        });
        &mut self.lanes[index]
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    impl Job for (&str, u32) {
        fn lane(&self) -> &str {
            self.0
        }

        fn is_urgent(&self) -> bool {
            false
        }
    }

    #[tokio::test]
    async fn a_burst_in_one_lane_does_not_hold_up_another() {
        let queue = Queue::new(2);
        (0..1000).for_each(|n| queue.add(("busy", n)));
        assert_eq!([queue.next().await, queue.next().await], [("busy", 0), ("busy", 1)]);
        assert_eq!(queue.next().now_or_never(), None);
        queue.add(("quiet", 0));
        assert_eq!(queue.next().now_or_never(), Some(("quiet", 0)));
    }

    #[tokio::test]
    async fn a_key_added_while_it_runs_runs_once_more() {
        let (queue, key) = (Queue::new(4), ("lane", 0));
        queue.add(key);
        queue.next().await;
        (0..3).for_each(|_| queue.add(key));
        assert_eq!(queue.next().now_or_never(), None);
        queue.finish(key, false);
        assert_eq!((queue.next().await, queue.depth()), (key, 0));
    }

    #[tokio::test]
    async fn a_failed_key_comes_back_by_itself() {
        let (queue, key) = (Queue::new(1), ("lane", 0));
        queue.add(key);
        queue.finish(queue.next().await, true);
        assert_eq!((queue.next().await, queue.failures(&key)), (key, 1));
        queue.finish(key, false);
        assert_eq!(queue.failures(&key), 0);
    }
}
