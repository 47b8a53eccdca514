//! The windows, closures, days and renewals of one term, as a story writes them.

use anyhow::{Context, Result};
use k8s_openapi::jiff::civil::Date;

use super::line::{Line, number};
use crate::api::{Renewal, Term, Window};

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timetable {
    pub first_day: Option<Date>,
    pub last_day: Option<Date>,
    pub open: [Option<Slot>; 2],
    pub closed: [Option<Slot>; 2],
    /// The months of a period.
    pub renews: Option<i64>,
}

/// One window, such as `Mon+Tue/18:00-08:00/2030-03-04..2030-03-12/gpu`. Any of the four parts can be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slot {
    /// From Monday on.
    pub days: Option<[bool; 7]>,
    /// In minutes of the day.
    pub times: Option<(i64, i64)>,
    pub dates: Option<(Date, Date)>,
    pub is_for_gpu: bool,
}

impl Timetable {
    /// Says whether the term still starts before it ends.
    pub fn edit(&mut self, line: &mut Line<'_>) -> Result<bool> {
        line.set("first", &mut self.first_day, |text| Ok(text.parse()?))?;
        line.set("last", &mut self.last_day, |text| Ok(text.parse()?))?;
        line.set("renew", &mut self.renews, number)?;
        self.open = line.get("open", slots)?.unwrap_or(self.open);
        self.closed = line.get("closed", slots)?.unwrap_or(self.closed);
        Ok(self.last_day.is_none() || self.first_day <= self.last_day)
    }

    pub fn add_to(self, term: Term) -> Term {
        let windows = |slots: [Option<Slot>; 2]| {
            slots[0].map(|_| slots.into_iter().flatten().map(Slot::window).collect())
        };
        Term {
            from: self.first_day.map(|day| day.to_string()).or(term.from),
            until: self.last_day.map(|day| day.to_string()).or(term.until),
            open: windows(self.open),
            closed: windows(self.closed),
            renew: self.renews.map(|months| match months {
                1 => Renewal::Monthly,
                3 => Renewal::Quarterly,
                _ => Renewal::Yearly,
            }),
            ..term
        }
    }
}

impl Slot {
    fn window(self) -> Window {
        let clock = |minutes: i64| format!("{}:{:02}", minutes / 60, minutes % 60);
        let names = |days: [bool; 7]| {
            (0..7)
                .filter(|&day| days[day])
                .map(|day| DAYS[day].into())
                .collect()
        };
        Window {
            from: self.dates.map(|(first, _)| first.to_string()),
            until: self.dates.map(|(_, last)| last.to_string()),
            days: self.days.map(names),
            start: self.times.map(|(start, _)| clock(start)),
            end: self.times.map(|(_, end)| clock(end)),
            resources: self.is_for_gpu.then(|| vec!["nvidia.com/gpu".into()]),
            reason: None,
        }
    }
}

/// One or two with a comma between them, or `none`.
fn slots(text: &str) -> Result<[Option<Slot>; 2]> {
    let mut each = text.split(',').filter(|_| text != "none").map(slot);
    Ok([each.next().transpose()?, each.next().transpose()?])
}

fn slot(text: &str) -> Result<Slot> {
    let minutes = |text: &str| -> Result<i64> {
        let (hour, minute) = text.split_once(':').context("a time is as in 18:00")?;
        Ok(number(hour)? * 60 + number(minute)?)
    };
    let mut slot = Slot::default();
    for part in text.split('/').filter(|part| !part.is_empty()) {
        if part == "gpu" {
            slot.is_for_gpu = true;
        } else if let Some((first, last)) = part.split_once("..") {
            slot.dates = Some((first.parse()?, last.parse()?));
        } else if let Some((start, end)) = part.split_once('-') {
            slot.times = Some((minutes(start)?, minutes(end)?));
        } else {
            slot.days = Some(DAYS.map(|day| part.split('+').any(|it| it == day)));
        }
    }
    Ok(slot)
}
