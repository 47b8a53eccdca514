//! Every federation's book, kept in step with the cache.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use super::book::Book;
use super::cuts::{GrantUse, cuts_beside};
use super::entry::Holding;
use super::limits::Limits;
use crate::api::Resources;
use crate::cache::Cache;
use crate::plan::decide::{self, is_suspension_in_force};
use crate::plan::observed::{Allowance, Demands, Federation, Meta, Namespace, Quota, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::wakeups::Wakeups;

pub struct Books {
    /// These two are by federation.
    books: Mutex<HashMap<String, Book>>,
    cuts: Mutex<HashMap<String, Cuts>>,
    wakeups: Arc<Wakeups>,
}

/// The cuts to a lower budget that have yet to be made. They depend on all groups, and so are worked out once for all.
struct Cuts {
    /// The `Cluster`.
    decided_on: Meta,
    by_group: BTreeMap<String, Resources>,
    /// Those of them that a reconcile has taken up. They may land at any moment, so none is moved to another group.
    begun: BTreeMap<String, Resources>,
    displaced: BTreeSet<String>,
}

impl Books {
    pub fn new(wakeups: Arc<Wakeups>) -> Self {
        Self {
            books: Mutex::default(),
            cuts: Mutex::default(),
            wakeups,
        }
    }

    /// Whatever is done to a book may make room for a group that waits.
    pub fn with<T>(&self, federation: &str, action: impl FnOnce(&mut Book) -> T) -> T {
        let mut books = self.books.lock();
        let book = books.entry(federation.into()).or_default();
        book.now = Timestamp::now();
        let result = action(book);
        for group in book.take_woken() {
            self.wakeups.wake(Owner::group(federation, &group));
        }
        result
    }

    /// Drops the empty books of federations that are gone.
    pub fn tidy(&self, cache: &Cache) {
        self.books.lock().retain(|federation, book| {
            !book.is_empty() || cache.clusters.get("", federation).is_some()
        });
    }

    pub fn see_cluster(&self, cache: &Cache, federation: &str) {
        let limits = cache
            .clusters
            .get("", federation)
            .map(|cluster| Limits::of(&cluster.spec, !cache.settings.no_usage));
        self.with(federation, |book| {
            book.set_limits(limits.unwrap_or_default())
        });
    }

    /// Brings a group's entry up to date.
    pub fn see_group(&self, cache: &Cache, owner: &Owner) {
        let (snapshot, group) = (cache.snapshot(owner), owner.name());
        let Some(namespace) = snapshot.owned() else {
            return self.with(&owner.federation, |book| book.forget(group));
        };
        let limits = snapshot.limits();
        let quota = limits.as_deref();
        let holding = Holding {
            closed: is_suspension_in_force(&snapshot),
            ..Holding::of(&namespace, quota)
        };
        let share = holding.share().into_owned();
        let granted = &share.grant;
        // A cut that has been made must not take back what the group is granted later.
        if let Some(Cuts {
            by_group,
            begun,
            displaced,
            ..
        }) = self.cuts.lock().get_mut(&owner.federation)
        {
            let is_made =
                |cut: &Resources| cut.iter().all(|(name, &cut)| granted.amount(name) <= cut);
            for cuts in [by_group, begun] {
                if cuts.get(group).is_some_and(is_made) {
                    cuts.remove(group);
                }
            }
            if !share.is_pending() {
                displaced.remove(group);
            }
        }
        let has_all = |quota: &Quota| {
            granted
                .only(|name| name.can_be_scoped())
                .keys()
                .all(|name| quota.hard.contains_key(name))
        };
        let is_settled = quota.map_or(granted.is_empty(), |quota| {
            quota.lagging.is_none() && has_all(quota)
        });
        self.with(&owner.federation, |book| {
            book.observe(group, holding, is_settled)
        });
    }

    /// Works the cuts out again, and wakes the groups for which that is news.
    pub fn recut(
        &self,
        cache: &Cache,
        federation: &str,
        started_in: impl Fn(&Namespace) -> Option<Resources>,
    ) {
        let before = self.cuts.lock().remove(federation);
        let Some(cluster) = cache.clusters.get("", federation) else {
            return;
        };
        let mut before = before.filter(|before| before.decided_on.same_intent(&cluster.meta));
        let mut begun = before
            .as_mut()
            .map(|before| std::mem::take(&mut before.begun))
            .unwrap_or_default();
        let by_group = self
            .work_out_cuts(cache, cluster, &begun, started_in)
            .unwrap_or_default();
        begun.retain(|group, _| by_group.contains_key(group));
        let displaced = BTreeSet::from_iter(self.with(federation, |book| {
            book.review_offers();
            book.displaced(&by_group)
        }));
        for (group, cut) in &by_group {
            if before
                .as_ref()
                .and_then(|before| before.by_group.get(group))
                != Some(cut)
            {
                self.wakeups.wake(Owner::group(federation, group));
            }
        }
        for group in displaced.iter().filter(|group| {
            before
                .as_ref()
                .is_none_or(|before| !before.displaced.contains(*group))
        }) {
            self.wakeups.wake(Owner::group(federation, group));
        }
        if !by_group.is_empty() || !displaced.is_empty() {
            self.cuts.lock().insert(
                federation.into(),
                Cuts {
                    decided_on: cluster.meta.clone(),
                    by_group,
                    begun,
                    displaced,
                },
            );
        }
    }

    fn work_out_cuts(
        &self,
        cache: &Cache,
        cluster: &Federation,
        begun: &BTreeMap<String, Resources>,
        started_in: impl Fn(&Namespace) -> Option<Resources>,
    ) -> Option<BTreeMap<String, Resources>> {
        let (federation, policy) = (
            &cluster.meta.name,
            Policy::new(&cluster.meta.name, &cluster.spec, None),
        );
        policy.reclaim_after()?;
        let mut budget = policy.budget().ok()?;
        self.with(federation, |book| {
            budget.retain(|name, limit| {
                book.allocated().amount(name) > *limit && book.is_counted(name)
            })
        });
        if budget.is_empty() {
            return None;
        }
        let grant_use = |namespace: &Arc<Namespace>| {
            let name = &namespace.meta.name;
            let limits = cache
                .snapshot(&Owner::group(federation, name))
                .limits()
                .map(Cow::into_owned);
            Some((
                name.clone(),
                GrantUse::of(namespace, limits.as_ref(), started_in(namespace))?,
            ))
        };
        let groups = cache.group_namespaces_of(federation).filter_map(grant_use);
        Some(cuts_beside(begun, &budget, groups.collect()))
    }

    /// A reconcile is about to act on this snapshot's cut.
    pub fn begin_cut(&self, snapshot: &Snapshot) {
        let (owner, cut) = (&snapshot.owner, &snapshot.demands.cuts);
        if !cut.is_empty()
            && let Some(cuts) = self.cuts.lock().get_mut(&owner.federation)
        {
            cuts.begun.insert(owner.name().into(), cut.clone());
        }
    }

    /// Cuts that were worked out for another budget count for nothing.
    pub fn demands_on(&self, snapshot: &Snapshot) -> Demands {
        let (federation, Some(group)) = (&snapshot.owner.federation, &snapshot.owner.group) else {
            return Demands::default();
        };
        let followed = self.with(federation, |book| book.followed(group));
        let all = self.cuts.lock();
        let is_current = |cuts: &&Cuts| {
            snapshot
                .cluster
                .as_ref()
                .is_some_and(|cluster| cuts.decided_on.same_intent(&cluster.meta))
        };
        let cuts = all.get(federation).filter(is_current);
        Demands {
            cuts: cuts
                .and_then(|cuts| cuts.by_group.get(group))
                .cloned()
                .unwrap_or_default(),
            is_displaced: cuts.is_some_and(|cuts| cuts.displaced.contains(group)),
            followed,
        }
    }

    /// Adds the book's figures to a snapshot.
    pub fn describe(&self, snapshot: &mut Snapshot) {
        let Snapshot { owner, related, .. } = snapshot;
        self.with(&owner.federation, |book| match &owner.group {
            Some(group) => {
                related.charge = book.holding(group).map(|holding| holding.charge.clone())
            }
            None => {
                let (open, parked) = book.counts();
                related.group_count = open + parked;
                related.open_namespaces = book.open_namespaces();
                related.allocated = book.published();
                related.calendar = book.calendar();
            }
        });
    }

    /// A group keeps its promise, or its place among those that wait, for as long as it keeps asking.
    pub fn ask(&self, snapshot: &Snapshot) -> Allowance {
        let (federation, Some(group)) = (&snapshot.owner.federation, &snapshot.owner.group) else {
            return Allowance::None;
        };
        let Some((raise, subject)) =
            decide::request(snapshot, Timestamp::now()).zip(snapshot.subject())
        else {
            self.with(federation, |book| book.withdraw(group));
            return Allowance::None;
        };
        match self.with(federation, |book| book.ask(group, subject.created, &raise)) {
            Ok(promised) => Allowance::Promised(promised.into()),
            Err(shortfall) => Allowance::Refused(shortfall.finding(federation, group)),
        }
    }
}
