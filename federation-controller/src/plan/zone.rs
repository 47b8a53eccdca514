//! A site's time zone, in which its terms and windows are read and shown.

use k8s_openapi::jiff::civil::{Date, DateTime};
use k8s_openapi::jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use super::calendar::day_of;
use super::finding::{Finding, quoted};
use crate::api::{ClusterSpec, Reason};

#[derive(Clone, Debug, PartialEq)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Serialize for Zone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

impl Zone {
    /// It comes from the program's own data, so that the controller and the commands agree on every machine.
    pub fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Self::default());
        }
        let zone = TimeZoneDatabase::bundled().get(name).ok()?;
        (!zone.is_unknown()).then_some(Self(zone))
    }

    pub fn of(spec: &ClusterSpec) -> Result<Self, Finding> {
        let Some(name) = spec.time_zone.as_deref().filter(|name| !name.is_empty()) else {
            return Ok(Self::default());
        };
        Self::named(name).ok_or_else(|| {
            let message = format!(
                "The timeZone {} is unknown. The last good one holds, and no term gives anything new, until a site admin writes a name such as America/Chicago.",
                quoted(name)
            );
            Finding::new(Reason::InvalidQuota, message)
        })
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// Its name as it is stored. UTC is left out.
    pub fn stored(&self) -> Option<String> {
        (*self != Self::default()).then(|| self.name().into())
    }

    /// When clocks first show this time or a later one.
    ///
    /// So a time that daylight saving skips is the moment of the change, and one that it repeats is its first occurrence.
    pub fn instant(&self, clock: DateTime) -> Timestamp {
        let ambiguous = self.0.to_ambiguous_timestamp(clock);
        let is_skipped = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
        match ambiguous.earlier() {
            Ok(before) if is_skipped => self.change_after(before),
            Ok(first) => first,
            Err(_) if clock.year() < 0 => Timestamp::MIN,
            Err(_) => Timestamp::MAX,
        }
    }

    /// The latest time that clocks have shown by this instant. It stands still while they repeat an hour.
    pub fn clock(&self, time: Timestamp) -> DateTime {
        let shown = self.0.to_datetime(time);
        let first = self.instant(shown);
        if first < time {
            let last_moment = self.change_after(first) - SignedDuration::from_nanos(1);
            self.0.to_datetime(last_moment)
        } else {
            shown
        }
    }

    fn change_after(&self, time: Timestamp) -> Timestamp {
        let change = self.0.following(time).next();
        change.map_or(Timestamp::MAX, |change| change.timestamp())
    }

    pub fn day_of(&self, time: Timestamp) -> Date {
        self.clock(time).date()
    }

    /// The start of a day.
    pub fn midnight(&self, day: Date) -> Timestamp {
        self.instant(day.into())
    }

    /// The start of the day that is so many days after this instant's.
    pub fn days_later(&self, time: Timestamp, days: i64) -> Timestamp {
        let later = SignedDuration::from_hours(24 * days);
        self.midnight(self.day_of(time).saturating_add(later))
    }

    pub fn is_midnight(&self, time: Timestamp) -> bool {
        time == self.midnight(self.day_of(time))
    }

    /// Reads a `from`: a day, or a time.
    pub fn start(&self, from: &str) -> Option<Timestamp> {
        let day = || from.parse().ok().map(|day| self.midnight(day));
        from.parse().ok().or_else(|| end_of_time(from)).or_else(day)
    }

    /// Reads an `until`, as the first instant after it.
    pub fn end(&self, until: &str) -> Option<Timestamp> {
        let through_day = || Some(self.midnight(until.parse::<Date>().ok()?.tomorrow().ok()?));
        let time = until.parse().ok().or_else(|| end_of_time(until));
        time.or_else(through_day)
    }

    /// A start as a term would have it: a day, or a time.
    pub fn as_from(&self, start: Timestamp) -> String {
        if self.is_midnight(start) {
            self.day_of(start).to_string()
        } else {
            self.as_time(start)
        }
    }

    /// Likewise an end, whose day is the last that is included.
    pub fn as_until(&self, end: Timestamp) -> String {
        match self.day_of(end).yesterday() {
            Ok(day) if self.is_midnight(end) => day.to_string(),
            _ => self.as_time(end),
        }
    }

    pub fn as_time(&self, time: Timestamp) -> String {
        if *self == Self::default() {
            time.to_string()
        } else {
            time.display_with_offset(self.0.to_offset(time)).to_string()
        }
    }

    /// As in "Tue 2027-03-02 08:00 CST".
    pub fn spell(&self, time: Timestamp) -> String {
        self.format(time, "%a %F %R %Z")
    }

    pub fn format(&self, time: Timestamp, format: &str) -> String {
        time.to_zoned(self.0.clone()).strftime(format).to_string()
    }
}

/// Programs write the last moments of 9999 for "never". Those lie beyond what a `Timestamp` can hold.
fn end_of_time(time: &str) -> Option<Timestamp> {
    let day: Date = time.get(..10)?.parse().ok()?;
    (day >= day_of(Timestamp::MAX)).then_some(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instant(zone: &str, clock: &str) -> String {
        let zone = Zone::named(zone).unwrap();
        zone.instant(clock.parse().unwrap()).to_string()
    }

    #[test]
    fn a_skipped_time_is_the_change_and_a_repeated_one_its_first_occurrence() {
        let chicago = |clock| instant("America/Chicago", clock);
        assert_eq!(chicago("2024-03-10T02:30"), "2024-03-10T08:00:00Z");
        assert_eq!(chicago("2024-11-03T01:30"), "2024-11-03T06:30:00Z");
        assert_eq!(chicago("2024-11-03T02:00"), "2024-11-03T08:00:00Z");
    }

    #[test]
    fn a_day_with_no_midnight_starts_at_the_change_and_is_shown_as_a_day() {
        let havana = Zone::named("america/havana").unwrap();
        let start = havana.start("2024-03-10").unwrap();
        assert_eq!(start.to_string(), "2024-03-10T05:00:00Z");
        assert_eq!(havana.as_from(start), "2024-03-10");
        assert_eq!(havana.as_until(start), "2024-03-09");
        let later = start + SignedDuration::from_mins(1);
        assert_eq!(havana.as_from(later), "2024-03-10T01:01:00-04:00");
        assert_eq!(havana.end("9999-12-31"), Some(Timestamp::MAX));
    }

    #[test]
    fn a_name_that_is_no_zone_is_not_read_as_utc() {
        for name in ["Chicago", "Etc/Unknown", "+01:00", "../UTC", "Local"] {
            assert_eq!(Zone::named(name), None, "{name}");
        }
    }
}
