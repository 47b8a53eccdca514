//! Which grants are cut when the site takes hardware back.

use std::collections::BTreeMap;

use crate::api::{Amount, ResourceClass, ResourceName, Resources};
use crate::plan::observed::{Namespace, Quota};
use crate::plan::rules::grant::Grant;

/// What one group has, and uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GrantUse {
    pub granted: Resources,
    /// A resource is missing until Kubernetes has counted it.
    pub used: Resources,
    /// By bare name: how many pods have started, and what they hold of what is metered. `None` if that is not known.
    pub started: Option<Resources>,
}

impl GrantUse {
    /// `None` for a namespace that is on its way out: nobody is cut for its sake.
    pub fn of(
        namespace: &Namespace,
        quota: Option<&Quota>,
        started: Option<Resources>,
    ) -> Option<Self> {
        let used = quota.map(|quota| quota.used.clone()).unwrap_or_default();
        (!namespace.is_terminating()).then(|| Self {
            granted: Grant::recorded(namespace, quota).total(),
            used,
            started,
        })
    }

    /// In thousandths, how far the grant can fall: with no loss, with that of pods that never ran, and with any.
    fn steps(&self, resource: &str) -> Option<[i128; 4]> {
        let (name, granted) = (ResourceName::of(resource), self.granted.amount(resource));
        let used = granted.min(*self.used.get(resource)?);
        let started = self
            .started
            .as_ref()
            .filter(|_| name.is_metered() || name.class() == ResourceClass::Pods);
        let running = started.map_or(used, |started| used.min(started.amount(name.bare())));
        let least = if name.is_held_by_pods() {
            Amount::ZERO
        } else {
            used
        };
        Some([granted, used, running, least].map(Amount::thousandths))
    }
}

/// By group, the lower grants with which the sum fits the budget.
///
/// Making some of the cuts does not change the rest, so it does not matter when, or by which replica, each is made.
pub fn cuts(
    budget: &Resources,
    groups: &BTreeMap<String, GrantUse>,
) -> BTreeMap<String, Resources> {
    let mut cuts = BTreeMap::<String, Resources>::new();
    for (resource, limit) in budget
        .iter()
        .map(|(resource, limit)| (resource, limit.thousandths()))
    {
        let holders: Vec<_> = groups
            .iter()
            .filter(|(_, group)| group.granted.amount(resource) > Amount::ZERO)
            .collect();
        let Some(steps) = holders
            .iter()
            .map(|(_, group)| group.steps(resource))
            .collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let is_enough =
            |&step: &usize| steps.iter().map(|steps| steps[step]).sum::<i128>() <= limit;
        let last = (1..3).find(is_enough).unwrap_or(3);
        let shares: Vec<_> = steps
            .iter()
            .map(|steps| Share {
                least: steps[last],
                most: steps[last - 1],
            })
            .collect();
        for ((name, group), kept) in holders
            .into_iter()
            .zip(level(&shares, limit, grain(resource)))
        {
            let kept = Amount::from_thousandths(kept);
            if kept < group.granted.amount(resource) {
                cuts.entry(name.clone())
                    .or_default()
                    .insert(resource.clone(), kept);
            }
        }
    }
    cuts
}

/// The same, if the cuts that have `begun` are made whatever has changed since. The result has those too.
pub fn cuts_beside(
    begun: &BTreeMap<String, Resources>,
    budget: &Resources,
    mut groups: BTreeMap<String, GrantUse>,
) -> BTreeMap<String, Resources> {
    let mut all = BTreeMap::new();
    for (name, cut) in begun {
        if let Some(group) = groups.get_mut(name) {
            group.granted.lower_to(cut);
            all.insert(name.clone(), cut.clone());
        }
    }
    for (name, mut cut) in cuts(budget, &groups) {
        all.entry(name).or_default().append(&mut cut);
    }
    all
}

/// The range in which a grant may end up, in thousandths.
struct Share {
    least: i128,
    most: i128,
}

/// The finest difference between two cut grants, in thousandths.
fn grain(resource: &str) -> i128 {
    match ResourceName::of(resource) {
        name if name.class() == ResourceClass::Cpu => 1,
        name if name.is_bytes() => 1000 << 20,
        _ => 1000,
    }
}

