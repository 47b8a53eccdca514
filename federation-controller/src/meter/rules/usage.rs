//! An amount of use, and the two forms in which it is stored.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use k8s_openapi::jiff::civil::Date;

use crate::api::{GroupUsageStatus, Hours, ResourceName, Resources, Series};
use crate::plan::rules::rates::{RateList, Units, rate_of};

/// By bare resource name: cores, bytes or devices, times milliseconds. No entry is zero.
///
/// An entry `RESOURCE@KIND` is a part of that resource's, which has all its kinds too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage(BTreeMap<String, i128>);

impl Usage {
    /// The sum of these columns of a `UsageRecord`'s numbers.
    pub fn of_columns(series: &Series, columns: impl RangeBounds<usize>) -> Self {
        let mut usage = Self::default();
        for (name, numbers) in series {
            let chosen = parse(numbers)
                .enumerate()
                .filter(|(column, _)| columns.contains(column));
            usage.change(
                name,
                chosen.fold(0, |sum, (_, amount)| amount.saturating_add(sum)),
            );
        }
        usage
    }

    /// Adds this to one column. No number goes below zero.
    pub fn add_to_column(&self, series: &mut Series, column: usize) {
        for (name, &amount) in &self.0 {
            let mut numbers: Vec<_> = series
                .remove(name)
                .iter()
                .flat_map(|numbers| parse(numbers))
                .collect();
            numbers.resize(numbers.len().max(column + 1), 0);
            numbers[column] = numbers[column].saturating_add(amount).max(0);
            if let Some(last) = numbers.iter().rposition(|&number| number > 0) {
                let words: Vec<_> = numbers[..=last].iter().map(i128::to_string).collect();
                series.insert(name.clone(), words.join(" "));
            }
        }
    }

    /// The days of a `GroupUsage`.
    pub fn by_day(record: &GroupUsageStatus) -> impl Iterator<Item = (Date, Self)> {
        record.exact.iter().filter_map(|(day, exact)| {
            let mut usage = Self::default();
            for (name, text) in exact {
                usage.change(name, text.parse().unwrap_or_default());
            }
            Some((day.parse().ok()?, usage))
        })
    }

    pub fn exact(&self) -> BTreeMap<String, String> {
        self.0
            .iter()
            .map(|(name, amount)| (name.clone(), amount.to_string()))
            .collect()
    }

    pub fn add(&mut self, other: &Self) {
        for (name, &amount) in &other.0 {
            self.change(name, amount);
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        for (name, &amount) in &other.0 {
            self.change(name, -amount);
        }
    }

    /// Adds the use of these requests for some seconds, or with a negative number takes it back.
    pub fn hold(&mut self, requests: &Resources, seconds: i64) {
        for (name, amount) in requests.iter() {
            self.change(name, amount.thousandths().saturating_mul(seconds.into()));
        }
    }

    fn change(&mut self, name: &str, by: i128) {
        match self.0.get_mut(name) {
            Some(amount) if *amount == -by => {
                self.0.remove(name);
            }
            Some(amount) => *amount = amount.saturating_add(by),
            None if by == 0 => {}
            None => {
                self.0.insert(name.into(), by);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that count against terms.
    pub fn hours(&self) -> Hours {
        let mut hours = self.all_hours();
        hours.retain(|name, _| ResourceName::of(name).of_spare_pods().is_none());
        hours
    }

    pub fn spare_hours(&self) -> Hours {
        let of_spare = |(name, hours): (String, f64)| {
            Some((ResourceName::of(&name).of_spare_pods()?.to_owned(), hours))
        };
        self.all_hours().into_iter().filter_map(of_spare).collect()
    }

    /// Those of every resource, spare or not, with no kinds.
    pub fn all_hours(&self) -> Hours {
        self.hours_of(|name| name.kind().is_none())
    }

    pub fn hours_by_kind(&self) -> Hours {
        self.hours_of(|name| name.kind().is_some())
    }

    fn hours_of(&self, is_wanted: impl Fn(ResourceName<'_>) -> bool) -> Hours {
        let wanted = self
            .0
            .iter()
            .filter(|(name, _)| is_wanted(ResourceName::of(name)));
        wanted
            .map(|(name, &amount)| (name.clone(), in_hours(name, amount)))
            .collect()
    }

    /// The use that has a price, in parts that do not overlap: each kind, and what is left of each resource. Spare use is free.
    pub fn parts(&self) -> impl Iterator<Item = (&str, i128)> {
        let part = |(name, &amount): (&String, &i128)| {
            let prefix = ResourceName::of(name).of_kind("");
            let later = self.0.range::<String, _>(&prefix..);
            let kinds = later.take_while(|(kind, _)| kind.starts_with(&prefix));
            match ResourceName::of(name).kind() {
                Some(_) => amount,
                None => kinds.fold(amount, |left, (_, &kind)| left.saturating_sub(kind)),
            }
        };
        let priced = self
            .0
            .iter()
            .filter(|(name, _)| ResourceName::of(name).of_spare_pods().is_none());
        priced
            .map(move |entry| (entry.0.as_str(), part(entry)))
            .filter(|&(_, part)| part != 0)
    }

    pub fn units(&self, rates: &RateList) -> Units {
        let price = |(name, used)| Some(rate_of(rates, name)?.times(name, used));
        self.parts().filter_map(price).sum()
    }
}

/// To six places, rounded down.
pub fn in_hours(name: &str, used: i128) -> f64 {
    let millionths = used.saturating_mul(10) / (36 * ResourceName::of(name).unit());
    millionths as f64 / 1e6
}

fn parse(numbers: &str) -> impl Iterator<Item = i128> {
    numbers
        .split(' ')
        .map(|number| number.parse().unwrap_or_default())
}
