//! One namespace's quota: what it has, what more it needs, and what it keeps when refused.

use super::policy::Policy;
use crate::api::names::annotation;
use crate::api::{Amount, Resources};
use crate::plan::observed::{Namespace, Quota};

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

    /// The grant with each entry at most what `cap` gives for it.
    pub fn capped(mut self, cap: impl Fn(&str) -> Option<Amount>) -> Self {
        for (name, amount) in self.quota.iter_mut().chain(self.held.iter_mut()) {
            *amount = cap(name).map_or(*amount, |cap| cap.min(*amount));
        }
        self
    }

    /// The budget that concerns the namespace. While it is invalid, what is held stays held.
    pub fn budget(&self, policy: Policy<'_>) -> Resources {
        if policy.is_for_group() {
            policy.budget().unwrap_or_else(|_| self.held.clone())
        } else {
            Resources::default()
        }
    }

    /// The quota that the namespace keeps while it gains nothing, given what it asks for if that is valid.
    pub fn kept(&self, policy: Policy<'_>, wanted: Option<&Resources>) -> Resources {
        let budget = self.budget(policy);
        let Some(wanted) = wanted else {
            return self.tightened(&policy.caps().unwrap_or_default(), &budget);
        };
        let mut quota = self.tightened(wanted, &budget);
        quota.retain(|name, _| wanted.contains_key(name) || !budget.contains_key(name));
        quota
    }

    /// The entries of `wanted` that are more than this grant has.
    pub fn raise(&self, wanted: &Resources) -> Resources {
        wanted.above(&self.total())
    }

    /// The quota after a refusal: no higher than before, and no higher than `caps`. A refusal must
    /// not keep a cut from working, or a tenant could dodge one by asking for the impossible.
    fn tightened(&self, caps: &Resources, budget: &Resources) -> Resources {
        let mut quota = self.quota.clone();
        for (name, &cap) in caps.iter() {
            let had = self.quota.get(name).or(self.held.get(name));
            if had.is_some() || !budget.contains_key(name) || cap == Amount::ZERO {
                quota.insert(name.clone(), had.map_or(cap, |&had| had.min(cap)));
            }
        }
        quota
    }

    /// The grant that gives `quota`. Any other budgeted resource is cut to 0 if it was granted, and otherwise
    /// held at its use: the budget has only now come to cover it, and must stop nothing that runs.
    /// `used` is `None` for a namespace that is about to be made.
    pub fn next(&self, quota: Resources, budget: &Resources, used: Option<&Resources>) -> Self {
        let hold = |name: &String| match used {
            None => Some(Amount::ZERO),
            Some(_) if self.quota.contains_key(name) => Some(Amount::ZERO),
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
        let limits = quota
            .hard
            .iter()
            .chain(quota.lagging.iter().flat_map(|enforced| enforced.iter()));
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
        entries
            .into_iter()
            .map(|(name, units)| (name, Amount::whole(units)))
            .collect()
    }

    #[test]
    fn a_refusal_keeps_the_old_grant_but_lets_cuts_through() {
        let old = Grant {
            quota: list([("cpu", 8), ("memory", 8), ("pods", 8)]),
            ..Grant::default()
        };
        let kept = old.tightened(
            &list([("cpu", 99), ("memory", 2), ("gpu", 1), ("secrets", 5)]),
            &list([("cpu", 9), ("gpu", 9)]),
        );
        assert_eq!(
            kept,
            list([("cpu", 8), ("memory", 2), ("pods", 8), ("secrets", 5)])
        );
    }

    #[test]
    fn a_removed_grant_is_cut_to_nothing_if_it_is_budgeted_and_otherwise_lifted() {
        let (old, used) = (
            Grant {
                quota: list([("gpu", 4), ("pods", 8)]),
                ..Grant::default()
            },
            list([("gpu", 4)]),
        );
        assert_eq!(
            old.next(list([]), &list([("gpu", 4)]), Some(&used)).total(),
            list([("gpu", 0)])
        );
    }

    #[test]
    fn a_budgeted_resource_is_counted_first_and_then_held_at_that_use() {
        let budget = list([("gpu", 8)]);
        let counting = Grant::default().next(list([]), &budget, Some(&list([])));
        assert_eq!(
            (counting.total(), counting.hard(&budget)),
            (list([]), list([("gpu", 0)]))
        );
        let held = counting.next(list([]), &budget, Some(&list([("gpu", 3)])));
        assert_eq!(held.hard(&budget), list([("gpu", 3)]));
        assert_eq!(
            held.next(list([]), &budget, Some(&list([("gpu", 0)]))),
            held,
            "a pod can restart"
        );
        assert_eq!(
            held.next(list([]), &list([]), Some(&list([("gpu", 3)]))),
            Grant::default()
        );
    }
}
