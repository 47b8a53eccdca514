//! Takes in what the watches of pods and of claims bring, and notes the gaps that they leave.

use super::federation::MeteredFederation;
use super::rules::MeteredPod;
use super::state::{ClaimWatch, State, owner_of, series_id};
use crate::api::Gap;
use crate::cache::Cache;
use crate::meter::clock::this_second;
use crate::object::Object;
use crate::plan::observed::{Allocation, PodResources};
use crate::plan::rules::policy::Policy;
use crate::runtime::watch::Event;

impl State {
    pub fn see_pod_event(&mut self, cache: &mut Cache, event: &Event) {
        let now = this_second();
        match event {
            Event::Interrupted | Event::Listing if self.seen_since.is_none() => {}
            Event::Interrupted => {
                self.blind_since.get_or_insert(now);
            }
            Event::Listing => {
                self.blind_since.get_or_insert(now);
                for series in self
                    .federations
                    .values_mut()
                    .flat_map(|it| it.account.series.values_mut())
                {
                    series.runs.begin_list();
                }
            }
            Event::Resumed => self.blind_since = None,
            Event::ListDone => self.finish_pod_list(now),
            Event::Listed(pod) | Event::Applied(pod) => {
                self.see_pod(cache, pod, false);
            }
            Event::Deleted(pod) => {
                self.see_pod(cache, pod, true);
            }
        }
    }

    fn finish_pod_list(&mut self, now: i64) {
        self.seen_since = Some(now);
        let Some(since) = self.blind_since.take() else {
            return;
        };
        for MeteredFederation { account, .. } in self.federations.values_mut() {
            let mut has_lost_pods = false;
            for series in account.series.values_mut() {
                has_lost_pods |= series.runs.finish_list(since);
            }
            if account.is_worked() && (has_lost_pods || now - since > 1) {
                account.add_gap(Gap::between(since, now), has_lost_pods);
            }
        }
    }

    /// Of a pod in a namespace that is not ours, nothing is kept.
    pub fn see_pod(&mut self, cache: &mut Cache, object: &Object, is_deleted: bool) -> Option<()> {
        let namespace = &cache.namespaces.get("", object.namespace())?.clone();
        let owner = owner_of(namespace)?;
        let now = this_second();
        if self.claims == ClaimWatch::Off && object.spec::<PodResources>().has_claims() {
            cache.ask_about_devices();
        }
        let mut pod = MeteredPod::of(object, now)?;
        pod.requests = cache.aliases(&owner.federation).fold(pod.requests);
        let cluster = cache.clusters.get("", &owner.federation);
        let policy = cluster
            .map(|cluster| Policy::new(&owner.federation, &cluster.spec, owner.group.as_deref()));
        let runs = &mut self
            .federation(&owner.federation)
            .account
            .series_of(owner.name(), series_id(namespace))
            .runs;
        runs.raise_floor(namespace.ours_since().as_second());
        runs.see(pod, now, |resource| {
            policy.is_some_and(|policy| policy.names(resource))
        });
        if is_deleted {
            runs.see_deletion(object.uid(), now);
        }
        Some(())
    }

    pub fn see_claim_event(&mut self, cache: &Cache, event: &Event) {
        let now = this_second();
        let blind_since = if let ClaimWatch::BlindSince(since) = self.claims {
            since
        } else {
            now
        };
        let accounts = self
            .federations
            .values_mut()
            .map(|federation| &mut federation.account);
        match event {
            Event::Interrupted => self.claims = ClaimWatch::BlindSince(blind_since),
            Event::Listing => {
                self.claims = ClaimWatch::BlindSince(blind_since);
                accounts
                    .flat_map(|account| account.series.values_mut())
                    .for_each(|series| series.claims.release_all(now));
            }
            Event::Resumed => self.claims = ClaimWatch::Watching,
            Event::ListDone => {
                self.claims = ClaimWatch::Watching;
                // A claim that came and went meanwhile has left no trace.
                for account in
                    accounts.filter(|account| account.is_worked() && now - blind_since > 1)
                {
                    account.add_gap(Gap::between(blind_since, now), false);
                }
            }
            Event::Listed(claim) | Event::Applied(claim) => {
                self.see_claim(cache, claim, false);
            }
            Event::Deleted(claim) => {
                self.see_claim(cache, claim, true);
            }
        }
    }

    /// The API server has stopped serving claims, so none holds a device any more.
    pub fn forget_claims(&mut self) {
        let now = this_second();
        self.claims = ClaimWatch::Off;
        for federation in self.federations.values_mut() {
            for series in federation.account.series.values_mut() {
                series.claims.release_all(now);
            }
        }
    }

    pub fn see_claim(&mut self, cache: &Cache, claim: &Object, is_deleted: bool) -> Option<()> {
        let namespace = cache.namespaces.get("", claim.namespace())?;
        let owner = owner_of(namespace)?;
        let allocation = if is_deleted {
            Allocation::default()
        } else {
            Allocation::of(claim)
        };
        let series = self
            .federation(&owner.federation)
            .account
            .series_of(owner.name(), series_id(namespace));
        series
            .claims
            .see(claim.uid(), allocation, &mut series.runs, this_second());
        Some(())
    }
}
