//! One namespace's quota: what it has, what more it needs, and what it keeps when refused.

use super::observed::{Namespace, Quota};
use crate::api::names::annotation;
use crate::api::{Amount, Resources};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant {
    pub quota: Resources,
    /// Budgeted resources that `quota` leaves out, at what was in use when they were first counted.
    pub held: Resources,
}

impl Grant {
    /// The last good grant. The namespace has it, because its ResourceQuota can be deleted.
    pub fn recorded(namespace: &Namespace, quota: Option<&Quota>) -> Self {
        Self {
            quota: namespace
                .resources(annotation::QUOTA)
                .or_else(|| quota.map(|quota| quota.hard.clone()))
                .unwrap_or_default(),
            held: namespace.resources(annotation::HELD).unwrap_or_default(),
        }
    }

    pub fn total(&self) -> Resources {
        let mut total = self.quota.clone();
        total.raise_to(&self.held);
        total
    }

    /// The entries of `wanted` that are more than this grant has.
    pub fn raise(&self, wanted: &Resources) -> Resources {
        let total = self.total();
        wanted
            .iter()
            .filter(|&(name, &amount)| amount > total.amount(name))
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// The quota after a refusal: no higher than before, and no higher than `caps`. A refusal must
    /// not keep a cut from working, or a tenant could dodge one by asking for the impossible.
    pub fn tightened(&self, caps: &Resources, budget: &Resources) -> Resources {
        let mut quota = self.quota.clone();
        for (name, &cap) in caps.iter() {
            let had = self.quota.get(name).or(self.held.get(name));
            if had.is_some() || !budget.contains_key(name) || cap == Amount::ZERO {
                quota.insert(name.clone(), had.map_or(cap, |&had| had.min(cap)));
            }
        }
        quota
    }

    /// The grant that gives `quota` and holds every other budgeted resource at its use.
    /// `used` is `None` for a namespace that is about to be made.
    pub fn next(&self, quota: Resources, budget: &Resources, used: Option<&Resources>) -> Self {
        let hold = |name: &String| match used {
            None => Some(Amount::ZERO),
            Some(used) => self.held.get(name).or(used.get(name)).copied(),
        };
        let held = budget
            .keys()
            .filter(|name| !quota.contains_key(*name))
            .filter_map(|name| Some((name, hold(name)?)))
            .collect();
        Self { quota, held }
    }

    /// The ResourceQuota's list. A budgeted resource that is not counted yet stands in it at zero,
    /// since Kubernetes counts only what a quota lists.
    pub fn hard(&self, budget: &Resources) -> Resources {
        let mut hard: Resources = budget.keys().map(|name| (name, Amount::ZERO)).collect();
        hard.raise_to(&self.total());
        hard
    }
}

/// What a namespace costs. A resource is missing from the result until its use is known.
pub fn charge(namespace: &Namespace, quota: Option<&Quota>) -> Resources {
    let mut charge = Grant::recorded(namespace, quota).total();
    charge.raise_to(&namespace.resources(annotation::CHARGE).unwrap_or_default());
    if let Some(quota) = quota {
        let limits = quota.hard.iter().chain(quota.lagging.iter().flat_map(|enforced| enforced.iter()));
        for (name, &amount) in limits.filter(|(_, amount)| **amount > Amount::ZERO) {
            let larger = amount.max(charge.amount(name));
            charge.insert(name.clone(), larger);
        }
        charge.raise_to(&quota.used);
    }
    charge
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list<const N: usize>(entries: [(&str, u64); N]) -> Resources {
        entries.into_iter().map(|(name, units)| (name, Amount::whole(units))).collect()
    }

    #[test]
    fn a_refusal_keeps_the_old_grant_but_lets_cuts_through() {
        let old = Grant { quota: list([("cpu", 8), ("memory", 8), ("pods", 8)]), ..Grant::default() };
        let kept = old.tightened(
            &list([("cpu", 99), ("memory", 2), ("gpu", 1), ("secrets", 5)]),
            &list([("cpu", 9), ("gpu", 9)]),
        );
        assert_eq!(kept, list([("cpu", 8), ("memory", 2), ("pods", 8), ("secrets", 5)]));
    }

    #[test]
    fn a_budgeted_resource_is_counted_first_and_then_held_at_that_use() {
        let budget = list([("gpu", 8)]);
        let counting = Grant::default().next(list([]), &budget, Some(&list([])));
        assert_eq!((counting.total(), counting.hard(&budget)), (list([]), list([("gpu", 0)])));
        let held = counting.next(list([]), &budget, Some(&list([("gpu", 3)])));
        assert_eq!(held.hard(&budget), list([("gpu", 3)]));
        assert_eq!(held.next(list([]), &budget, Some(&list([("gpu", 0)]))), held, "a pod can restart");
        assert_eq!(held.next(list([]), &list([]), Some(&list([("gpu", 3)]))), Grant::default());
    }
}
