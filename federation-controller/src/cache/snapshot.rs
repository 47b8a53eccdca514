//! Takes one owner's snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;

use super::binders::named_by;
use super::feed::{Feed, PUBLIC_NAMESPACE};
use super::stores::Cache;
use crate::api::{Resources, Term};
use crate::lending::term;
use crate::plan::address::{Id, Kind};
use crate::plan::desired::network::MOST_SELECTORS;
use crate::plan::observed::{
    Admission, Aliases, CachedObject, Group, Level, Namespace, Owned, Reading, Related, Server,
    Snapshot,
};
use crate::plan::owner::Owner;
use crate::plan::rules::ownership::longest_match;
use crate::plan::rules::policy::Policy;

impl Cache {
    /// Without most of what is [related](Self::related), and without the terms and hours, which depend on the time. It costs the same however large the site is.
    pub fn snapshot(&self, owner: &Owner) -> Snapshot {
        let federation = &owner.federation;
        let with_object = |id: Id| {
            let other_secrets = || {
                self.objects
                    .get(&Feed::OtherSecrets(id.namespace.clone()))
                    .filter(|_| id.kind == Kind::Secret)
            };
            let cached = self
                .cached(&id)
                .or_else(|| other_secrets()?.get(&id.namespace, &id.name).cloned())?;
            let admitted = self
                .admitted
                .get(&id)
                .and_then(|admitted| admitted.view(&cached, Instant::now()));
            Some((id, admitted.map_or(cached, Arc::new)))
        };
        // A federation can make any number that look like ours. Those are deleted, so many at a time.
        let published = self
            .published_policies
            .get(owner.name())
            .into_iter()
            .flat_map(|policies| policies.keys().take(4 * MOST_SELECTORS))
            .map(|name| owner.child(Kind::NetworkPolicy, name));
        Snapshot {
            owner: owner.clone(),
            settings: self.settings.clone(),
            cluster: self.clusters.get("", federation).cloned(),
            group: self.group(owner),
            system: Owned::prove(
                &Owner::system(federation),
                self.namespaces.get("", federation),
            ),
            namespace: self.namespace(owner.name()),
            objects: owner
                .child_ids()
                .into_iter()
                .chain(published)
                .filter_map(with_object)
                .collect(),
            other_bindings: self
                .other_bindings
                .get(owner.name())
                .cloned()
                .unwrap_or_default(),
            bound_groups: self.bound_groups(owner),
            admission: Admission {
                unreadable: self.unreadable_for(owner),
                ..self.admission.clone()
            },
            terms: Vec::new(),
            hours: Reading::default(),
            claimed: Resources::default(),
            related: self.related_to_new_group(owner),
        }
    }

    /// An unreadable object that concerns the owner. A quota concerns its whole federation, since it says what is in use.
    fn unreadable_for(&self, owner: &Owner) -> Option<Id> {
        let federation_of = |id: &Id| {
            let home = self.namespaces.get("", &id.namespace)?;
            Some(home.owner.as_ref()?.federation.as_str())
        };
        let concerns = |id: &&Id| {
            id.namespace.is_empty()
                || id.namespace == owner.name()
                || (id.kind == Kind::ResourceQuota && federation_of(id) == Some(&owner.federation))
        };
        // A watch that ends drops its objects without a word.
        let is_current = |id: &&Id| self.cached(id).is_some_and(|cached| cached.is_unreadable);
        self.unreadable
            .iter()
            .filter(concerns)
            .find(is_current)
            .cloned()
    }

    /// The federation's other groups whose accounts the owner's RoleBindings name, each with whether it is being deleted.
    fn bound_groups(&self, owner: &Owner) -> BTreeMap<String, bool> {
        let bindings = self.other_bindings.get(owner.name()).into_iter();
        let group = |name: &str| {
            let namespace = self.namespaces.get("", name)?;
            (namespace.owner == Some(Owner::group(&owner.federation, name)))
                .then(|| (name.to_owned(), namespace.is_terminating()))
        };
        bindings
            .flat_map(|bindings| bindings.values())
            .flat_map(|binding| named_by(binding))
            .filter_map(group)
            .collect()
    }

