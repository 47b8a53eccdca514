//! When the windows of several terms lend each resource, and when the site's closures do not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::dates::Dates;
use super::schedule::Schedule;
use super::window::{ALL, INSIDE, ParsedWindow};
use crate::api::{Amount, ResourceName, Term, Window};
use crate::plan::observed::{Level, WindowState};
use crate::plan::zone::Zone;

/// A record that waits for new windows gains a list with each edit that narrows them. With more than these, nothing is open.
const MOST_LISTS: usize = 8;

/// The `open` lists of some terms. A resource is lent where all of them lend it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Open(Option<Arc<Lists>>);

#[derive(Debug, PartialEq)]
struct Lists {
    written: Vec<Vec<Window>>,
    /// For each resource that is named. [`ALL`] has the others.
    times: BTreeMap<String, Schedule>,
}

/// The `closed` lists of the site's terms. They add up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Closures {
    pub windows: Vec<ParsedWindow>,
    /// Whether some cannot be read, and are left out.
    pub is_incomplete: bool,
}

/// The system namespace is bound only by the windows that name a resource.
fn binds(window: &Window, is_system: bool) -> bool {
    !is_system
        || window
            .resources
            .as_ref()
            .is_some_and(|names| !names.is_empty())
}

/// When any of the windows that are about a resource is in force. `None` if none is about it.
fn any_of(windows: &[ParsedWindow], resource: &str) -> Option<Schedule> {
    let about = windows.iter().filter(|window| window.is_about(resource));
    about
        .map(|window| window.times.clone())
        .reduce(|all, more| all.max(&more))
}

