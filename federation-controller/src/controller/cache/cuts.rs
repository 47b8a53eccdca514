//! The cuts of a reclaim. They depend on all of a federation's groups, and so are worked out once for all.

use std::collections::BTreeMap;

use super::stores::{Cache, Cuts};
use crate::api::Resources;
use crate::api::names::LIMITS;
use crate::plan::address::Kind;
use crate::plan::observed::Federation;
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::reclaim::{Stake, cuts};

impl Cache {
    /// Works the cuts out again, and returns the groups for which that is news.
    pub fn recut(&mut self, federation: &str) -> Vec<String> {
        let before = self.cuts.remove(federation);
        let Some(cluster) = self.clusters.get("", federation) else { return Vec::new() };
        let by_group = self.work_out(cluster).unwrap_or_default();
        let before = before.filter(|before| before.decided_on.same_intent(&cluster.meta));
        let news = by_group
            .iter()
            .filter(|(group, cut)| before.as_ref().and_then(|before| before.by_group.get(*group)) != Some(cut));
        let news = news.map(|(group, _)| group.clone()).collect();
        if !by_group.is_empty() {
            self.cuts.insert(federation.into(), Cuts { decided_on: cluster.meta.clone(), by_group });
        }
        news
    }

    fn work_out(&self, cluster: &Federation) -> Option<BTreeMap<String, Resources>> {
        let (policy, book) =
            (Policy::new(&cluster.meta.name, &cluster.spec, None), self.books.get(&cluster.meta.name)?);
        policy.reclaim_after()?;
        let mut budget = policy.budget().ok()?;
        budget.retain(|name, limit| book.allocated().amount(name) > *limit && book.is_counted(name));
        if budget.is_empty() {
            return None;
        }
        let stake = |(group, _): (&str, _)| {
            let quota = self.part(&Kind::ResourceQuota.within(group, LIMITS));
            let stake = Stake::of(self.namespaces.get("", group)?, quota.as_ref().and_then(|part| part.quota()))?;
            Some((group.to_owned(), stake))
        };
        Some(cuts(&budget, &book.holdings().filter_map(stake).collect()))
    }

    /// Cuts that were worked out for another budget count for nothing.
    pub(super) fn cuts_of(&self, owner: &Owner) -> Option<&Resources> {
        let (cuts, cluster) = (self.cuts.get(&owner.federation)?, self.clusters.get("", &owner.federation)?);
        cuts.by_group.get(owner.group.as_ref()?).filter(|_| cuts.decided_on.same_intent(&cluster.meta))
    }
}
