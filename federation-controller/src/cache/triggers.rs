//! Takes updates into the cache, and works out whom each one concerns.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::feed::Feed;
use super::stores::Cache;
use crate::api::names::{self, label};
use crate::api::{ClusterSpec, Reason, ready};
use crate::plan::address::Kind;
use crate::plan::desired::spare;
use crate::plan::observed::{
    CachedObject, CachedObjects, DeviceSupport, Federation, Group, Namespace, Server, Unproven,
};
use crate::plan::owner::Owner;
use crate::runtime::store::{Change, Key, Update};
use crate::runtime::watch::Event;

#[derive(Default)]
pub struct Effects {
    pub now: Vec<Owner>,
    /// The owners whose condition has come to report an error.
    pub reported: Vec<Owner>,
    /// The federations in which every group is concerned.
    pub swept: Vec<String>,
    /// The federations whose Secrets have been listed, as after a restart of the controller or the API server.
    pub relisted: Vec<String>,
    /// The groups that have become ready, and how long that took.
    pub readied: Vec<(Owner, Duration)>,
    /// The federations whose status may have to change.
    pub recounted: Vec<String>,
    /// The federations whose `Cluster` has another spec or shard, or has come or gone.
    pub edited: Vec<String>,
    /// The federations in which every group's request may have changed.
    pub all_charged: Vec<String>,
    /// The groups whose request, record or use may have changed.
    pub charged: Vec<Owner>,
    pub namespaces: Vec<Change<Namespace>>,
}

impl Effects {
    /// For a change that may alter what the group asks for.
    fn wake_group(&mut self, federation: &str, group: &str) {
        self.now.push(Owner::group(federation, group));
        self.charged.push(Owner::group(federation, group));
    }
}

impl Cache {
    pub fn absorb(&mut self, feed: &Feed, update: Update<'_>) -> Effects {
        let mut effects = Effects::default();
        let is_listed = matches!(update, Update::Watched(Event::ListDone));
        match feed.kind() {
            Kind::Cluster => {
                let classes = self.device_classes();
                for change in self.clusters.update(update, |object| {
                    Some(Federation::of(object).among(&classes))
                }) {
                    self.cluster_changed(&change, &mut effects);
                }
            }
            Kind::ClusterNS => {
                for change in self.groups.update(update, |object| Some(Group::of(object))) {
                    self.group_changed(&change, &mut effects);
                }
            }
            Kind::Namespace => {
                for change in self
                    .namespaces
                    .update(update, |object| Some(Namespace::of(object)))
                {
                    self.namespace_changed(&change, &mut effects);
                    effects.namespaces.push(change);
                }
            }
            Kind::ConfigMap => {
                let view = |object: &_| {
                    Some(Server::of(object)).filter(|server| *server != Server::default())
                };
                if !self.public.update(update, view).is_empty() {
                    effects
                        .swept
                        .extend(self.clusters.iter().map(|(name, _)| name.to_owned()));
                }
            }
            _ => {
                let created = match update {
                    Update::Watched(Event::Listed(object)) => {
                        object.metadata.creation_timestamp.as_ref()
                    }
                    _ => None,
                };
                let view = |object: &_| feed.cached(object, &self.settings.namespace);
                let changes = self
                    .objects
                    .get_mut(feed)
                    .map(|store| store.update(update, view))
                    .unwrap_or_default();
                changes
                    .iter()
                    .for_each(|change| self.object_changed(feed.kind(), change, &mut effects));
                if feed.kind() == Kind::DeviceClass
                    && self.is_synced(feed)
                    && (is_listed || !changes.is_empty())
                {
                    self.device_classes_changed(&mut effects);
                }
                if Kind::ADMISSION.contains(&feed.kind()) && !changes.is_empty() {
                    self.policy_changed(feed, created);
                }
                let is_admission =
                    Kind::ADMISSION.contains(&feed.kind()) || Kind::CLASSES.contains(&feed.kind());
                if is_admission && !changes.is_empty() {
                    self.review_admission();
                    effects.swept.extend(self.federations());
                }
            }
        }
        if let Feed::System(_, federation) | Feed::OtherSecrets(federation) = feed {
            if !self.knows_credentials(federation) {
                // The sweep at the end of the listing reaches every group that has a ClusterNS.
                effects
                    .now
                    .retain(|owner| self.groups.get(federation, owner.name()).is_none());
            } else if is_listed {
                effects.swept.push(federation.clone());
                effects.relisted.push(federation.clone());
            }
        }
        effects
    }

