//! Which pods are evicted, and which claims deleted, when a notice has ended.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, Resources};
use crate::plan::observed::{ActivePod, DeviceClaim, Workload};

/// The most seconds that an evicted pod gets to stop.
pub const LONGEST_GRACE: i64 = 300;

#[derive(Debug, Default, PartialEq)]
pub struct Choice<'a> {
    /// In the order in which they go.
    pub evicted: Vec<&'a ActivePod>,
    /// Pods that serve a webhook, and hold something that is still above the grant when the others have gone.
    pub spared: Vec<&'a ActivePod>,
    /// Claims that no pod which stays has, and that do not fit. Each is deleted once no pod uses it.
    pub claims: Vec<&'a DeviceClaim>,
    /// What all that stays holds, of the resources that have to fit.
    pub staying: Resources,
}

/// The pods and claims that must go for the use of each resource in `granted` to fit it.
///
/// Pods get their room [in order](in_order), and then the claims that are left. Each stays if it still fits.
pub fn victims<'a>(workload: &'a Workload, granted: &Resources, now: Timestamp) -> Choice<'a> {
    let (mut spared, mut evicted): (Vec<_>, Vec<_>) = in_order(workload, now)
        .into_iter()
        .partition(|pod| pod.serves_webhook);

    let mut room = Room {
        left: granted.clone(),
        kept_claims: BTreeSet::new(),
    };
    spared.iter().for_each(|pod| room.keep(pod));
    evicted.retain(|pod| {
        let fits = room.fits(&room.cost(pod));
        if fits {
            room.keep(pod);
        }
        !fits
    });
    evicted.reverse();
    let is_over = |name: &String| room.left.amount(name) < Amount::ZERO;
    spared.retain(|pod| {
        pod.with_claims()
            .iter()
            .any(|(name, &amount)| amount > Amount::ZERO && is_over(name))
    });

    let others = workload
        .claims
        .values()
        .filter(|claim| !room.kept_claims.contains(claim.name.as_str()));
    let mut claims: Vec<_> = others.map(|claim| &**claim).collect();
    // One that is still allocated may go with its pod by itself.
    claims.sort_by_key(|claim| (claim.allocated.is_some(), claim.created));
    claims.retain(|claim| {
        let fits = room.fits(&claim.charge);
        if fits {
            room.take(&claim.charge);
        }
        !fits
    });
    let taken = |(name, &amount)| (name, amount - room.left.amount(String::as_str(name)));
    Choice {
        evicted,
        spared,
        claims,
        staying: granted.iter().map(taken).collect(),
    }
}

/// The pods that are not on their way out, with the first right to room first.
fn in_order(workload: &Workload, now: Timestamp) -> Vec<&ActivePod> {
    let mut pods: Vec<_> = workload
        .pods
        .iter()
        .filter(|pod| !is_leaving(pod, now))
        .collect();
    pods.sort_by_key(|pod| (pod.age(), &pod.name));
    // A workload's pods stay together, in the place of its oldest. Of two distributed Jobs, one then stays whole.
    let mut places = BTreeMap::new();
    for (place, pod) in pods.iter().enumerate() {
        places.entry(pod.workload()).or_insert(place);
    }
    pods.sort_by_key(|pod| {
        (
            // One that its owner has deleted with a long grace period is the least loss.
            pod.leaves_at.is_some(),
            pod.is_spare,
            pod.started.is_none(),
            Reverse(pod.priority),
            places[pod.workload()],
        )
    });
    pods
}

/// Whether it is being deleted, and will be gone as soon as an evicted pod would.
fn is_leaving(pod: &ActivePod, now: Timestamp) -> bool {
    pod.leaves_at
        .is_some_and(|end| pod.grace <= LONGEST_GRACE || end <= now)
}

impl Workload {
    /// Without the pods that are on their way out.
    pub fn staying(&self, now: Timestamp) -> Self {
        let mut staying = self.clone();
        staying.pods.retain(|pod| !is_leaving(pod, now));
        staying
    }
}

struct Room<'a> {
    left: Resources,
    kept_claims: BTreeSet<&'a str>,
}

