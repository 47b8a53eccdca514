//! The watches, and what is kept of what they bring.

use crate::api::names::{self, label};
use crate::object::{Object, read_whole};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{ACCOUNT_ANNOTATION, CachedObject, Detail, Holders, is_in_force};

pub const PUBLIC_NAMESPACE: &str = "kube-public";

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

    /// Whether it asks only for objects that have our labels. A tenant can take those off a binding, which still works.
    pub fn is_ours_only(&self) -> bool {
        use Kind::{ClusterView, LimitRange, NetworkPolicy, ResourceQuota, Secret};
        matches!(
            self,
            Self::Site(ResourceQuota | LimitRange | NetworkPolicy | ClusterView)
                | Self::System(Secret, _)
        )
    }

    /// What is kept of an object. One that cannot be read is always kept, and marked, since there is no telling what it does.
    pub fn cached(&self, object: &Object, controller_namespace: &str) -> Option<CachedObject> {
        let (cached, is_whole) = read_whole(|| self.read(object, controller_namespace));
        // An admission policy that is not kept counts as missing.
        if is_whole || Kind::ADMISSION.contains(&self.kind()) {
            return cached;
        }
        Some(CachedObject {
            is_unreadable: true,
            ..cached.unwrap_or_else(|| CachedObject::of(self.kind(), object))
        })
    }

    /// Anyone can put our labels on an object, so it must have a name that we use too.
    fn read(&self, object: &Object, controller_namespace: &str) -> Option<CachedObject> {
        if self.kind() == Kind::RoleBinding
            && let Some(holders) = Holders::of(object, controller_namespace)
        {
            return Some(CachedObject {
                detail: Detail::Holders(holders),
                ..CachedObject::of(Kind::RoleBinding, object)
            });
        }
        let name = object.name();
        let namespace = object.namespace();
        let has_our_name = match self.kind() {
            Kind::RoleBinding => name == namespace || names::BINDINGS.contains(&name),
            Kind::ClusterView => name == namespace,
            Kind::ResourceQuota => names::QUOTAS.contains(&name),
            Kind::LimitRange => name == names::LIMITS,
            Kind::NetworkPolicy => {
                name == names::LIMITS || name.starts_with(names::PUBLISHED_PREFIX)
            }
            Kind::Secret => {
                let is_federations = object
                    .annotation(ACCOUNT_ANNOTATION)
                    .is_some_and(|account| account == namespace);
                is_federations
                    || names::group_of_secret(name).is_some()
                    || name == names::token_secret(namespace)
            }
            kind if Kind::ADMISSION.contains(&kind) => is_in_force(kind, object),
            _ => true,
        };
        let is_selected = !self.is_ours_only()
            || object
                .label(label::MANAGED_BY)
                .is_some_and(|by| by == names::CONTROLLER);
        let cached = (has_our_name && is_selected).then(|| CachedObject::of(self.kind(), object));
        cached.filter(|cached| self.kind() != Kind::Service || cached.published().is_some())
    }
}
