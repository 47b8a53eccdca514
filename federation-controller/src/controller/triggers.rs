//! Takes updates into the cache, and works out whom each one concerns.

use std::time::Instant;

use kube::ResourceExt;
use kube::core::DynamicObject;
use kube_runtime::watcher::Event;

use super::cache::{Cache, Feed};
use crate::api::names::{self, label};
use crate::plan::address::Kind;
use crate::plan::budget::{Holding, Limits};
use crate::plan::grant;
use crate::plan::kubeconfig::Server;
use crate::plan::observed::{Federation, Group, Namespace, Part, Stored};
use crate::plan::ownership::Owner;
use crate::plan::policy::Policy;
use crate::runtime::store::{Change, Update};

#[derive(Default)]
pub struct Effects {
    pub now: Vec<Owner>,
    /// The federations whose books changed.
    pub recounted: Vec<String>,
    pub reassigned: bool,
}

impl Cache {
    pub fn absorb(&mut self, feed: &Feed, update: Update<'_, DynamicObject>) -> Effects {
        let mut effects = Effects::default();
        let is_listed = matches!(update, Update::Watched(Event::InitDone));
        match feed.kind() {
            Kind::Cluster => {
                for change in self.clusters.update(update, |object| Some(Stored::of(object))) {
                    self.cluster_changed(&change, &mut effects);
                }
            }
            Kind::ClusterNS => {
                for change in self.groups.update(update, |object| Some(Stored::of(object))) {
                    self.group_changed(&change, &mut effects);
                }
            }
            Kind::Namespace => {
                for change in self.namespaces.update(update, |object| Some(Namespace::of(object))) {
                    self.namespace_changed(&change, &mut effects);
                }
            }
            Kind::ConfigMap => {
                if !self
                    .public
                    .update(update, |object| Some(Server::of(object)).filter(|server| *server != Server::default()))
                    .is_empty()
                {
                    effects
                        .now
                        .extend(self.groups.iter().map(|(name, group)| Owner::group(&group.meta.namespace, name)));
                }
            }
            _ => {
                let changes = self.parts.get_mut(feed).map(|store| store.update(update, |object| part(feed, object)));
                changes.iter().flatten().for_each(|change| self.part_changed(feed.kind(), change, &mut effects));
            }
        }
        if let Feed::System(_, federation) | Feed::OtherSecrets(federation) = feed
            && is_listed
            && self.knows_credentials(federation)
        {
            effects.now.extend(self.owners_in(federation));
        }
        effects
    }

    fn cluster_changed(&mut self, change: &Change<Federation>, effects: &mut Effects) {
        let federation = &change.key.0;
        let place = |cluster: &Federation| (cluster.status.shard.unwrap_or_default(), cluster.status.next_shard);
        // Other changes are to status or metadata, which groups do not depend on.
        if matches!((&change.old, &change.new), (Some(old), Some(new)) if old.meta.same_intent(&new.meta) && place(old) == place(new))
        {
            return effects.recounted.push(federation.clone());
        }
        let spec = change.new.as_ref().map(|cluster| &cluster.spec);
        let budget = spec.and_then(|spec| Policy::new(federation, spec, None).budget().ok()).unwrap_or_default();
        self.book(federation).set_limits(Limits { budget, max_groups: spec.and_then(|spec| spec.max_groups) });
        effects.now.extend(self.owners_in(federation));
        effects.recounted.push(federation.clone());
        effects.reassigned = true;
    }

    fn group_changed(&mut self, change: &Change<Group>, effects: &mut Effects) {
        let owner = Owner::group(&change.key.1, &change.key.0);
        match change.new.as_ref().filter(|group| group.spec.namespace.is_none()) {
            Some(_) => drop(self.asked_at.entry(owner.clone()).or_insert_with(Instant::now)),
            None => drop(self.asked_at.remove(&owner)),
        }
        if change.new.as_ref().is_none_or(|group| group.meta.deleted.is_some()) {
            effects.recounted.push(owner.federation.clone());
        }
        effects.now.push(owner);
    }

