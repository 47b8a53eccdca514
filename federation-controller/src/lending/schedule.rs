//! An amount of one resource, as a step function of time.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::dates::Dates;
use super::week::Week;
use crate::api::Amount;
use crate::plan::zone::Zone;

/// Any stretch this long has a whole week in it that daylight saving leaves alone. So nothing looks further into one.
pub const EVERY_MINUTE: SignedDuration = SignedDuration::from_hours(15 * 24);

/// Dated stretches, each constant or a weekly pattern. Two schedules are always combined moment by moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// What holds before the first change.
    first: Level,
    /// What holds from each time on. It always differs from the one before.
    changes: BTreeMap<Timestamp, Level>,
}

#[derive(Clone, Debug, PartialEq)]
enum Level {
    Flat(Amount),
    /// It has more than one amount.
    Weekly(Arc<Week>),
}

impl Default for Level {
    fn default() -> Self {
        Self::Flat(Amount::ZERO)
    }
}

impl Level {
    fn of(week: Week) -> Self {
        if week.amounts().nth(1).is_some() {
            Self::Weekly(week.into())
        } else {
            Self::Flat(week.at_minute(0))
        }
    }

    fn at(&self, time: Timestamp) -> Amount {
        match self {
            Self::Flat(amount) => *amount,
            Self::Weekly(week) => week.at(time),
        }
    }

    fn combine(&self, other: &Self, rule: &impl Fn(Amount, Amount) -> Amount) -> Self {
        Self::of(match (self, other) {
            (&Self::Flat(own), &Self::Flat(others)) => return Self::Flat(rule(own, others)),
            (Self::Weekly(own), &Self::Flat(others)) => Week::new(&own.zone, own.minutes(), |it| {
                rule(own.at_minute(it), others)
            }),
            (&Self::Flat(own), Self::Weekly(others)) => {
                Week::new(&others.zone, others.minutes(), |it| {
                    rule(own, others.at_minute(it))
                })
            }
            (Self::Weekly(own), Self::Weekly(others)) => {
                let amount = |it| rule(own.at_minute(it), others.at_minute(it));
                Week::new(&own.zone, own.minutes().chain(others.minutes()), amount)
            }
        })
    }

    /// Its amounts between the dates, each with the time from which it holds.
    fn unroll(&self, dates: Dates) -> impl Iterator<Item = (Timestamp, Amount)> {
        let (flat, weekly) = match self {
            Self::Flat(amount) => (Some((dates.start(), *amount)), None),
            Self::Weekly(week) => (None, Some(week.unroll(dates.start()))),
        };
        let steps = flat.into_iter().chain(weekly.into_iter().flatten());
        steps.take_while(move |&(time, _)| time < dates.end())
    }

    /// The highest or the lowest of those amounts.
    fn extreme(&self, dates: Dates, choose: fn(Amount, Amount) -> Amount) -> Amount {
        let chosen = match self {
            Self::Flat(amount) => Some(*amount),
            Self::Weekly(week) if dates.length() >= EVERY_MINUTE => week.amounts().reduce(choose),
            Self::Weekly(_) => self.unroll(dates).map(|(_, it)| it).reduce(choose),
        };
        chosen.unwrap_or_default()
    }
}

impl Schedule {
    pub fn constant(amount: Amount) -> Self {
        Self::of_steps([(Timestamp::MIN, amount)])
    }

    pub fn weekly(week: Week) -> Self {
        Self::of_levels([(Timestamp::MIN, Level::of(week))])
    }

    /// One amount between the dates, and another at all other times.
    pub fn during(dates: Dates, inside: Amount, outside: Amount) -> Self {
        if dates.is_empty() {
            return Self::constant(outside);
        }
        let start = (dates.start(), inside);
        let end = dates.until.map(|until| (until, outside));
        Self::of_steps([(Timestamp::MIN, outside), start].into_iter().chain(end))
    }

    /// From the amounts that hold from each time on, in the order of time.
    pub fn of_steps(steps: impl IntoIterator<Item = (Timestamp, Amount)>) -> Self {
        Self::of_levels(steps.into_iter().map(|(time, it)| (time, Level::Flat(it))))
    }

    fn of_levels(levels: impl IntoIterator<Item = (Timestamp, Level)>) -> Self {
        let mut schedule = Self::default();
        for (time, level) in levels {
            if time == Timestamp::MIN {
                schedule.first = level;
            } else if level != *schedule.level(time) {
                schedule.changes.insert(time, level);
            }
        }
        schedule
    }

    fn level(&self, time: Timestamp) -> &Level {
        let last = self.changes.range(..=time).next_back();
        last.map_or(&self.first, |(_, level)| level)
    }

    /// What holds between the dates, stretch by stretch. It costs nothing for the changes outside them.
    fn levels(&self, dates: Dates) -> impl Iterator<Item = (Dates, &Level)> {
        let later = self.changes.range((Excluded(dates.start()), Unbounded));
        let later = later.take_while(move |&(&time, _)| time < dates.end());
        let ends = later.clone().map(|(&time, _)| time).chain([dates.end()]);
        let first = (dates.start(), self.level(dates.start()));
        let starts = [first]
            .into_iter()
            .chain(later.map(|(&time, it)| (time, it)));
        starts
            .zip(ends)
            .map(|((start, level), end)| (Dates::between(start, end), level))
    }

