//! An amount of use, and the two forms in which it is stored.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use k8s_openapi::jiff::civil::Date;

use crate::api::{GroupUsageStatus, Hours, ResourceName, Resources, Series};

/// By bare resource name: cores, bytes or devices, times milliseconds. No entry is zero.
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

    /// To six places, rounded down.
    pub fn all_hours(&self) -> Hours {
        let millionths = |name: &str, amount: i128| {
            amount.saturating_mul(10) / (36 * ResourceName::of(name).unit())
        };
        self.0
            .iter()
            .map(|(name, &amount)| (name.clone(), millionths(name, amount) as f64 / 1e6))
            .collect()
    }
}

fn parse(numbers: &str) -> impl Iterator<Item = i128> {
    numbers
        .split(' ')
        .map(|number| number.parse().unwrap_or_default())
}
