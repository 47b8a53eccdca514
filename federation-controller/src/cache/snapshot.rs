//! Takes one owner's snapshot.

use std::sync::Arc;
use std::time::Instant;

use super::feed::{Feed, PUBLIC_NAMESPACE};
use super::stores::Cache;
use crate::api::{Resources, Term};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Level, Namespace, Owned, Part, Reading, Server, Snapshot, Surroundings};
use crate::plan::owner::Owner;
use crate::plan::rules::term;

impl Cache {
    /// Without surroundings, and without what the meter and the budget add. It costs the same however large the site is.
    pub fn snapshot(&self, owner: &Owner) -> Snapshot {
        let federation = &owner.federation;
        let with_part = |id: Id| {
            let other_secrets =
                || self.parts.get(&Feed::OtherSecrets(id.namespace.clone())).filter(|_| id.kind == Kind::Secret);
            let part = self.part(&id).or_else(|| other_secrets()?.get(&id.namespace, &id.name).cloned())?;
            let admitted = self.admitted.get(&id).and_then(|admitted| admitted.view(&part, Instant::now()));
            Some((id, admitted.map_or(part, Arc::new)))
        };
        Snapshot {
            owner: owner.clone(),
            settings: self.settings.clone(),
            cluster: self.clusters.get("", federation).cloned(),
            group: owner.group.as_ref().and_then(|group| self.groups.get(federation, group)).cloned(),
            system: Owned::prove(&Owner::system(federation), self.namespaces.get("", federation)),
            namespace: self.namespace(owner.name()),
            parts: owner.part_ids().into_iter().filter_map(with_part).collect(),
            other_bindings: self.other_bindings.get(owner.name()).cloned().unwrap_or_default(),
            admission: self.admission.clone(),
            terms: self.terms(owner),
            hours: Reading::default(),
            cuts: Resources::default(),
            around: Surroundings::default(),
        }
    }

    pub fn terms(&self, owner: &Owner) -> Vec<(Level, Term)> {
        let group = owner.group.as_ref().and_then(|group| self.groups.get(&owner.federation, group));
        term::terms(owner, self.clusters.get("", &owner.federation).map(Arc::as_ref), group.map(Arc::as_ref))
    }

    fn namespace(&self, name: &str) -> Option<Arc<Namespace>> {
        let stored = self.namespaces.get("", name)?;
        let Some(overrides) = self.overrides.get(name) else { return Some(stored.clone()) };
        let mut namespace = (**stored).clone();
        overrides.iter().for_each(|mark| mark.apply(&mut namespace));
        Some(Arc::new(namespace))
    }

    /// The part of the surroundings that the cache knows.
    pub fn surroundings(&self, snapshot: &Snapshot) -> Surroundings {
        let around = match &snapshot.owner.group {
            Some(_) => self.around_group(snapshot),
            None => self.around_federation(snapshot),
        };
        let rejection = || {
            let hash = snapshot.part(&snapshot.owner.secret_id()).and_then(Part::token_hash)?;
            self.rejected.get(&snapshot.owner.federation)?.get(hash).cloned()
        };
        let services = || self.services.get(snapshot.owner.name()).cloned().unwrap_or_default();
        let services = self.is_synced(&Feed::Site(Kind::Service)).then(services);
        Surroundings { rejected_in: rejection(), published: self.published(), services, ..around }
    }

    /// What `kube-public` says of the API server.
    pub fn published(&self) -> Server {
        let [info, root] = ["cluster-info", "kube-root-ca.crt"].map(|name| self.public.get(PUBLIC_NAMESPACE, name));
        let ca = [info, root].into_iter().flatten().find_map(|server| server.ca.clone());
        Server { url: info.and_then(|server| server.url.clone()), ca }
    }

    fn around_group(&self, snapshot: &Snapshot) -> Surroundings {
        let mut around = Surroundings::default();
        if snapshot.namespace.is_none() {
            let bindings = self.parts_in(&Feed::Site(Kind::ClusterRoleBinding));
            let foreign = bindings.filter(|(_, part)| part.owner.is_none());
            around.cluster_bindings = foreign.map(|(name, part)| (name.into(), part.clone())).collect();
        }
        around
    }

    fn around_federation(&self, snapshot: &Snapshot) -> Surroundings {
        let federation = &snapshot.owner.federation;
        let secrets = Feed::in_system(federation).into_iter().flat_map(|feed| self.parts_in(&feed));
        let invalidated = secrets.filter(|(_, part)| part.token().is_some_and(|token| token.marked_invalid));
        let mut around = Surroundings {
            invalidated_tokens: invalidated.map(|(name, _)| name.into()).collect(),
            ..Surroundings::default()
        };
        if snapshot.subject().is_some_and(|cluster| cluster.deleted.is_some()) {
            around.group_namespaces = self.group_namespaces_of(federation).cloned().collect();
            around.groups = self.groups_of(federation).cloned().collect();
        }
        around
    }
}
