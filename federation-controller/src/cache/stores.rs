use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::binders::Binders;
use super::feed::Feed;
use crate::api::names::POLICIES;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{
    Admission, Admitted, CachedObject, CachedObjects, Classes, DeviceClass, DeviceSupport,
    Federation, Group, Namespace, Override, Owned, Server, Settings,
};
use crate::plan::owner::Owner;
use crate::runtime::store::{Key, Store};

#[derive(Default)]
pub struct Cache {
    pub settings: Arc<Settings>,
    pub clusters: Store<Federation>,
    pub groups: Store<Group>,
    pub namespaces: Store<Namespace>,
    pub public: Store<Server>,
    pub objects: HashMap<Feed, Store<CachedObject>>,
    /// By namespace, the kinds of those whose names are not ours to choose.
    pub other_bindings: HashMap<String, CachedObjects>,
    pub services: HashMap<String, CachedObjects>,
    pub published_policies: HashMap<String, CachedObjects>,
    pub binders: Binders,
    /// The objects that have been seen to be unreadable.
    pub unreadable: BTreeSet<Id>,
    pub admission: Admission,
    /// What the site's admission changed in the last write of an object, and of a namespace by its name.
    pub admitted: HashMap<Id, Admitted>,
    pub overrides: HashMap<String, Vec<Override>>,
    /// The stored tokens that the API server has refused, by federation and then by hash, each with its Secret's UID.
    pub rejected: HashMap<String, HashMap<String, String>>,
    /// When each group that has never been ready was first seen.
    pub asked_at: HashMap<Owner, Instant>,
    /// The warnings that each owner was last given, if it has any.
    pub warned: HashMap<Owner, Vec<String>>,
}

impl Cache {
    pub fn cached(&self, id: &Id) -> Option<Arc<CachedObject>> {
        self.objects
            .get(&Feed::of(id))?
            .get(&id.namespace, &id.name)
            .cloned()
    }

