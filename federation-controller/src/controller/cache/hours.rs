//! The pods of our namespaces, and the hours that count against terms. Of other pods nothing is kept.

use std::collections::BTreeSet;

use kube::core::DynamicObject;
use kube_runtime::watcher::Event;

use super::meter::owner_of;
use super::stores::Cache;
use crate::api::{ClusterSpec, Term};
use crate::plan::observed::{Level, Reading, Sighting};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::term::{self, Limits};
use crate::plan::rules::usage::{Query, at};
use crate::plan::rules::verdict::Verdict;

impl Cache {
    pub fn absorb_pod(&mut self, event: &Event<DynamicObject>, now: i64) {
        match event {
            Event::Init if self.meter.listed_at.is_some() => {
                self.meter.blind_since.get_or_insert(now);
                self.meter
                    .accounts
                    .values_mut()
                    .flat_map(|account| account.tabs.values_mut())
                    .for_each(|tab| tab.doubt_all());
            }
            Event::Init => {}
            Event::InitDone => self.meter.listed(now),
            Event::InitApply(pod) | Event::Apply(pod) => drop(self.see_pod(pod, false, now)),
            Event::Delete(pod) => drop(self.see_pod(pod, true, now)),
        }
    }

    fn see_pod(&mut self, pod: &DynamicObject, is_gone: bool, now: i64) -> Option<()> {
        let namespace = self.namespaces.get("", pod.metadata.namespace.as_ref()?)?;
        let (owner, sighting) = (owner_of(namespace)?, Sighting::of(pod)?);
        let (began, uid) = (self.meter.began.max(namespace.ours_since().as_second()), sighting.uid.clone());
        let tab = self.meter.account(&owner.federation).tabs.entry(owner.name().into()).or_default();
        let cluster = self.clusters.get("", &owner.federation);
        tab.raise_floor(began);
        tab.see(sighting, now, |resource| cluster.is_some_and(|cluster| names(owner, &cluster.spec, resource)));
        if is_gone {
            tab.end(&uid, now);
        }
        Some(())
    }

    pub fn terms(&self, owner: &Owner) -> Vec<(Level, Term)> {
        let group = owner.group.as_ref().and_then(|group| self.groups.get(&owner.federation, group));
        term::terms(
            owner,
            self.clusters.get("", &owner.federation).map(|cluster| &**cluster),
            group.map(|group| &**group),
        )
    }

    fn queries(&self, owner: &Owner, terms: &[(Level, Term)]) -> Vec<Query> {
        let cluster = self.clusters.get("", &owner.federation).filter(|_| !self.settings.no_usage);
        cluster.map(|cluster| term::queries(owner, &cluster.spec, terms)).unwrap_or_default()
    }

    /// Has the meter keep the totals that an owner's terms need. Says whether it has some to list.
    pub fn want_totals(&mut self, owner: &Owner, now: i64) -> bool {
        let queries = self.queries(owner, &self.terms(owner));
        !queries.is_empty() && self.meter.account(&owner.federation).want(owner.name(), &queries, now)
    }

    pub fn reading(&self, owner: &Owner, terms: &[(Level, Term)]) -> Reading {
        if terms.is_empty() || self.settings.no_usage {
            return Reading::Off;
        }
        let Some(account) = self.meter.accounts.get(&owner.federation) else { return Reading::Pending(Vec::new()) };
        let (queries, own, mut by_term) = (self.queries(owner, terms), owner.group.as_deref(), Vec::new());
        for ((level, _), query) in terms.iter().zip(&queries) {
            match account.hours(query, own.filter(|_| *level != Level::Cluster)) {
                Ok(hours) => by_term.push(hours),
                Err(cause) => {
                    return cause
                        .or_else(|| self.meter.failure.clone())
                        .map_or(Reading::Pending(by_term), Reading::Failing);
                }
            }
        }
        // A group's own hours count from the day of its policy's term, else of its own, else of the `Cluster`'s.
        let main = terms.iter().position(|(level, _)| *level != Level::Cluster).unwrap_or_default();
        Reading::Known { by_term, own: account.hours(&queries[main], own).unwrap_or_default() }
    }

    /// Brings a federation's totals up to date, and returns the namespaces whose terms that concerns.
    pub fn refresh_totals(&mut self, federation: &str, now: i64) -> BTreeSet<String> {
        let Some(account) = self.meter.accounts.get(federation).filter(|account| account.has_totals()) else {
            return BTreeSet::new();
        };
        let owners: Vec<_> = account
            .tabs
            .keys()
            .map(String::as_str)
            .chain([federation])
            .map(|name| Owner::of_namespace(federation, name))
            .collect();
        let verdicts = |cache: &Self| -> Vec<_> {
            let verdict = |owner| {
                let terms = cache.terms(owner);
                Verdict::of(owner, &terms, &cache.reading(owner, &terms), at(now)).message
            };
            owners.iter().map(verdict).collect()
        };
        let (before, horizon) = (verdicts(self), self.meter.horizon(now));
        self.meter.account(federation).refresh(horizon);
        let changed = owners.iter().zip(before).zip(verdicts(self)).filter(|((_, before), after)| before != after);
        changed.map(|((owner, _), _)| owner.name().to_owned()).collect()
    }
}

/// Whether the site's budget, or one of its terms, names a resource.
fn names(owner: &Owner, spec: &ClusterSpec, resource: &str) -> bool {
    let policy = Policy::new(&owner.federation, spec, owner.group.as_deref());
    let mut terms = spec.term.clone().into_iter().chain(policy.term());
    terms.any(|term| Limits::parse(&term).hours.contains_key(resource))
        || policy.budget().is_ok_and(|budget| budget.contains_key(&format!("requests.{resource}")))
}
