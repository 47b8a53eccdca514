//! The days that a report covers, and how they are divided into rows.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Date;

use crate::plan::calendar::midnight;

/// Whole days of UTC, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub first: Date,
    pub last: Date,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Day,
    Month,
}

impl Step {
    pub fn label(self, day: Date) -> String {
        match self {
            Self::Day => day.to_string(),
            Self::Month => day.strftime("%Y-%m").to_string(),
        }
    }
}

impl Period {
    pub fn month_of(day: Date) -> Self {
        Self {
            first: day.first_of_month(),
            last: day.last_of_month(),
        }
    }

    pub fn between(first: Date, last: Date) -> Result<Self> {
        ensure!(first <= last, "--from {first} is after --to {last}");
        Ok(Self { first, last })
    }

    pub fn contains(self, day: Date) -> bool {
        (self.first..=self.last).contains(&day)
    }

    pub fn start(self) -> Timestamp {
        midnight(self.first)
    }

    /// The first instant after it.
    pub fn end(self) -> Timestamp {
        self.last.tomorrow().map_or(Timestamp::MAX, midnight)
    }

    /// The label of each of its days or months, in order.
    pub fn labels(self, step: Step) -> Vec<String> {
        let next = |day: &Date| match step {
            Step::Day => day.tomorrow().ok(),
            Step::Month => day.last_of_month().tomorrow().ok(),
        };
        let days =
            std::iter::successors(Some(self.first), next).take_while(|day| *day <= self.last);
        days.map(|day| step.label(day)).collect()
    }

    /// As ISO 8601 writes a month, or any other interval.
    pub fn label(self) -> String {
        if self.is_one_month() {
            Step::Month.label(self.first)
        } else {
            format!("{}/{}", self.first, self.last)
        }
    }

    pub fn in_words(self) -> String {
        if self.is_one_month() {
            self.first.strftime("%B %Y").to_string()
        } else {
            [self.first, self.last]
                .map(|day| day.strftime("%-d %B %Y").to_string())
                .join(" to ")
        }
    }

    fn is_one_month(self) -> bool {
        self == Self::month_of(self.first)
    }
}

pub fn parse_day(text: &str) -> Result<Date, &'static str> {
    // The parser also takes a time, and would drop it and its offset without a word.
    let day = text
        .parse::<Date>()
        .ok()
        .filter(|day| day.to_string() == text && day.year() > 0);
    day.ok_or("write a day of the calendar as YYYY-MM-DD, such as 2027-06-30")
}

pub fn parse_month(text: &str) -> Result<Period, &'static str> {
    parse_day(&format!("{text}-01"))
        .map(Period::month_of)
        .map_err(|_| "write a month as YYYY-MM, such as 2027-06")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_iso_days_and_months_are_taken() {
        for text in [
            "30/06/2027",
            "2027-6-30",
            "2027-02-29",
            "20270630",
            "2027-06-30T23:00-05:00",
            "2027-06",
            "",
        ] {
            assert!(
                parse_day(text).unwrap_err().contains("YYYY-MM-DD"),
                "{text}"
            );
        }
        for text in ["June", "2027-13", "2027-6", "2027-06-01"] {
            assert!(
                parse_month(text).unwrap_err().contains("YYYY-MM,"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_period_has_both_its_ends_and_every_month_that_it_touches() {
        let period = Period::between(
            parse_day("2027-12-31").unwrap(),
            parse_day("2028-03-01").unwrap(),
        )
        .unwrap();
        assert_eq!(
            period.labels(Step::Month),
            ["2027-12", "2028-01", "2028-02", "2028-03"]
        );
        assert_eq!(period.labels(Step::Day).len(), 1 + 31 + 29 + 1);
        assert_eq!(period.end().to_string(), "2028-03-02T00:00:00Z");
        assert_eq!(
            [period.label(), parse_month("2028-02").unwrap().label()],
            ["2027-12-31/2028-03-01", "2028-02"]
        );
        assert_eq!(parse_month("9999-12").unwrap().end(), Timestamp::MAX);
    }
}