    pub fn objects_in(
        &self,
        feed: &Feed,
    ) -> impl Iterator<Item = (&str, &Arc<CachedObject>)> + use<'_> {
        self.objects.get(feed).into_iter().flat_map(Store::iter)
    }

    pub fn version(&self, feed: &Feed, key: &Key) -> Option<u64> {
        match feed.kind() {
            Kind::Cluster => self.clusters.version(key),
            Kind::ClusterNS => self.groups.version(key),
            Kind::Namespace => self.namespaces.version(key),
            _ => self.objects.get(feed)?.version(key),
        }
    }

    pub fn is_synced(&self, feed: &Feed) -> bool {
        match feed.kind() {
            Kind::Cluster => self.clusters.is_synced(),
            Kind::ClusterNS => self.groups.is_synced(),
            Kind::Namespace => self.namespaces.is_synced(),
            Kind::ConfigMap => self.public.is_synced(),
            _ => self.objects.get(feed).is_some_and(Store::is_synced),
        }
    }

    /// Remembers the owner's warnings, and returns those that it had before.
    pub fn note_warnings(&mut self, owner: &Owner, warnings: &[String]) -> Option<Vec<String>> {
        if warnings.is_empty() {
            self.warned.remove(owner)
        } else {
            self.warned.insert(owner.clone(), warnings.to_vec())
        }
    }

    /// Whether the accounts and Secrets of a system namespace are known.
    pub fn knows_credentials(&self, federation: &str) -> bool {
        Feed::in_system(federation)
            .iter()
            .all(|feed| self.is_synced(feed))
    }

    /// Works out what the watches of the site's policies and classes come to.
    pub fn review_admission(&mut self) {
        let is_in_force = |name: &str| {
            Kind::ADMISSION
                .iter()
                .all(|kind| self.cached(&kind.named(name)).is_some())
        };
        let missing_policy = POLICIES.into_iter().find(|name| !is_in_force(name));
        let classes = self.objects_in(&Feed::Site(Kind::PriorityClass));
        let priorities = classes
            .filter_map(|(name, class)| Some((name.to_owned(), class.priority()?)))
            .collect();
        let of_kind = |kind| {
            self.objects_in(&Feed::Site(kind))
                .filter_map(|(name, class)| Some((name.to_owned(), class.class()?.clone())))
                .collect()
        };
        self.admission.classes = Arc::new(Classes {
            storage: of_kind(Kind::StorageClass),
            ingress: of_kind(Kind::IngressClass),
            runtime: of_kind(Kind::RuntimeClass),
        });
        self.admission.missing_policy = missing_policy;
        self.admission.priorities = Arc::new(priorities);
    }

    pub fn device_classes(&self) -> Vec<DeviceClass> {
        self.objects_in(&Feed::Site(Kind::DeviceClass))
            .filter_map(|(_, class)| class.device_class())
            .cloned()
            .collect()
    }

    /// Has the site's DeviceClasses watched from now on.
    pub fn ask_about_devices(&mut self) {
        if self.admission.devices == DeviceSupport::Unasked {
            self.admission.devices = DeviceSupport::Pending;
        }
    }

    /// Those that have a `Cluster`, or a namespace that has outlived it.
    pub fn federations(&self) -> BTreeSet<String> {
        let owners = self
            .namespaces
            .iter()
            .filter_map(|(_, namespace)| namespace.owner.as_ref());
        let names = self
            .clusters
            .iter()
            .map(|(name, _)| name)
            .chain(owners.map(|owner| owner.federation.as_str()));
        names
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// Whether the federation has a system namespace in which objects can be made.
    pub fn has_home(&self, federation: &str) -> bool {
        Owned::prove(
            &Owner::system(federation),
            self.namespaces.get("", federation),
        )
        .is_some_and(|home| !home.is_terminating())
    }

    pub fn group_namespaces_of<'a>(
        &'a self,
        federation: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Namespace>> {
        let is_of = move |(name, namespace): &(&str, &Arc<Namespace>)| {
            namespace.owner.as_ref().is_some_and(|owner| {
                owner.federation == federation && owner.group.as_deref() == Some(name)
            })
        };
        self.namespaces
            .iter()
            .filter(is_of)
            .map(|(_, namespace)| namespace)
    }

    pub fn groups_of<'a>(&'a self, federation: &'a str) -> impl Iterator<Item = &'a Arc<Group>> {
        self.groups
            .iter()
            .map(|(_, group)| group)
            .filter(move |group| group.meta.namespace == federation)
    }

    /// Everything that there may be work for in a federation, oldest first: so the budget serves them.
    pub fn owners_in(&self, federation: &str) -> Vec<Owner> {
        let mut groups: Vec<_> = self.groups_of(federation).collect();
        groups.sort_by_key(|group| group.meta.created);
        let namespaces = self
            .group_namespaces_of(federation)
            .map(|namespace| namespace.meta.name.as_str());
        let names = groups
            .iter()
            .map(|group| group.meta.name.as_str())
            .chain(namespaces.filter(|name| self.groups.get(federation, name).is_none()));
        [Owner::system(federation)]
            .into_iter()
            .chain(names.map(|group| Owner::group(federation, group)))
            .collect()
    }

    /// Shard 0 has the federations that are not placed yet, and those that have no `Cluster`.
    pub fn shard_of(&self, federation: &str) -> u32 {
        self.clusters
            .get("", federation)
            .and_then(|cluster| cluster.status.shard)
            .unwrap_or_default()
    }

    /// `None` while the federation is being handed to another shard.
    pub fn settled_shard_of(&self, federation: &str) -> Option<u32> {
        let is_moving = self
            .clusters
            .get("", federation)
            .is_some_and(|cluster| cluster.status.next_shard.is_some());
        (!is_moving).then(|| self.shard_of(federation))
    }
}
