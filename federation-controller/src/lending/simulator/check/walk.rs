//! Walks through a story's four weeks half an hour at a time, and says what the specs and the records have in each step.

use std::cell::RefCell;
use std::rc::Rc;

use k8s_openapi::jiff::civil::DateTime;
use k8s_openapi::jiff::tz::{Offset, TimeZoneDatabase};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::lending::Record;
use crate::lending::simulator::specs::Ask;
use crate::lending::simulator::store::{Objects, Spec};
use crate::lending::simulator::timetable::{Slot, Timetable};
use crate::lending::simulator::units::{GPU, Group, NAMES, count};

pub const STEP: SignedDuration = SignedDuration::from_mins(30);
/// Stories keep their dates in the first two weeks, so the last two show all that comes after.
pub const STEPS: usize = 28 * 48;

/// GPUs, in each step.
pub type Steps = Rc<Vec<i64>>;
type Cache<Key, Value> = RefCell<Vec<(Key, Value)>>;
type Written = (Rc<Spec>, Group, Option<Rc<Ask>>);

pub struct Season {
    start: Timestamp,
    clocks: Cache<Option<String>, Rc<Vec<DateTime>>>,
    grants: Cache<Record, Steps>,
    requests: Cache<Written, Rc<Asked>>,
}

pub struct Asked {
    /// What the group asks for, and what it could keep of that under the site's terms alone.
    pub all: Vec<i64>,
    pub of_site: Vec<i64>,
    pub is_closed: Vec<bool>,
    /// Whether no pod at all may start.
    pub is_shut: Vec<bool>,
    /// Whether it has a renewal that the steps do not reach.
    pub renews_later: bool,
}

fn cached<Key, Value: Clone>(
    cache: &Cache<Key, Value>,
    is_it: impl Fn(&Key) -> bool,
    make: impl FnOnce() -> (Key, Value),
) -> Value {
    if let Some((_, value)) = cache.borrow().iter().rfind(|(key, _)| is_it(key)) {
        return value.clone();
    }
    let (key, value) = make();
    cache.borrow_mut().push((key, value.clone()));
    value
}

impl Season {
    pub fn new(start: Timestamp) -> Self {
        Self {
            start,
            clocks: Cache::default(),
            grants: Cache::default(),
            requests: Cache::default(),
        }
    }

    pub fn time(&self, step: usize) -> Timestamp {
        self.start + STEP * step as i32
    }

    pub fn step(&self, time: Timestamp) -> usize {
        (time.duration_since(self.start).as_secs() / STEP.as_secs()) as usize
    }

    pub fn next_step(&self, time: Timestamp) -> Timestamp {
        self.time(self.step(time) + 1)
    }

    /// The latest time that the clocks have shown by each step.
    fn clocks(&self, zone: &Option<String>) -> Rc<Vec<DateTime>> {
        cached(
            &self.clocks,
            |known| known == zone,
            || {
                let rules = TimeZoneDatabase::bundled()
                    .get(zone.as_deref().unwrap_or("UTC"))
                    .unwrap();
                let mut latest = DateTime::MIN;
                let clocks = (0..STEPS).map(|step| {
                    latest = latest.max(rules.to_datetime(self.time(step)));
                    latest
                });
                (zone.clone(), Rc::new(clocks.collect()))
            },
        )
    }

    pub fn granted(&self, record: &Record) -> Steps {
        let is_same = |known: &Record| {
            (&known.granted, &known.open, &known.outside_term)
                == (&record.granted, &record.open, &record.outside_term)
        };
        cached(&self.grants, is_same, || {
            let at = |step| count(GPU, record.granted_at(NAMES[GPU], self.time(step)));
            (record.clone(), Rc::new((0..STEPS).map(at).collect()))
        })
    }

    pub fn asked(&self, objects: &Objects, group: Group) -> Rc<Asked> {
        let spec = &objects.cluster.spec;
        let ask = objects.asks.get(&group);
        let is_same = |known: &Written| {
            Rc::ptr_eq(&known.0, spec)
                && known.1 == group
                && known.2.as_ref().map(Rc::as_ptr) == ask.map(Rc::as_ptr)
        };
        cached(&self.requests, is_same, || {
            let asked = self.walk(spec, group, ask.map(|it| **it).unwrap_or_default());
            ((spec.clone(), group, ask.cloned()), Rc::new(asked))
        })
    }

    fn walk(&self, spec: &Spec, group: Group, ask: Ask) -> Asked {
        let policy = spec.site.policy(group);
        let of_site = [spec.site.timetable, policy.timetable];
        let inside = ask.quota[GPU].unwrap_or(0);
        let outside = policy.outside.unwrap_or(0).min(inside);
        let period = |time: Timestamp| {
            let day = Offset::UTC.to_datetime(time);
            let months = ask.timetable.renews?;
            Some((i64::from(day.year()) * 12 + i64::from(day.month()) - 1) / months)
        };
        let is_spent = |step| {
            ask.spent_at
                .is_some_and(|at| period(at) >= period(self.time(step)))
        };
        let mut asked = Asked {
            all: Vec::new(),
            of_site: Vec::new(),
            is_closed: Vec::new(),
            is_shut: Vec::new(),
            renews_later: ask.timetable.renews.is_some() && is_spent(STEPS / 2),
        };
        for (step, &clock) in self.clocks(&spec.site.zone).iter().enumerate() {
            let is_allowed = !is_spent(step) && of_site.iter().all(|it| lends(it, clock, true));
            let amount = |is_inside| if is_inside { inside } else { outside };
            asked.of_site.push(amount(is_allowed));
            asked
                .all
                .push(amount(is_allowed && lends(&ask.timetable, clock, true)));
            let closed = of_site.iter().flat_map(|it| it.closed.iter().flatten());
            let closed = Vec::from_iter(closed.filter(|slot| contains(slot, clock)));
            asked.is_closed.push(!closed.is_empty());
            let is_outside =
                policy.outside.is_none() && !of_site.iter().all(|it| lends(it, clock, false));
            asked
                .is_shut
                .push(is_outside || closed.iter().any(|slot| !slot.is_for_gpu));
        }
        asked
    }
}

/// Whether a term lends GPUs at this time, or else pods.
fn lends(term: &Timetable, clock: DateTime, is_gpu: bool) -> bool {
    let mut about = term
        .open
        .iter()
        .flatten()
        .filter(|slot| is_gpu || !slot.is_for_gpu)
        .peekable();
    term.first_day.is_none_or(|first| first <= clock.date())
        && term.last_day.is_none_or(|last| clock.date() <= last)
        && (about.peek().is_none() || about.any(|slot| contains(slot, clock)))
}

fn contains(slot: &Slot, clock: DateTime) -> bool {
    let today = clock.weekday().to_monday_zero_offset() as usize;
    let starts_on = |day: usize| slot.days.is_none_or(|days| days[day % 7]);
    let minute = i64::from(clock.hour()) * 60 + i64::from(clock.minute());
    let (start, end) = slot.times.unwrap_or((0, 24 * 60));
    let is_in_week = if start < end {
        starts_on(today) && (start..end).contains(&minute)
    } else {
        (starts_on(today) && start <= minute) || (starts_on(today + 6) && minute < end)
    };
    is_in_week
        && slot
            .dates
            .is_none_or(|(first, last)| (first..=last).contains(&clock.date()))
}
