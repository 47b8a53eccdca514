//! Takes one owner's snapshot.

use std::sync::Arc;
use std::time::Instant;

use super::feed::{Feed, PUBLIC_NAMESPACE};
use super::stores::Cache;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Namespace, Owned, Part, Server, Snapshot, Surroundings};
use crate::plan::owner::Owner;

impl Cache {
    /// Without surroundings. It costs the same however large the site is.
    pub fn snapshot(&self, owner: &Owner) -> Snapshot {
        let federation = &owner.federation;
        let with_part = |id: Id| {
            let other_secrets =
                || self.parts.get(&Feed::OtherSecrets(id.namespace.clone())).filter(|_| id.kind == Kind::Secret);
            let part = self.part(&id).or_else(|| other_secrets()?.get(&id.namespace, &id.name).cloned())?;
            let admitted = self.admitted.get(&id).and_then(|admitted| admitted.view(&part, Instant::now()));
            Some((id, admitted.map_or(part, Arc::new)))
        };
        let terms = self.terms(owner);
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
            hours: self.reading(owner, &terms),
            terms,
            cuts: self.cuts_of(owner).cloned().unwrap_or_default(),
            around: Surroundings::default(),
        }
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
            Some(group) => self.around_group(snapshot, group),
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

    fn around_group(&self, snapshot: &Snapshot, group: &str) -> Surroundings {
        let holding = self.books.get(&snapshot.owner.federation).and_then(|book| book.holding(group));
        let mut around =
            Surroundings { charge: holding.map(|holding| holding.charge.clone()), ..Surroundings::default() };
        if snapshot.namespace.is_none() {
            let bindings = self.parts_in(&Feed::Site(Kind::ClusterRoleBinding));
            let foreign = bindings.filter(|(_, part)| part.owner.is_none());
            around.cluster_bindings = foreign.map(|(name, part)| (name.into(), part.clone())).collect();
        }
        around
    }

    fn around_federation(&self, snapshot: &Snapshot) -> Surroundings {
        let federation = &snapshot.owner.federation;
        let book = self.books.get(federation);
        let secrets = Feed::in_system(federation).into_iter().flat_map(|feed| self.parts_in(&feed));
        let invalidated = secrets.filter(|(_, part)| part.token().is_some_and(|token| token.marked_invalid));
        let mut around = Surroundings {
            open_namespaces: book.map_or(0, |book| book.open_namespaces()),
            allocated: book.map(|book| book.published()).unwrap_or_default(),
            group_count: book.map(|book| book.counts()).map_or(0, |(open, parked)| open + parked),
            invalidated_tokens: invalidated.map(|(name, _)| name.into()).collect(),
            ..Surroundings::default()
        };
        if snapshot.subject().is_some_and(|cluster| cluster.deleted.is_some()) {
            let holdings = book.into_iter().flat_map(|book| book.holdings());
            around.group_namespaces =
                holdings.filter_map(|(group, _)| self.namespaces.get("", group).cloned()).collect();
            around.groups = self.groups_of(federation).cloned().collect();
        }
        around
    }
}
