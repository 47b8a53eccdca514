//! The days and months of the records, which are those of UTC.

use std::fmt;
use std::str::FromStr;

use k8s_openapi::jiff::civil::Date;
use k8s_openapi::jiff::tz::Offset;
use k8s_openapi::jiff::{Span, Timestamp};

pub fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// The time of a count of seconds since 1970.
pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
}

/// The start of a day.
pub fn midnight(day: Date) -> Timestamp {
    Offset::UTC
        .to_timestamp(day.into())
        .unwrap_or(Timestamp::MAX)
}

/// Written as `2027-01`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Month(Date);

impl Month {
    pub fn of(time: Timestamp) -> Self {
        Self(day_of(time).first_of_month())
    }

    /// The first of the period that it is in, if the year is divided into periods of so many months.
    pub fn first_of(self, months: i32) -> Self {
        self.plus(-(i32::from(self.0.month() - 1) % months))
    }

    pub fn plus(self, months: i32) -> Self {
        Self(self.0.saturating_add(Span::new().months(months)))
    }

    pub fn days(self) -> impl Iterator<Item = Date> {
        self.0
            .series(Span::new().days(1))
            .take(self.0.days_in_month() as usize)
    }

    pub fn start(self) -> Timestamp {
        midnight(self.0)
    }

    /// The first instant of the next.
    pub fn end(self) -> Timestamp {
        self.plus(1).start()
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}-{:02}", self.0.year(), self.0.month())
    }
}

impl FromStr for Month {
    type Err = k8s_openapi::jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        format!("{text}-01").parse().map(Self)
    }
}