    pub fn at(&self, time: Timestamp) -> Amount {
        self.level(time).at(time)
    }

    pub fn just_before(&self, time: Timestamp) -> Amount {
        self.at(before(time))
    }

    pub fn next_change(&self, time: Timestamp) -> Option<Timestamp> {
        let present = self.at(time);
        let mut steps = self.unroll(Dates::since(time));
        Some(steps.find(|&(_, amount)| amount != present)?.0)
    }

    /// The stretches in which it is above zero, from the start on. There may be no last one.
    pub fn occurrences(&self, start: Timestamp) -> impl Iterator<Item = Dates> {
        let is_some = self.min(&Self::constant(Amount::from_thousandths(1)));
        let mut next = if is_some.at(start) > Amount::ZERO {
            Some(start)
        } else {
            is_some.next_change(start)
        };
        std::iter::from_fn(move || {
            let from = next?;
            let until = is_some.next_change(from);
            next = until.and_then(|until| is_some.next_change(until));
            Some(Dates::between(from, until.unwrap_or(Timestamp::MAX)))
        })
    }

    pub fn is_constant(&self) -> bool {
        self.peak() == self.lowest()
    }

    pub fn is_zero(&self) -> bool {
        self.span().is_none()
    }

    pub fn peak(&self) -> Amount {
        self.extreme(Amount::max)
    }

    pub fn lowest(&self) -> Amount {
        self.extreme(Amount::min)
    }

    fn extreme(&self, choose: fn(Amount, Amount) -> Amount) -> Amount {
        let levels = self.levels(Dates::ALWAYS);
        let each = levels.map(|(dates, level)| level.extreme(dates, choose));
        each.reduce(choose).unwrap_or_default()
    }

    fn unroll(&self, dates: Dates) -> impl Iterator<Item = (Timestamp, Amount)> {
        self.levels(dates)
            .flat_map(|(dates, level)| level.unroll(dates))
    }

    /// Each amount with the time from which it holds. The first holds from the beginning of time.
    ///
    /// A weekly pattern is one step, at its peak. [`Self::flattened`] spells it out.
    pub fn steps(&self) -> impl Iterator<Item = (Timestamp, Amount)> {
        self.stretches()
            .map(|(dates, amount)| (dates.start(), amount))
    }

    /// Likewise, with the dates for which each holds.
    pub fn stretches(&self) -> impl Iterator<Item = (Dates, Amount)> {
        self.levels(Dates::ALWAYS)
            .map(|(dates, level)| (dates, level.extreme(dates, Amount::max)))
    }

    /// From the start of the dates on, with no weekly pattern. Between them it is exact, and after them a pattern is at its peak.
    pub fn flattened(&self, dates: Dates) -> Self {
        let first = (Timestamp::MIN, self.at(dates.start()));
        let later = self.levels(Dates::since(dates.end()));
        let later = later.map(|(dates, level)| (dates.start(), level.extreme(dates, Amount::max)));
        Self::of_steps([first].into_iter().chain(self.unroll(dates)).chain(later))
    }

    /// From the first stretch in which it is not zero to the last.
    pub fn span(&self) -> Option<Dates> {
        let has_some = |&(dates, level): &(Dates, &Level)| {
            level.extreme(dates, Amount::max) != Amount::ZERO
                || level.extreme(dates, Amount::min) != Amount::ZERO
        };
        self.levels(Dates::ALWAYS)
            .filter(has_some)
            .map(|(dates, _)| dates)
            .reduce(|first, last| Dates::between(first.start(), last.end()))
    }

    /// The same between the dates, with no change outside them.
    pub fn only(&self, dates: Dates) -> Self {
        let first = (Timestamp::MIN, Level::Flat(self.at(dates.start())));
        let inside = self.levels(dates).filter(|(dates, _)| !dates.is_empty());
        let inside = inside.map(|(dates, level)| (dates.start(), level.clone()));
        let end = dates.until.filter(|_| !dates.is_empty());
        let last = end.map(|end| (end, Level::Flat(self.just_before(end))));
        Self::of_levels([first].into_iter().chain(inside).chain(last))
    }

    /// With the past forgotten.
    pub fn since(&self, now: Timestamp) -> Self {
        self.only(Dates::since(now))
    }

    /// With its weekly patterns on the clocks of this zone.
    pub fn in_zone(&self, zone: &Zone) -> Self {
        let mut moved = self.clone();
        for level in moved.changes.values_mut().chain([&mut moved.first]) {
            if let Level::Weekly(week) = level
                && week.zone != *zone
            {
                Arc::make_mut(week).zone = zone.clone();
            }
        }
        moved
    }

