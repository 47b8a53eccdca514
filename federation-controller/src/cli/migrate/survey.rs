//! What is on the site before the migration.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::core::{ApiResource, GroupVersionKind};
use serde::Deserialize;

use crate::api::crds;
use crate::api::names::{CONTROLLER, label};
use crate::cli::inventory::Inventory;
use crate::cli::site::{Forbidden, Site, Unserved, resource, unless};
use crate::object::Object;
use crate::plan::address::Kind;

/// The Go controller's mark on an object that it did not provision itself.
pub const UPGRADED_BY: &str = "upgraded-by";
pub const NRP_CONTROLLER: &str = "nrp-controller";
pub const NRP_GROUP: &str = "nrp-nautilus.io";

/// Objects by namespace and name.
#[derive(Default)]
pub struct Objects(BTreeMap<(String, String), Object>);

impl Objects {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Object> {
        self.0.get(&(namespace.into(), name.into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.values()
    }
}

impl Extend<Object> for Objects {
    fn extend<I: IntoIterator<Item = Object>>(&mut self, objects: I) {
        self.0.extend(
            objects
                .into_iter()
                .map(|object| ((object.namespace().into(), object.name().into()), object)),
        );
    }
}

/// The spec of either of the NRP controller's kinds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NrpSpec {
    pub namespace: Option<String>,
    pub organization: Option<String>,
}

/// Besides the inventory, the objects that the migration may change, whole.
pub struct Survey {
    pub inventory: Inventory,
    pub controller_namespace: String,
    pub deployments: Objects,
    pub accounts: Objects,
    pub crds: Objects,
    pub roles: Objects,
    pub cluster_bindings: Objects,
    pub bindings: Objects,
    pub namespaces: Objects,
    pub nrp_clusters: Objects,
    pub nrp_groups: Objects,
}

impl Survey {
    pub async fn take(site: &Site) -> Result<Self> {
        let those = async |resource: ApiResource, is_kept: fn(&Object) -> bool| {
            let mut objects = Objects::default();
            let keep = |object| objects.extend(Some(object).filter(is_kept));
            unless::<Unserved, _>(site.for_each(resource, "", "", keep).await)?;
            anyhow::Ok(objects)
        };
        let all = async |resource| those(resource, |_| true).await;
        let named = async |resource: ApiResource, names: Vec<String>| {
            let mut objects = Objects::default();
            for name in names {
                objects.extend(site.list_named(resource.clone(), "", &name).await?);
            }
            anyhow::Ok(objects)
        };
        let nrp = |kind, plural| {
            ApiResource::from_gvk_with_plural(
                &GroupVersionKind::gvk(NRP_GROUP, "v1alpha1", kind),
                plural,
            )
        };
        Ok(Self {
            inventory: Inventory::take(site).await?.but_for::<Forbidden>()?,
            controller_namespace: site.controller_namespace.clone(),
            deployments: named(
                resource::<Deployment>(),
                vec![CONTROLLER.into(), NRP_CONTROLLER.into()],
            )
            .await?,
            accounts: those(Kind::ServiceAccount.resource(), |account| {
                [account.namespace(), CONTROLLER].contains(&account.name())
            })
            .await?,
            crds: named(
                Kind::CustomResourceDefinition.resource(),
                crds()
                    .into_iter()
                    .filter_map(|crd| crd.metadata.name)
                    .collect(),
            )
            .await?,
            roles: all(resource::<ClusterRole>()).await?,
            cluster_bindings: all(Kind::ClusterRoleBinding.resource()).await?,
            bindings: those(Kind::RoleBinding.resource(), |binding| {
                binding.name() == binding.namespace()
            })
            .await?,
            namespaces: all(Kind::Namespace.resource()).await?,
            nrp_clusters: all(nrp("Cluster", "clusters")).await?,
            nrp_groups: all(nrp("ClusterNamespace", "clusternamespaces")).await?,
        })
    }

    pub fn is_chart_installed(&self) -> bool {
        self.deployments
            .get(&self.controller_namespace, CONTROLLER)
            .is_some_and(is_helms)
    }
}

pub fn is_helms(object: &Object) -> bool {
    object.label(label::MANAGED_BY) == Some("Helm")
}
