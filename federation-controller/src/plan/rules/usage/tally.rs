//! An amount of use.

use std::collections::BTreeMap;

use k8s_openapi::jiff::civil::Date;

use crate::api::{Amount, GroupUsageStatus, Hours, Resources};

const GIB: i128 = 1 << 30;

/// By bare resource name: cores, bytes or devices, times milliseconds. No entry is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage(BTreeMap<String, i128>);

impl Usage {
    pub fn of_day(record: &GroupUsageStatus, day: &str) -> Self {
        let entries = record.exact.get(day).into_iter().flatten();
        Self(entries.filter_map(|(name, text)| Some((name.clone(), text.parse().ok()?))).collect())
    }

    /// What a record has from a day on, or all that it has.
    pub fn of_record(record: &GroupUsageStatus, from: Option<Date>) -> Self {
        let (from, mut total) = (from.map(|day| day.to_string()).unwrap_or_default(), Self::default());
        record.exact.range(from..).for_each(|(day, _)| total.add(&Self::of_day(record, day)));
        total
    }

    /// Adds this to a day of a record.
    pub fn add_to(&self, record: &mut GroupUsageStatus, day: Date) {
        let day = day.to_string();
        let mut total = Self::of_day(record, &day);
        total.add(self);
        total.0.retain(|_, amount| *amount > 0);
        if total.is_empty() {
            record.hours.remove(&day);
            record.exact.remove(&day);
            return;
        }
        record.hours.insert(day.clone(), total.hours());
        record.exact.insert(day, total.0.into_iter().map(|(name, amount)| (name, amount.to_string())).collect());
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, &amount)| self.change(name, amount));
    }

    /// Adds the use of these requests for some seconds, or with a negative number takes it back.
    pub fn hold(&mut self, requests: &Resources, seconds: i64) {
        requests
            .iter()
            .for_each(|(name, amount)| self.change(name, amount.thousandths().saturating_mul(seconds.into())));
    }

    fn change(&mut self, name: &str, by: i128) {
        match self.0.get_mut(name) {
            Some(amount) if *amount == -by => drop(self.0.remove(name)),
            Some(amount) => *amount = amount.saturating_add(by),
            None if by == 0 => {}
            None => drop(self.0.insert(name.into(), by)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// To six places, rounded down.
    pub fn hours(&self) -> Hours {
        let millionths = |name: &str, amount: i128| amount.saturating_mul(10) / (36 * unit(name));
        self.0.iter().map(|(name, &amount)| (name.clone(), millionths(name, amount) as f64 / 1e6)).collect()
    }
}

/// Sizes are counted in GiB.
fn unit(resource: &str) -> i128 {
    if Resources::is_size(resource) { GIB } else { 1 }
}

/// An amount in cores, GiB or devices.
pub fn in_units(resource: &str, amount: Amount) -> f64 {
    amount.approximate() / unit(resource) as f64
}
