//! An amount of one resource, as a step function of time.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::Amount;
use crate::plan::calendar::{as_from, as_until};

/// From one instant up to another. Either end can be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dates {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Dates {
    pub const ALWAYS: Self = Self {
        from: None,
        until: None,
    };

    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self {
            from: Some(start).filter(|&start| start > Timestamp::MIN),
            until: Some(end).filter(|&end| end < Timestamp::MAX),
        }
    }

    pub fn since(start: Timestamp) -> Self {
        Self::between(start, Timestamp::MAX)
    }

    pub fn start(self) -> Timestamp {
        self.from.unwrap_or(Timestamp::MIN)
    }

    pub fn end(self) -> Timestamp {
        self.until.unwrap_or(Timestamp::MAX)
    }

    pub fn is_empty(self) -> bool {
        self.start() >= self.end()
    }

    pub fn contains(self, time: Timestamp) -> bool {
        (self.start()..self.end()).contains(&time)
    }

    pub fn covers(self, other: Self) -> bool {
        self.within(other) == other
    }

    /// As in " from 2035-02-01 until 2035-02-03". It is empty if there are no dates.
    pub fn spelt(self) -> String {
        let from = self.from.map(|from| format!(" from {}", as_from(from)));
        let until = self
            .until
            .map(|until| format!(" until {}", as_until(until)));
        from.into_iter().chain(until).collect()
    }

    /// The time that is in both.
    pub fn within(self, other: Self) -> Self {
        Self::between(self.start().max(other.start()), self.end().min(other.end()))
    }
}

/// Two schedules are always combined moment by moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// The amount before the first change.
    first: Amount,
    /// The amount from each time on. It always differs from the one before.
    changes: BTreeMap<Timestamp, Amount>,
}

impl Schedule {
    pub fn constant(amount: Amount) -> Self {
        Self {
            first: amount,
            changes: BTreeMap::new(),
        }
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
        let mut schedule = Self::default();
        for (time, amount) in steps {
            if time == Timestamp::MIN {
                schedule.first = amount;
            } else if amount != schedule.at(time) {
                schedule.changes.insert(time, amount);
            }
        }
        schedule
    }

    pub fn at(&self, time: Timestamp) -> Amount {
        let last = self.changes.range(..=time).next_back();
        last.map_or(self.first, |(_, &amount)| amount)
    }

    pub fn just_before(&self, time: Timestamp) -> Amount {
        let last = self.changes.range(..time).next_back();
        last.map_or(self.first, |(_, &amount)| amount)
    }

    pub fn next_change(&self, time: Timestamp) -> Option<Timestamp> {
        let (&next, _) = self.changes.range((Excluded(time), Unbounded)).next()?;
        Some(next)
    }

    pub fn is_constant(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn is_zero(&self) -> bool {
        self.is_constant() && self.first == Amount::ZERO
    }

    pub fn peak(&self) -> Amount {
        self.changes.values().copied().fold(self.first, Amount::max)
    }

    pub fn lowest(&self) -> Amount {
        self.changes.values().copied().fold(self.first, Amount::min)
    }

    /// Each amount with the time from which it holds. The first holds from the beginning of time.
    pub fn steps(&self) -> impl Iterator<Item = (Timestamp, Amount)> {
        let changes = self.changes.iter().map(|(&time, &amount)| (time, amount));
        [(Timestamp::MIN, self.first)].into_iter().chain(changes)
    }

    /// Each amount with the dates for which it holds.
    pub fn stretches(&self) -> impl Iterator<Item = (Dates, Amount)> {
        let ends = self.changes.keys().copied().chain([Timestamp::MAX]);
        self.steps()
            .zip(ends)
            .map(|((start, amount), end)| (Dates::between(start, end), amount))
    }

    /// From the first moment at which it is not zero to the last.
    pub fn span(&self) -> Option<Dates> {
        self.stretches()
            .filter(|&(_, amount)| amount != Amount::ZERO)
            .map(|(dates, _)| dates)
            .reduce(|first, last| Dates::between(first.start(), last.end()))
    }

    /// The same between the dates, with no change outside them. It costs nothing for those other changes.
    pub fn only(&self, dates: Dates) -> Self {
        let later = self.changes.range((Excluded(dates.start()), Unbounded));
        Self {
            first: self.at(dates.start()),
            changes: later
                .take_while(|&(&time, _)| time < dates.end())
                .map(|(&time, &amount)| (time, amount))
                .collect(),
        }
    }

    /// With the past forgotten.
    pub fn since(&self, now: Timestamp) -> Self {
        self.only(Dates::since(now))
    }

    /// At each moment, the most that it has been so far.
    pub fn never_falling(&self) -> Self {
        let mut most = self.first;
        Self::of_steps(self.steps().map(|(time, amount)| {
            most = most.max(amount);
            (time, most)
        }))
    }

    pub fn combine(&self, other: &Self, rule: impl Fn(Amount, Amount) -> Amount) -> Self {
        let mut times: Vec<_> = self
            .steps()
            .chain(other.steps())
            .map(|(time, _)| time)
            .collect();
        times.sort();
        times.dedup();
        let step = |time| (time, rule(self.at(time), other.at(time)));
        Self::of_steps(times.into_iter().map(step))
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
        for (dates, more) in other.stretches().filter(|&(_, more)| more != Amount::ZERO) {
            let ends = || dates.from.into_iter().chain(dates.until);
            for time in ends() {
                self.changes.insert(time, self.at(time));
            }
            if dates.from.is_none() {
                self.first = self.first + more;
            }
            for (_, amount) in self.changes.range_mut(dates.start()..dates.end()) {
                *amount = *amount + more;
            }
            for time in ends() {
                if self.at(time) == self.just_before(time) {
                    self.changes.remove(&time);
                }
            }
        }
    }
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
