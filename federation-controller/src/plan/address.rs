//! The kinds that the controller deals in, and where an owner's objects are.

use std::fmt;

use k8s_openapi::api::{
    admissionregistration::v1 as admission, core::v1 as core, networking::v1 as networking,
    rbac::v1 as rbac,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

use super::owner::Owner;
use crate::api::{self, Access, names};
use crate::object::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Cluster,
    ClusterNS,
    ClusterView,
    GroupUsage,
    UsageRecord,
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
    Pod,
    PersistentVolumeClaim,
    Node,
    Service,
    Lease,
    PriorityClass,
    StorageClass,
    IngressClass,
    RuntimeClass,
    DeviceClass,
    ResourceClaim,
    ValidatingWebhookConfiguration,
    MutatingWebhookConfiguration,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        // The bindings are those of the oldest Kubernetes, which lacks these.
        let of_devices = |kind, plural| {
            ApiResource::from_gvk_with_plural(
                &GroupVersionKind::gvk("resource.k8s.io", "v1", kind),
                plural,
            )
        };
        let erase = match self {
            Self::DeviceClass => return of_devices("DeviceClass", "deviceclasses"),
            Self::ResourceClaim => return of_devices("ResourceClaim", "resourceclaims"),
            Self::Cluster => ApiResource::erase::<api::Cluster>,
            Self::ClusterNS => ApiResource::erase::<api::ClusterNS>,
            Self::ClusterView => ApiResource::erase::<api::ClusterView>,
            Self::GroupUsage => ApiResource::erase::<api::GroupUsage>,
            Self::UsageRecord => ApiResource::erase::<api::UsageRecord>,
            Self::Pod => ApiResource::erase::<core::Pod>,
            Self::PersistentVolumeClaim => ApiResource::erase::<core::PersistentVolumeClaim>,
            Self::Node => ApiResource::erase::<core::Node>,
            Self::Service => ApiResource::erase::<core::Service>,
            Self::Lease => ApiResource::erase::<k8s_openapi::api::coordination::v1::Lease>,
            Self::PriorityClass => {
                ApiResource::erase::<k8s_openapi::api::scheduling::v1::PriorityClass>
            }
            Self::StorageClass => ApiResource::erase::<k8s_openapi::api::storage::v1::StorageClass>,
            Self::IngressClass => ApiResource::erase::<networking::IngressClass>,
            Self::RuntimeClass => ApiResource::erase::<k8s_openapi::api::node::v1::RuntimeClass>,
            Self::ValidatingWebhookConfiguration => {
                ApiResource::erase::<admission::ValidatingWebhookConfiguration>
            }
            Self::MutatingWebhookConfiguration => {
                ApiResource::erase::<admission::MutatingWebhookConfiguration>
            }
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
            Self::ValidatingAdmissionPolicy => {
                ApiResource::erase::<admission::ValidatingAdmissionPolicy>
            }
            Self::ValidatingAdmissionPolicyBinding => {
                ApiResource::erase::<admission::ValidatingAdmissionPolicyBinding>
            }
        };
        erase(&())
    }

    /// The URL path of its objects in a namespace, or with an empty one of all.
    pub fn path(self, namespace: &str) -> String {
        DynamicObject::url_path(
            &self.resource(),
            Some(namespace).filter(|namespace| !namespace.is_empty()),
        )
    }

    pub const WEBHOOKS: [Self; 2] = [
        Self::ValidatingWebhookConfiguration,
        Self::MutatingWebhookConfiguration,
    ];
    /// The classes that bear on what a namespace records of `allow`.
    pub const CLASSES: [Self; 4] = [
        Self::PriorityClass,
        Self::StorageClass,
        Self::IngressClass,
        Self::RuntimeClass,
    ];
    pub const ADMISSION: [Self; 2] = [
        Self::ValidatingAdmissionPolicy,
        Self::ValidatingAdmissionPolicyBinding,
    ];

    /// Whether such an object lets someone in for as long as it exists.
    pub fn gives_access(self) -> bool {
        matches!(
            self,
            Self::RoleBinding | Self::ClusterRoleBinding | Self::ServiceAccount | Self::Secret
        )
    }

    pub fn named(self, name: &str) -> Id {
        self.within("", name)
    }

    pub fn within(self, namespace: &str, name: &str) -> Id {
        Id {
            kind: self,
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl From<Kind> for ApiResource {
    fn from(kind: Kind) -> Self {
        kind.resource()
    }
}

/// An object's address. The namespace is empty for a cluster-scoped kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn of(kind: Kind, object: &Object) -> Self {
        kind.within(object.namespace(), object.name())
    }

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
    pub fn child(&self, kind: Kind, name: &str) -> Id {
        kind.within(self.name(), name)
    }

    pub fn account_id(&self) -> Id {
        Kind::ServiceAccount.within(&self.federation, self.name())
    }

    pub fn secret_id(&self) -> Id {
        let name = self.group.as_deref().map_or_else(
            || names::token_secret(&self.federation),
            names::kubeconfig_secret,
        );
        Kind::Secret.within(&self.federation, &name)
    }

    pub fn members_id(&self) -> Id {
        self.child(Kind::RoleBinding, names::MEMBERS_BINDING)
    }

    /// The binding of the members who have this access.
    pub fn people_id(&self, access: Access) -> Id {
        let name = match access {
            Access::Admin => names::ADMINS_BINDING,
            Access::Edit => names::EDITORS_BINDING,
            Access::View | Access::None => names::VIEWERS_BINDING,
        };
        self.child(Kind::RoleBinding, name)
    }

    pub fn reclaimer_id(&self) -> Id {
        self.child(Kind::RoleBinding, names::RECLAIMER_BINDING)
    }

    pub fn closer_id(&self) -> Id {
        self.child(Kind::RoleBinding, names::CLOSER_BINDING)
    }

    pub fn view_id(&self) -> Id {
        Kind::ClusterView.within(&self.federation, &self.federation)
    }

    pub fn federation_binding_id(&self) -> Id {
        self.child(Kind::RoleBinding, self.name())
    }

    pub fn global_binding_id(&self) -> Id {
        Kind::ClusterRoleBinding.named(&self.federation)
    }

    pub fn suspension_sign_id(&self) -> Id {
        let name = [names::SUSPENSION_SIGN_PREFIX, &self.federation].concat();
        Kind::ClusterRoleBinding.named(&name)
    }

    /// The RoleBindings through which the controller lets tenants into a namespace. It deletes these to shut them out.
    pub fn tenant_binding_ids(&self) -> [Id; 5] {
        [
            self.federation_binding_id(),
            self.members_id(),
            self.people_id(Access::View),
            self.people_id(Access::Edit),
            self.people_id(Access::Admin),
        ]
    }

    /// Every object that a decision about the owner looks at, besides the custom resources and the namespaces.
    pub fn child_ids(&self) -> Vec<Id> {
        let mut ids = self.tenant_binding_ids().to_vec();
        ids.extend(names::QUOTAS.map(|name| self.child(Kind::ResourceQuota, name)));
        ids.extend(
            [Kind::LimitRange, Kind::NetworkPolicy].map(|kind| self.child(kind, names::LIMITS)),
        );
        ids.extend([
            self.account_id(),
            self.secret_id(),
            self.reclaimer_id(),
            self.closer_id(),
        ]);
        if self.group.is_none() {
            ids.push(self.child(Kind::RoleBinding, names::CONTROLLER_BINDING));
            ids.extend([
                self.global_binding_id(),
                self.suspension_sign_id(),
                self.child(Kind::ServiceAccount, "default"),
                self.view_id(),
            ]);
        }
        ids
    }
}
