//! What a book says about the future: what is free when, who follows whom, and which bookings no longer fit.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::entry::Holding;
use super::timeline::{Timeline, walk};
use crate::api::{Amount, Resources};
use crate::plan::observed::Window;
use crate::plan::rules::notice::LEAD;

impl Book {
    /// What is free from each time on. The first step has the present in it.
    pub fn calendar(&self) -> Vec<(Timestamp, Resources)> {
        let (budget, mut steps) = (&self.limits.budget, Vec::<(Timestamp, Resources)>::new());
        walk(
            &Vec::from_iter(self.sums.planned.values()),
            self.now,
            |when, levels| {
                let mut taken: Resources = budget.keys().zip(levels.iter().copied()).collect();
                if steps.is_empty() {
                    taken.raise_to(&self.sums.allocated);
                }
                let free = budget.less(&taken);
                if steps.last().is_none_or(|(_, before)| *before != free) {
                    steps.push((when.start(), free));
                }
            },
        );
        steps
    }

    /// The budgeted resources that the group's pods must have left by the end of its booking, once that is a notice away.
    pub fn followed(&self, group: &str) -> Vec<String> {
        let booking_of = |group: &str| self.holding(group)?.booking();
        let (Some(notice), Some(until)) = (
            self.limits.notice,
            booking_of(group).and_then(|booking| booking.window.until),
        ) else {
            return Vec::new();
        };
        if !Window::between(self.now, self.now + notice + LEAD).contains(until) {
            return Vec::new();
        }
        let starting = self
            .sums
            .starts
            .range((until, String::new())..(until + notice, String::new()));
        let booked: Resources = starting
            .filter_map(|(_, next)| Some(&booking_of(next)?.quota))
            .sum();
        self.limits
            .budget
            .keys()
            .filter(|name| booked.amount(name) > Amount::ZERO)
            .cloned()
            .collect()
    }

    /// The bookings that have not opened, and will not fit once these cuts are made. The oldest have the first right.
    ///
    /// Giving some of them up does not change the rest, so it does not matter when, or by which replica, each is.
    pub fn displaced(&self, cuts: &BTreeMap<String, Resources>) -> Vec<String> {
        let calendar_is_over = |(resource, line): &(&String, &Timeline)| {
            self.is_over(resource, &[line], |levels| levels[0])
        };
        let tight: Vec<_> = self
            .sums
            .planned
            .iter()
            .filter(calendar_is_over)
            .map(|(resource, _)| resource)
            .collect();
        if tight.is_empty() {
            return Vec::new();
        }
        let lines = |holding: &Holding| -> Vec<_> {
            tight
                .iter()
                .map(|resource| Timeline::of(&holding.spans(&self.limits, resource)))
                .collect()
        };
        let (mut sums, mut pending) = (vec![Timeline::default(); tight.len()], Vec::new());
        for (group, holding) in self.holdings() {
            let mut share = holding.share().into_owned();
            cuts.get(group).inspect(|cut| share.cut(cut));
            let lines_of = |share| {
                lines(&Holding {
                    share: Some(Box::new(share)),
                    ..holding.clone()
                })
            };
            let whole = share.is_pending().then(|| lines_of(share.clone()));
            let made = share.booking.made;
            share.cancel();
            let firm = lines_of(share);
            sums.iter_mut()
                .zip(&firm)
                .for_each(|(sum, line)| sum.replace(&Timeline::default(), line));
            pending.extend(whole.map(|whole| (made, group, firm, whole)));
        }
        pending.sort_by_key(|&(made, group, ..)| (made, group));
        let mut displaced = Vec::new();
        for (_, group, firm, whole) in pending {
            let with_it = |levels: &[Amount]| {
                if levels[2] > levels[1] {
                    levels[0] - levels[1] + levels[2]
                } else {
                    Amount::ZERO
                }
            };
            if (0..tight.len())
                .any(|at| self.is_over(tight[at], &[&sums[at], &firm[at], &whole[at]], with_it))
            {
                displaced.push(group.clone());
            } else {
                (0..tight.len()).for_each(|at| sums[at].replace(&firm[at], &whole[at]));
            }
        }
        displaced
    }

    fn is_over(
        &self,
        resource: &str,
        lines: &[&Timeline],
        load: impl Fn(&[Amount]) -> Amount,
    ) -> bool {
        let (budget, mut is_over) = (self.limits.budget.amount(resource), false);
        walk(lines, self.now, |_, levels| {
            is_over |= load(levels) > budget
        });
        is_over
    }
}