/// Brings the largest shares down to the highest common level that fits. What is left over goes to the first.
fn level(shares: &[Share], limit: i128, step: i128) -> Vec<i128> {
    let at = |steps: i128| {
        shares
            .iter()
            .map(move |share| (steps * step).clamp(share.least, share.most))
    };
    let (mut fits, mut too_high) = (0, limit / step + 1);
    while too_high - fits > 1 {
        let middle = fits.midpoint(too_high);
        if at(middle).sum::<i128>() <= limit {
            fits = middle
        } else {
            too_high = middle
        }
    }
    let mut left = (limit - at(fits).sum::<i128>()).max(0);
    let top_up = |(kept, next): (i128, i128)| {
        let more = left.min(next - kept);
        left -= more;
        kept + more
    };
    at(fits).zip(at(fits + 1)).map(top_up).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    const GPU: &str = "requests.nvidia.com/gpu";

    fn of(resource: &str, count: u64) -> Resources {
        [(resource, Amount::whole(count))].into_iter().collect()
    }

    /// The grants after the cuts, given each group's grant and use.
    fn after(resource: &str, budget: u64, groups: &[(u64, u64)]) -> Vec<u64> {
        let grant_use = |&(granted, used): &(u64, u64)| GrantUse {
            started: None,
            granted: of(resource, granted),
            used: of(resource, used),
        };
        let uses: BTreeMap<_, _> = groups
            .iter()
            .enumerate()
            .map(|(index, group)| (format!("g{index:02}"), grant_use(group)))
            .collect();
        let cuts = cuts(&of(resource, budget), &uses);
        uses.iter()
            .map(|(name, grant_use)| {
                cuts.get(name)
                    .unwrap_or(&grant_use.granted)
                    .amount(resource)
                    .approximate() as u64
            })
            .collect()
    }

    #[test]
    fn unused_parts_go_first_and_then_the_largest_grants() {
        assert_eq!(after(GPU, 10, &[(8, 8), (8, 1), (2, 0)]), [8, 1, 1]);
        assert_eq!(after(GPU, 6, &[(8, 8), (8, 1), (4, 4)]), [3, 1, 2]);
        assert_eq!(after(GPU, 6, &[(3, 30), (3, 0)]), [3, 3]);
        assert_eq!(after("requests.storage", 1, &[(8, 5), (8, 0)]), [5, 0]);
        assert_eq!(after("count/jobs.batch", 1, &[(8, 5), (8, 0)]), [5, 0]);
    }

    #[test]
    fn use_that_is_not_counted_yet_cuts_nothing() {
        let uses = [(
            "g".into(),
            GrantUse {
                started: None,
                granted: of(GPU, 8),
                used: Resources::default(),
            },
        )]
        .into();
        assert!(cuts(&of(GPU, 1), &uses).is_empty());
    }

    #[test]
    fn cuts_fit_the_budget_take_no_more_than_needed_and_are_fair() {
        for seed in 0..1000 {
            let mut rng = StdRng::seed_from_u64(seed);
            let groups: Vec<(u64, u64)> = (0..rng.random_range(1..12))
                .map(|_| (rng.random_range(0..20), rng.random_range(0..24)))
                .collect();
            let budget = rng.random_range(0..120);
            let kept = after(GPU, budget, &groups);
            assert_eq!(
                kept.iter().sum::<u64>(),
                budget.min(groups.iter().map(|group| group.0).sum()),
                "seed {seed}"
            );

            let each = || {
                groups
                    .iter()
                    .zip(&kept)
                    .map(|(&(granted, used), &kept)| (granted, used.min(granted), kept))
            };
            let takes_from_use = each().any(|(_, used, kept)| kept < used);
            assert!(
                each().all(
                    |(granted, used, kept)| kept <= if takes_from_use { used } else { granted }
                ),
                "seed {seed}"
            );
            // Nobody keeps two more than one who lost something of the same sort.
            let losers = each().filter(|&(granted, used, kept)| {
                kept < if takes_from_use { used } else { granted }
            });
            let lowest = losers.map(|(.., kept)| kept).min().unwrap_or(u64::MAX - 1);
            assert!(
                each()
                    .all(|(_, used, kept)| kept <= lowest + 1 || (!takes_from_use && kept == used)),
                "seed {seed}"
            );

            let partly_cut: Vec<_> = groups
                .iter()
                .zip(&kept)
                .map(|(&(granted, used), &kept)| (if rng.random() { kept } else { granted }, used))
                .collect();
            assert_eq!(after(GPU, budget, &partly_cut), kept, "seed {seed}");
        }
    }

    #[test]
    fn cuts_that_have_begun_stand_and_no_more_is_taken_though_the_use_has_changed() {
        for seed in 0..1000 {
            let mut rng = StdRng::seed_from_u64(seed);
            let grants: Vec<u64> = (0..6).map(|_| rng.random_range(0..10)).collect();
            let limit = rng.random_range(0..=grants.iter().sum());
            let [earlier, later] = [(); 2].map(|()| {
                let group = |(index, &granted): (usize, _)| {
                    let grant_use = GrantUse {
                        granted: of(GPU, granted),
                        used: of(GPU, rng.random_range(0..10)),
                        started: None,
                    };
                    (index.to_string(), grant_use)
                };
                BTreeMap::from_iter(grants.iter().enumerate().map(group))
            });
            let mut begun = cuts(&of(GPU, limit), &earlier);
            begun.retain(|_, _| rng.random());

            let all = cuts_beside(&begun, &of(GPU, limit), later.clone());
            let kept = |name| all.get(name).unwrap_or(&later[name].granted);
            assert!(
                begun.iter().all(|(name, cut)| cut.covers(kept(name))),
                "seed {seed}"
            );
            let sum: Resources = later.keys().map(kept).sum();
            assert_eq!(sum.amount(GPU), Amount::whole(limit), "seed {seed}");
        }
    }

    #[test]
    fn a_pod_that_never_ran_goes_before_another_groups_that_runs() {
        let group = |started| GrantUse {
            granted: of(GPU, 1),
            used: of(GPU, 1),
            started: Some(of("nvidia.com/gpu", started)),
        };
        let groups = [
            ("a".into(), group(0)),
            ("b".into(), group(1)),
            ("c".into(), group(0)),
        ]
        .into();
        assert_eq!(
            cuts(&of(GPU, 1), &groups),
            [("a".into(), of(GPU, 0)), ("c".into(), of(GPU, 0))].into()
        );
    }
}
