//! The jobs of one lane, by priority.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

/// How long an urgent job has its lane to itself. On a busy server that makes its requests several times faster.
pub const HEAD_START: Duration = Duration::from_millis(500);

/// Each priority has places of its own, so that none can fill another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Urgent work on the lane as a whole.
    Critical,
    /// Other work on the lane as a whole.
    Lead,
    Urgent,
    High,
    Normal,
    /// Work that nobody waits for.
    Low,
}

impl Priority {
    pub const ALL: [Self; 6] = [Self::Critical, Self::Lead, Self::Urgent, Self::High, Self::Normal, Self::Low];

    /// How many such jobs may run in one lane. All lanes together get twice that.
    /// A wide lane shares more requests among its jobs, but each job takes memory.
    pub fn width(self) -> usize {
        match self {
            Self::Normal => 80,
            Self::Critical | Self::Lead | Self::Urgent => 16,
            Self::High | Self::Low => 6,
        }
    }
}

/// Where a job stands in its lane. The lowest is first.
pub type Position = (Priority, i64);

pub struct Lane<K> {
    pub name: String,
    pub queued: BTreeMap<Position, K>,
    pub postponed: VecDeque<K>,
    pub turns: u32,
    running: [usize; Priority::ALL.len()],
    head_starts: Vec<(K, Priority, Instant)>,
}

impl<K: Clone + Eq> Lane<K> {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            queued: BTreeMap::new(),
            postponed: VecDeque::new(),
            turns: 0,
            running: Default::default(),
            head_starts: Vec::new(),
        }
    }

    pub fn first(&self, priority: Priority) -> Option<Position> {
        self.queued.range((priority, i64::MIN)..=(priority, i64::MAX)).next().map(|(position, _)| *position)
    }

    pub fn waiting(&self) -> usize {
        self.queued.len() + self.postponed.len()
    }

    pub fn running(&self, priority: Priority) -> usize {
        self.running[priority as usize]
    }

    pub fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.running.iter().all(|&count| count == 0)
    }

    pub fn can_start(&self, priority: Priority, now: Instant) -> bool {
        let has_job = self.first(priority).is_some() || (priority == Priority::Normal && !self.postponed.is_empty());
        let must_yield = self.head_starts.iter().any(|&(_, other, end)| other < priority && now < end);
        has_job && !must_yield && self.running(priority) < priority.width()
    }

    /// When the next head start that is under way ends.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.head_starts.iter().map(|&(.., end)| end).filter(|&end| now < end).min()
    }

    pub fn start(&mut self, key: &K, priority: Priority, now: Instant) {
        self.running[priority as usize] += 1;
        if matches!(priority, Priority::Critical | Priority::Urgent) {
            self.head_starts.push((key.clone(), priority, now + HEAD_START));
        }
    }

    pub fn finish(&mut self, key: &K, priority: Priority) {
        self.running[priority as usize] -= 1;
        self.head_starts.retain(|(other, ..)| other != key);
    }
}
