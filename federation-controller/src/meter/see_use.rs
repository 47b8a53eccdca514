//! Takes in what the watches of nodes, pods, volumes and claims bring, and notes the gaps that they leave.

use super::federation::MeteredFederation;
use super::rules::{Metered, ModelLabels, Nodes};
use super::state::{ClaimWatch, State, owner_of, series_id};
use crate::api::Gap;
use crate::cache::Cache;
use crate::meter::clock::this_second;
use crate::meter::rules::Second;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::{Allocation, PodResources};
use crate::plan::rules::policy::Policy;
use crate::runtime::watch::Event;

impl State {
    pub fn see_node_event(&mut self, own_labels: &ModelLabels, event: &Event) {
        match event {
            Event::Listing => self.nodes.begin_list(),
            Event::ListDone => self.nodes.finish_list(),
            Event::Listed(node) | Event::Applied(node) => {
                let labels = node.metadata.labels.as_ref();
                let models = labels.map(|labels| Nodes::models(labels, own_labels));
                self.nodes.see(node.name(), models.unwrap_or_default());
            }
            Event::Deleted(node) => self.nodes.see(node.name(), Default::default()),
            Event::Interrupted | Event::Resumed => {}
        }
    }

    /// `kind` is `Pod` or `PersistentVolumeClaim`.
    pub fn see_event(&mut self, cache: &mut Cache, kind: Kind, event: &Event) {
        let now = this_second();
        let volumes = kind == Kind::PersistentVolumeClaim;
        let sight = if volumes {
            &mut self.volumes
        } else {
            &mut self.pods
        };
        match event {
            Event::Interrupted | Event::Listing if sight.seen_since.is_none() => {}
            Event::Interrupted => {
                sight.blind_since.get_or_insert(now);
            }
            Event::Listing => {
                sight.blind_since.get_or_insert(now);
                for series in self
                    .federations
                    .values_mut()
                    .flat_map(|it| it.account.series.values_mut())
                {
                    series.runs.begin_list(volumes);
                }
            }
            Event::Resumed => sight.blind_since = None,
            Event::ListDone => {
                sight.seen_since = Some(now);
                if let Some(since) = sight.blind_since.take() {
                    self.finish_list(volumes, since, now);
                }
            }
            Event::Listed(object) | Event::Applied(object) | Event::Deleted(object) => {
                self.see(cache, kind, object, event);
            }
        }
    }

    fn finish_list(&mut self, volumes: bool, blind_since: Second, now: Second) {
        for MeteredFederation { account, .. } in self.federations.values_mut() {
            let mut has_lost_some = false;
            for series in account.series.values_mut() {
                has_lost_some |= series.runs.finish_list(volumes, blind_since);
            }
            if account.is_worked() && (has_lost_some || now - blind_since > 1) {
                account.add_gap(Gap::between(blind_since, now), has_lost_some);
            }
        }
    }

    /// Of a pod or a volume in a namespace that is not ours, nothing is kept.
    fn see(&mut self, cache: &mut Cache, kind: Kind, object: &Object, event: &Event) -> Option<()> {
        let namespace = &cache.namespaces.get("", object.namespace())?.clone();
        let owner = owner_of(namespace)?;
        let now = this_second();
        let metered = if kind == Kind::PersistentVolumeClaim {
            Metered::volume(object, matches!(event, Event::Listed(_)), now)?
        } else {
            if self.claims == ClaimWatch::Off && object.spec::<PodResources>().has_claims() {
                cache.ask_about_devices();
            }
            let mut pod = Metered::pod(object, now)?;
            pod.requests = cache.aliases(&owner.federation).fold(pod.requests);
            self.nodes.add_kinds(&pod.node, &mut pod.requests);
            pod
        };
        let cluster = cache.clusters.get("", &owner.federation);
        let policy = cluster
            .map(|cluster| Policy::new(&owner.federation, &cluster.spec, owner.group.as_deref()));
        let runs = &mut self
            .federation(&owner.federation)
            .account
            .series_of(owner.name(), series_id(namespace))
            .runs;
        runs.raise_floor(Second::of(namespace.ours_since()));
        runs.see(metered, now, |resource| {
            policy.is_some_and(|policy| policy.names(resource))
        });
        if let Event::Deleted(_) = event {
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
