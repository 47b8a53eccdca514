//! Stands in for one replica of the controller. It decides nothing itself, and can be stopped between any two writes.
//!
//! It follows `controller/{lender,ledger,cuts}.rs` and `plan/decide/{asking,limits,reclaim}.rs`. Change it when they change.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::specs;
use super::store::{Objects, Store, Write};
use super::units::Group;
use crate::api::{Reservations, Resources};
use crate::lending::notice::overdue;
use crate::lending::victims::victims;
use crate::lending::{
    Book, Decision, Draft, News, Pods, Record, Request, Seen, Standing, Use, allocate,
};
use crate::plan::calendar::at;

pub struct Replica {
    pub book: Book,
    cache: Objects,
    /// The groups that the book has yet to hear of.
    changed: BTreeSet<Group>,
    /// Reading specs is slow, so each request is kept until they change.
    requests: BTreeMap<Group, Request>,
    /// The stamp at which the book was last known to have every reservation.
    link: Option<Option<i64>>,
    /// The groups that are due for a reconcile, now and later.
    pub woken: BTreeSet<Group>,
    pub timers: BTreeMap<Group, Timestamp>,
    /// The last decision that each group's reconcile saw. Its status says that.
    pub reported: BTreeMap<Group, Decision>,
    /// What is left of each group's plan. A failure drops the rest.
    plans: BTreeMap<Group, VecDeque<Step>>,
    /// The clock by which reservations age.
    pub instant: Instant,
}

enum Step {
    Reserve(Arc<Record>),
    /// The write of the `Cluster`'s status that `Reserve` leads to.
    Store(Arc<Record>, u64, Draft, Reservations),
    Write(Write),
    Evict(Vec<String>),
}

/// The kinds that are watched. Each watch can be behind by itself.
pub const KINDS: [&str; 4] = ["cluster", "requests", "namespaces", "quotas"];

impl Replica {
    pub fn start(store: &Store) -> Self {
        let mut replica = Self {
            book: Book::default(),
            cache: store.objects.clone(),
            changed: BTreeSet::new(),
            requests: BTreeMap::new(),
            link: None,
            woken: BTreeSet::new(),
            timers: BTreeMap::new(),
            reported: BTreeMap::new(),
            plans: BTreeMap::new(),
            instant: Instant::now(),
        };
        replica.note_all();
        replica
    }

    fn note(&mut self, group: Group) {
        self.changed.insert(group);
        self.woken.insert(group);
    }

    fn note_all(&mut self) {
        self.requests.clear();
        let groups = self.cache.asks.keys().chain(self.cache.namespaces.keys());
        for group in Vec::from_iter(groups.copied()) {
            self.note(group);
        }
    }

    /// Brings one kind of object up to date in the cache, for one group or for all.
    pub fn hear(&mut self, store: &Store, kind: &str, only: Option<Group>) {
        let live = &store.objects;
        let changed = match kind {
            "requests" => copy(&live.asks, &mut self.cache.asks, only),
            "namespaces" => copy(&live.namespaces, &mut self.cache.namespaces, only),
            "quotas" => copy(&live.quotas, &mut self.cache.quotas, only),
            _ => {
                let is_edited = !Rc::ptr_eq(&live.cluster.spec, &self.cache.cluster.spec);
                self.cache.cluster = live.cluster.clone();
                if is_edited {
                    self.note_all();
                }
                Vec::new()
            }
        };
        for group in changed {
            if kind == "requests" {
                self.requests.remove(&group);
            }
            self.note(group);
        }
    }

    fn news(&mut self, group: Group, now: Timestamp) -> News {
        let cache = &self.cache;
        let ask = cache.asks.get(&group).map(Rc::as_ref);
        let namespace = cache.namespaces.get(&group);
        let read = || specs::request(&cache.cluster.spec.cluster, group, ask, now);
        let known = self.requests.entry(group).or_insert_with(read);
        let request = match (namespace, &known.standing) {
            (None, Standing::Parked) => Request::default(),
            (None, Standing::Held(finding)) => {
                known.clone().with(Standing::Refused(finding.clone()))
            }
            (Some(namespace), _) if namespace.is_terminating => {
                specs::request(&cache.cluster.spec.cluster, group, None, now).with(Standing::Keeps)
            }
            // Terms that leave no time are refused only until they are over.
            (_, Standing::Refused(_)) => self.requests.remove(&group).unwrap_or_default(),
            _ => known.clone(),
        };
        let quota = cache.quotas.get(&group);
        let hard = quota.map(|quota| quota.hard.clone()).unwrap_or_default();
        let seen = namespace.map(|namespace| {
            let of_pods = namespace.record.quota.only(|name| name.can_be_scoped());
            Seen {
                version: namespace.version.to_string(),
                record: namespace.record.clone(),
                usage: Use {
                    used: quota.map(|quota| quota.used.clone()).unwrap_or_default(),
                    admitted: hard.above(&namespace.record.quota),
                    is_settled: !namespace.is_terminating
                        && quota.is_some()
                        && of_pods.keys().all(|name| hard.contains_key(name)),
                    is_leaving: namespace.is_terminating,
                    is_parked: ask.is_none(),
                    ..Use::default()
                },
            }
        });
        News {
            group: group.into(),
            created: at(ask.map_or(0, |ask| ask.created as i64)),
            request,
            namespace: seen,
        }
    }