    fn policy_changed(&mut self, feed: &Feed, created: Option<&Time>) {
        self.admission.unproven = Some(Unproven::Pending);
        if self.is_synced(feed) {
            self.admission.policy_changes += 1;
        } else if let Some(Time(created)) = created {
            self.admission.policies_created = self.admission.policies_created.max(*created);
        }
    }

    fn device_classes_changed(&mut self, effects: &mut Effects) {
        let classes = self.device_classes();
        for change in self
            .clusters
            .revise(|cluster| cluster.clone().among(&classes))
        {
            self.cluster_changed(&change, effects);
        }
        let backed = classes.into_iter().filter_map(|class| class.backs);
        let backed = Arc::new(backed.collect());
        if self.admission.devices != DeviceSupport::Served || self.admission.backed != backed {
            self.admission.devices = DeviceSupport::Served;
            self.admission.backed = backed;
            effects.swept.extend(self.federations());
        }
    }

    fn cluster_changed(&mut self, change: &Change<Federation>, effects: &mut Effects) {
        let federation = &change.key.0;
        if change.new.is_none() {
            self.warned.remove(&Owner::system(federation));
        }
        if change.new.iter().any(|cluster| {
            cluster.device_classes().next().is_some() || !spare::devices(&cluster.spec).is_empty()
        }) {
            self.ask_about_devices();
        }
        for group in changed_marks(change) {
            match group {
                Some(group) => effects.wake_group(federation, &group),
                None => effects.swept.push(federation.clone()),
            }
        }
        self.wake_rivals(change, effects);
        let recalls = |cluster: &Arc<Federation>| cluster.recalls.clone();
        if change.old.as_ref().map(recalls) != change.new.as_ref().map(recalls) {
            effects.swept.push(federation.clone());
        }
        let life = |cluster: &Federation| {
            (
                cluster.meta.uid.clone(),
                cluster.meta.deleted,
                cluster.status.shard.unwrap_or_default(),
                cluster.status.next_shard,
                cluster.aliases(),
            )
        };
        let edit = change
            .old
            .as_ref()
            .zip(change.new.as_ref())
            .filter(|(old, new)| life(old) == life(new));
        // Other changes are to status or metadata, which groups do not depend on.
        if let Some((old, new)) = edit.filter(|(old, new)| old.meta.same_intent(&new.meta)) {
            if is_report_of_error(&old.status.conditions, &new.status.conditions) {
                effects.reported.push(Owner::system(federation));
            } else {
                effects.recounted.push(federation.clone());
            }
            return;
        }
        effects.now.push(Owner::system(federation));
        if let Some((old, new)) = edit {
            for group in changed_policies(&old.spec, &new.spec) {
                effects.wake_group(federation, group);
            }
        }
        let shared = |cluster: &Federation| {
            (
                ClusterSpec {
                    groups: None,
                    ..cluster.spec.clone()
                },
                cluster.unreadable.clone(),
            )
        };
        if edit.is_none_or(|(old, new)| shared(old) != shared(new)) {
            effects.swept.push(federation.clone());
        }
        if edit.is_none_or(|(old, new)| lends_otherwise(old, new)) {
            effects.all_charged.push(federation.clone());
        }
        effects.recounted.push(federation.clone());
        effects.edited.push(federation.clone());
    }

    /// A prefix that goes frees names, for which other federations' groups may have been refused.
    fn wake_rivals(&self, change: &Change<Federation>, effects: &mut Effects) {
        let prefix = |cluster: &Arc<Federation>| cluster.spec.namespace_prefix.clone();
        if change.old.is_none()
            || change.old.as_ref().map(prefix) == change.new.as_ref().map(prefix)
        {
            return;
        }
        for (name, group) in self.groups.iter() {
            if Reason::NameNotAllowed.is_in(ready(&group.status.conditions)) {
                effects.wake_group(&group.meta.namespace, name);
            }
        }
    }

