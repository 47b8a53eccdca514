//! How far a namespace's terms have run, and when their hours run out.

use std::collections::BTreeMap;

use k8s_openapi::jiff::civil::Date;
use k8s_openapi::jiff::{SignedDuration, Span, Timestamp};
use serde::Serialize;

use crate::api::{GroupUsageStatus, ResourceName, Resources, UNITS};
use crate::lending::term::{ParsedTerm, next_renewal};
use crate::meter::rules::Usage;
use crate::plan::calendar::{at, day_of, midnight};
use crate::plan::observed::{Level, TermEntry, TermRecord, WindowState};
use crate::plan::zone::Zone;

/// All the terms that bind a namespace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TermsReport {
    /// That of the condition `InTerm`.
    pub reason: String,
    pub message: String,
    /// When the hours were read.
    pub as_of: Timestamp,
    pub limits: Vec<TermReport>,
    /// What the windows and closures lend now, and until when.
    pub windows: Vec<WindowState>,
    pub time_zone: Zone,
}

#[derive(Serialize)]
pub struct TermReport {
    pub of: Level,
    /// These two are as they were written.
    pub from: Option<String>,
    pub until: Option<String>,
    /// The first instant in the term, and the first after it.
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub hours: BTreeMap<String, HoursReport>,
    pub units: Option<UnitsReport>,
    /// When the hours and units next count anew.
    pub renews: Option<Timestamp>,
    #[serde(skip)]
    tally: Tally,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HoursReport {
    pub allowed: f64,
    /// `None` if use is not metered.
    pub left: Option<f64>,
    /// `None` if no use is known to go by.
    pub runs_out: Option<Timestamp>,
    /// What `runs_out` goes by.
    pub rate: Option<Rate>,
}

/// As the controller has last noted them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UnitsReport {
    pub allowed: f64,
    /// `None` if they are not counted.
    pub left: Option<f64>,
    pub as_of: Timestamp,
}

#[derive(Clone, Copy, Serialize)]
pub enum Rate {
    /// That of the pods which run now.
    Present,
    /// This week's average, while no pod uses the resource.
    Week,
}

/// What the records say of one term.
#[derive(Default)]
struct Tally {
    count_from: Option<Timestamp>,
    total: Usage,
    this_week: Usage,
    first_day: Option<Date>,
}

impl TermsReport {
    pub fn of(record: TermRecord, zone: Zone) -> Self {
        Self {
            limits: record
                .terms
                .iter()
                .map(|entry| TermReport::of(entry, &zone, record.as_of))
                .collect(),
            windows: record.windows,
            time_zone: zone,
            reason: record.reason,
            message: record.message,
            as_of: record.as_of,
        }
    }

    /// The resources whose hours are limited and counted.
    pub fn metered(&self) -> impl Iterator<Item = &String> {
        let hours = self.limits.iter().flat_map(|term| &term.hours);
        hours.filter_map(|(resource, hours)| hours.left.and(Some(resource)))
    }

    pub fn count(&mut self, record: &GroupUsageStatus, now: Timestamp) {
        for term in &mut self.limits {
            term.tally.add(record, now);
        }
    }

    /// Puts what was counted in place of the annotation's hours, which can be an hour old.
    /// `began` is when the namespace became the federation's.
    pub fn finish_counting(&mut self, began: Timestamp, now: Timestamp) {
        self.as_of = now;
        for TermReport { hours, tally, .. } in &mut self.limits {
            for (resource, hours) in hours {
                let Some(known) = hours.left else { continue };
                let mut left = hours_left(hours.allowed, tally.total.hours().get(resource));
                // Only the controller knows the part of a day that follows a time.
                if tally
                    .count_from
                    .is_some_and(|from| from != midnight(day_of(from)))
                {
                    left = left.min(known);
                }
                hours.left = Some(left);
                hours.go_by(Rate::Week, tally.weekly_rate(resource, began, now), now);
            }
        }
    }
}

