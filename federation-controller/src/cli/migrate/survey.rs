//! What is on the site before the migration.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

use crate::api::all_crds;
use crate::api::names::{CONTROLLER, label};
use crate::cli::site::{Site, Unserved, resource, unless};
use crate::plan::address::Kind;

/// The Go controller's mark on an object that it did not provision itself.
pub const UPGRADED_BY: &str = "upgraded-by";
pub const NRP_CONTROLLER: &str = "nrp-controller";
pub const NRP_GROUP: &str = "nrp-nautilus.io";

/// Objects by namespace and name.
#[derive(Default)]
pub struct Objects(BTreeMap<(String, String), DynamicObject>);

impl Objects {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&DynamicObject> {
        self.0.get(&(namespace.into(), name.into()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &DynamicObject> {
        self.0.values()
    }
}

impl FromIterator<DynamicObject> for Objects {
    fn from_iter<I: IntoIterator<Item = DynamicObject>>(objects: I) -> Self {
        Self(
            objects
                .into_iter()
                .map(|object| ((object.namespace().unwrap_or_default(), object.name_any()), object))
                .collect(),
        )
    }
}

pub struct Survey {
    pub controller_namespace: String,
    pub deployments: Objects,
    pub accounts: Objects,
    pub crds: Objects,
    pub roles: Objects,
    pub cluster_bindings: Objects,
    pub bindings: Objects,
    pub namespaces: Objects,
    pub clusters: Objects,
    pub groups: Objects,
    pub nrp_clusters: Objects,
    pub nrp_groups: Objects,
}

impl Survey {
    pub async fn take(site: &Site) -> Result<Self> {
        let list = async |resource: ApiResource, fields: &str| {
            let objects =
                unless::<Unserved, _>(site.list_of(&resource, "", &ListParams::default().fields(fields)).await)?;
            anyhow::Ok(objects.unwrap_or_default())
        };
        let all = async |resource| list(resource, "").await.map(Objects::from_iter);
        let named = async |resource: ApiResource, names: Vec<String>| {
            let mut objects = Vec::new();
            for name in names {
                objects.extend(list(resource.clone(), &format!("metadata.name={name}")).await?);
            }
            anyhow::Ok(Objects::from_iter(objects))
        };
        let nrp = |kind, plural| {
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(NRP_GROUP, "v1alpha1", kind), plural)
        };
        Ok(Self {
            controller_namespace: site.controller_namespace.clone(),
            deployments: named(resource::<Deployment>(), vec![CONTROLLER.into(), NRP_CONTROLLER.into()]).await?,
            accounts: all(Kind::ServiceAccount.resource()).await?,
            crds: named(
                Kind::CustomResourceDefinition.resource(),
                all_crds().iter().map(ResourceExt::name_any).collect(),
            )
            .await?,
            roles: all(resource::<ClusterRole>()).await?,
            cluster_bindings: all(Kind::ClusterRoleBinding.resource()).await?,
            bindings: all(Kind::RoleBinding.resource()).await?,
            namespaces: all(Kind::Namespace.resource()).await?,
            clusters: all(Kind::Cluster.resource()).await?,
            groups: all(Kind::ClusterNS.resource()).await?,
            nrp_clusters: all(nrp("Cluster", "clusters")).await?,
            nrp_groups: all(nrp("ClusterNamespace", "clusternamespaces")).await?,
        })
    }

    pub fn is_chart_installed(&self) -> bool {
        self.deployments.get(&self.controller_namespace, CONTROLLER).is_some_and(is_helms)
    }
}

pub fn is_helms(object: &DynamicObject) -> bool {
    object.labels().get(label::MANAGED_BY).is_some_and(|manager| manager == "Helm")
}
