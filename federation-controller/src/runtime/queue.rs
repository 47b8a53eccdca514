//! A work queue in which lanes take turns, and each key has its own backoff and timer.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::retry::Backoff;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// While others are queued, postponed work gets one turn in so many.
const POSTPONED_SHARE: u32 = 32;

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
    postponed: VecDeque<K>,
    turns: u32,
    running: usize,
}

impl<K> Lane<K> {
    fn waiting(&self) -> usize {
        self.queued.len() + self.postponed.len()
    }
}

struct State<K> {
    lanes: VecDeque<Lane<K>>,
    phases: HashMap<K, Phase>,
    timers: BTreeSet<(Instant, K)>,
    due: HashMap<K, Instant>,
    backoffs: HashMap<K, Backoff>,
    postponed: HashSet<K>,
    /// Keys whose postponed turn has come.
    owed: HashSet<K>,
}

impl<K: Job> Queue<K> {
    pub fn new(width: usize) -> Self {
        let state = State {
            lanes: VecDeque::new(),
            phases: HashMap::new(),
            timers: BTreeSet::new(),
            due: HashMap::new(),
            backoffs: HashMap::new(),
            postponed: HashSet::new(),
            owed: HashSet::new(),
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

    /// Lets a running job leave the rest of its work for later, if others wait in its lane. Says whether it should.
    pub fn postpone(&self, key: &K) -> bool {
        let mut state = self.state.lock();
        if state.owed.contains(key) {
            return false;
        }
        if !state.lane(key.lane()).queued.is_empty() && state.postponed.insert(key.clone()) {
            state.lane(key.lane()).postponed.push_back(key.clone());
        }
        state.postponed.contains(key)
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
        } else {
            state.owed.remove(&key);
        }
        state.lanes.retain(|lane| lane.running > 0 || lane.waiting() > 0);
        self.changed.notify_one();
    }

    /// How many times in a row the key has failed.
    pub fn failures(&self, key: &K) -> u32 {
        self.state.lock().backoffs.get(key).map_or(0, Backoff::failures)
    }

    pub fn depth(&self) -> usize {
        self.state.lock().lanes.iter().map(Lane::waiting).sum()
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
                let is_urgent = key.is_urgent() || self.owed.contains(&key);
                let queued = &mut self.lane(key.lane()).queued;
                if is_urgent { queued.push_front(key) } else { queued.push_back(key) }
            }
        }
    }

    fn take(&mut self, width: usize) -> Option<K> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= Instant::now()).cloned() {
            self.cancel_timer(&key);
            self.add(key);
        }
        let running: usize = self.lanes.iter().map(|lane| lane.running).sum();
        let turn =
            self.lanes.iter().position(|lane| running < 2 * width && lane.running < width && lane.waiting() > 0)?;
        let mut lane = self.lanes.remove(turn)?;
        lane.turns = lane.turns.wrapping_add(1);
        let is_due = lane.queued.is_empty() || lane.turns % POSTPONED_SHARE == 0;
        if let Some(key) = lane.postponed.pop_front_if(|_| is_due) {
            self.postponed.remove(&key);
            self.owed.insert(key.clone());
            self.lanes.insert(turn, lane);
            self.add(key);
            return self.take(width);
        }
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
            self.lanes.push_front(Lane {
                name: name.into(),
                queued: VecDeque::new(),
                postponed: VecDeque::new(),
                turns: 0,
                running: 0,
            });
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
    async fn postponed_work_goes_after_what_waits_but_is_not_starved() {
        let (queue, first) = (Queue::new(1), ("lane", 0));
        (0..1000).for_each(|n| queue.add(("lane", n)));
        assert!(queue.next().await == first && queue.postpone(&first));
        queue.finish(first, false);
        let mut overtaken_by = 0;
        while let key @ (_, 1..) = queue.next().await {
            queue.finish(key, false);
            overtaken_by += 1;
        }
        assert!((1..POSTPONED_SHARE).contains(&overtaken_by) && !queue.postpone(&first));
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
