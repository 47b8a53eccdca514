//! How a record is stored, on its namespace and in a reservation.
//!
//! The annotations `quota`, `held` and `booking` say what is in force. They usually say all, and `granted` has the rest.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::dates::Dates;
use super::record::Record;
use super::request::shape;
use super::schedule::Schedule;
use super::windows::Open;
use crate::api::names::annotation;
use crate::api::{ResourceName, Resources, Window};
use crate::plan::observed::{Namespace, Quota};
use crate::plan::zone::Zone;

/// The annotation `slateci.io/booking`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Booking {
    #[serde(flatten)]
    pub dates: Dates,
    /// The `open` list of each term that has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<Vec<Window>>,
    /// `None` for UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// What pods may hold between the dates, and inside the windows.
    pub quota: Resources,
    /// What the group may have at any other time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outside_term: Resources,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<Timestamp>,
}

impl Booking {
    pub fn zone(&self) -> Zone {
        self.time_zone
            .as_deref()
            .and_then(Zone::named)
            .unwrap_or_default()
    }

    /// Whether it holds hardware for dates.
    pub fn is_booked(&self) -> bool {
        self.dates != Dates::ALWAYS && !self.quota.is_zero()
    }
}

/// The annotation `slateci.io/granted`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Granted {
    /// The grants that are not what the other annotations show.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Step>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    cap: Resources,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    closed: BTreeSet<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sent_back: bool,
}

/// The amounts that change at one time. The first step has no time.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Timestamp>,
    quota: Resources,
}

/// A record as it is stored. The last two are JSON.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotations {
    pub quota: Resources,
    pub held: Resources,
    pub booking: Option<String>,
    pub granted: Option<String>,
}

impl Record {
    /// A namespace that has lost its annotation keeps what its ResourceQuota has.
    pub fn of(namespace: &Namespace, quota: Option<&Quota>) -> Self {
        let recorded = namespace.resources(annotation::QUOTA);
        Self::read(&Annotations {
            quota: recorded
                .or_else(|| quota.map(|quota| quota.hard.clone()))
                .unwrap_or_default(),
            held: namespace.resources(annotation::HELD).unwrap_or_default(),
            booking: namespace.mark(annotation::BOOKING).map(Into::into),
            granted: namespace.mark(annotation::GRANTED).map(Into::into),
        })
    }

    pub fn read(stored: &Annotations) -> Self {
        let booking: Booking = parse(stored.booking.as_deref()).unwrap_or_default();
        let granted: Granted = parse(stored.granted.as_deref()).unwrap_or_default();
        let mut quota = stored.quota.clone();
        quota.raise_to(&stored.held);
        let mut inside = quota.clone();
        inside.raise_to(&booking.quota);
        let shown = |(name, &inside): (&String, _)| {
            let dates = if stored.held.contains_key(name) {
                Dates::ALWAYS
            } else {
                booking.dates
            };
            let outside = booking.outside_term.amount(name);
            (name.clone(), shape(name, inside, outside, dates))
        };
        let mut schedules: BTreeMap<_, _> = inside.iter().map(shown).collect();
        let names: BTreeSet<_> = granted
            .steps
            .iter()
            .flat_map(|step| step.quota.keys())
            .collect();
        for name in names {
            let steps = granted.steps.iter().filter_map(|step| {
                Some((step.from.unwrap_or(Timestamp::MIN), *step.quota.get(name)?))
            });
            schedules.insert(name.clone(), Schedule::of_steps(steps));
        }
        let zone = booking.zone();
        Self {
            quota: schedules
                .keys()
                .map(|name| (name, quota.amount(name)))
                .collect(),
            granted: schedules,
            cap: granted.cap,
            closed: granted.closed,
            held: stored.held.keys().cloned().collect(),
            dates: booking.dates,
            open: Open::new(booking.open, &zone),
            zone,
            outside_term: booking.outside_term,
            made: booking.made,
            is_sent_back: granted.sent_back,
        }
    }

    pub fn write(&self, now: Timestamp) -> Annotations {
        let mut stored = Annotations {
            quota: self.quota.only(|name| !self.held.contains(name.as_str())),
            held: self.quota.only(|name| self.held.contains(name.as_str())),
            booking: self.booking(now).map(|booking| json!(booking).to_string()),
            granted: None,
        };
        let shown = Self::read(&stored);
        let mut steps = BTreeMap::<Timestamp, Resources>::new();
        for (name, granted) in &self.granted {
            if shown.granted.get(name) != Some(granted) {
                for (time, amount) in granted.steps() {
                    steps.entry(time).or_default().insert(name.clone(), amount);
                }
            }
        }
        let step = |(time, quota)| Step {
            from: Dates::since(time).from,
            quota,
        };
        let granted = Granted {
            steps: steps.into_iter().map(step).collect(),
            cap: self.cap.clone(),
            closed: self.closed.clone(),
            sent_back: self.is_sent_back,
        };
        stored.granted = (granted != Granted::default()).then(|| json!(granted).to_string());
        stored
    }

    /// What is in force for its dates. `None` if it has no term.
    pub fn booking(&self, now: Timestamp) -> Option<Booking> {
        if !self.has_term() {
            return None;
        }
        let booked = self.granted.iter().filter(|(name, _)| {
            ResourceName::of(name).is_held_by_pods() && !self.held.contains(*name)
        });
        let mut quota: Resources = booked
            .map(|(name, granted)| (name, granted.peak()))
            .collect();
        if self.dates.end() <= now && !self.is_booked() {
            quota = quota.zeroed();
        } else if self.has_started(now) {
            quota.lower_to(&self.cap);
        }
        Some(Booking {
            dates: self.dates,
            open: self.open.written().to_vec(),
            time_zone: self.zone.stored(),
            quota,
            outside_term: self.outside_term.clone(),
            made: self.made,
        })
    }
}

impl Namespace {
    pub fn booking(&self) -> Option<Booking> {
        parse(self.mark(annotation::BOOKING))
    }
}

fn parse<T: serde::de::DeserializeOwned>(text: Option<&str>) -> Option<T> {
    serde_json::from_str(text?).ok()
}
