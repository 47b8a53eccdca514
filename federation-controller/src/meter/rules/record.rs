//! A `UsageRecord`: its name, its days and its closed months.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Date;

use super::second::Second;
use super::usage::Usage;
use crate::api::{Series, UsageRecordSpec};
use crate::object::Object;
use crate::plan::calendar::{Month, day_of, midnight};

const MONTHS_KEPT: i32 = 37;
/// A federation can change its `countFrom` at will, and must not make a record too large to write.
const MOST_PART_DAYS: usize = 8;

pub fn oldest_kept(now: Second) -> Month {
    Month::of(now.time()).plus(-MONTHS_KEPT)
}

/// It is also the name of the series' latest record.
pub fn series_name(federation: &str, group: &str, id: &str) -> String {
    format!("{federation}.{group}.{id}")
}

pub fn closed_name(series: &str, month: Month) -> String {
    format!("{series}.{month}")
}

/// The series of the record that has this name.
pub fn series_of(name: &str) -> &str {
    name.match_indices('.')
        .nth(2)
        .map_or(name, |(end, _)| &name[..end])
}

/// The latest record of a series, as it is stored.
#[derive(Clone, Debug, PartialEq)]
pub struct Latest {
    pub version: String,
    pub month: Month,
    pub spec: UsageRecordSpec,
}

impl Latest {
    pub fn of(object: &Object) -> Option<Self> {
        let spec: UsageRecordSpec = object.try_spec().ok()?;
        let is_named_so =
            object
                .name()
                .starts_with(&series_name(&spec.federation, &spec.group, ""));
        Some(Self {
            version: object.version().into(),
            month: spec.month.parse().ok()?,
            spec,
        })
        .filter(|_| is_named_so)
    }

    pub fn complete_until(&self) -> Second {
        Second::of(
            self.spec
                .complete_until
                .as_ref()
                .map_or(self.month.start(), |time| time.0),
        )
    }

    /// Whether it is complete to the end of its month, and so never changes again.
    pub fn is_sealed(&self) -> bool {
        self.complete_until() >= Second::of(self.month.end())
    }

    /// The total of each month of the series.
    pub fn totals(&self) -> BTreeMap<Month, Usage> {
        let mut totals = self.spec.closed();
        totals
            .entry(self.month)
            .or_insert_with(|| self.spec.total());
        totals
    }

    /// Whether a month's days are in a record of their own, and not in this one.
    pub fn has_closed(&self, month: Month) -> bool {
        self.spec.closed_months.contains(&month.to_string())
    }
}

impl UsageRecordSpec {
    pub fn empty(federation: &str, group: &str, month: Month) -> Self {
        Self {
            federation: federation.into(),
            group: group.into(),
            month: month.to_string(),
            ..Self::default()
        }
    }

    /// Whether it leaves off with pods running or volumes bound, and so is going to be written again.
    pub fn is_open(&self) -> bool {
        self.running_pods > 0 || self.bound_volumes.is_some()
    }

    pub fn total(&self) -> Usage {
        Usage::of_columns(&self.days, ..)
    }

    /// From one day of its month through another.
    pub fn total_of(&self, first: Date, last: Date) -> Usage {
        Usage::of_columns(&self.days, column(first)..=column(last))
    }

    /// From a time in its month on. A day that was not divided at that time counts whole.
    pub fn total_from(&self, from: Timestamp) -> Usage {
        let day = day_of(from);
        if from == midnight(day) || self.is_undivided_at(from) {
            return Usage::of_columns(&self.days, column(day)..);
        }
        let mut usage = Usage::of_columns(&self.days, column(day) + 1..);
        if let Some(part) = self.part_days.get(&from.to_string()) {
            usage.add(&Usage::of_columns(part, ..));
        }
        usage
    }

    /// Whether a day has use that may lie on either side of a time, because it was recorded before a term counted from then.
    pub fn is_undivided_at(&self, time: Timestamp) -> bool {
        let day = day_of(time);
        time != midnight(day)
            && self
                .complete_until
                .as_ref()
                .is_none_or(|until| until.0 > time)
            && !self.part_days.contains_key(&time.to_string())
            && !self.total_of(day, day).is_empty()
    }

    /// Notes the new use that lies between each of these times and the end of its day. Call it before the use itself is
    /// added, with the days that get some and the time that the record is going to reach.
    pub fn add_part_days(
        &mut self,
        times: &[Timestamp],
        new_days: &BTreeMap<Date, Usage>,
        reach: Timestamp,
        added_from: impl Fn(Second) -> Usage,
    ) {
        let dividing = times.iter().filter(|&&time| {
            time != midnight(day_of(time))
                && time < reach
                && Month::of(time).to_string() == self.month
                && !self.is_undivided_at(time)
        });
        let dividing: BTreeMap<_, _> = dividing.map(|time| (time.to_string(), time)).collect();
        // An empty entry says that the day was divided, and that nothing was used after the time.
        for (key, time) in &dividing {
            added_from(Second::of(**time))
                .add_to_column(self.part_days.entry(key.clone()).or_default(), 0);
        }
        // A part that is no longer kept up would be too small if a term counted from its time again.
        self.part_days.retain(|key, _| {
            dividing.contains_key(key)
                || key
                    .parse()
                    .is_ok_and(|time| !new_days.contains_key(&day_of(time)))
        });
        let excess = self.part_days.len().saturating_sub(MOST_PART_DAYS);
        let obsolete = self
            .part_days
            .extract_if(.., |key, _| !dividing.contains_key(key));
        obsolete.take(excess).for_each(drop);
    }

    /// Each day on which something was used.
    pub fn by_day(&self) -> Vec<(Date, Usage)> {
        let days = self.month.parse().into_iter().flat_map(Month::days);
        let used = days.map(|day| {
            (
                day,
                Usage::of_columns(&self.days, column(day)..=column(day)),
            )
        });
        used.filter(|(_, usage)| !usage.is_empty()).collect()
    }

    pub fn add(&mut self, day: Date, usage: &Usage) {
        usage.add_to_column(&mut self.days, column(day));
    }

    /// The record that takes a sealed one's place, and has its total.
    pub fn rolled(&self, month: Month, now: Second) -> Self {
        let mut next = Self {
            closed_months: self.closed_months.clone(),
            closed_totals: self.closed_totals.clone(),
            complete_until: Some(Time(month.start())),
            ..Self::empty(&self.federation, &self.group, month)
        };
        next.note_closed(self, now);
        next
    }

    /// The same month, to be stored under a name of its own.
    pub fn to_closed(&self) -> Self {
        Self {
            closed_months: Vec::new(),
            closed_totals: Series::new(),
            ..self.clone()
        }
    }

    pub fn note_closed(&mut self, closed: &Self, now: Second) {
        let mut totals = self.closed();
        totals.extend(
            closed
                .month
                .parse()
                .ok()
                .map(|month| (month, closed.total())),
        );
        totals.retain(|month, _| *month >= oldest_kept(now));
        self.closed_months = totals.keys().map(Month::to_string).collect();
        self.closed_totals.clear();
        for (column, total) in totals.values().enumerate() {
            total.add_to_column(&mut self.closed_totals, column);
        }
    }

    fn closed(&self) -> BTreeMap<Month, Usage> {
        let total = |(column, month): (usize, &String)| {
            Some((
                month.parse().ok()?,
                Usage::of_columns(&self.closed_totals, column..=column),
            ))
        };
        self.closed_months
            .iter()
            .enumerate()
            .filter_map(total)
            .collect()
    }
}

fn column(day: Date) -> usize {
    day.day() as usize - 1
}
