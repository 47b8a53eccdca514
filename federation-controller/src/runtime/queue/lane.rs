//! The jobs of one lane, by priority.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

/// How long an urgent job has its lane to itself, or the last of a crowd keep ahead of postponed work.
/// On a busy server that makes their requests several times faster.
pub const HEAD_START: Duration = Duration::from_millis(500);
/// How many normal jobs may run in a lane while they are quick.
pub const WIDEST: usize = 120;
/// Likewise while another lane has work, whose requests wait in the server behind those of this one.
pub const WIDEST_BESIDE_OTHERS: usize = 80;
/// A job that takes this long shows a server that more jobs would only slow down.
pub const SLOW_JOB: Duration = Duration::from_secs(5);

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

    /// How many such jobs may run in one lane, unless it has widened.
    /// In a wide lane more jobs share a request, and more writes a commit of etcd's, but each job takes memory.
    pub fn width(self) -> usize {
        match self {
            Self::Normal => 48,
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
    normal_width: usize,
    head_starts: Vec<(K, Priority, Instant)>,
    /// When postponed work may take the free places, unless the running jobs end sooner.
    resumes_at: Option<Instant>,
}

impl<K: Clone + Eq> Lane<K> {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            queued: BTreeMap::new(),
            postponed: VecDeque::new(),
            turns: 0,
            running: Default::default(),
            normal_width: Priority::Normal.width(),
            head_starts: Vec::new(),
            resumes_at: None,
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

    pub fn width(&self, priority: Priority) -> usize {
        if priority == Priority::Normal { self.normal_width } else { priority.width() }
    }

    pub fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.running.iter().all(|&count| count == 0)
    }

    pub fn is_crowded(&self) -> bool {
        self.first(Priority::Normal).is_some()
    }

    /// Takes the rest of a job for later, if others are queued or the last of those have only just started.
    pub fn postpone(&mut self, key: &K, now: Instant) -> bool {
        if self.is_crowded() {
            self.resumes_at = Some(now + HEAD_START);
        }
        let is_taken = self.holds_postponed(now);
        self.postponed.extend(is_taken.then(|| key.clone()));
        is_taken
    }

    fn holds_postponed(&self, now: Instant) -> bool {
        self.resumes_at.is_some_and(|end| now < end)
    }

    pub fn can_start(&self, priority: Priority, now: Instant) -> bool {
        let can_resume = priority == Priority::Normal && !self.postponed.is_empty() && !self.holds_postponed(now);
        let has_job = self.first(priority).is_some() || can_resume;
        let must_yield = self.head_starts.iter().any(|&(_, other, end)| other < priority && now < end);
        has_job && !must_yield && self.running(priority) < self.width(priority)
    }

    /// Each quick job adds a normal place, and a slow one takes all of those back.
    pub fn adapt(&mut self, took: Duration, is_alone: bool) {
        let widest = if is_alone { WIDEST } else { WIDEST_BESIDE_OTHERS };
        self.normal_width = if took < SLOW_JOB { widest.min(self.normal_width + 1) } else { Priority::Normal.width() };
    }

    /// When the next head start that is under way ends.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        self.head_starts.iter().map(|&(.., end)| end).chain(self.resumes_at).filter(|&end| now < end).min()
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
        if self.running(Priority::Normal) == 0 {
            self.resumes_at = None;
        }
    }
}
