use std::cmp::Reverse;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Resources};
use crate::plan::observed::Occupant;

/// The most seconds that an evicted pod gets to stop.
pub const LONGEST_GRACE: i64 = 300;

#[derive(Debug, Default, PartialEq)]
pub struct Choice<'a> {
    /// In the order in which they go.
    pub evicted: Vec<&'a Occupant>,
    /// Pods that serve a webhook, and hold something that is still above the grant when the others have gone.
    pub spared: Vec<&'a Occupant>,
}

/// The pods that must go for the use of each resource in `granted` to fit it.
pub fn victims<'a>(pods: &'a [Occupant], granted: &Resources, now: Timestamp) -> Choice<'a> {
    let is_leaving = |pod: &Occupant| pod.leaves_at.is_some_and(|end| pod.grace <= LONGEST_GRACE || end <= now);
    let mut staying: Vec<_> = pods.iter().filter(|pod| !is_leaving(pod)).collect();
    // One that its owner has deleted with a long grace period is the least loss.
    staying.sort_by_key(|pod| (pod.leaves_at.is_none(), pod.has_node, Reverse((pod.created, &pod.name))));
    let mut excess: Resources = granted.iter().map(|(name, &amount)| (name, Amount::ZERO - amount)).collect();
    let count = |excess: &mut Resources, pod: &Occupant, change: fn(Amount, Amount) -> Amount| {
        excess.iter_mut().for_each(|(name, amount)| *amount = change(*amount, pod.holds.amount(name)));
    };
    let is_in_the_way = |excess: &Resources, pod: &Occupant| {
        excess.iter().any(|(name, &amount)| amount > Amount::ZERO && pod.holds.amount(name) > Amount::ZERO)
    };
    staying.iter().for_each(|pod| count(&mut excess, pod, |sum, held| sum + held));
    let (webhooks, others): (Vec<_>, Vec<_>) = staying.into_iter().partition(|pod| pod.serves_webhook);
    let mut evicted = Vec::new();
    for pod in others {
        if is_in_the_way(&excess, pod) {
            count(&mut excess, pod, |sum, held| sum - held);
            evicted.push(pod);
        }
    }
    Choice { evicted, spared: webhooks.into_iter().filter(|pod| is_in_the_way(&excess, pod)).collect() }
}
