//! What terms leave of a grant at one time.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, ResourceName, Resources};
use crate::plan::observed::{Booking, Window};

/// A quota with these at zero lets a group keep such things, and take no more.
const LASTING_HARDWARE: [&str; 4] = [
    "requests.storage",
    "persistentvolumeclaims",
    "services.loadbalancers",
    "services.nodeports",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Period {
    Before,
    #[default]
    Within,
    After,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ceiling {
    period: Period,
    outside_term: Resources,
    /// These two are by the names in a quota.
    pub(super) spent: BTreeSet<String>,
    /// The resources whose hours may be spent, for all that is known.
    pub(super) unknown: BTreeSet<String>,
}

impl Ceiling {
    /// The same hours, under the dates of this booking.
    pub fn under(&self, booking: &Booking, now: Timestamp) -> Self {
        Self {
            period: period(booking.window, now),
            outside_term: booking.outside_term.clone(),
            ..self.clone()
        }
    }

    pub fn is_in_term(&self) -> bool {
        self.period == Period::Within
    }

    /// `None` for a resource that the terms leave alone.
    pub fn cap(&self, resource: &str) -> Option<Amount> {
        let name = ResourceName::of(resource);
        let is_closed = match self.period {
            Period::Before => name.is_held_by_pods(),
            Period::Within => false,
            Period::After => name.is_held_by_pods() || name.is_lasting_hardware(),
        };
        (is_closed || self.spent.contains(resource)).then(|| self.outside_term.amount(resource))
    }

    pub fn closes(&self, resource: &str) -> bool {
        self.cap(resource).is_some()
    }

    pub fn apply(&self, mut quota: Resources) -> Resources {
        for (name, amount) in quota.iter_mut() {
            *amount = self.cap(name).map_or(*amount, |cap| cap.min(*amount));
        }
        self.limit(quota, self.spent.iter().map(String::as_str))
    }

    /// Adds what has to be limited outside the term though the grant leaves it open.
    pub fn close(&self, hard: Resources) -> Resources {
        self.limit(
            hard,
            self.outside_term
                .keys()
                .map(String::as_str)
                .chain(["pods"])
                .chain(LASTING_HARDWARE),
        )
    }

    fn limit<'a>(&self, mut quota: Resources, names: impl Iterator<Item = &'a str>) -> Resources {
        for (name, cap) in names.filter_map(|name| Some((name, self.cap(name)?))) {
            quota.entry(name.into()).or_insert(cap);
        }
        quota
    }

    /// Whether going from one grant to another could give a resource whose hours are spent. `None` is no namespace.
    pub fn may_reopen(&self, granted: Option<&Resources>, wanted: &Resources) -> bool {
        let reopens =
            |name: &String| match (granted.map(|granted| granted.get(name)), wanted.get(name)) {
                (None, _) => true,
                (Some(None), _) => false,
                (Some(Some(&had)), None) => had == Amount::ZERO,
                (Some(Some(had)), Some(asked)) => asked > had,
            };
        self.unknown.iter().any(reopens)
    }
}

fn period(window: Window, now: Timestamp) -> Period {
    if now >= window.end() {
        Period::After
    } else if now < window.start() {
        Period::Before
    } else {
        Period::Within
    }
}
