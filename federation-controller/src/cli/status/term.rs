//! How far a loan has run: its terms, and any notice.

use std::collections::BTreeMap;

use k8s_openapi::jiff::civil::Date;
use k8s_openapi::jiff::{SignedDuration, Span, Timestamp};
use serde::Serialize;

use crate::api::GroupUsageStatus;
use crate::api::ResourceList;
use crate::api::names::annotation;
use crate::lending::term::ParsedTerm;
use crate::lending::{Booking, notice};
use crate::meter::rules::Usage;
use crate::plan::calendar::{day_of, midnight};
use crate::plan::observed::{Level, Namespace, TermEntry};

/// A namespace's loan. All but the hours come from its annotations, which every kind of caller can read.
#[derive(Default, Serialize)]
pub struct Loan {
    /// `None` where no term applies.
    pub term: Option<TermReport>,
    /// `None` unless hardware is held for its dates.
    pub booking: Option<Booking>,
    /// The raise that waits for room in the budget.
    pub waiting: Option<ResourceList>,
    pub notices: Vec<NoticeReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TermReport {
    /// That of the condition `InTerm`.
    pub reason: String,
    pub message: String,
    /// When the hours were read.
    pub as_of: Timestamp,
    pub limits: Vec<Limit>,
}

/// One of the terms that bind a namespace.
#[derive(Serialize)]
pub struct Limit {
    pub of: Level,
    /// These two are as they were written.
    pub from: Option<String>,
    pub until: Option<String>,
    /// The first instant outside the term.
    pub end: Option<Timestamp>,
    pub hours: BTreeMap<String, Allowance>,
    #[serde(skip)]
    tally: Tally,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub allowed: f64,
    /// `None` if use is not metered.
    pub left: Option<f64>,
    /// At this week's rate. `None` without any use this week, or without the right to read the records.
    pub runs_out: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct NoticeReport {
    pub resource: String,
    pub since: Timestamp,
    pub deadline: Timestamp,
    /// Whether it is for the end of the term, which another booking follows.
    pub early: bool,
}

/// What the records say of one term.
#[derive(Default)]
struct Tally {
    count_from: Option<Timestamp>,
    total: Usage,
    this_week: Usage,
    first_day: Option<Date>,
}

impl Loan {
    pub fn of(namespace: &Namespace) -> Self {
        let term = namespace.term().map(|record| TermReport {
            reason: record.reason,
            message: record.message,
            as_of: record.as_of,
            limits: record.terms.iter().map(Limit::of).collect(),
        });
        let notices = namespace.notices();
        let early = notice::are_early(&notices, namespace, Timestamp::now());
        let notices = notices.into_iter().map(|(resource, notice)| NoticeReport {
            resource,
            since: notice.latest.since,
            deadline: notice.first_deadline(),
            early,
        });
        let booking = namespace.booking().filter(Booking::is_booked);
        Self {
            term,
            booking,
            waiting: namespace.resources(annotation::WAITING).map(Into::into),
            notices: notices.collect(),
        }
    }

    /// For a group that is shown under its federation.
    pub fn without_federations_term(mut self) -> Self {
        if let Some(term) = &mut self.term {
            term.limits.retain(|limit| limit.of != Level::Cluster);
        }
        self.term.take_if(|term| term.limits.is_empty());
        self
    }

    pub fn has_metered_hours(&self) -> bool {
        let limits = self.term.iter().flat_map(|term| &term.limits);
        limits
            .flat_map(|limit| limit.hours.values())
            .any(|allowance| allowance.left.is_some())
    }

    pub fn count(&mut self, record: &GroupUsageStatus, now: Timestamp) {
        self.term
            .iter_mut()
            .flat_map(|term| &mut term.limits)
            .for_each(|limit| limit.tally.add(record, now));
    }

    /// Puts what was counted in place of the annotation's hours, which can be an hour old.
    pub fn finish_counting(&mut self, now: Timestamp) {
        let Some(term) = &mut self.term else { return };
        term.as_of = now;
        for Limit { hours, tally, .. } in &mut term.limits {
            for (resource, allowance) in hours
                .iter_mut()
                .filter(|(_, allowance)| allowance.left.is_some())
            {
                let mut left = hours_left(allowance.allowed, tally.total.hours().get(resource));
                // Only the controller knows the part of a day that follows a time.
                if tally
                    .count_from
                    .is_some_and(|from| from != midnight(day_of(from)))
                {
                    left = allowance.left.map_or(left, |known| known.min(left));
                }
                (allowance.left, allowance.runs_out) =
                    (Some(left), tally.runs_out(resource, left, now));
            }
        }
    }
}

impl Limit {
    fn of(entry: &TermEntry) -> Self {
        let limits = ParsedTerm::of(&entry.term);
        let allowance = |(resource, allowed): (String, f64)| {
            let left = entry
                .hours_used
                .as_ref()
                .map(|used| hours_left(allowed, used.get(&resource)));
            (
                resource,
                Allowance {
                    allowed,
                    left,
                    runs_out: None,
                },
            )
        };
        Self {
            of: entry.of,
            from: entry.term.from.clone(),
            until: entry.term.until.clone(),
            end: limits.dates.until,
            hours: limits.hours.into_iter().map(allowance).collect(),
            tally: Tally {
                count_from: limits.count_from,
                ..Tally::default()
            },
        }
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

    fn runs_out(&self, resource: &str, left: f64, now: Timestamp) -> Option<Timestamp> {
        let used = *self
            .this_week
            .hours()
            .get(resource)
            .filter(|_| left > 0.0)?;
        // Days before the first use would make a new group look slow.
        let since = midnight(week_start(now).max(self.first_day?));
        let seconds = now.duration_since(since).as_secs_f64() * left / used;
        Timestamp::from_second(
            now.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?)
                .ok()?
                .as_second(),
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Amount, Resources};

    /// When 100 hours run out, seen at noon on 10 June, after these hours on these days of June.
    fn runs_out(days: &[(i8, i64)]) -> Option<String> {
        let (now, mut record) = (
            "2027-06-10T12:00:00Z".parse().unwrap(),
            GroupUsageStatus::default(),
        );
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
        tally
            .runs_out("cpu", 100.0, now)
            .map(|time| time.to_string())
    }

    #[test]
    fn the_rate_is_that_of_seven_days_or_of_the_time_since_the_first_use() {
        assert_eq!(
            runs_out(&[(3, 999), (4, 40), (10, 25)]).unwrap(),
            "2027-06-20T12:00:00Z",
            "65 in 6.5 days"
        );
        assert_eq!(
            runs_out(&[(9, 100), (10, 50)]).unwrap(),
            "2027-06-11T12:00:00Z",
            "150 in 1.5 days"
        );
        assert_eq!(runs_out(&[(3, 999)]), None);
    }
}