    /// At each moment, the most that it has been so far.
    pub fn never_falling(&self) -> Self {
        let mut most = self.at(Timestamp::MIN);
        let mut rises = vec![(Timestamp::MIN, most)];
        for (dates, level) in self.levels(Dates::ALWAYS) {
            let peak = level.extreme(dates, Amount::max);
            let mut steps = level.unroll(dates);
            while most < peak
                && let Some((time, amount)) = steps.next()
            {
                most = most.max(amount);
                rises.push((time, most));
            }
        }
        Self::of_steps(rises)
    }

    pub fn combine(&self, other: &Self, rule: impl Fn(Amount, Amount) -> Amount) -> Self {
        let changes = self.changes.keys().chain(other.changes.keys()).copied();
        let mut times: Vec<_> = [Timestamp::MIN].into_iter().chain(changes).collect();
        times.sort();
        times.dedup();
        let level = |time| (time, self.level(time).combine(other.level(time), &rule));
        Self::of_levels(times.into_iter().map(level))
    }

    pub fn min(&self, other: &Self) -> Self {
        self.combine(other, Amount::min)
    }

    pub fn max(&self, other: &Self) -> Self {
        self.combine(other, Amount::max)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.combine(other, |own, others| own - others)
    }

    /// Whether it is above the other at any moment from this one on.
    pub fn exceeds(&self, other: &Self, now: Timestamp) -> bool {
        self.minus(other).since(now).peak() > Amount::ZERO
    }

    /// Adds to a sum. Only its changes inside the other's span are visited.
    pub fn add(&mut self, other: &Self) {
        let plus = |own, more| own + more;
        let levels = other.levels(Dates::ALWAYS);
        for (dates, more) in levels.filter(|(_, more)| **more != Level::default()) {
            let ends = || dates.from.into_iter().chain(dates.until);
            for time in ends() {
                self.changes.insert(time, self.level(time).clone());
            }
            if dates.from.is_none() {
                self.first = self.first.combine(more, &plus);
            }
            for (_, level) in self.changes.range_mut(dates.start()..dates.end()) {
                *level = level.combine(more, &plus);
            }
            for time in ends() {
                if self.level(time) == self.level(before(time)) {
                    self.changes.remove(&time);
                }
            }
        }
    }
}

/// The last instant before this one.
pub fn before(time: Timestamp) -> Timestamp {
    time.checked_sub(SignedDuration::from_nanos(1))
        .unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::plan::calendar::at;

    const SECONDS: usize = 8;
    /// An amount for each second. The first has always held, and the last lasts for ever.
    type Plain = [u64; SECONDS];

    fn time(second: usize) -> Timestamp {
        match second {
            0 => Timestamp::MIN,
            SECONDS => Timestamp::MAX,
            _ => at(second as i64),
        }
    }

    fn schedule(plain: Plain) -> Schedule {
        Schedule::of_steps((0..SECONDS).map(|second| (time(second), Amount::whole(plain[second]))))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Schedules are compared whole, so this also shows that none keeps a change that changes nothing.
        #[test]
        fn a_schedule_does_what_a_plain_array_does(
            a in prop::array::uniform8(0..3u64),
            b in prop::array::uniform8(0..3u64),
            start in 0..SECONDS,
            end in 1..=SECONDS,
        ) {
            let own = schedule(a);
            let other = schedule(b);
            assert_eq!(own.at(time(start)), Amount::whole(a[start]));
            assert_eq!(own.just_before(time(end)), Amount::whole(a[end - 1]));
            let next = (start..SECONDS).find(|&it| a[it] != a[start]);
            assert_eq!(own.next_change(time(start)), next.map(time));
            assert_eq!(Some(own.peak()), a.into_iter().max().map(Amount::whole));
            assert_eq!(Some(own.lowest()), a.into_iter().min().map(Amount::whole));
            let first = a.iter().position(|&it| it > 0);
            let last = a.iter().rposition(|&it| it > 0);
            let span = |(first, last)| Dates::between(time(first), time(last + 1));
            assert_eq!(own.span(), first.zip(last).map(span));

            assert_eq!(own.min(&other), schedule(from_fn(|it| a[it].min(b[it]))));
            assert_eq!(own.max(&other), schedule(from_fn(|it| a[it].max(b[it]))));
            let most_so_far = |it| a[..=it].iter().copied().fold(0, u64::max);
            assert_eq!(own.never_falling(), schedule(from_fn(most_so_far)));
            let mut sum = own.clone();
            sum.add(&other);
            assert_eq!(sum, schedule(from_fn(|it| a[it] + b[it])));
            assert_eq!(sum.minus(&other), own);
            sum.add(&Schedule::default().minus(&own));
            assert_eq!(sum, other);

            let dates = Dates::between(time(start), time(end));
            let during = Schedule::during(dates, Amount::whole(2), Amount::whole(1));
            assert_eq!(during, schedule(from_fn(|it| 1 + u64::from(start <= it && it < end))));
            if start < end {
                assert_eq!(own.only(dates), schedule(from_fn(|it| a[it.clamp(start, end - 1)])));
            }
        }
    }
}
