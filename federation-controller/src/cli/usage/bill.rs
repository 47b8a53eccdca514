//! Some use, and what it costs at the rates of its months.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::api::{Hours, ResourceName, UNITS};
use crate::meter::rules::{Usage, in_hours};
use crate::plan::calendar::Month;
use crate::plan::rules::rates::{Rate, Rates, Units, rate_of};

#[derive(Default)]
pub struct Bill {
    pub usage: Usage,
    /// Whether its federation has rates. Without them it has no units, which is not the same as 0.
    pub is_priced: bool,
    /// The use that is not spare, in parts that do not overlap. A part has an entry for each rate that it had.
    parts: BTreeMap<String, BTreeMap<Option<Rate>, i128>>,
}

#[derive(Serialize)]
pub struct Row {
    pub site: String,
    pub federation: String,
    pub group: String,
    pub period: String,
    #[serde(flatten)]
    pub bill: Bill,
}

/// A part of the use at one rate.
pub struct Line {
    pub name: String,
    pub hours: f64,
    /// The rate, and the units that it makes.
    pub price: Option<(Rate, f64)>,
}

impl Bill {
    pub fn add_month(&mut self, month: Month, usage: &Usage, rates: Option<&Rates>) {
        self.usage.add(usage);
        self.is_priced |= rates.is_some();
        let list = rates.and_then(|rates| rates.at(month));
        for (name, used) in usage.parts() {
            self.add_part(name, list.and_then(|list| rate_of(list, name)), used);
        }
    }

    fn add_part(&mut self, name: &str, rate: Option<Rate>, used: i128) {
        let part = self.parts.entry(name.into()).or_default();
        let sum = part.entry(rate).or_default();
        *sum = sum.saturating_add(used);
    }

    fn parts(&self) -> impl Iterator<Item = (&str, Option<Rate>, i128)> {
        self.parts.iter().flat_map(|(name, by_rate)| {
            by_rate
                .iter()
                .map(|(&rate, &used)| (name.as_str(), rate, used))
        })
    }

    pub fn add(&mut self, other: &Self) {
        self.usage.add(&other.usage);
        self.is_priced |= other.is_priced;
        for (name, rate, used) in other.parts() {
            self.add_part(name, rate, used);
        }
    }

    pub fn sum<'a>(bills: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        bills.into_iter().for_each(|bill| sum.add(bill));
        sum
    }

    pub fn units(&self) -> Option<f64> {
        let priced = self
            .parts()
            .filter_map(|(name, rate, used)| Some(rate?.times(name, used)));
        self.is_priced.then(|| priced.sum::<Units>().figure())
    }

    /// The hours of every resource, spare or not, with any units among them.
    pub fn figures(&self) -> Hours {
        let mut figures = self.usage.all_hours();
        figures.extend(self.units().map(|units| (UNITS.into(), units)));
        figures
    }

    pub fn unrated(&self) -> impl Iterator<Item = &str> {
        let unrated = self
            .parts()
            .filter(|(_, rate, _)| self.is_priced && rate.is_none());
        unrated.map(|(name, ..)| name)
    }

    /// Empty if they would only repeat the hours.
    pub fn lines(&self) -> Vec<Line> {
        let kinds = self.usage.hours_by_kind();
        let has_kinds = |resource: &str| {
            let prefix = ResourceName::of(resource).of_kind("");
            kinds.keys().any(|kind| kind.starts_with(&prefix))
        };
        let line = |(name, rate, used): (&str, Option<Rate>, i128)| Line {
            name: if has_kinds(name) {
                format!("{name}, other")
            } else {
                name.into()
            },
            hours: in_hours(name, used),
            price: rate.map(|rate| (rate, rate.times(name, used).figure())),
        };
        let is_worth_showing = self.is_priced || !kinds.is_empty();
        self.parts()
            .filter(|_| is_worth_showing)
            .map(line)
            .collect()
    }
}

impl Serialize for Bill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("hours", &self.usage.hours())?;
        let optional = [
            ("hoursByKind", self.usage.hours_by_kind()),
            ("spareHours", self.usage.spare_hours()),
        ];
        for (key, hours) in optional.iter().filter(|(_, hours)| !hours.is_empty()) {
            map.serialize_entry(key, hours)?;
        }
        if let Some(units) = self.units() {
            map.serialize_entry(UNITS, &units)?;
        }
        map.end()
    }
}
