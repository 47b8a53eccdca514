//! Reads one window: the moments that are in it, and the resources that it is about.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Time;

use super::dates::Dates;
use super::schedule::Schedule;
use super::week::{DAY, Minute, WEEK, Week};
use crate::api::{Amount, ResourceClass, ResourceName, Window};
use crate::plan::finding::quoted;
use crate::plan::rules::resource_list;
use crate::plan::zone::Zone;

/// A window that names no resource goes by this name. It is about pods, and so about all that they request.
pub const ALL: &str = "pods";
/// What a window's schedule has while it is in force. At other times it has zero.
pub const INSIDE: Amount = Amount::from_thousandths(1);

const DAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

#[derive(Clone, Debug, PartialEq)]
pub struct ParsedWindow {
    /// By their names in a quota, or [`ALL`].
    pub resources: BTreeSet<String>,
    pub times: Schedule,
    pub reason: Option<String>,
}

impl ParsedWindow {
    /// The error goes on from a name for the window, as in "open[0] is empty".
    pub fn of(window: &Window, zone: &Zone) -> Result<Self, String> {
        let Window {
            from,
            until,
            days,
            start,
            end,
            ..
        } = window;
        if [from, until, start, end].iter().all(|it| it.is_none()) && days.is_none() {
            return Err("is empty; give it some of from, until, days, start and end".into());
        }
        let date =
            |text: &Option<String>, read: fn(&Zone, &str) -> Option<Timestamp>, unset| match text {
                None => Ok(unset),
                Some(text) => read(zone, text).ok_or_else(|| {
                    format!("has {}, which is no day such as 2027-06-30", quoted(text))
                }),
            };
        let dates = Dates::between(
            date(from, Zone::start, Timestamp::MIN)?,
            date(until, Zone::end, Timestamp::MAX)?,
        );
        let times = Schedule::during(dates, INSIDE, Amount::ZERO)
            .min(&Schedule::weekly(week(window, zone)?));
        if times.is_zero() {
            return Err("is empty, since no moment meets all that it sets".into());
        }
        let named = window.resources.iter().flatten();
        let mut resources: BTreeSet<_> =
            named.map(|name| resource(name)).collect::<Result<_, _>>()?;
        if resources.is_empty() {
            resources.insert(ALL.into());
        }
        Ok(Self {
            resources,
            times,
            reason: window.reason.clone().filter(|reason| !reason.is_empty()),
        })
    }

    pub fn is_about(&self, resource: &str) -> bool {
        self.resources.contains(resource) || self.resources.contains(ALL)
    }

    pub fn contains(&self, time: Timestamp) -> bool {
        self.times.at(time) == INSIDE
    }
}

fn week(window: &Window, zone: &Zone) -> Result<Week, String> {
    let start = window.start.as_deref().map_or(Ok(0), time_of_day)?;
    let end = window.end.as_deref().map_or(Ok(DAY), time_of_day)?;
    let length = if end > start {
        end - start
    } else {
        end + DAY - start
    };
    let mut days = Vec::from_iter((0..7).filter(|_| window.days.is_none()));
    for text in window.days.iter().flatten() {
        days.extend(weekdays(text)?);
    }
    let starts = || days.iter().map(|day| day * DAY + start);
    let changes = starts().flat_map(|start| [start % WEEK, (start + length) % WEEK]);
    Ok(Week::new(zone, changes, |minute| {
        let is_inside = starts().any(|start| (minute - start).rem_euclid(WEEK) < length);
        if is_inside { INSIDE } else { Amount::ZERO }
    }))
}

fn time_of_day(text: &str) -> Result<Minute, String> {
    if ["24:00", "24:00:00"].contains(&text) {
        return Ok(DAY);
    }
    let time = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:00", text));
    let time = time.map_err(|_| {
        format!(
            "has {}, which is no time of day such as 18:00",
            quoted(text)
        )
    })?;
    Ok(Minute::from(time.hour()) * 60 + Minute::from(time.minute()))
}

/// One day, or a range such as `Fri-Mon`. Monday is 0.
fn weekdays(text: &str) -> Result<impl Iterator<Item = Minute>, String> {
    let day = |name: &str| {
        let name = name.to_ascii_lowercase();
        let place = DAYS
            .iter()
            .position(|day| name.len() >= 3 && day.starts_with(&name));
        let place = place.ok_or_else(|| {
            format!(
                "has {}, which is no day of the week such as Mon",
                quoted(text)
            )
        })?;
        Ok::<_, String>(place as Minute)
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = day(first)?;
    let more = (day(last)? - first).rem_euclid(7);
    Ok((first..=first + more).map(|day| day % 7))
}

fn resource(written: &str) -> Result<String, String> {
    let name = ResourceName::of(written);
    match resource_list::metered_name(written) {
        Some(name) => Ok(ResourceName::of(&name).in_quota()),
        None if written == ALL => Ok(ALL.into()),
        None if name.class() == ResourceClass::OtherNodeBytes
            && resource_list::is_known(written) =>
        {
            Ok(name.in_quota())
        }
        None => Err(format!(
            "names {}, which pods cannot request; use cpu, memory or a name such as nvidia.com/gpu",
            quoted(written)
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(window: Value) -> Result<ParsedWindow, String> {
        ParsedWindow::of(&serde_json::from_value(window).unwrap(), &Zone::default())
    }

    #[test]
    fn days_and_times_are_taken_as_people_type_them() {
        let clean = read(
            json!({"days": ["Fri", "Sat", "Sun", "Mon"], "start": "08:00", "resources": ["cpu"]}),
        );
        assert!(clean.is_ok());
        for typed in [
            json!({"days": ["friday", "SAT", "sun", "Monday"], "start": "8:00", "end": "24:00", "resources": ["requests.cpu"]}),
            json!({"days": ["Fri-Mon"], "start": "08:00:00", "end": "0:00", "resources": ["cpu", "cpu"]}),
        ] {
            assert_eq!(read(typed), clean);
        }
    }

    #[test]
    fn an_end_that_is_not_after_the_start_is_on_the_next_day() {
        let window =
            read(json!({"days": ["Sat", "Sun"], "start": "08:00", "end": "08:00"})).unwrap();
        let next = |time: &str| {
            window
                .times
                .next_change(time.parse().unwrap())
                .unwrap()
                .to_string()
        };
        assert_eq!(next("2027-03-02T00:00:00Z"), "2027-03-06T08:00:00Z");
        assert_eq!(next("2027-03-06T08:00:00Z"), "2027-03-08T08:00:00Z");
    }

    #[test]
    fn a_mistake_is_named() {
        for (window, named) in [
            (json!({}), "is empty"),
            (json!({"resources": ["cpu"]}), "is empty"),
            (json!({"days": []}), "is empty"),
            (
                json!({"from": "2027-03-02", "until": "2027-03-01"}),
                "is empty",
            ),
            (
                json!({"from": "2027-03-02", "until": "2027-03-02", "days": ["Wed"]}),
                "is empty",
            ),
            (json!({"from": "2027-02-30"}), "2027-02-30"),
            (json!({"days": ["T"]}), "no day of the week"),
            (json!({"start": "25:00"}), "25:00"),
            (json!({"end": "8:60"}), "8:60"),
            (
                json!({"start": "8:00", "resources": ["gpu"]}),
                "pods cannot request",
            ),
            (
                json!({"start": "8:00", "resources": ["requests.storage"]}),
                "requests.storage",
            ),
        ] {
            let mistake = read(window).unwrap_err();
            assert!(mistake.contains(named), "{mistake}");
        }
    }
}
