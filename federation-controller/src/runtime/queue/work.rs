//! The queue itself: what is queued, running, postponed or timed.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::lane::{Lane, Position, Priority};
use crate::runtime::retry::Backoff;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// While others are queued, postponed work gets one turn in so many.
pub(super) const POSTPONED_SHARE: u32 = 128;
/// The normal places that the widest lane leaves to the others.
const SPARE: usize = 16;

/// Where a job is to wait.
#[derive(Clone, Debug)]
pub struct Place {
    pub lane: String,
    pub priority: Priority,
}

/// No key runs twice at once, and one that is added while it runs is run again.
pub struct Queue<K> {
    state: Mutex<State<K>>,
    changed: Notify,
}

enum Phase {
    Queued(String, Position),
    Running { place: Place, since: Instant, again: bool },
}

struct State<K> {
    lanes: VecDeque<Lane<K>>,
    phases: HashMap<K, Phase>,
    arrivals: i64,
    timers: BTreeSet<(Instant, K)>,
    due: HashMap<K, (Instant, Place)>,
    backoffs: HashMap<K, Backoff>,
    postponed: HashSet<K>,
    /// Keys whose postponed turn has come.
    owed: HashSet<K>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let state = State {
            lanes: VecDeque::new(),
            phases: HashMap::new(),
            arrivals: 0,
            timers: BTreeSet::new(),
            due: HashMap::new(),
            backoffs: HashMap::new(),
            postponed: HashSet::new(),
            owed: HashSet::new(),
        };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }
}

impl<K: Clone + Ord + Hash> Queue<K> {
    /// A key that is queued already moves up if `place` has a higher priority. `place` is not asked about one that runs.
    pub fn add(&self, key: K, place: impl FnOnce(&K) -> Place) {
        if let Some(Phase::Running { again, .. }) = self.state.lock().phases.get_mut(&key) {
            *again = true;
            return;
        }
        let place = place(&key);
        self.state.lock().add(key, place);
        self.changed.notify_one();
    }

    /// Of several timers for one key, the earliest counts. Running the key cancels it.
    pub fn add_after(&self, key: K, place: Place, delay: Duration) {
        let (mut state, at) = (self.state.lock(), Instant::now() + delay);
        if state.due.get(&key).is_none_or(|(due, _)| at < *due) {
            state.cancel_timer(&key);
            state.timers.insert((at, key.clone()));
            state.due.insert(key, (at, place));
            self.changed.notify_one();
        }
    }

    /// Whether a job runs in a normal place, and others wait for one in its lane.
    pub fn is_crowded(&self, key: &K) -> bool {
        let mut state = self.state.lock();
        let place = state.running(key).filter(|place| place.priority == Priority::Normal);
        place.is_some_and(|place| state.lane(&place.lane).is_crowded())
    }

    /// Lets a running job leave the rest of its work for later, if others wait in its lane. Says whether it should.
    pub fn postpone(&self, key: &K) -> bool {
        let mut state = self.state.lock();
        let Some(place) = state.running(key).filter(|_| !state.owed.contains(key)) else { return false };
        if !state.postponed.contains(key) && state.lane(&place.lane).postpone(key, Instant::now()) {
            state.postponed.insert(key.clone());
        }
        state.postponed.contains(key)
    }

    /// For a job whose urgent part is over. It moves to a normal place if there is one, so that the rest can take
    /// as long as it likes. Says whether it should go on, which it should not while others need either place.
    pub fn step_down(&self, key: &K) -> bool {
        let mut state = self.state.lock();
        let Some(place) =
            state.running(key).filter(|place| matches!(place.priority, Priority::Urgent | Priority::High))
        else {
            return true;
        };
        let lane = state.lane(&place.lane);
        if lane.first(place.priority).is_some() || lane.running(Priority::Normal) >= Priority::Normal.width() {
            return false;
        }
        lane.finish(key, place.priority);
        lane.start(key, Priority::Normal, Instant::now());
        if let Some(Phase::Running { place, .. }) = state.phases.get_mut(key) {
            place.priority = Priority::Normal;
        }
        self.changed.notify_one();
        true
    }

    /// Waits for a job. Only one task may call this.
    pub async fn next(&self) -> K {
        loop {
            let wake_at = {
                let (mut state, now) = (self.state.lock(), Instant::now());
                if let Some(key) = state.take(now) {
                    return key;
                }
                let openings = state.lanes.iter().filter_map(|lane| lane.opens_at(now));
                openings.chain(state.timers.first().map(|(at, _)| *at)).min().unwrap_or(now + LONGEST_BACKOFF)
            };
            let _ = tokio::time::timeout_at(wake_at, self.changed.notified()).await;
        }
    }