    fn group_changed(&mut self, change: &Change<Group>, effects: &mut Effects) {
        let owner = Owner::group(&change.key.1, &change.key.0);
        if change.new.is_none() {
            self.warned.remove(&owner);
        }
        if change.new.iter().any(|group| group.asks_for_device_class()) {
            self.ask_about_devices();
        }
        if change
            .new
            .as_ref()
            .is_some_and(|group| group.spec.namespace.is_none())
        {
            self.asked_at
                .entry(owner.clone())
                .or_insert_with(Instant::now);
        } else if let Some(at) = self
            .asked_at
            .remove(&owner)
            .filter(|_| change.new.is_some())
        {
            effects.readied.push((owner.clone(), at.elapsed()));
        }
        if change
            .new
            .as_ref()
            .is_none_or(|group| group.meta.deleted.is_some())
        {
            effects.recounted.push(owner.federation.clone());
        }
        let both = change.old.as_ref().zip(change.new.as_ref());
        match both.filter(|(old, new)| old.meta.same_intent(&new.meta)) {
            None => effects.wake_group(&owner.federation, owner.name()),
            Some((old, new))
                if is_report_of_error(&old.status.conditions, &new.status.conditions) =>
            {
                effects.reported.push(owner);
            }
            Some(_) => effects.now.push(owner),
        }
    }

    fn namespace_changed(&mut self, change: &Change<Namespace>, effects: &mut Effects) {
        let name = &change.key.0;
        if change.new.is_none() {
            self.overrides.remove(name);
        }
        let labelled = [&change.old, &change.new]
            .into_iter()
            .filter_map(|namespace| namespace.as_ref()?.owner.as_ref());
        for owner in labelled.filter(|owner| owner.name() == name) {
            recount(owner, effects);
            effects.now.push(owner.clone());
            effects
                .swept
                .extend(owner.group.is_none().then(|| name.clone()));
        }
        let standing =
            |namespace: &Namespace| (namespace.owner.clone(), namespace.is_terminating());
        if change.old.as_deref().map(standing) != change.new.as_deref().map(standing) {
            let owner = |home| self.namespaces.get("", home)?.owner.clone();
            effects.now.extend(self.binders.of(name).filter_map(owner));
        }
        self.wake_claimants(name, effects);
    }

    fn object_changed(&mut self, kind: Kind, change: &Change<CachedObject>, effects: &mut Effects) {
        let (name, namespace) = &change.key;
        if change.new.is_none() {
            self.admitted.remove(&kind.within(namespace, name));
        }
        let is_unreadable =
            |cached: &Option<Arc<CachedObject>>| cached.as_ref().is_some_and(|it| it.is_unreadable);
        if is_unreadable(&change.old) || is_unreadable(&change.new) {
            let id = kind.within(namespace, name);
            let is_news = if is_unreadable(&change.new) {
                self.unreadable.insert(id)
            } else {
                self.unreadable.remove(&id)
            };
            if is_news {
                effects.swept.extend(self.federations());
            }
        }
        match kind {
            Kind::Service => index(&mut self.services, &change.key, change.new.clone()),
            Kind::NetworkPolicy if name != names::LIMITS => index(
                &mut self.published_policies,
                &change.key,
                change.new.clone(),
            ),
            Kind::RoleBinding => {
                self.binders.see(change);
                let other = change.new.clone().filter(|it| it.holders().is_some());
                index(&mut self.other_bindings, &change.key, other);
            }
            _ => {}
        }
        let objects = || [&change.old, &change.new].into_iter().flatten();
        match kind {
            Kind::ClusterRoleBinding => {
                let federation = name
                    .strip_prefix(names::SUSPENSION_SIGN_PREFIX)
                    .unwrap_or(name);
                if objects().any(|cached| cached.owner.is_some())
                    || self.clusters.get("", federation).is_some()
                {
                    effects.now.push(Owner::system(federation));
                }
                for accounts in objects()
                    .filter(|cached| cached.owner.is_none())
                    .filter_map(|cached| cached.binding())
                    .flat_map(|binding| &binding.accounts)
                {
                    accounts
                        .name
                        .iter()
                        .chain([&accounts.namespace])
                        .for_each(|name| self.wake_claimants(name, effects));
                }
            }
            Kind::ValidatingAdmissionPolicy
            | Kind::ValidatingAdmissionPolicyBinding
            | Kind::PriorityClass
            | Kind::StorageClass
            | Kind::IngressClass
            | Kind::RuntimeClass
            | Kind::DeviceClass => {}
            Kind::ClusterView => effects.recounted.push(namespace.clone()),
            Kind::ServiceAccount if name == namespace || name == "default" => {
                effects.now.push(Owner::system(namespace))
            }
            Kind::ServiceAccount => effects.now.push(Owner::group(namespace, name)),
            Kind::Secret => effects.now.push(Owner {
                federation: namespace.clone(),
                group: names::group_of_secret(name).map(Into::into),
            }),
            // The namespace says whose it is: a tenant can write the object's own labels.
            _ => {
                let home = self.namespaces.get("", namespace);
                let is_suspended = home.is_some_and(|home| home.is(label::SUSPENDED));
                let Some(owner) = home.and_then(|home| home.owner.clone()) else {
                    return self.wake_claimants(namespace, effects);
                };
                if kind == Kind::ResourceQuota || is_suspended {
                    recount(&owner, effects);
                }
                effects.now.push(owner);
            }
        }
    }