impl<'a> Room<'a> {
    /// A claim that is shared costs only the first pod that stays.
    fn cost(&self, pod: &ActivePod) -> Resources {
        let new = pod
            .claims
            .iter()
            .filter(|claim| !self.kept_claims.contains(claim.name.as_str()));
        new.map(|claim| claim.needed()).chain([&pod.holds]).sum()
    }

    fn fits(&self, cost: &Resources) -> bool {
        self.left
            .iter()
            .all(|(name, &left)| cost.amount(name) <= left.max(Amount::ZERO))
    }

    fn keep(&mut self, pod: &'a ActivePod) {
        self.take(&self.cost(pod));
        self.kept_claims
            .extend(pod.claims.iter().map(|claim| claim.name.as_str()));
    }

    fn take(&mut self, cost: &Resources) {
        for (name, left) in self.left.iter_mut() {
            *left = *left - cost.amount(name);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::plan::calendar::at;

    fn amounts(gpus: u64, cpus: u64) -> Resources {
        [("gpu", Amount::whole(gpus)), ("cpu", Amount::whole(cpus))]
            .into_iter()
            .collect()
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

    fn workload(pods: &[ActivePod], unused: &[Arc<DeviceClaim>]) -> Workload {
        let mut workload = Workload::of_pods(pods.into());
        let claims = pods.iter().flat_map(|pod| &pod.claims).chain(unused);
        workload.claims = claims
            .map(|claim| (claim.name.clone(), claim.clone()))
            .collect();
        workload
    }

    fn claim(name: &str, gpus: u64) -> Arc<DeviceClaim> {
        DeviceClaim {
            name: name.into(),
            charge: amounts(gpus, 0),
            ..Default::default()
        }
        .into()
    }

    fn chosen(pods: &[ActivePod], gpus: u64) -> [Vec<String>; 2] {
        let workload = workload(pods, &[]);
        let choice = victims(&workload, &amounts(gpus, 0), Timestamp::UNIX_EPOCH);
        [choice.evicted, choice.spared]
            .map(|pods| pods.into_iter().map(|pod| pod.name.clone()).collect())
    }

    #[test]
    fn a_shared_claim_counts_once_and_an_unused_one_goes_before_any_pod() {
        let sharing = |name, started| ActivePod {
            claims: vec![claim("shared", 2)],
            ..pod(name, Some(started), 0)
        };
        let workload = workload(&[sharing("a", 1), sharing("b", 2)], &[claim("idle", 1)]);
        let going = |gpus| {
            let choice = victims(&workload, &amounts(gpus, 0), Timestamp::UNIX_EPOCH);
            let pods = choice.evicted.into_iter().map(|pod| pod.name.as_str());
            pods.chain(choice.claims.into_iter().map(|claim| claim.name.as_str()))
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [going(3), going(2), going(1)],
            [vec![], vec!["idle"], vec!["b", "a", "shared"]]
        );
    }

    #[test]
    fn a_pod_that_could_never_fit_takes_no_other_with_it() {
        assert_eq!(
            chosen(&[pod("old", Some(1), 2), pod("new", Some(2), 1)], 1)[0],
            ["old"]
        );
    }

    #[test]
    fn pods_that_never_ran_go_first_and_then_those_that_started_last() {
        let made_last = ActivePod {
            created: at(9),
            ..pod("early", Some(10), 1)
        };
        let pods = [
            pod("waiting", None, 1),
            made_last,
            pod("late", Some(11), 1),
            pod("no-gpu", Some(12), 0),
        ];
        assert_eq!(chosen(&pods, 1), [vec!["waiting", "late"], vec![]]);
    }

    #[test]
    fn spare_pods_go_first_then_those_that_never_ran_then_low_priorities_and_then_whole_workloads()
    {
        let of_job = |name, started, job: &str| ActivePod {
            owner: Some(job.into()),
            ..pod(name, Some(started), 1)
        };
        let pods = [
            ActivePod {
                is_spare: true,
                priority: 9,
                ..pod("spare", Some(0), 1)
            },
            ActivePod {
                priority: 9,
                ..pod("waiting", None, 1)
            },
            ActivePod {
                priority: -10,
                ..pod("low", Some(1), 1)
            },
            of_job("a1", 2, "a"),
            of_job("b1", 3, "b"),
            of_job("b2", 4, "b"),
            of_job("a2", 5, "a"),
        ];
        assert_eq!(
            chosen(&pods, 0)[0],
            ["spare", "waiting", "low", "b2", "b1", "a2", "a1"]
        );
    }

    #[test]
    fn an_allocated_claim_needs_room_only_for_what_it_was_given() {
        let claiming = |name: &str, allocated| ActivePod {
            claims: vec![Arc::new(DeviceClaim {
                name: name.into(),
                charge: amounts(1, 0),
                allocated,
                ..Default::default()
            })],
            ..pod(name, Some(1), 0)
        };
        let pods = [
            claiming("given-another", Some(amounts(0, 0))),
            claiming("given-it", Some(amounts(1, 0))),
            claiming("unallocated", None),
        ];
        assert_eq!(chosen(&pods, 0)[0], ["unallocated", "given-it"]);
    }

    #[test]
    fn a_pod_that_is_leaving_makes_room_unless_it_takes_too_long() {
        let leaving = |grace| ActivePod {
            leaves_at: Some(Timestamp::MAX),
            grace,
            ..pod("leaving", Some(0), 1)
        };
        assert!(chosen(&[leaving(300), pod("new", Some(1), 1)], 1)[0].is_empty());
        assert_eq!(
            chosen(&[leaving(301), pod("new", Some(1), 1)], 1)[0],
            ["leaving"]
        );
    }

    #[test]
    fn a_pod_that_serves_a_webhook_is_spared_and_named() {
        let pods = [
            pod("old", Some(0), 1),
            ActivePod {
                serves_webhook: true,
                ..pod("hook", Some(1), 1)
            },
        ];
        assert_eq!(chosen(&pods, 1), [vec!["old"], vec![]]);
        assert_eq!(chosen(&pods, 0), [vec!["old"], vec!["hook"]]);
    }

    #[test]
    fn what_is_left_fits_no_victim_could_have_stayed_and_none_that_runs_goes_for_one_that_never_ran()
     {
        for seed in 0..2000 {
            let mut rng = StdRng::seed_from_u64(seed);
            let granted = amounts(rng.random_range(0..8), rng.random_range(0..16));
            let claims = ["x", "y", "z"].map(|name| claim(name, rng.random_range(1..4)));
            let random_pod = |index: u32| ActivePod {
                holds: amounts(rng.random_range(0..4), rng.random_range(0..6)),
                claims: claims
                    .iter()
                    .filter(|_| rng.random_bool(0.2))
                    .cloned()
                    .collect(),
                ..pod(
                    &index.to_string(),
                    rng.random_bool(0.7).then(|| rng.random_range(0..5)),
                    0,
                )
            };
            let all = workload(
                &(0..seed as u32 % 10).map(random_pod).collect::<Vec<_>>(),
                &claims,
            );
            let Choice {
                evicted,
                claims: deleted,
                ..
            } = victims(&all, &granted, Timestamp::UNIX_EPOCH);
            let left: Vec<_> = all
                .pods
                .iter()
                .filter(|pod| !evicted.contains(pod))
                .collect();
            let fits_with = |pods: &[&ActivePod], claims: &[_]| {
                granted.covers(
                    &workload(&pods.iter().copied().cloned().collect::<Vec<_>>(), claims).held(),
                )
            };
            let fits = |pods: &[&ActivePod]| fits_with(pods, &[]);
            let kept: Vec<_> = claims
                .iter()
                .filter(|claim| !deleted.contains(&&***claim))
                .cloned()
                .collect();
            assert!(
                left.iter()
                    .flat_map(|pod| &pod.claims)
                    .all(|claim| kept.contains(claim)),
                "seed {seed}"
            );
            assert!(fits_with(&left, &kept), "seed {seed}");
            for &victim in &evicted {
                let mut rivals = left.clone();
                rivals.retain(|pod| pod.started.is_some() || victim.started.is_none());
                rivals.push(victim);
                assert!(!fits(&rivals), "seed {seed}");
            }
            assert!(
                evicted.is_sorted_by_key(|pod| pod.started.is_some()),
                "seed {seed}"
            );
        }
    }
}