    fn update(&mut self, asker: Option<Group>, pods: &Pods, now: Timestamp) {
        let mut changed = take(&mut self.changed);
        let has_renewed = |request: &Request| request.spent.values().any(|&until| until <= now);
        self.requests
            .retain(|group, request| Some(*group) != asker || !has_renewed(request));
        changed.extend(asker.filter(|group| !self.requests.contains_key(group)));
        let news = Vec::from_iter(changed.into_iter().map(|group| self.news(group, now)));
        let budget = &self.cache.cluster.spec.budget;
        let answered = allocate(&mut self.book, budget, news, pods, now);
        let groups = answered.iter().flat_map(|name| name.chars());
        self.woken
            .extend(groups.filter(|&group| Some(group) != asker));
    }

    /// Lists the pods if a cut waits for them, and says whether one did.
    pub fn serve_cut(&mut self, store: &Store) -> bool {
        self.update(None, &Pods::NotListed, store.now);
        if !self.book.wants_pods() {
            return false;
        }
        let groups = self.cache.namespaces.keys();
        let workloads = groups.map(|&group| (group.into(), store.workload(group)));
        self.update(None, &Pods::Listed(workloads.collect()), store.now);
        // A reconcile that was told to wait looks again by itself.
        let waiting = self.reported.iter().filter(|(_, it)| it.is_provisional);
        self.woken.extend(waiting.map(|(group, _)| group));
        true
    }

    /// Makes the next write for a group, and says whether there was one to make.
    pub fn step(&mut self, store: &mut Store, group: Group) -> Result<bool> {
        let mut plan = self.plans.remove(&group).unwrap_or_default();
        if plan.is_empty() {
            plan = self.prepare(store, group);
        }
        let Some(step) = plan.pop_front() else {
            return Ok(false);
        };
        self.woken.insert(group);
        let has_succeeded = match step {
            Step::Reserve(record) => {
                plan.push_front(self.draft(store, group, record));
                true
            }
            Step::Store(record, version, draft, listing) => {
                let is_written = self.write_stamped(store, version, listing);
                if is_written {
                    self.update(None, &Pods::NotListed, store.now);
                    self.book.reserve(draft, self.instant);
                }
                self.book.is_stored(&group.to_string(), &record) && is_written
            }
            Step::Write(write) => {
                let kind = match write {
                    Write::Quota(_) => "quotas",
                    _ => "namespaces",
                };
                let is_written = store.write(group, write)?;
                self.hear(store, kind, Some(group));
                is_written
            }
            Step::Evict(pods) => {
                store.evict(group, &pods)?;
                true
            }
        };
        if has_succeeded {
            self.plans.insert(group, plan);
        }
        Ok(true)
    }

    /// Plans from the cache. If there is work, it reads the group's own objects and plans again.
    fn prepare(&mut self, store: &Store, group: Group) -> VecDeque<Step> {
        let plan = self.plan(store, group);
        if plan.is_empty() {
            return plan;
        }
        self.hear(store, "requests", Some(group));
        // A new group needs no more: its writes fail if the cache is behind.
        if self.cache.namespaces.contains_key(&group) {
            self.hear(store, "cluster", None);
            self.hear(store, "namespaces", Some(group));
        }
        if self.changed.is_empty() {
            plan
        } else {
            self.plan(store, group)
        }
    }

    fn plan(&mut self, store: &Store, group: Group) -> VecDeque<Step> {
        let now = store.now;
        self.update(Some(group), &Pods::NotListed, now);
        self.woken.remove(&group);
        let namespace = self.cache.namespaces.get(&group);
        let given = namespace.map(|it| it.notices.clone()).unwrap_or_default();
        let decision = self.book.decision(&group.to_string(), &given);
        let cuts = given.values().flat_map(|notice| notice.cuts());
        let times = cuts.map(|cut| cut.deadline).chain(decision.next_change);
        self.timers.remove(&group);
        self.timers
            .extend(times.filter(|&time| time > now).min().map(|it| (group, it)));
        let steps = self.steps(store, group, &decision);
        self.reported.insert(group, decision);
        steps.into()
    }

