//! The kinds that the controller deals in, and where an owner's objects are.

use std::fmt;

use k8s_openapi::api::{core::v1 as core, networking::v1 as networking, rbac::v1 as rbac};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::ApiResource;

use super::ownership::Owner;
use crate::api::{self, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Cluster,
    ClusterNS,
    CustomResourceDefinition,
    Namespace,
    ResourceQuota,
    LimitRange,
    NetworkPolicy,
    RoleBinding,
    ClusterRoleBinding,
    ServiceAccount,
    Secret,
    ConfigMap,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        let erase = match self {
            Self::Cluster => ApiResource::erase::<api::Cluster>,
            Self::ClusterNS => ApiResource::erase::<api::ClusterNS>,
            Self::CustomResourceDefinition => ApiResource::erase::<CustomResourceDefinition>,
            Self::Namespace => ApiResource::erase::<core::Namespace>,
            Self::ResourceQuota => ApiResource::erase::<core::ResourceQuota>,
            Self::LimitRange => ApiResource::erase::<core::LimitRange>,
            Self::NetworkPolicy => ApiResource::erase::<networking::NetworkPolicy>,
            Self::RoleBinding => ApiResource::erase::<rbac::RoleBinding>,
            Self::ClusterRoleBinding => ApiResource::erase::<rbac::ClusterRoleBinding>,
            Self::ServiceAccount => ApiResource::erase::<core::ServiceAccount>,
            Self::Secret => ApiResource::erase::<core::Secret>,
            Self::ConfigMap => ApiResource::erase::<core::ConfigMap>,
        };
        erase(&())
    }

    pub fn named(self, name: &str) -> Id {
        self.within("", name)
    }

    pub fn within(self, namespace: &str, name: &str) -> Id {
        Id { kind: self, namespace: namespace.into(), name: name.into() }
    }
}

/// An object's address. The namespace is empty for a cluster-scoped kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Id {
    /// The federation's account is the one that is named after its namespace.
    pub fn is_eponymous(&self) -> bool {
        self.namespace == self.name
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{:?} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

impl Owner {
    pub fn id(&self) -> Id {
        match &self.group {
            Some(group) => Kind::ClusterNS.within(&self.federation, group),
            None => Kind::Cluster.named(&self.federation),
        }
    }

    pub fn namespace_id(&self) -> Id {
        Kind::Namespace.named(self.name())
    }

    /// An object in the owner's namespace.
    pub fn part(&self, kind: Kind, name: &str) -> Id {
        kind.within(self.name(), name)
    }

    pub fn account_id(&self) -> Id {
        Kind::ServiceAccount.within(&self.federation, self.name())
    }

    pub fn secret_id(&self) -> Id {
        let name =
            self.group.as_deref().map_or_else(|| names::token_secret(&self.federation), names::kubeconfig_secret);
        Kind::Secret.within(&self.federation, &name)
    }

    pub fn members_id(&self) -> Id {
        self.part(Kind::RoleBinding, names::MEMBERS_BINDING)
    }
}
