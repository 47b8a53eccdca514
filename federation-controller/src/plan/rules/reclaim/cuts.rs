use std::collections::BTreeMap;

use crate::api::{Amount, Resources};
use crate::plan::observed::{Namespace, Quota};
use crate::plan::rules::grant::Grant;

/// What one group has, and uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stake {
    pub granted: Resources,
    /// A resource is missing until Kubernetes has counted it.
    pub used: Resources,
}

impl Stake {
    /// `None` for a namespace that is on its way out: nobody is cut for its sake.
    pub fn of(namespace: &Namespace, quota: Option<&Quota>) -> Option<Self> {
        let used = quota.map(|quota| quota.used.clone()).unwrap_or_default();
        (!namespace.is_terminating()).then(|| Self { granted: Grant::recorded(namespace, quota).total(), used })
    }
}

/// Whether evicting pods frees a resource, which is named as in a quota.
pub fn is_held_by_pods(resource: &str) -> bool {
    let is_request = resource.starts_with("requests.") && resource != "requests.storage";
    resource == "pods" || is_request || resource.starts_with("limits.")
}

/// By group, the lower grants with which the sum fits the budget.
///
/// Making some of the cuts does not change the rest, so it does not matter when, or by which replica, each is made.
pub fn cuts(budget: &Resources, stakes: &BTreeMap<String, Stake>) -> BTreeMap<String, Resources> {
    let mut cuts = BTreeMap::<String, Resources>::new();
    for (resource, &limit) in budget.iter() {
        let holders: Vec<_> =
            stakes.iter().filter(|(_, stake)| stake.granted.amount(resource) > Amount::ZERO).collect();
        let share = |(_, stake): &(_, &Stake)| {
            let granted = stake.granted.amount(resource);
            Some(Share { least: granted.min(*stake.used.get(resource)?).thousandths(), most: granted.thousandths() })
        };
        let Some(mut shares) = holders.iter().map(share).collect::<Option<Vec<_>>>() else { continue };
        let in_use: i128 = shares.iter().map(|share| share.least).sum();
        if in_use > limit.thousandths() && is_held_by_pods(resource) {
            shares = shares.iter().map(|share| Share { least: 0, most: share.least }).collect();
        }
        for ((group, stake), kept) in holders.into_iter().zip(level(&shares, limit.thousandths(), step(resource))) {
            let kept = Amount::from_thousandths(kept);
            if kept < stake.granted.amount(resource) {
                cuts.entry(group.clone()).or_default().insert(resource.clone(), kept);
            }
        }
    }
    cuts
}

/// The range in which a grant may end up, in thousandths.
struct Share {
    least: i128,
    most: i128,
}

/// The finest difference between two cut grants, in thousandths.
fn step(resource: &str) -> i128 {
    match resource {
        "requests.cpu" | "limits.cpu" => 1,
        _ if Resources::is_size(resource) => 1000 << 20,
        _ => 1000,
    }
}

/// Brings the largest shares down to the highest common level that fits. What is left over goes to the first.
fn level(shares: &[Share], limit: i128, step: i128) -> Vec<i128> {
    let at = |steps: i128| shares.iter().map(move |share| (steps * step).clamp(share.least, share.most));
    let (mut fits, mut too_high) = (0, limit / step + 1);
    while too_high - fits > 1 {
        let middle = fits.midpoint(too_high);
        if at(middle).sum::<i128>() <= limit { fits = middle } else { too_high = middle }
    }
    let mut left = (limit - at(fits).sum::<i128>()).max(0);
    let top_up = |(kept, next): (i128, i128)| {
        let more = left.min(next - kept);
        left -= more;
        kept + more
    };
    at(fits).zip(at(fits + 1)).map(top_up).collect()
}
