//! The controller's picture of the cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crate::api::names::LIMITS;
use crate::plan::address::{Id, Kind};
use crate::plan::budget::Book;
use crate::plan::kubeconfig::Server;
use crate::plan::layout::Present;
use crate::plan::observed::{Binding, Federation, Group, Namespace, Part};
use crate::plan::ownership::{Owned, Owner};
use crate::plan::policy::Policy;
use crate::runtime::store::{Key, Store};

/// One watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    /// A kind, in the whole cluster.
    Site(Kind),
    /// The accounts, or our Secrets, in one system namespace.
    System(Kind, String),
    /// The metadata of the other Secrets there, since one of them may have a name that we need.
    OtherSecrets(String),
}

impl Feed {
    pub fn of(id: &Id) -> Self {
        match id.kind {
            Kind::ServiceAccount | Kind::Secret => Self::System(id.kind, id.namespace.clone()),
            kind => Self::Site(kind),
        }
    }

    pub fn in_system(federation: &str) -> [Self; 3] {
        [
            Self::System(Kind::ServiceAccount, federation.into()),
            Self::System(Kind::Secret, federation.into()),
            Self::OtherSecrets(federation.into()),
        ]
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Site(kind) | Self::System(kind, _) => *kind,
            Self::OtherSecrets(_) => Kind::Secret,
        }
    }

    /// Whether it holds only objects that have our labels.
    pub fn is_ours_only(&self) -> bool {
        use Kind::{LimitRange, NetworkPolicy, ResourceQuota, RoleBinding, Secret};
        matches!(self, Self::Site(ResourceQuota | LimitRange | NetworkPolicy | RoleBinding) | Self::System(Secret, _))
    }
}

#[derive(Default)]
pub struct Cache {
    pub clusters: Store<Federation>,
    pub groups: Store<Group>,
    pub namespaces: Store<Namespace>,
    pub public: Store<Server>,
    pub parts: HashMap<Feed, Store<Part>>,
    pub books: HashMap<String, Book>,
    /// When each group that has never been ready was first seen.
    pub asked_at: HashMap<Owner, Instant>,
}

/// What one reconcile decides on, taken at one moment.
pub struct Scene {
    pub owner: Owner,
    pub cluster: Option<Arc<Federation>>,
    pub group: Option<Arc<Group>>,
    pub system: Option<Owned>,
    pub namespace: Option<Arc<Namespace>>,
    quota: Option<Arc<Part>>,
}

impl Scene {
    pub fn owned(&self) -> Option<Owned> {
        Owned::prove(&self.owner, self.namespace.as_ref())
    }

    pub fn present(&self) -> Present<'_> {
        let namespace = self.namespace.as_deref().filter(|_| self.owned().is_some());
        Present { namespace, quota: namespace.and(self.quota.as_deref()).and_then(Part::quota) }
    }

    pub fn policy(&self) -> Option<Policy<'_>> {
        let cluster = self.cluster.as_ref().filter(|cluster| cluster.unreadable.is_none())?;
        Some(Policy::new(&self.owner.federation, &cluster.spec, self.owner.group.as_deref()))
    }
}

impl Cache {
    pub fn scene(&self, owner: &Owner) -> Scene {
        let federation = &owner.federation;
        Scene {
            owner: owner.clone(),
            cluster: self.clusters.get("", federation).cloned(),
            group: owner.group.as_ref().and_then(|group| self.groups.get(federation, group)).cloned(),
            system: Owned::prove(&Owner::system(federation), self.namespaces.get("", federation)),
            namespace: self.namespaces.get("", owner.name()).cloned(),
            quota: self.part(&owner.part(Kind::ResourceQuota, LIMITS)),
        }
    }

    pub fn part(&self, id: &Id) -> Option<Arc<Part>> {
        self.parts.get(&Feed::of(id))?.get(&id.namespace, &id.name).cloned()
    }

    pub fn parts_in(&self, feed: &Feed) -> impl Iterator<Item = (&str, &Arc<Part>)> + use<'_> {
        self.parts.get(feed).into_iter().flat_map(Store::iter)
    }

    pub fn other_secret(&self, id: &Id) -> Option<Arc<Part>> {
        self.parts.get(&Feed::OtherSecrets(id.namespace.clone()))?.get(&id.namespace, &id.name).cloned()
    }

    pub fn foreign_cluster_bindings(&self) -> impl Iterator<Item = (&str, &Binding)> {
        let foreign = self.parts_in(&Feed::Site(Kind::ClusterRoleBinding)).filter(|(_, part)| part.owner.is_none());
        foreign.filter_map(|(name, part)| Some((name, part.binding()?)))
    }

    pub fn version(&self, feed: &Feed, key: &Key) -> Option<u64> {
        match feed.kind() {
            Kind::Cluster => self.clusters.version(key),
            Kind::ClusterNS => self.groups.version(key),
            Kind::Namespace => self.namespaces.version(key),
            _ => self.parts.get(feed)?.version(key),
        }
    }

    pub fn is_synced(&self, feed: &Feed) -> bool {
        match feed.kind() {
            Kind::Cluster => self.clusters.is_synced(),
            Kind::ClusterNS => self.groups.is_synced(),
            Kind::Namespace => self.namespaces.is_synced(),
            Kind::ConfigMap => self.public.is_synced(),
            _ => self.parts.get(feed).is_some_and(Store::is_synced),
        }
    }

    /// Whether the accounts and Secrets of a system namespace are known.
    pub fn knows_credentials(&self, federation: &str) -> bool {
        Feed::in_system(federation).iter().all(|feed| self.is_synced(feed))
    }

    pub fn book(&mut self, federation: &str) -> &mut Book {
        self.books.entry(federation.into()).or_default()
    }

    pub fn groups_of<'a>(&'a self, federation: &'a str) -> impl Iterator<Item = &'a Arc<Group>> {
        self.groups.iter().map(|(_, group)| group).filter(move |group| group.meta.namespace == federation)
    }

    /// Everything that there may be work for in a federation, oldest first: so the budget serves them.
    pub fn owners_in(&self, federation: &str) -> Vec<Owner> {
        let mut groups: Vec<_> = self.groups_of(federation).collect();
        groups.sort_by_key(|group| group.meta.created);
        let namespaces =
            self.books.get(federation).into_iter().flat_map(|book| book.holdings().map(|(group, _)| group));
        let names = groups
            .iter()
            .map(|group| group.meta.name.as_str())
            .chain(namespaces.filter(|name| self.groups.get(federation, name).is_none()));
        [Owner::system(federation)].into_iter().chain(names.map(|group| Owner::group(federation, group))).collect()
    }

    /// Shard 0 has the federations that are not placed yet, and those that have no `Cluster`.
    pub fn shard_of(&self, federation: &str) -> u32 {
        self.clusters.get("", federation).and_then(|cluster| cluster.status.shard).unwrap_or_default()
    }

    /// `None` while the federation is being handed to another shard.
    pub fn settled_shard_of(&self, federation: &str) -> Option<u32> {
        let is_moving = self.clusters.get("", federation).is_some_and(|cluster| cluster.status.next_shard.is_some());
        (!is_moving).then(|| self.shard_of(federation))
    }
}