    fn namespace_changed(&mut self, change: &Change<Namespace>, effects: &mut Effects) {
        let name = &change.key.0;
        let labelled =
            [&change.old, &change.new].into_iter().filter_map(|namespace| namespace.as_ref()?.owner.as_ref());
        for owner in labelled.filter(|owner| owner.name() == name) {
            self.recount(owner, effects);
            effects.now.extend(if owner.group.is_some() { vec![owner.clone()] } else { self.owners_in(name) });
        }
        self.wake_claimants(name, effects);
    }

    fn part_changed(&mut self, kind: Kind, change: &Change<Part>, effects: &mut Effects) {
        let (name, namespace) = &change.key;
        let parts = || [&change.old, &change.new].into_iter().flatten();
        match kind {
            Kind::ClusterRoleBinding => {
                if parts().any(|part| part.owner.is_some()) || self.clusters.get("", name).is_some() {
                    effects.now.push(Owner::system(name));
                }
                for accounts in parts()
                    .filter(|part| part.owner.is_none())
                    .filter_map(|part| part.binding())
                    .flat_map(|binding| &binding.accounts)
                {
                    accounts
                        .name
                        .iter()
                        .chain([&accounts.namespace])
                        .for_each(|name| self.wake_claimants(name, effects));
                }
            }
            Kind::ServiceAccount if name == namespace || name == "default" => {
                effects.now.push(Owner::system(namespace))
            }
            Kind::ServiceAccount => effects.now.push(Owner::group(namespace, name)),
            Kind::Secret => effects
                .now
                .push(Owner { federation: namespace.clone(), group: names::group_of_secret(name).map(Into::into) }),
            // The namespace says whose it is: a tenant can write the object's own labels.
            _ => {
                if let Some(owner) = self.namespaces.get("", namespace).and_then(|namespace| namespace.owner.clone()) {
                    if kind == Kind::ResourceQuota {
                        self.recount(&owner, effects);
                    }
                    effects.now.push(owner);
                }
            }
        }
    }

    /// Wakes all that ask for a name, since it may have come free.
    fn wake_claimants(&self, name: &str, effects: &mut Effects) {
        effects.now.extend(self.groups.namespaces_with(name).map(|federation| Owner::group(federation, name)));
        effects.now.extend(self.clusters.get("", name).map(|_| Owner::system(name)));
    }

    /// Brings a group's entry in the book up to date.
    pub fn recount(&mut self, owner: &Owner, effects: &mut Effects) {
        let Some(group) = &owner.group else { return };
        let scene = self.scene(owner);
        let (present, book) = (scene.present(), self.book(&owner.federation));
        match present.namespace {
            None => book.forget(group),
            Some(namespace) => {
                let granted = present.grant().total();
                let holding = Holding {
                    charge: grant::charge(namespace, present.quota),
                    parked: namespace.is(label::PARKED),
                    terminating: namespace.is_terminating(),
                };
                book.observe(
                    group,
                    holding,
                    &granted,
                    present.quota.map_or(granted.is_empty(), |quota| quota.lagging.is_none()),
                );
            }
        }
        effects.recounted.push(owner.federation.clone());
    }
}

/// What a feed keeps of an object. Nothing of an unrelated Secret is kept.
fn part(feed: &Feed, object: &DynamicObject) -> Option<Part> {
    let part = Part::of(feed.kind(), object);
    let is_kept = match feed {
        Feed::OtherSecrets(_) => {
            part.token().is_some()
                || names::group_of_secret(&object.name_any()).is_some()
                || object.name_any().ends_with("-token")
        }
        _ => !feed.is_ours_only() || object.labels().get(label::MANAGED_BY).is_some_and(|by| by == names::CONTROLLER),
    };
    is_kept.then_some(part)
}