impl Open {
    pub fn of_terms<'a>(
        terms: impl IntoIterator<Item = &'a (Level, Term)>,
        is_system: bool,
        zone: &Zone,
    ) -> Self {
        let lists = terms.into_iter().filter_map(|(_, term)| term.open.as_ref());
        let binding = |list: &Vec<Window>| {
            list.iter()
                .filter(|it| binds(it, is_system))
                .cloned()
                .collect()
        };
        Self::new(lists.map(binding), zone)
    }

    /// A list with a window that cannot be read is left out whole. Without that window it would close what its author meant to open.
    pub fn new(lists: impl IntoIterator<Item = Vec<Window>>, zone: &Zone) -> Self {
        let read = |list: Vec<Window>| {
            let parsed = list.iter().map(|window| ParsedWindow::of(window, zone));
            let parsed: Vec<_> = parsed.collect::<Result<_, _>>().ok()?;
            (!parsed.is_empty()).then_some((list, parsed))
        };
        let (written, parsed): (Vec<_>, Vec<_>) = lists.into_iter().filter_map(read).unzip();
        let names: BTreeSet<_> = parsed
            .iter()
            .flatten()
            .flat_map(|it| &it.resources)
            .collect();
        let times = |name: &String| {
            let each = parsed.iter().filter_map(|list| any_of(list, name));
            Some((name.clone(), each.reduce(|all, more| all.min(&more))?))
        };
        let times = names.into_iter().filter_map(times).collect();
        Self((!written.is_empty()).then(|| Lists { written, times }.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn written(&self) -> &[Vec<Window>] {
        self.0.as_ref().map_or(&[], |lists| &lists.written)
    }

    /// The resources that are named, and [`ALL`] if some window names none.
    pub fn resources(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|lists| lists.times.keys())
    }

    /// `None` if no window is about the resource.
    fn times(&self, resource: &str) -> Option<&Schedule> {
        let times = &self.0.as_ref()?.times;
        let own = times.get(resource).or_else(|| times.get(ALL));
        own.filter(|_| ResourceName::of(resource).is_held_by_pods())
    }

    fn times_or_always(&self, resource: &str) -> Schedule {
        let times = self.times(resource).cloned();
        times.unwrap_or_else(|| Schedule::constant(INSIDE))
    }

    pub fn is_about(&self, resource: &str) -> bool {
        self.times(resource).is_some()
    }

    pub fn lends(&self, resource: &str, time: Timestamp) -> bool {
        self.times(resource)
            .is_none_or(|times| times.at(time) == INSIDE)
    }

    /// What the windows leave of a schedule. At the other times that is at most `outside`.
    pub fn shape(&self, resource: &str, schedule: Schedule, outside: Amount) -> Schedule {
        match self.times(resource) {
            Some(times) => schedule.combine(times, |own, times| {
                if times == INSIDE {
                    own
                } else {
                    own.min(outside)
                }
            }),
            None => schedule,
        }
    }

    pub fn next_change(&self, time: Timestamp) -> Option<Timestamp> {
        let all = self.0.iter().flat_map(|lists| lists.times.values());
        all.filter_map(|times| times.next_change(time)).min()
    }

    /// Whether between the dates it lends all that the other does.
    pub fn covers(&self, other: &Self, dates: Dates) -> bool {
        let is_covered = |name: &String| {
            let beyond = other
                .times_or_always(name)
                .minus(&self.times_or_always(name));
            beyond.only(dates).peak() <= Amount::ZERO
        };
        self.is_empty()
            || self == other
            || self.resources().chain(other.resources()).all(is_covered)
    }

    /// The times that are in both.
    pub fn within(&self, other: &Self, zone: &Zone, now: Timestamp) -> Self {
        if other.covers(self, Dates::since(now)) {
            return self.clone();
        }
        let more = other
            .written()
            .iter()
            .filter(|list| !self.written().contains(list));
        let lists = Vec::from_iter(self.written().iter().chain(more).cloned());
        if lists.len() <= MOST_LISTS {
            return Self::new(lists, zone);
        }
        let long_ago = Window {
            until: Some("1970-01-01".into()),
            ..Window::default()
        };
        Self::new([vec![long_ago]], zone)
    }
}

impl Closures {
    pub fn of_terms<'a>(
        terms: impl IntoIterator<Item = &'a (Level, Term)>,
        is_system: bool,
        zone: &Zone,
    ) -> Self {
        let mut closures = Self::default();
        let all = terms
            .into_iter()
            .flat_map(|(_, term)| term.closed.iter().flatten());
        for window in all.filter(|window| binds(window, is_system)) {
            match ParsedWindow::of(window, zone) {
                Ok(window) => closures.windows.push(window),
                Err(_) => closures.is_incomplete = true,
            }
        }
        closures
    }

    /// The resources that are closed at this time.
    pub fn at(&self, time: Timestamp) -> BTreeSet<String> {
        let present = self.windows.iter().filter(|window| window.contains(time));
        present
            .flat_map(|window| window.resources.clone())
            .collect()
    }

    pub fn next_change(&self, time: Timestamp) -> Option<Timestamp> {
        let changes = self
            .windows
            .iter()
            .map(|window| window.times.next_change(time));
        changes.flatten().min()
    }

    /// When a resource is neither closed nor outside its windows.
    pub fn lent(&self, open: &Open, resource: &str) -> Schedule {
        let closed = any_of(&self.windows, resource).unwrap_or_default();
        let lent = open.times_or_always(resource).minus(&closed);
        lent.max(&Schedule::default())
    }

    /// How each resource stands at the start of the dates. One that is lent all through them is left out.
    pub fn states(&self, open: &Open, dates: Dates) -> Vec<WindowState> {
        let named = self.windows.iter().flat_map(|window| &window.resources);
        let names: BTreeSet<_> = named.chain(open.resources()).map(String::as_str).collect();
        let state = |name: &str| {
            let lent = self.lent(open, name).only(dates);
            let open = lent.at(dates.start()) == INSIDE;
            let until = lent.next_change(dates.start());
            let shut_at = if open { until? } else { dates.start() };
            let mut closures = self
                .windows
                .iter()
                .filter(|it| it.is_about(name) && it.contains(shut_at));
            Some(WindowState {
                resources: Vec::new(),
                open,
                until,
                reason: closures.find_map(|closure| closure.reason.clone()),
            })
        };
        let of_all = state(ALL);
        let mut alike = Vec::<(WindowState, Vec<String>)>::new();
        for name in names {
            let Some(own) = state(name).filter(|own| Some(own) != of_all.as_ref()) else {
                continue;
            };
            let bare = ResourceName::of(name).bare().to_owned();
            match alike.iter_mut().find(|(state, _)| *state == own) {
                Some((_, resources)) => resources.push(bare),
                None => alike.push((own, vec![bare])),
            }
        }
        let named = alike
            .into_iter()
            .map(|(state, resources)| WindowState { resources, ..state });
        of_all.into_iter().chain(named).collect()
    }
}
