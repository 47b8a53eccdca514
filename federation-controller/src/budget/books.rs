//! Every federation's book, kept in step with the cache.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::book::{Book, Limits};
use super::cuts::{GrantUse, cuts};
use super::entry::Holding;
use crate::api::Resources;
use crate::api::names::label;
use crate::cache::Cache;
use crate::plan::observed::Quota;
use std::borrow::Cow;
use crate::plan::decide::{self, is_suspension_in_force};
use crate::plan::observed::{Allowance, Federation, Meta, Namespace, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::rules::grant::{self, Grant};
use crate::plan::rules::policy::Policy;
use crate::wakeups::Wakeups;

pub struct Books {
    /// These two are by federation.
    books: Mutex<HashMap<String, Book>>,
    cuts: Mutex<HashMap<String, Cuts>>,
    wakeups: Arc<Wakeups>,
}

/// The cuts of a reclaim that have yet to be made. They depend on all groups, and so are worked out once for all.
struct Cuts {
    /// The `Cluster`.
    decided_on: Meta,
    by_group: BTreeMap<String, Resources>,
}

impl Books {
    pub fn new(wakeups: Arc<Wakeups>) -> Self {
        Self { books: Mutex::default(), cuts: Mutex::default(), wakeups }
    }

    /// Whatever is done to a book may make room for a group that waits.
    pub fn with<T>(&self, federation: &str, action: impl FnOnce(&mut Book) -> T) -> T {
        let mut books = self.books.lock();
        let book = books.entry(federation.into()).or_default();
        let result = action(book);
        for group in book.take_woken() {
            self.wakeups.wake(Owner::group(federation, &group));
        }
        result
    }

    /// Drops the empty books of federations that are gone.
    pub fn tidy(&self, cache: &Cache) {
        self.books.lock().retain(|federation, book| !book.is_empty() || cache.clusters.get("", federation).is_some());
    }

    pub fn see_cluster(&self, cache: &Cache, federation: &str) {
        let spec = cache.clusters.get("", federation).map(|cluster| &cluster.spec);
        let budget = spec.and_then(|spec| Policy::new(federation, spec, None).budget().ok()).unwrap_or_default();
        self.with(federation, |book| {
            book.set_limits(Limits { budget, max_groups: spec.and_then(|spec| spec.max_groups) })
        });
    }

    /// Brings a group's entry up to date.
    pub fn see_group(&self, cache: &Cache, owner: &Owner) {
        let (snapshot, group) = (cache.snapshot(owner), owner.name());
        let Some(namespace) = snapshot.owned() else { return self.with(&owner.federation, |book| book.forget(group)) };
        let limits = snapshot.limits();
        let quota = limits.as_deref();
        let granted = Grant::recorded(&namespace, quota).total();
        let holding = Holding {
            charge: grant::charge(&namespace, quota),
            parked: namespace.is(label::PARKED),
            terminating: namespace.is_terminating(),
            closed: is_suspension_in_force(&snapshot),
        };
        // A cut that has been made must not take back what the group is granted later.
        if let Some(Cuts { by_group, .. }) = self.cuts.lock().get_mut(&owner.federation)
            && by_group.get(group).is_some_and(|cut| cut.iter().all(|(name, &cut)| granted.amount(name) <= cut))
        {
            by_group.remove(group);
        }
        let has_all = |quota: &Quota| granted.only(|name| name.can_be_scoped()).keys().all(|name| quota.hard.contains_key(name));
        let is_settled = quota.map_or(granted.is_empty(), |quota| quota.lagging.is_none() && has_all(quota));
        self.with(&owner.federation, |book| book.observe(group, holding, &granted, is_settled));
    }

    /// Works a reclaim's cuts out again, and wakes the groups for which that is news.
    pub fn recut(&self, cache: &Cache, federation: &str, started_in: impl Fn(&Namespace) -> Option<Resources>) {
        let before = self.cuts.lock().remove(federation);
        let Some(cluster) = cache.clusters.get("", federation) else { return };
        let Some(by_group) = self.work_out_cuts(cache, cluster, started_in) else { return };
        let before = before.filter(|before| before.decided_on.same_intent(&cluster.meta));
        for (group, cut) in &by_group {
            if before.as_ref().and_then(|before| before.by_group.get(group)) != Some(cut) {
                self.wakeups.wake(Owner::group(federation, group));
            }
        }
        self.cuts.lock().insert(federation.into(), Cuts { decided_on: cluster.meta.clone(), by_group });
    }

    fn work_out_cuts(
        &self,
        cache: &Cache,
        cluster: &Federation,
        started_in: impl Fn(&Namespace) -> Option<Resources>,
    ) -> Option<BTreeMap<String, Resources>> {
        let (federation, policy) = (&cluster.meta.name, Policy::new(&cluster.meta.name, &cluster.spec, None));
        policy.reclaim_after()?;
        let mut budget = policy.budget().ok()?;
        self.with(federation, |book| {
            budget.retain(|name, limit| book.allocated().amount(name) > *limit && book.is_counted(name))
        });
        if budget.is_empty() {
            return None;
        }
        let grant_use = |namespace: &Arc<Namespace>| {
            let name = &namespace.meta.name;
            let limits = cache.snapshot(&Owner::group(federation, name)).limits().map(Cow::into_owned);
            Some((name.clone(), GrantUse::of(namespace, limits.as_ref(), started_in(namespace))?))
        };
        Some(cuts(&budget, &cache.group_namespaces_of(federation).filter_map(grant_use).collect()))
    }

    /// Cuts that were worked out for another budget count for nothing.
    pub fn cuts_of(&self, snapshot: &Snapshot) -> Option<Resources> {
        let all = self.cuts.lock();
        let (cuts, cluster) = (all.get(&snapshot.owner.federation)?, snapshot.cluster.as_ref()?);
        cuts.by_group
            .get(snapshot.owner.group.as_ref()?)
            .filter(|_| cuts.decided_on.same_intent(&cluster.meta))
            .cloned()
    }

    /// Adds the book's figures to a snapshot.
    pub fn describe(&self, snapshot: &mut Snapshot) {
        let Snapshot { owner, related, .. } = snapshot;
        self.with(&owner.federation, |book| match &owner.group {
            Some(group) => related.charge = book.holding(group).map(|holding| holding.charge.clone()),
            None => {
                let (open, parked) = book.counts();
                related.group_count = open + parked;
                related.open_namespaces = book.open_namespaces();
                related.allocated = book.published();
            }
        });
    }

    /// A group keeps its promise, or its place among those that wait, for as long as it keeps asking.
    pub fn ask(&self, snapshot: &Snapshot) -> Allowance {
        let (federation, Some(group)) = (&snapshot.owner.federation, &snapshot.owner.group) else {
            return Allowance::None;
        };
        let Some((raise, subject)) = decide::request(snapshot, Timestamp::now()).zip(snapshot.subject()) else {
            self.with(federation, |book| book.withdraw(group));
            return Allowance::None;
        };
        match self.with(federation, |book| book.ask(group, subject.created, &raise)) {
            Ok(promised) => Allowance::Promised(promised),
            Err(shortfall) => Allowance::Refused(shortfall.finding(federation, group)),
        }
    }
}
