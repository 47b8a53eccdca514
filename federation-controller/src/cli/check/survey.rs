//! What `check` reads of the site, besides the tenants' workloads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::api::Resources;
use crate::api::names::annotation;
use crate::cli::inventory::Inventory;
use crate::cli::site::{Site, resource};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::{
    Class, DeviceClass, Federation, Field, Namespace, Priorities, PriorityClass,
};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;

pub type Labels = BTreeMap<String, String>;

pub struct Survey {
    /// All dates are judged by this moment.
    pub now: Timestamp,
    /// With the `Cluster`s of a manifest in place of the stored ones.
    pub inventory: Inventory,
    pub stored: BTreeMap<String, Federation>,
    pub checked: BTreeSet<String>,
    /// Each node's labels, and what it has for pods.
    pub nodes: BTreeMap<String, (Labels, Resources)>,
    pub priorities: Priorities,
    pub storage_classes: BTreeSet<String>,
    pub default_storage_class: Option<String>,
    pub ingress_classes: BTreeSet<String>,
    pub device_classes: Vec<DeviceClass>,
    /// What the RuntimeClasses add to their pods.
    pub class_tolerations: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    allocatable: Resources,
}

impl Survey {
    /// `handed_over` are the owners whose namespaces are about to be adopted, and count as theirs already.
    pub async fn take(
        site: &Site,
        mut inventory: Inventory,
        proposed: Option<Vec<Federation>>,
        only: Option<&str>,
        handed_over: &[Owner],
    ) -> Result<Self> {
        let mut nodes = BTreeMap::new();
        let mut storage = Vec::new();
        let mut ingress_classes = BTreeSet::new();
        let note_node = |node: Object| {
            nodes.insert(
                node.name().to_owned(),
                (
                    node.metadata.labels.clone().unwrap_or_default(),
                    node.status::<NodeStatus>().allocatable,
                ),
            );
        };
        let (priorities, runtime_classes, device_classes, ..) = tokio::try_join!(
            site.list(Kind::PriorityClass, "", ""),
            site.list(Kind::RuntimeClass, "", ""),
            site.list_if_served(("resource.k8s.io", "DeviceClass")),
            site.for_each(resource::<Node>(), "", "", note_node),
            site.for_each(Kind::StorageClass, "", "", |class| storage.push(class)),
            site.for_each(Kind::IngressClass, "", "", |class| {
                ingress_classes.insert(class.name().to_owned());
            }),
        )?;
        let mut checked: BTreeSet<_> = match &proposed {
            Some(proposed) => proposed
                .iter()
                .map(|cluster| cluster.meta.name.clone())
                .collect(),
            None => inventory.clusters.keys().cloned().collect(),
        };
        checked.retain(|name| only.is_none_or(|only| only == name));
        let device_classes: Vec<_> = device_classes.iter().map(DeviceClass::of).collect();
        let stored = inventory.clusters.clone();
        let proposed = proposed
            .into_iter()
            .flatten()
            .map(|cluster| cluster.among(&device_classes));
        inventory
            .clusters
            .extend(proposed.map(|cluster| (cluster.meta.name.clone(), cluster)));
        let default_storage_class = storage
            .iter()
            .filter(|class| Class::of(class).is_default)
            .max_by_key(|class| &class.metadata.creation_timestamp);
        let mut survey = Self {
            inventory,
            stored,
            checked,
            now: Timestamp::now(),
            nodes,
            priorities: priorities
                .iter()
                .map(|class| (class.name().into(), PriorityClass::of(class)))
                .collect(),
            default_storage_class: default_storage_class.map(|class| class.name().into()),
            storage_classes: storage.iter().map(|class| class.name().into()).collect(),
            ingress_classes,
            device_classes,
            class_tolerations: runtime_classes
                .iter()
                .flat_map(|class| Class::of(class).tolerations)
                .collect(),
        };
        handed_over.iter().for_each(|owner| survey.hand_over(owner));
        Ok(survey)
    }

    fn hand_over(&mut self, owner: &Owner) {
        let Some(namespace) = self
            .inventory
            .namespaces
            .get_mut(owner.name())
            .filter(|namespace| namespace.owner.is_none())
        else {
            return;
        };
        namespace.owner = Some(owner.clone());
        namespace.set(Field::Annotations, annotation::ADOPTED, Some("true"));
        let cluster = Object::of(&json!({"metadata": {"name": owner.federation}}));
        self.inventory
            .clusters
            .entry(owner.federation.clone())
            .or_insert_with(|| Federation::of(&cluster));
        self.checked.insert(owner.federation.clone());
    }

    /// The owner of a namespace, if its federation is checked.
    pub fn checked_owner_of(&self, namespace: &str) -> Option<&Owner> {
        let owner = self.inventory.owner_of(namespace)?;
        self.checked.contains(&owner.federation).then_some(owner)
    }

    pub fn checked_clusters(&self) -> impl Iterator<Item = &Federation> {
        self.inventory
            .clusters
            .values()
            .filter(|cluster| self.checked.contains(&cluster.meta.name))
    }

    /// The living namespaces of the federations that are checked, each with its owner and policy.
    pub fn tenants(&self) -> impl Iterator<Item = (&Namespace, &Owner, Policy<'_>)> {
        self.inventory
            .namespaces
            .values()
            .filter(|namespace| !namespace.is_terminating())
            .filter_map(|namespace| {
                let owner = self.checked_owner_of(&namespace.meta.name)?;
                Some((
                    namespace,
                    owner,
                    Policy::new(
                        &owner.federation,
                        &self.inventory.clusters[&owner.federation].spec,
                        owner.group.as_deref(),
                    ),
                ))
            })
    }

    /// The DeviceClass that backs an extended resource.
    pub fn backer_of(&self, resource: &str) -> Option<&str> {
        self.device_classes
            .iter()
            .find(|class| class.backs.as_deref() == Some(resource))
            .map(|class| class.name.as_str())
    }

    /// The names of the nodes that have these labels.
    pub fn nodes_with(&self, selector: &Labels) -> impl Iterator<Item = &str> + use<'_> {
        let selector = selector.clone();
        let matching = self.nodes.iter().filter(move |(_, (labels, _))| {
            selector
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value))
        });
        matching.map(|(name, _)| name.as_str())
    }
}

/// Each policy that a `Cluster` has: that of groups with none by name, and then those by name.
pub fn policies(cluster: &Federation) -> impl Iterator<Item = Policy<'_>> {
    let named = cluster
        .spec
        .groups
        .iter()
        .flatten()
        .map(|(group, _)| group.as_str());
    // No group has the empty name.
    [""].into_iter()
        .chain(named)
        .map(|group| Policy::new(&cluster.meta.name, &cluster.spec, Some(group)))
}