    /// Wakes all that ask for a name, since it may have come free.
    fn wake_claimants(&self, name: &str, effects: &mut Effects) {
        for federation in self.groups.namespaces_with(name) {
            effects.wake_group(federation, name);
        }
        effects
            .now
            .extend(self.clusters.get("", name).map(|_| Owner::system(name)));
    }
}

fn recount(owner: &Owner, effects: &mut Effects) {
    if owner.group.is_some() {
        effects.charged.push(owner.clone());
        effects.recounted.push(owner.federation.clone());
    }
}

fn index(
    by_namespace: &mut HashMap<String, CachedObjects>,
    (name, namespace): &Key,
    cached: Option<Arc<CachedObject>>,
) {
    if let Some(cached) = cached {
        Arc::make_mut(by_namespace.entry(namespace.clone()).or_default())
            .insert(name.clone(), cached);
    } else if let Some(objects) = by_namespace.get_mut(namespace) {
        Arc::make_mut(objects).remove(name);
        if objects.is_empty() {
            by_namespace.remove(namespace);
        }
    }
}

/// What `suspend` or `resume` has marked otherwise on a `Cluster`. An annotation does not change its generation.
fn changed_marks(change: &Change<Federation>) -> BTreeSet<Option<String>> {
    let (Some(old), Some(new)) = (&change.old, &change.new) else {
        return BTreeSet::new();
    };
    let old = &old.stays_suspended;
    let new = &new.stays_suspended;
    let marked = old.keys().chain(new.keys());
    let changed = marked.filter(|&group| old.get(group) != new.get(group));
    changed.cloned().collect()
}

fn lends_otherwise(old: &Federation, new: &Federation) -> bool {
    old.spec.budget != new.spec.budget
        || old.spec.term != new.spec.term
        || old.spec.group_defaults != new.spec.group_defaults
        || old.unreadable != new.unreadable
}

/// The groups whose policy by name differs.
fn changed_policies<'a>(
    old: &'a ClusterSpec,
    new: &'a ClusterSpec,
) -> impl Iterator<Item = &'a String> {
    let policy = |spec: &'a ClusterSpec, group: &str| spec.groups.as_ref()?.get(group);
    let named: BTreeSet<_> = old
        .groups
        .iter()
        .chain(&new.groups)
        .flat_map(|groups| groups.keys())
        .collect();
    named
        .into_iter()
        .filter(move |group| policy(old, group) != policy(new, group))
}

fn is_report_of_error(old: &[Condition], new: &[Condition]) -> bool {
    old != new && Reason::ApiError.is_in(ready(new))
}
