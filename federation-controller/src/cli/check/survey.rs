//! What `check` reads of the site, besides the tenants' workloads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::networking::v1::IngressClass;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DynamicObject;

use crate::api::Resources;
use crate::api::names::{self, LIMITS, annotation};
use crate::cli::site::{Site, Unserved, resource};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Field, Group, Namespace, Priorities, PriorityClass, Quota, resources};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;

pub type Labels = BTreeMap<String, String>;

pub struct Survey {
    /// All of them, with those of a manifest in place of the stored ones.
    pub clusters: BTreeMap<String, Federation>,
    pub checked: BTreeSet<String>,
    pub groups: BTreeMap<Owner, Group>,
    /// All of them, the site's own too.
    pub namespaces: BTreeMap<String, Namespace>,
    pub quotas: BTreeMap<String, Quota>,
    /// Each node's labels, and what it has for pods.
    pub nodes: BTreeMap<String, (Labels, Resources)>,
    pub priorities: Priorities,
    pub storage_classes: BTreeSet<String>,
    pub default_storage_class: Option<String>,
    pub ingress_classes: BTreeSet<String>,
    pub device_classes: Vec<DynamicObject>,
    pub cluster_bindings: Vec<DynamicObject>,
}

impl Survey {
    /// `handed_over` are the owners whose namespaces are about to be adopted, and count as theirs already.
    pub async fn take(
        site: &Site,
        proposed: Option<Vec<Federation>>,
        only: Option<&str>,
        handed_over: &[Owner],
    ) -> Result<Self> {
        let (all, ours) = (async |kind| site.list_of(&kind, "", &ListParams::default()).await, names::selector());
        // A site that is yet to migrate may lack the CRDs.
        let of_ours = async |kind| match site.list(kind, "", "").await {
            Err(error) if error.is::<Unserved>() && !handed_over.is_empty() => Ok(Vec::new()),
            listed => listed,
        };
        let (stored, groups, namespaces, quotas, cluster_bindings, priorities, storage, ingress, device_classes) = tokio::try_join!(
            of_ours(Kind::Cluster),
            of_ours(Kind::ClusterNS),
            site.list(Kind::Namespace, "", ""),
            site.list(Kind::ResourceQuota, "", &ours),
            site.list(Kind::ClusterRoleBinding, "", ""),
            site.list(Kind::PriorityClass, "", ""),
            all(resource::<StorageClass>()),
            all(resource::<IngressClass>()),
            site.list_if_served(("resource.k8s.io", &["v1", "v1beta2", "v1beta1"], "DeviceClass", "deviceclasses")),
        )?;
        let mut nodes = BTreeMap::new();
        let note = |node: DynamicObject| {
            drop(nodes.insert(node.name_any(), (node.labels().clone(), resources(&node.data["status"]["allocatable"]))))
        };
        site.for_each(&resource::<Node>(), note).await?;

        let stored: Vec<_> = stored.iter().map(Federation::of).collect();
        let names = proposed.as_ref().unwrap_or(&stored).iter().map(|cluster| cluster.meta.name.clone());
        let checked = names.filter(|name| only.is_none_or(|only| only == name)).collect();
        let is_default = |class: &&DynamicObject| {
            let keys =
                ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];
            keys.iter().any(|&key| class.annotations().get(key).is_some_and(|value| value == "true"))
        };
        let default_storage_class = storage.iter().filter(is_default).max_by_key(|class| class.creation_timestamp());
        let limits = quotas.iter().filter(|quota| quota.name_any() == LIMITS);
        let mut survey = Self {
            clusters: stored
                .into_iter()
                .chain(proposed.into_iter().flatten())
                .map(|cluster| (cluster.meta.name.clone(), cluster))
                .collect(),
            checked,
            groups: groups
                .iter()
                .map(Group::of)
                .map(|group| (Owner::group(&group.meta.namespace, &group.meta.name), group))
                .collect(),
            namespaces: namespaces.iter().map(|namespace| (namespace.name_any(), Namespace::of(namespace))).collect(),
            quotas: limits.filter_map(|quota| Some((quota.namespace()?, Quota::of(&quota.data)))).collect(),
            nodes,
            priorities: priorities.iter().map(|class| (class.name_any(), PriorityClass::of(class))).collect(),
            default_storage_class: default_storage_class.map(ResourceExt::name_any),
            storage_classes: storage.iter().map(ResourceExt::name_any).collect(),
            ingress_classes: ingress.iter().map(ResourceExt::name_any).collect(),
            device_classes,
            cluster_bindings,
        };
        handed_over.iter().for_each(|owner| survey.hand_over(owner));
        Ok(survey)
    }

    fn hand_over(&mut self, owner: &Owner) {
        let Some(namespace) = self.namespaces.get_mut(owner.name()).filter(|namespace| namespace.owner.is_none())
        else {
            return;
        };
        namespace.owner = Some(owner.clone());
        namespace.set(Field::Annotations, annotation::ADOPTED, Some("true"));
        let cluster = DynamicObject::new(&owner.federation, &Kind::Cluster.resource());
        self.clusters.entry(owner.federation.clone()).or_insert_with(|| Federation::of(&cluster));
        self.checked.insert(owner.federation.clone());
    }

    pub fn checked_clusters(&self) -> impl Iterator<Item = &Federation> {
        self.clusters.values().filter(|cluster| self.checked.contains(&cluster.meta.name))
    }

    /// The living namespaces of the federations that are checked, each with its owner and policy.
    pub fn tenants(&self) -> impl Iterator<Item = (&Namespace, &Owner, Policy<'_>)> {
        self.namespaces.values().filter(|namespace| !namespace.is_terminating()).filter_map(|namespace| {
            let owner = namespace.owner.as_ref().filter(|owner| self.checked.contains(&owner.federation))?;
            Some((
                namespace,
                owner,
                Policy::new(&owner.federation, &self.clusters[&owner.federation].spec, owner.group.as_deref()),
            ))
        })
    }

    /// The names of the nodes that have these labels.
    pub fn nodes_with(&self, selector: &Labels) -> impl Iterator<Item = &str> + use<'_> {
        let selector = selector.clone();
        let matching = self
            .nodes
            .iter()
            .filter(move |(_, (labels, _))| selector.iter().all(|(key, value)| labels.get(key) == Some(value)));
        matching.map(|(name, _)| name.as_str())
    }
}

/// Each policy that a `Cluster` has: that of groups with none by name, and then those by name.
pub fn policies(cluster: &Federation) -> impl Iterator<Item = Policy<'_>> {
    let named = cluster.spec.groups.iter().flatten().map(|(group, _)| group.as_str());
    // No group has the empty name.
    [""].into_iter().chain(named).map(|group| Policy::new(&cluster.meta.name, &cluster.spec, Some(group)))
}
