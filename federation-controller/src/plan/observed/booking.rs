//! What the budget holds for a group, and for when.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Amount, ResourceName, Resources};

/// From one instant up to another. Either end can be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Window {
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self {
            from: Some(start).filter(|&start| start > Timestamp::MIN),
            until: Some(end).filter(|&end| end < Timestamp::MAX),
        }
    }

    pub fn start(self) -> Timestamp {
        self.from.unwrap_or(Timestamp::MIN)
    }

    pub fn end(self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX)
    }

    pub fn has_dates(self) -> bool {
        self != Self::default()
    }

    pub fn is_empty(self) -> bool {
        self.start() >= self.end()
    }

    pub fn contains(self, time: Timestamp) -> bool {
        (self.start()..self.end()).contains(&time)
    }

    pub fn covers(self, other: Self) -> bool {
        self.within(other) == other
    }

    /// The time that is in both.
    pub fn within(self, other: Self) -> Self {
        Self::between(self.start().max(other.start()), self.end().min(other.end()))
    }
}

/// The annotation `slateci.io/booking`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Booking {
    #[serde(flatten)]
    pub window: Window,
    /// What pods may hold in that time.
    pub quota: Resources,
    /// What the group may have at any other.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outside_term: Resources,
    /// When it was granted. The newest gives way first to a lower budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<Timestamp>,
}

impl Booking {
    /// Whether it says no more than the grant does. Such a one is not recorded.
    pub fn is_plain(&self) -> bool {
        !self.window.has_dates() && self.outside_term.is_zero()
    }
}

/// What a group has of the budget, or asks of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    /// What is in its quota now.
    pub grant: Resources,
    pub booking: Booking,
}

impl From<Resources> for Share {
    fn from(grant: Resources) -> Self {
        Self {
            grant,
            booking: Booking::default(),
        }
    }
}

impl Share {
    fn lists(&mut self) -> [&mut Resources; 3] {
        [
            &mut self.grant,
            &mut self.booking.quota,
            &mut self.booking.outside_term,
        ]
    }

    /// The most of each resource at any time.
    pub fn peak(&self) -> Resources {
        let mut peak = self.grant.clone();
        peak.raise_to(&self.booking.quota);
        peak.raise_to(&self.booking.outside_term);
        peak
    }

    /// How much of a resource it has at all times, and how much in its window.
    pub fn levels(&self, resource: &str) -> (Amount, Amount) {
        let (granted, outside) = (
            self.grant.amount(resource),
            self.booking.outside_term.amount(resource),
        );
        let always = if ResourceName::of(resource).is_held_by_pods() {
            outside
        } else {
            outside.max(granted)
        };
        (
            always,
            always.max(granted).max(self.booking.quota.amount(resource)),
        )
    }

    /// Whether some of what is booked is not in the quota yet.
    pub fn is_pending(&self) -> bool {
        !self.grant.covers(&self.booking.quota)
    }

    pub fn covers(&self, other: &Self) -> bool {
        let has_dates = self.booking.window.covers(other.booking.window);
        self.grant.covers(&other.grant)
            && other.peak().keys().all(|resource| {
                let ((always, in_window), (others_always, others_in_window)) =
                    (self.levels(resource), other.levels(resource));
                always >= others_always
                    && if has_dates { in_window } else { always } >= others_in_window
            })
    }

    /// Grows until it covers `other`.
    pub fn raise_to(&mut self, other: &Self) {
        let (own, others) = (self.booking.window, other.booking.window);
        self.booking.window =
            Window::between(own.start().min(others.start()), own.end().max(others.end()));
        self.grant.raise_to(&other.grant);
        self.booking.quota.raise_to(&other.booking.quota);
        self.booking
            .outside_term
            .raise_to(&other.booking.outside_term);
    }

    pub fn retain(&mut self, test: impl Fn(&str) -> bool) {
        self.lists()
            .into_iter()
            .for_each(|list| list.retain(|name, _| test(name)));
    }

    /// Lowers the grant, and with it what is booked of a resource that the grant has already.
    pub fn cut(&mut self, caps: &Resources) {
        let pending = self.booking.quota.above(&self.grant);
        self.lists()
            .into_iter()
            .for_each(|list| list.lower_to(caps));
        self.booking.quota.raise_to(&pending);
    }

    /// Gives up what is booked and not in the quota yet.
    pub fn cancel(&mut self) {
        for (name, amount) in self.booking.quota.iter_mut() {
            *amount = self.grant.amount(name).min(*amount);
        }
    }
}
