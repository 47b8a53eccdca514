//! The notices of one resource. Each cut of its grant has its own, so a later cut hurries nobody.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Quantity, Resources};
use crate::plan::calendar::at;
use crate::plan::observed::{Cut, Notice};

/// A tenant can cut its own quota without end. Beyond this many, a cut gives way to the next, which is due later.
const MOST_CUTS: usize = 8;

/// A notice that is to end at a given time is given this much earlier than it must be, so that a busy queue does not delay its end.
pub const LEAD: Duration = Duration::from_secs(30);

/// How one resource stands in a namespace.
pub struct Use<'a> {
    pub resource: &'a str,
    pub granted: Amount,
    /// `None` until Kubernetes has counted it.
    pub used: Option<Amount>,
}

/// A notice starts when use is first seen above a grant, and ends only when it is seen to fit that grant.
pub fn update(
    given: Option<&Notice>,
    state: &Use<'_>,
    length: Duration,
    now: Timestamp,
) -> Option<Notice> {
    let granted = state.granted;
    let mut cuts: Vec<_> = given
        .iter()
        .flat_map(|notice| notice.cuts())
        .map(|cut| (cut.since, grant_of(cut, granted)))
        .collect();
    cuts.dedup_by_key(|(_, grant)| *grant);
    if state.used.is_some() && cuts.last().is_none_or(|&(_, grant)| grant > granted) {
        cuts.truncate(MOST_CUTS - 1);
        // Rounded up, so that nobody gets less than the whole notice.
        cuts.push((at(now.as_second() + 1), granted));
    }
    cuts.retain(|&(_, grant)| state.used.is_none_or(|used| used > grant));
    let cut = |(since, grant)| Cut {
        since,
        deadline: since + length,
        grant: Some(Quantity(Resources::show(state.resource, grant))),
    };
    let mut earlier: Vec<_> = cuts.into_iter().map(cut).collect();
    Some(Notice {
        latest: earlier.pop()?,
        earlier,
    })
}

/// The lowest grant whose notice has ended.
pub fn overdue(notice: &Notice, granted: Amount, now: Timestamp) -> Option<Amount> {
    let last = notice.cuts().filter(|cut| cut.deadline <= now).last()?;
    Some(grant_of(last, granted))
}

/// A raise since the cut undoes that much of it.
fn grant_of(cut: &Cut, granted: Amount) -> Amount {
    cut.amount().unwrap_or(granted).max(granted)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    const LENGTH: usize = 20;

    /// Pods go only while the use is above the overdue grant. So that must be one that has held for a whole notice.
    #[test]
    fn no_pod_goes_before_its_own_notice_has_ended_and_none_stays_much_longer() {
        for seed in 0..500 {
            let mut rng = StdRng::seed_from_u64(seed);
            let (mut granted, mut used) = (10, 10);
            let (mut notice, mut grants) = (None, Vec::new());
            for second in 0..200 {
                match rng.random_range(0..20) {
                    0 | 1 => granted = rng.random_range(0..12),
                    2 => used = rng.random_range(0..=used.max(granted)),
                    _ => {}
                }
                grants.push(Amount::whole(granted));
                let state = Use {
                    resource: "pods",
                    granted: Amount::whole(granted),
                    used: Some(Amount::whole(used)),
                };
                notice = update(
                    notice.as_ref(),
                    &state,
                    Duration::from_secs(LENGTH as u64),
                    at(second),
                );
                let due = notice
                    .as_ref()
                    .and_then(|notice| overdue(notice, state.granted, at(second)));
                let highest = |seconds| *grants.iter().rev().take(seconds).max().unwrap();
                assert!(
                    due.is_none_or(|grant| grant >= highest(LENGTH + 1)),
                    "seed {seed}"
                );
                let allowed = due.unwrap_or(Amount::whole(used));
                assert!(
                    grants.len() < LENGTH + 2 || allowed <= highest(LENGTH + 2),
                    "seed {seed}"
                );
            }
        }
    }
}
