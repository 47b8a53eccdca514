//! Running sums over a federation's groups, so that no decision for one group visits the others.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::dates::Dates;
use super::schedule::Schedule;
use crate::api::Amount;

/// What one group counts for in one budgeted resource, or all groups together.
///
/// Until a decision shows on its namespace, the old record or the new one may end up in force. So what others
/// have to leave free goes by the larger of the two, and what the site takes back goes by the decision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// What others have to leave free, over time.
    pub promised: Schedule,
    /// How far the present charge is above `promised`, now and until a booking of the same group covers it.
    pub overuse: Schedule,
    /// What it may hold by each moment, if none of its pods goes.
    pub held: Schedule,
    /// Of the present: the quota, and the quota or the use if that is more.
    pub quota: Amount,
    pub charge: Amount,

    /// What is decided, over time.
    pub decided: Schedule,
    /// The same if it has windows, and otherwise nothing. Every fall of such a grant gets its notice ahead.
    pub windowed: Schedule,
    pub cut: CutFigures,
}

/// What a cut goes by. It is all about the present.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CutFigures {
    pub granted: Amount,
    /// What the caps leave of that.
    pub allowed: Amount,
    /// What no cut can take, as it is in use and no eviction frees it.
    pub unyielding: Amount,
    /// What is in use, and within the grant, and above the cap.
    pub at_stake: Amount,
    /// How many namespaces' use Kubernetes has yet to count.
    pub uncounted: i64,
}

#[derive(Debug, Default)]
pub struct Sum {
    pub all: Figures,
    /// By how much the decided grants with no windows rise at each time, and fall. In their sum one would hide the other.
    pub rises: BTreeMap<Timestamp, Amount>,
    pub falls: BTreeMap<Timestamp, Amount>,
}

impl Sum {
    /// Carries the change in one group's figures.
    pub fn replace(&mut self, old: &Figures, new: &Figures) {
        let all = &mut self.all;
        all.promised.add(&new.promised.minus(&old.promised));
        all.decided.add(&new.decided.minus(&old.decided));
        all.windowed.add(&new.windowed.minus(&old.windowed));
        all.overuse.add(&new.overuse.minus(&old.overuse));
        all.held.add(&new.held.minus(&old.held));
        all.cut.uncounted += new.cut.uncounted - old.cut.uncounted;
        for (sum, old, new) in [
            (&mut all.quota, old.quota, new.quota),
            (&mut all.charge, old.charge, new.charge),
            (&mut all.cut.granted, old.cut.granted, new.cut.granted),
            (&mut all.cut.allowed, old.cut.allowed, new.cut.allowed),
            (
                &mut all.cut.unyielding,
                old.cut.unyielding,
                new.cut.unyielding,
            ),
            (&mut all.cut.at_stake, old.cut.at_stake, new.cut.at_stake),
        ] {
            *sum = *sum - old + new;
        }
        self.count_steps(&old.decided.minus(&old.windowed), |sum, step| sum - step);
        self.count_steps(&new.decided.minus(&new.windowed), |sum, step| sum + step);
    }

    fn count_steps(&mut self, schedule: &Schedule, count: impl Fn(Amount, Amount) -> Amount) {
        for (time, after) in schedule.steps().skip(1) {
            let before = schedule.just_before(time);
            let (steps, step) = if after > before {
                (&mut self.rises, after - before)
            } else {
                (&mut self.falls, before - after)
            };
            match count(steps.get(&time).copied().unwrap_or_default(), step) {
                Amount::ZERO => steps.remove(&time),
                sum => steps.insert(time, sum),
            };
        }
    }

    /// Whether a grant may rise above the budget, later than now and within a span.
    pub fn is_overbooked(&self, span: Dates, budget: Amount, now: Timestamp) -> bool {
        let decided = &self.all.decided;
        let starts = self.rises.range(span.start()..).map(|(&start, _)| start);
        let mut starts = starts.take_while(|&start| start < span.end());
        starts.any(|start| start > now && decided.at(start) > budget)
            || (self.all.windowed != Schedule::default() && decided.only(span).peak() > budget)
    }

    /// Whether the grants that end at this time are needed by bookings which start before a notice from then would end.
    /// If so, their notice has to be given early.
    pub fn is_handed_over(&self, end: Timestamp, budget: Amount, notice: Duration) -> bool {
        let later = end.checked_add(notice).unwrap_or(Timestamp::MAX);
        let rises = self.rises.range(end..later).map(|(_, &rise)| rise);
        let windowed = &self.all.windowed;
        let opened = windowed.only(Dates::between(end, later)).peak() - windowed.just_before(end);
        let booked = rises.fold(opened, |sum, rise| sum + rise);
        let held = self.all.promised.just_before(end) + self.all.overuse.just_before(end);
        later > end && booked > Amount::ZERO && held + booked > budget
    }
}
