//! Which pods are evicted when a notice has ended.

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Resources};
use crate::plan::observed::ActivePod;

/// The most seconds that an evicted pod gets to stop.
pub const LONGEST_GRACE: i64 = 300;

#[derive(Debug, Default, PartialEq)]
pub struct Choice<'a> {
    /// In the order in which they go.
    pub evicted: Vec<&'a ActivePod>,
    /// Pods that serve a webhook, and hold something that is still above the grant when the others have gone.
    pub spared: Vec<&'a ActivePod>,
}

/// The pods that must go for the use of each resource in `granted` to fit it.
///
/// Pods are taken in order of the work that they would lose, the most first. Each stays if it still fits.
pub fn victims<'a>(pods: &'a [ActivePod], granted: &Resources, now: Timestamp) -> Choice<'a> {
    let is_leaving = |pod: &ActivePod| pod.leaves_at.is_some_and(|end| pod.grace <= LONGEST_GRACE || end <= now);
    let mut pods: Vec<_> = pods.iter().filter(|pod| !is_leaving(pod)).collect();
    // One that its owner has deleted with a long grace period is the least loss.
    pods.sort_by_key(|pod| (pod.leaves_at.is_some(), pod.started.unwrap_or(Timestamp::MAX), pod.created, &pod.name));
    let (mut webhooks, others): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| pod.serves_webhook);

    let mut room = granted.clone();
    for pod in &webhooks {
        take(&mut room, pod);
    }
    let mut evicted = Vec::new();
    for pod in others {
        if held(pod, &room).all(|(amount, left)| amount <= left) {
            take(&mut room, pod);
        } else {
            evicted.push(pod);
        }
    }
    evicted.reverse();
    webhooks.retain(|pod| held(pod, &room).any(|(_, left)| left < Amount::ZERO));
    Choice { evicted, spared: webhooks }
}

/// For each of these resources that the pod holds: how much, and the room that is left.
fn held(pod: &ActivePod, room: &Resources) -> impl Iterator<Item = (Amount, Amount)> {
    let amounts = room.iter().map(|(name, &left)| (pod.holds.amount(name), left));
    amounts.filter(|(amount, _)| *amount > Amount::ZERO)
}

fn take(room: &mut Resources, pod: &ActivePod) {
    for (name, left) in room.iter_mut() {
        *left = *left - pod.holds.amount(name);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::plan::calendar::at;

    fn amounts(gpus: u64, cpus: u64) -> Resources {
        [("gpu", Amount::whole(gpus)), ("cpu", Amount::whole(cpus))].into_iter().collect()
    }

    fn pod(name: &str, started: Option<i64>, gpus: u64) -> ActivePod {
        ActivePod {
            name: name.into(),
            started: started.map(at),
            holds: amounts(gpus, 0),
            grace: 30,
            ..Default::default()
        }
    }

    fn chosen(pods: &[ActivePod], gpus: u64) -> [Vec<&str>; 2] {
        let choice = victims(pods, &amounts(gpus, 0), Timestamp::UNIX_EPOCH);
        [choice.evicted, choice.spared].map(|pods| pods.into_iter().map(|pod| pod.name.as_str()).collect())
    }

    #[test]
    fn a_pod_that_could_never_fit_takes_no_other_with_it() {
        assert_eq!(chosen(&[pod("old", Some(1), 2), pod("new", Some(2), 1)], 1)[0], ["old"]);
    }

    #[test]
    fn pods_that_never_ran_go_first_and_then_those_that_started_last() {
        let made_last = ActivePod { created: at(9), ..pod("early", Some(10), 1) };
        let pods = [pod("waiting", None, 1), made_last, pod("late", Some(11), 1), pod("no-gpu", Some(12), 0)];
        assert_eq!(chosen(&pods, 1), [vec!["waiting", "late"], vec![]]);
    }

    #[test]
    fn a_pod_that_is_leaving_makes_room_unless_it_takes_too_long() {
        let leaving = |grace| ActivePod { leaves_at: Some(Timestamp::MAX), grace, ..pod("leaving", Some(0), 1) };
        assert!(chosen(&[leaving(300), pod("new", Some(1), 1)], 1)[0].is_empty());
        assert_eq!(chosen(&[leaving(301), pod("new", Some(1), 1)], 1)[0], ["leaving"]);
    }

    #[test]
    fn a_pod_that_serves_a_webhook_is_spared_and_named() {
        let pods = [pod("old", Some(0), 1), ActivePod { serves_webhook: true, ..pod("hook", Some(1), 1) }];
        assert_eq!(chosen(&pods, 1), [vec!["old"], vec![]]);
        assert_eq!(chosen(&pods, 0), [vec!["old"], vec!["hook"]]);
    }

    #[test]
    fn what_is_left_fits_no_victim_could_have_stayed_and_none_that_runs_goes_for_one_that_never_ran() {
        for seed in 0..2000 {
            let mut rng = StdRng::seed_from_u64(seed);
            let granted = amounts(rng.random_range(0..8), rng.random_range(0..16));
            let random_pod = |index: u32| ActivePod {
                holds: amounts(rng.random_range(0..4), rng.random_range(0..6)),
                ..pod(&index.to_string(), rng.random_bool(0.7).then(|| rng.random_range(0..5)), 0)
            };
            let pods: Vec<_> = (0..seed as u32 % 10).map(random_pod).collect();
            let evicted = victims(&pods, &granted, Timestamp::UNIX_EPOCH).evicted;
            let left: Vec<_> = pods.iter().filter(|pod| !evicted.contains(pod)).collect();
            let fits = |pods: &[&ActivePod]| granted.covers(&pods.iter().map(|pod| &pod.holds).sum());
            assert!(fits(&left), "seed {seed}");
            for &victim in &evicted {
                let mut rivals = left.clone();
                rivals.retain(|pod| pod.started.is_some() || victim.started.is_none());
                rivals.push(victim);
                assert!(!fits(&rivals), "seed {seed}");
            }
            assert!(evicted.is_sorted_by_key(|pod| pod.started.is_some()), "seed {seed}");
        }
    }
}
