//! An amount that goes by the day of the week and the time of day, and is the same in every week.

use k8s_openapi::jiff::civil::DateTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::Amount;
use crate::plan::zone::Zone;

/// Minutes, counted from the start of Monday.
pub type Minute = i64;
pub const DAY: Minute = 24 * 60;
pub const WEEK: Minute = 7 * DAY;

/// Two weeks are combined minute by minute, whatever the date. So what collides in one week collides in all.
#[derive(Clone, Debug, PartialEq)]
pub struct Week {
    pub zone: Zone,
    /// The amount from each minute on. The first is at minute 0, and each differs from the one before.
    steps: Vec<(Minute, Amount)>,
}

impl Week {
    /// `minutes` must have all those at which the amount changes.
    pub fn new(
        zone: &Zone,
        minutes: impl IntoIterator<Item = Minute>,
        amount: impl Fn(Minute) -> Amount,
    ) -> Self {
        let mut minutes: Vec<_> = minutes.into_iter().chain([0]).collect();
        minutes.sort();
        minutes.dedup();
        let mut steps: Vec<_> = minutes.into_iter().map(|it| (it, amount(it))).collect();
        steps.dedup_by_key(|(_, amount)| *amount);
        Self {
            zone: zone.clone(),
            steps,
        }
    }

    pub fn minutes(&self) -> impl Iterator<Item = Minute> {
        self.steps.iter().map(|&(minute, _)| minute)
    }

    pub fn amounts(&self) -> impl Iterator<Item = Amount> {
        self.steps.iter().map(|&(_, amount)| amount)
    }

    pub fn at_minute(&self, minute: Minute) -> Amount {
        self.steps[self.place(minute)].1
    }

    pub fn at(&self, time: Timestamp) -> Amount {
        self.at_minute(minute_of(self.zone.clock(time)))
    }

    fn place(&self, minute: Minute) -> usize {
        self.steps.partition_point(|&(start, _)| start <= minute) - 1
    }

    /// Each amount with the time from which it holds, from the start on and without end.
    pub fn unroll(&self, start: Timestamp) -> impl Iterator<Item = (Timestamp, Amount)> {
        let clock = self.zone.clock(start);
        let midnight = DateTime::from(clock.date());
        let today = minute_of(midnight);
        let step = move |index: usize| {
            let (minute, amount) = self.steps[index % self.steps.len()];
            let weeks = (index / self.steps.len()) as Minute;
            let later = SignedDuration::from_mins(weeks * WEEK + minute - today);
            let time = self.zone.instant(midnight.saturating_add(later));
            (time.max(start), amount)
        };
        // Daylight saving can skip a step.
        (self.place(minute_of(clock))..).filter_map(move |index| {
            let (time, amount) = step(index);
            (time < step(index + 1).0 || time == Timestamp::MAX).then_some((time, amount))
        })
    }
}

fn minute_of(clock: DateTime) -> Minute {
    let day = Minute::from(clock.weekday().to_monday_zero_offset());
    day * DAY + Minute::from(clock.hour()) * 60 + Minute::from(clock.minute())
}