    /// The terms as they are in force at this time.
    pub fn terms(&self, owner: &Owner, now: Timestamp) -> Vec<(Level, Term)> {
        let mut terms = self.written_terms(owner);
        for (level, term) in &mut terms {
            let recorder = match level {
                Level::Cluster => Owner::system(&owner.federation),
                Level::GroupPolicy | Level::ClusterNS => owner.clone(),
            };
            let namespace = Owned::prove(&recorder, self.namespaces.get("", recorder.name()));
            term::keep_count(*level, term, namespace.as_deref(), now);
            term::renew(term, now);
        }
        terms
    }

    pub fn written_terms(&self, owner: &Owner) -> Vec<(Level, Term)> {
        term::terms(
            owner,
            self.clusters.get("", &owner.federation).map(Arc::as_ref),
            self.group(owner).as_deref(),
        )
    }

    pub fn aliases(&self, federation: &str) -> Aliases {
        self.clusters
            .get("", federation)
            .map(|cluster| cluster.aliases())
            .unwrap_or_default()
    }

    fn group(&self, owner: &Owner) -> Option<Arc<Group>> {
        let group = self.groups.get(&owner.federation, owner.group.as_ref()?)?;
        let aliases = self.aliases(&owner.federation);
        Some(if aliases.is_empty() {
            group.clone()
        } else {
            (**group).clone().respelt(&aliases).into()
        })
    }

    fn namespace(&self, name: &str) -> Option<Arc<Namespace>> {
        let stored = self.namespaces.get("", name)?;
        let Some(overrides) = self.overrides.get(name) else {
            return Some(stored.clone());
        };
        let mut namespace = (**stored).clone();
        overrides.iter().for_each(|mark| mark.apply(&mut namespace));
        Some(Arc::new(namespace))
    }

    /// What concerns more than the owner's own objects, as far as the cache knows it.
    pub fn related(&self, snapshot: &Snapshot) -> Related {
        let related = match &snapshot.owner.group {
            Some(_) => snapshot.related.clone(),
            None => self.related_to_federation(snapshot),
        };
        let rejection = || {
            let hash = snapshot
                .cached(&snapshot.owner.secret_id())
                .and_then(CachedObject::token_hash)?;
            self.rejected
                .get(&snapshot.owner.federation)?
                .get(hash)
                .cloned()
        };
        let services = || {
            self.services
                .get(snapshot.owner.name())
                .cloned()
                .unwrap_or_default()
        };
        let services = self.is_synced(&Feed::Site(Kind::Service)).then(services);
        Related {
            rejected_in: rejection(),
            published: self.published(),
            services,
            ..related
        }
    }

    /// What `kube-public` says of the API server.
    pub fn published(&self) -> Server {
        let [info, root] = ["cluster-info", "kube-root-ca.crt"]
            .map(|name| self.public.get(PUBLIC_NAMESPACE, name));
        let ca = [info, root]
            .into_iter()
            .flatten()
            .find_map(|server| server.ca.clone());
        Server {
            url: info.and_then(|server| server.url.clone()),
            ca,
        }
    }

    fn related_to_new_group(&self, owner: &Owner) -> Related {
        let mut related = Related::default();
        if owner.group.is_some() && self.namespaces.get("", owner.name()).is_none() {
            let bindings = self.objects_in(&Feed::Site(Kind::ClusterRoleBinding));
            let foreign = bindings.filter(|(_, cached)| cached.owner.is_none());
            related.cluster_bindings = foreign
                .map(|(name, cached)| (name.into(), cached.clone()))
                .collect();
            let rivals = self.clusters.iter();
            let rivals = rivals.filter(|(name, _)| *name != owner.federation);
            let matches = rivals.filter_map(|(name, cluster)| {
                longest_match(
                    owner.name(),
                    &Policy::new(name, &cluster.spec, None).prefixes(),
                )
            });
            related.rival_prefix = matches.max().unwrap_or_default();
        }
        related
    }

    fn related_to_federation(&self, snapshot: &Snapshot) -> Related {
        let federation = &snapshot.owner.federation;
        let secrets = Feed::in_system(federation)
            .into_iter()
            .flat_map(|feed| self.objects_in(&feed));
        let invalidated =
            secrets.filter(|(_, cached)| cached.token().is_some_and(|token| token.marked_invalid));
        let mut related = Related {
            invalidated_tokens: invalidated.map(|(name, _)| name.into()).collect(),
            ..Related::default()
        };
        if snapshot
            .subject()
            .is_some_and(|cluster| cluster.deleted.is_some())
        {
            related.group_namespaces = self.group_namespaces_of(federation).cloned().collect();
            related.groups = self.groups_of(federation).cloned().collect();
        }
        related
    }
}