    /// The first of the plan's tasks. Taking away comes before giving.
    fn steps(&self, store: &Store, group: Group, decision: &Decision) -> Vec<Step> {
        let now = store.now;
        let hard = |record: &Record| record.hard(&self.cache.cluster.spec.budget.amounts, now);
        let Some(namespace) = self.cache.namespaces.get(&group) else {
            let create = |record: &Arc<Record>| {
                vec![
                    Step::Reserve(record.clone()),
                    Step::Write(Write::Create(record.write(now))),
                    Step::Write(Write::Quota(hard(record))),
                ]
            };
            return decision.next.as_ref().map(create).unwrap_or_default();
        };
        let Some(kept) = decision.kept.as_ref().filter(|_| !namespace.is_terminating) else {
            return Vec::new();
        };
        let quota = self.cache.quotas.get(&group).map(|quota| &quota.hard);
        let is_laxer_than = |hard: &Resources| {
            hard.iter().any(|(name, limit)| {
                let own = quota.and_then(|quota| quota.get(name));
                own.is_none_or(|own| own > limit)
            })
        };
        let lay_out = |record: &Record| {
            let annotations = Some(record.write(now)).filter(|it| *it != namespace.annotations);
            let mark = annotations.map(|it| Write::Record(namespace.version, it));
            let hard = Some(hard(record)).filter(|hard| Some(hard) != quota);
            let writes = mark.into_iter().chain(hard.map(Write::Quota));
            writes.map(Step::Write)
        };
        if is_laxer_than(&hard(kept)) {
            return lay_out(kept).collect();
        }
        if let Some(cut) = decision.next.as_ref().filter(|_| decision.is_cut) {
            return vec![Step::Reserve(cut.clone())];
        }
        if decision.notices != namespace.notices {
            let notices = Write::Notices(namespace.version, decision.notices.clone());
            return vec![Step::Write(notices)];
        }
        let due = overdue(&decision.notices, &decision.limits, now);
        if !due.is_empty() && !decision.is_provisional && !is_laxer_than(&due) {
            let workload = store.workload(group);
            let going = victims(&workload, &due, now).evicted;
            if !going.is_empty() {
                let names = going.iter().map(|pod| pod.name.clone());
                return vec![Step::Evict(names.collect())];
            }
        }
        match &decision.next {
            Some(next) => [Step::Reserve(next.clone())]
                .into_iter()
                .chain(lay_out(next))
                .collect(),
            None => lay_out(kept).collect(),
        }
    }

    fn draft(&mut self, store: &Store, group: Group, record: Arc<Record>) -> Step {
        self.book.claim(&group.to_string());
        if !self.is_linked() {
            self.open(store);
        }
        self.update(None, &Pods::NotListed, store.now);
        let draft = self.book.draft();
        let listing = self.book.listing(&draft);
        Step::Store(record, self.cache.cluster.version, draft, listing)
    }

    /// Drops the reservations that have expired, and has the `Cluster` list the rest.
    pub fn publish(&mut self, store: &mut Store) {
        for name in self.book.expired(self.instant) {
            self.hear(store, "namespaces", name.chars().next());
            self.update(None, &Pods::NotListed, store.now);
            self.book.release(&name);
        }
        loop {
            self.update(None, &Pods::NotListed, store.now);
            let mut listing = self.book.listing(&Draft::default());
            listing.stamp = self.stamp().unwrap_or_default();
            if self.cache.cluster.reservations.as_deref() == Some(&listing) {
                return;
            }
            if self.is_linked() {
                self.write_stamped(store, self.cache.cluster.version, listing);
                return;
            }
            self.open(store);
        }
    }

    fn open(&mut self, store: &Store) {
        for kind in ["cluster", "namespaces", "quotas"] {
            self.hear(store, kind, None);
        }
        self.update(None, &Pods::NotListed, store.now);
        if let Some(listing) = &self.cache.cluster.reservations {
            self.book.inherit(listing, self.instant);
        }
        self.link = Some(self.stamp());
    }

    fn write_stamped(&mut self, store: &mut Store, version: u64, listing: Reservations) -> bool {
        let is_written = store.reserve(version, listing);
        self.hear(store, "cluster", None);
        if is_written {
            self.link = Some(self.stamp());
        }
        is_written
    }

    fn stamp(&self) -> Option<i64> {
        let listing = self.cache.cluster.reservations.as_ref();
        listing.map(|listing| listing.stamp)
    }

    fn is_linked(&self) -> bool {
        self.link == Some(self.stamp())
    }

    /// Gives up its plans. The next write of each may have been sent already, and is returned.
    pub fn abandon(&mut self) -> Vec<(Group, Write)> {
        let mut sent = Vec::new();
        for (group, mut plan) in take(&mut self.plans) {
            match plan.pop_front() {
                Some(Step::Write(write)) => sent.push((group, write)),
                Some(Step::Store(record, ..)) => {
                    self.book.is_stored(&group.to_string(), &record);
                }
                _ => {}
            }
        }
        sent
    }
}

/// Copies the objects that have changed, and returns their groups.
fn copy<T>(
    live: &BTreeMap<Group, Rc<T>>,
    cached: &mut BTreeMap<Group, Rc<T>>,
    only: Option<Group>,
) -> Vec<Group> {
    let is_changed = |group: &Group| {
        only.is_none_or(|only| only == *group)
            && live.get(group).map(Rc::as_ptr) != cached.get(group).map(Rc::as_ptr)
    };
    let groups = live.keys().chain(cached.keys()).copied();
    let changed = Vec::from_iter(groups.filter(is_changed));
    for &group in &changed {
        cached.remove(&group);
        cached.extend(live.get(&group).map(|object| (group, object.clone())));
    }
    changed
}