    /// Ends a job that `next` gave out. If it failed or was added meanwhile, it runs again from `place`.
    pub fn finish(&self, key: K, failed: bool, place: impl Fn(&K) -> Place) {
        let mut state = self.state.lock();
        let Some(Phase::Running { place: ran_in, since, again }) = state.phases.remove(&key) else { return };
        let is_alone = state.lanes.len() == 1;
        let lane = state.lane(&ran_in.lane);
        lane.finish(&key, ran_in.priority);
        lane.adapt(since.elapsed(), is_alone);
        state.lanes.retain(|lane| !lane.is_idle());
        if !again {
            state.owed.remove(&key);
        }
        let delay = if failed {
            Some(state.backoffs.entry(key.clone()).or_insert_with(|| Backoff::up_to(LONGEST_BACKOFF)).fail())
        } else {
            state.backoffs.remove(&key);
            None
        };
        drop(state);
        if again {
            self.add(key, place);
        } else if let Some(delay) = delay {
            self.add_after(key.clone(), place(&key), delay);
        }
        self.changed.notify_one();
    }

    /// How many times in a row the key has failed.
    pub fn failures(&self, key: &K) -> u32 {
        self.state.lock().backoffs.get(key).map_or(0, Backoff::failures)
    }

    pub fn depth(&self) -> usize {
        self.state.lock().lanes.iter().map(Lane::waiting).sum()
    }

    pub fn depth_of(&self, lane: &str) -> usize {
        self.state.lock().lanes.iter().find(|own| own.name == lane).map_or(0, Lane::waiting)
    }

    pub fn running(&self) -> Vec<K> {
        let state = self.state.lock();
        state
            .phases
            .iter()
            .filter(|(_, phase)| matches!(phase, Phase::Running { .. }))
            .map(|(key, _)| key.clone())
            .collect()
    }
}

impl<K: Clone + Ord + Hash> State<K> {
    fn add(&mut self, key: K, place: Place) {
        match self.phases.get_mut(&key) {
            Some(Phase::Running { again, .. }) => return *again = true,
            Some(Phase::Queued(_, (priority, _))) if *priority <= place.priority => return,
            Some(Phase::Queued(lane, position)) => {
                let (lane, position) = (lane.clone(), *position);
                self.lane(&lane).queued.remove(&position);
            }
            None => {}
        }
        self.arrivals += 1;
        let position = (place.priority, if self.owed.contains(&key) { -self.arrivals } else { self.arrivals });
        self.lane(&place.lane).queued.insert(position, key.clone());
        self.phases.insert(key, Phase::Queued(place.lane, position));
    }

    fn take(&mut self, now: Instant) -> Option<K> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            let place = self.cancel_timer(&key)?;
            self.add(key, place);
        }
        loop {
            let (priority, turn) = self.next_turn(now)?;
            let lane = &mut self.lanes[turn];
            let place = Place { lane: lane.name.clone(), priority };
            lane.turns = lane.turns.wrapping_add(1);
            let first = lane.first(priority);
            let is_due =
                priority == Priority::Normal && (first.is_none() || lane.turns.is_multiple_of(POSTPONED_SHARE));
            if let Some(key) = lane.postponed.pop_front_if(|_| is_due) {
                self.postponed.remove(&key);
                self.owed.insert(key.clone());
                self.add(key, place);
                continue;
            }
            let mut lane = self.lanes.remove(turn)?;
            let key = lane.queued.remove(&first?)?;
            lane.start(&key, priority, now);
            self.lanes.push_back(lane);
            self.phases.insert(key.clone(), Phase::Running { place, since: now, again: false });
            self.cancel_timer(&key);
            return Some(key);
        }
    }

    /// The highest priority that can start a job, and the lane whose turn it is.
    fn next_turn(&self, now: Instant) -> Option<(Priority, usize)> {
        let has_room = |&priority: &Priority| {
            self.lanes.iter().map(|lane| lane.running(priority)).sum::<usize>() < self.places(priority)
        };
        let turn = |priority| Some((priority, self.lanes.iter().position(|lane| lane.can_start(priority, now))?));
        Priority::ALL.into_iter().filter(has_room).find_map(turn)
    }

    /// How many such jobs may run in all lanes together: twice as many as in one, or more while one is very wide.
    fn places(&self, priority: Priority) -> usize {
        let widened = self.lanes.iter().map(|lane| lane.width(priority)).filter(|&width| width > priority.width());
        widened.map(|width| width + SPARE).fold(2 * priority.width(), usize::max)
    }

    fn running(&self, key: &K) -> Option<Place> {
        if let Phase::Running { place, .. } = self.phases.get(key)? { Some(place.clone()) } else { None }
    }

    fn cancel_timer(&mut self, key: &K) -> Option<Place> {
        let (key, (at, place)) = self.due.remove_entry(key)?;
        self.timers.remove(&(at, key));
        Some(place)
    }

    /// A lane that was idle has the next turn.
    fn lane(&mut self, name: &str) -> &mut Lane<K> {
        let index = self.lanes.iter().position(|lane| lane.name == name).unwrap_or_else(|| {
            self.lanes.push_front(Lane::new(name));
            0
        });
        &mut self.lanes[index]
    }
}
