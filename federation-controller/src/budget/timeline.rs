//! An amount as a function of time.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use crate::api::Amount;
use crate::plan::observed::Window;

/// By how much it changes at each time. One with no dates has a single change, at the beginning of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline(BTreeMap<Timestamp, Amount>);

impl Timeline {
    /// At each time, the largest of the amounts whose window has it.
    pub fn of(spans: &[(Window, Amount)]) -> Self {
        let mut times: Vec<_> = spans
            .iter()
            .flat_map(|(window, _)| [window.start(), window.end()])
            .collect();
        times.sort();
        let (mut line, mut before) = (Self::default(), Amount::ZERO);
        for time in times.into_iter().filter(|&time| time < Timestamp::MAX) {
            let open = spans.iter().filter(|(window, _)| window.contains(time));
            let level = open.map(|&(_, amount)| amount).max().unwrap_or_default();
            line.change(time, level - before);
            before = level;
        }
        line
    }

    pub fn at(&self, time: Timestamp) -> Amount {
        self.0
            .range(..=time)
            .fold(Amount::ZERO, |level, (_, &change)| level + change)
    }

    /// Takes one part of a sum out, and puts another in.
    pub fn replace(&mut self, before: &Self, after: &Self) {
        before
            .0
            .iter()
            .for_each(|(&time, &change)| self.change(time, Amount::ZERO - change));
        after
            .0
            .iter()
            .for_each(|(&time, &change)| self.change(time, change));
    }

    fn change(&mut self, time: Timestamp, by: Amount) {
        match self.0.get(&time).copied().unwrap_or_default() + by {
            Amount::ZERO => self.0.remove(&time),
            sum => self.0.insert(time, sum),
        };
    }
}

/// Visits each stretch of time in which none of the lines changes, with their levels. The first has `now` in it.
pub fn walk(lines: &[&Timeline], now: Timestamp, mut visit: impl FnMut(Window, &[Amount])) {
    let numbered = lines.iter().enumerate();
    let mut changes: Vec<_> = numbered
        .flat_map(|(index, line)| line.0.iter().map(move |(&time, &by)| (time, index, by)))
        .collect();
    changes.sort_by_key(|&(time, ..)| time);
    let (mut levels, mut since) = (vec![Amount::ZERO; lines.len()], Timestamp::MIN);
    for (time, index, by) in changes {
        if time > since.max(now) {
            visit(Window::between(since, time), &levels);
        }
        levels[index] = levels[index] + by;
        since = time;
    }
    visit(Window::between(since, Timestamp::MAX), &levels);
}
