//! One namespace's claimed devices.
//!
//! They count while a pod that has started holds the claim. Of the pods that share one, only one pays for it at a time, and
//! when that ends the next takes over from the same second.

use std::collections::BTreeMap;

use super::runs::Runs;
use super::second::Second;
use crate::api::Resources;
use crate::plan::observed::Allocation;

/// In seconds, how long a pod that has let a claim go is remembered. The watch of pods may be behind that of claims.
const REMEMBERED: i64 = 120;

#[derive(Debug, Default)]
pub struct Claims(BTreeMap<Box<str>, Claim>);

#[derive(Debug, Default)]
struct Claim {
    holders: Vec<Holder>,
    /// The UID of the pod that pays now.
    payer: Option<Box<str>>,
    /// When the one before it ended.
    paid_until: Second,
}

#[derive(Debug)]
struct Holder {
    pod: Box<str>,
    /// A claim can get other devices for its next pod.
    devices: std::sync::Arc<Resources>,
    left_at: Option<Second>,
}

impl Claims {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn see(&mut self, uid: &str, allocation: Allocation, runs: &mut Runs, now: Second) {
        if allocation.holders.is_empty() && !self.0.contains_key(uid) {
            return;
        }
        let claim = self.0.entry(uid.into()).or_default();
        let devices = runs.share(allocation.devices);
        claim.release(now);
        for pod in allocation.holders {
            claim.holders.retain(|holder| *holder.pod != pod);
            claim.holders.push(Holder {
                pod: pod.into(),
                devices: devices.clone(),
                left_at: None,
            });
        }
        claim.holders.shrink_to_fit();
    }

    /// Before a list, which shows those that are still held.
    pub fn release_all(&mut self, now: Second) {
        self.0.values_mut().for_each(|claim| claim.release(now));
    }

    /// Gives each claim a payer, for all the time in which it has had a holder that ran.
    pub fn charge(&mut self, runs: &mut Runs, now: Second) {
        self.0.retain(|uid, claim| {
            claim.pass_on(uid, runs);
            let is_running = |holder: &Holder| {
                runs.life_of(&holder.pod)
                    .is_some_and(|(_, end)| end.is_none())
            };
            claim.holders.retain(|holder| {
                holder.left_at.is_none_or(|at| now < at + REMEMBERED) || is_running(holder)
            });
            !claim.holders.is_empty()
        });
    }
}

impl Claim {
    fn release(&mut self, now: Second) {
        for holder in &mut self.holders {
            holder.left_at.get_or_insert(now);
        }
    }

    fn pass_on(&mut self, uid: &str, runs: &mut Runs) {
        loop {
            match self.payer.as_ref().and_then(|payer| runs.life_of(payer)) {
                Some((_, None)) => return,
                Some((_, Some(end))) => self.paid_until = end.max(self.paid_until),
                None => {}
            }
            let lives = self
                .holders
                .iter()
                .filter_map(|holder| Some((runs.life_of(&holder.pod)?, holder)));
            let later = lives.filter(|((_, end), _)| end.is_none_or(|end| end > self.paid_until));
            let next = later
                .min_by_key(|((start, _), _)| *start)
                .map(|(_, holder)| holder);
            self.payer = next.map(|holder| holder.pod.clone());
            let Some(next) = next else { return };
            runs.attach(&next.pod, uid, next.devices.clone(), self.paid_until);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::api::Amount;
    use crate::meter::rules::pod::{Holder, Metered, Progress};
    use crate::meter::rules::usage::Usage;

    const END: i64 = 100;

    #[test]
    fn a_claim_counts_once_for_each_second_in_which_any_holder_ran_whichever_watch_is_ahead() {
        let devices: Resources = [("gpu.deviceclass.resource.k8s.io/devices", Amount::whole(2))]
            .into_iter()
            .collect();
        for seed in 0..500 {
            let mut rng = StdRng::seed_from_u64(seed);
            let life = |start| (start, start + rng.random_range(0..20));
            let mut starts: Vec<i64> = (1..60).collect();
            starts.shuffle(&mut StdRng::seed_from_u64(seed));
            let lives: Vec<_> = starts[..4].iter().copied().map(life).collect();
            let (claims_lag, pods_lag) = if rng.random() {
                (rng.random_range(0..15), 0)
            } else {
                (0, rng.random_range(0..15))
            };
            let mut claims = Claims::default();
            let mut runs = Runs::default();
            let mut counted = Usage::default();
            for now in 0..=END {
                for (index, &(start, end)) in lives
                    .iter()
                    .enumerate()
                    .filter(|(_, life)| life.0 <= now - pods_lag)
                {
                    let progress = if end <= now - pods_lag {
                        Progress::EndedAt(Second(end))
                    } else {
                        Progress::Running
                    };
                    runs.see(
                        Metered {
                            uid: index.to_string(),
                            holder: Holder::Pod,
                            earliest: Second(start),
                            start: Second(start),
                            progress,
                            deadline: None,
                            requests: Resources::default(),
                            node: String::new(),
                        },
                        Second(now),
                        |_| true,
                    );
                }
                let holding = lives
                    .iter()
                    .enumerate()
                    .filter(|(_, (start, end))| (start - 1..=*end).contains(&(now - claims_lag)));
                let allocation = Allocation {
                    devices: devices.clone(),
                    holders: holding.map(|(index, _)| index.to_string()).collect(),
                };
                claims.see("claim", allocation, &mut runs, Second(now));
                claims.charge(&mut runs, Second(now));
                if now == END || rng.random_bool(0.1) {
                    runs.draft(Second(now), Second::NEVER)
                        .values()
                        .for_each(|usage| counted.add(usage));
                    runs.commit();
                }
            }
            let mut expected = Usage::default();
            expected.hold(
                &devices,
                (0..END)
                    .filter(|second| {
                        lives
                            .iter()
                            .any(|(start, end)| (start..end).contains(&second))
                    })
                    .count() as i64,
            );
            assert_eq!(counted, expected, "seed {seed}");
            claims.charge(&mut runs, Second(END + REMEMBERED));
            assert!(claims.is_empty(), "seed {seed}");
        }
    }
}