impl TermReport {
    fn of(entry: &TermEntry, zone: &Zone, as_of: Timestamp) -> Self {
        let mut parsed = ParsedTerm::of(&entry.term, zone);
        let renews = next_renewal(&entry.term, zone).filter(|_| !parsed.hours.is_empty());
        let units = parsed.hours.remove(UNITS).map(|allowed| UnitsReport {
            allowed,
            left: entry
                .used
                .units_used
                .map(|used| hours_left(allowed, Some(&used))),
            as_of,
        });
        let hours = |(resource, allowed): (String, f64)| {
            let used = entry.used.hours_used.as_ref();
            let hours = HoursReport {
                allowed,
                left: used.map(|used| hours_left(allowed, used.get(&resource))),
                runs_out: None,
                rate: None,
            };
            (resource, hours)
        };
        Self {
            of: entry.of,
            from: entry.term.from.clone(),
            until: entry.term.until.clone(),
            start: parsed.dates.from,
            end: parsed.dates.until,
            renews,
            units,
            hours: parsed.hours.into_iter().map(hours).collect(),
            tally: Tally {
                count_from: parsed.count_from,
                ..Tally::default()
            },
        }
    }

    /// `running` is what the pods hold that count against this term.
    pub fn go_by_present_rate(&mut self, running: &Resources, now: Timestamp) {
        for (resource, hours) in &mut self.hours {
            let name = ResourceName::of(resource);
            let units = name.in_units(running.amount(&name.in_quota()));
            hours.go_by(Rate::Present, units, now);
        }
    }
}

impl HoursReport {
    /// `units` is how many hours are used in an hour. With none, nothing changes.
    fn go_by(&mut self, rate: Rate, units: f64, now: Timestamp) {
        let Some(left) = self.left.filter(|&left| left > 0.0 && units > 0.0) else {
            return;
        };
        let lasts = SignedDuration::try_from_secs_f64(left / units * 3600.0).ok();
        let end = lasts.and_then(|lasts| now.checked_add(lasts).ok());
        self.runs_out = end.map(|end| at(end.as_second()));
        self.rate = self.runs_out.and(Some(rate));
    }
}

fn hours_left(allowed: f64, used: Option<&f64>) -> f64 {
    (allowed - used.copied().unwrap_or_default()).max(0.0)
}

/// The week is today and the six days before it.
fn week_start(now: Timestamp) -> Date {
    day_of(now).saturating_sub(Span::new().days(6))
}

impl Tally {
    fn add(&mut self, record: &GroupUsageStatus, now: Timestamp) {
        for (day, usage) in Usage::by_day(record) {
            if Some(midnight(day)) >= self.count_from {
                self.total.add(&usage);
            }
            if day >= week_start(now) {
                self.this_week.add(&usage);
            }
            self.first_day = Some(self.first_day.map_or(day, |first| first.min(day)));
        }
    }

    /// The hours that were used in an average hour of this week.
    fn weekly_rate(&self, resource: &str, began: Timestamp, now: Timestamp) -> f64 {
        let used = self.this_week.hours().get(resource).copied();
        let Some((used, first_day)) = used.zip(self.first_day) else {
            return 0.0;
        };
        // The time before the first use would make a new group look slow.
        let first_use = if day_of(began) == first_day {
            began
        } else {
            midnight(first_day)
        };
        let since = first_use.max(midnight(week_start(now)));
        used * 3600.0 / now.duration_since(since).as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Amount;

    /// The rate at noon on 10 June, after these hours on these days of June.
    fn rate(began: &str, days: &[(i8, i64)]) -> f64 {
        let now = "2027-06-10T12:00:00Z".parse().unwrap();
        let mut record = GroupUsageStatus::default();
        for &(day, hours) in days {
            let mut usage = Usage::default();
            usage.hold(
                &Resources::from_iter([("cpu", Amount::whole(1))]),
                hours * 3600,
            );
            record
                .exact
                .insert(Date::constant(2027, 6, day).to_string(), usage.exact());
        }
        let mut tally = Tally::default();
        tally.add(&record, now);
        tally.weekly_rate("cpu", began.parse().unwrap(), now)
    }

    #[test]
    fn the_rate_is_that_of_seven_days_or_of_the_time_since_the_first_use() {
        let long_ago = "2027-01-01T00:00:00Z";
        assert_eq!(rate(long_ago, &[(3, 999), (4, 100), (10, 56)]), 1.0);
        assert_eq!(rate(long_ago, &[(9, 48), (10, 24)]), 2.0);
        assert_eq!(rate(long_ago, &[(3, 999)]), 0.0);
        let an_hour_ago = "2027-06-10T11:00:00Z";
        assert_eq!(rate(an_hour_ago, &[(10, 4)]), 4.0);
        // Hours go by name, and so can be older than the namespace.
        assert_eq!(rate(an_hour_ago, &[(9, 48), (10, 24)]), 2.0);
    }
}
