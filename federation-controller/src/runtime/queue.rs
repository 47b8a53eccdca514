//! A work queue with a fixed number of places for each class of work. In each class the lanes take turns.
//!
//! No key runs twice at once. The queue has no clock and no lock: its one owner drives it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;

/// Where a job is to wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// An index into the queue's caps. A lower class starts first.
    pub class: usize,
    pub lane: String,
    /// Such a job goes ahead of the others in its lane, and they leave half of the lane's places to it.
    pub goes_first: bool,
}

/// Sorts those that go first before the others, and then by arrival.
type Position = (bool, u64);

pub struct Queue<K> {
    classes: Vec<Class<K>>,
    waiting: HashMap<K, (Place, Position)>,
    running: HashMap<K, Place>,
    arrivals: u64,
}

struct Class<K> {
    cap: usize,
    /// The lane at the front has the next turn.
    lanes: VecDeque<Lane<K>>,
}

struct Lane<K> {
    name: String,
    waiting: BTreeMap<Position, K>,
    running: usize,
}

impl<K: Clone + Eq + Hash> Queue<K> {
    /// `caps` has how many jobs of each class may run at once. No lane gets more than half of those.
    pub fn new(caps: &[usize]) -> Self {
        let classes = caps
            .iter()
            .map(|&cap| Class {
                cap,
                lanes: VecDeque::new(),
            })
            .collect();
        Self {
            classes,
            waiting: HashMap::new(),
            running: HashMap::new(),
            arrivals: 0,
        }
    }

    /// For a key that is not running. One that waits already moves only forwards.
    pub fn add(&mut self, key: K, place: Place) {
        let rank = |place: &Place| (place.class, !place.goes_first);
        if self
            .waiting
            .get(&key)
            .is_some_and(|(earlier, _)| rank(earlier) <= rank(&place))
        {
            return;
        }
        if let Some((earlier, position)) = self.waiting.remove(&key) {
            self.lane(&earlier).waiting.remove(&position);
        }
        self.arrivals += 1;
        let position = (!place.goes_first, self.arrivals);
        self.lane(&place).waiting.insert(position, key.clone());
        self.waiting.insert(key, (place, position));
    }

    /// The next job for which there is a place.
    ///
    /// While a lane has jobs waiting in the first class, its ordinary jobs run one at a time in each of the others. All share one server.
    pub fn start(&mut self) -> Option<(K, Place)> {
        let (first, later) = self.classes.split_first_mut()?;
        let key = first.start(|_| false).or_else(|| {
            let is_pressed = |lane: &str| first.has_waiting(lane);
            later.iter_mut().find_map(|class| class.start(is_pressed))
        })?;
        let (place, _) = self.waiting.remove(&key)?;
        self.running.insert(key.clone(), place.clone());
        Some((key, place))
    }

    pub fn finish(&mut self, key: &K) {
        if let Some(place) = self.running.remove(key) {
            self.lane(&place).running -= 1;
        }
    }

    pub fn is_running(&self, key: &K) -> bool {
        self.running.contains_key(key)
    }

    /// How many jobs wait.
    pub fn depth(&self) -> usize {
        self.waiting.len()
    }

    /// A lane that was idle has the next turn.
    fn lane(&mut self, place: &Place) -> &mut Lane<K> {
        let lanes = &mut self.classes[place.class].lanes;
        let index = lanes
            .iter()
            .position(|lane| lane.name == place.lane)
            .unwrap_or_else(|| {
                lanes.push_front(Lane {
                    name: place.lane.clone(),
                    waiting: BTreeMap::new(),
                    running: 0,
                });
                0
            });
        &mut lanes[index]
    }
}

impl<K> Class<K> {
    fn has_waiting(&self, name: &str) -> bool {
        let mut lanes = self.lanes.iter();
        lanes.any(|lane| lane.name == name && !lane.waiting.is_empty())
    }

    fn start(&mut self, is_pressed: impl Fn(&str) -> bool) -> Option<K> {
        self.lanes
            .retain(|lane| lane.running > 0 || !lane.waiting.is_empty());
        if self.lanes.iter().map(|lane| lane.running).sum::<usize>() >= self.cap {
            return None;
        }
        let turn = self
            .lanes
            .iter()
            .position(|lane| lane.can_start(self.cap / 2, is_pressed(&lane.name)))?;
        let mut lane = self.lanes.remove(turn)?;
        let (_, key) = lane.waiting.pop_first()?;
        lane.running += 1;
        self.lanes.push_back(lane);
        Some(key)
    }
}

impl<K> Lane<K> {
    fn can_start(&self, share: usize, is_pressed: bool) -> bool {
        let places = match self.waiting.keys().next() {
            None => 0,
            Some((false, _)) => share,
            Some(_) if is_pressed => 1,
            Some(_) => share / 2,
        };
        self.running < places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(queue: &mut Queue<String>, lane: &str, count: usize, class: usize, goes_first: bool) {
        for index in 0..count {
            queue.add(
                format!("{lane}{index}"),
                Place {
                    class,
                    lane: lane.into(),
                    goes_first,
                },
            );
        }
    }

    fn started(queue: &mut Queue<String>) -> Vec<String> {
        std::iter::from_fn(|| Some(queue.start()?.0)).collect()
    }

    #[test]
    fn lanes_take_turns_and_none_gets_more_than_half_of_a_class() {
        let mut queue = Queue::new(&[4]);
        add(&mut queue, "a", 9, 0, true);
        assert_eq!(started(&mut queue), ["a0", "a1"]);
        add(&mut queue, "b", 9, 0, true);
        add(&mut queue, "c", 9, 0, true);
        assert_eq!(started(&mut queue), ["c0", "b0"]);
        for (finished, next) in [("c0", "c1"), ("a0", "a2"), ("a1", "b1")] {
            queue.finish(&finished.into());
            assert_eq!(started(&mut queue), [next]);
        }
    }

    #[test]
    fn a_full_class_holds_up_no_other() {
        let mut queue = Queue::new(&[2, 2]);
        add(&mut queue, "a", 9, 1, true);
        add(&mut queue, "b", 9, 1, true);
        assert_eq!(started(&mut queue).len(), 2);
        queue.add(
            "a8".into(),
            Place {
                class: 0,
                lane: "a".into(),
                goes_first: true,
            },
        );
        assert_eq!(
            (started(&mut queue), queue.depth()),
            (vec!["a8".into()], 15)
        );
    }

    #[test]
    fn a_lanes_ordinary_work_slows_down_while_its_first_class_waits() {
        let mut queue = Queue::new(&[4, 8]);
        add(&mut queue, "a", 9, 1, false);
        add(&mut queue, "a", 2, 0, false);
        add(&mut queue, "b", 9, 1, false);
        assert_eq!(started(&mut queue), ["a0", "b0", "a2", "b1"]);
        queue.finish(&"a0".into());
        assert_eq!(started(&mut queue), ["a1", "a3"]);
    }

    #[test]
    fn what_goes_first_finds_a_place_though_the_others_hang() {
        let mut queue = Queue::new(&[8]);
        add(&mut queue, "a", 9, 0, false);
        assert_eq!(started(&mut queue), ["a0", "a1"]);
        let place = |goes_first| Place {
            class: 0,
            lane: "a".into(),
            goes_first,
        };
        queue.add("a7".into(), place(true));
        queue.add("a7".into(), place(false));
        assert_eq!(started(&mut queue), ["a7"]);
    }
}
