use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::aliases::DeviceClass;
use super::binding::{Binding, BindingFields, Subjects};
use super::classes::Class;
use super::credential::{Credential, Token};
use super::digest::digest;
use super::holders::Holders;
use super::policies::PriorityClass;
use super::quota::Quota;
use super::service::{Published, opens_ports};
use crate::api::names::{LIMITS, MEMBERS_BINDING, PEOPLE_BINDINGS, annotation};
use crate::object::{Object, abridged};
use crate::plan::address::Kind;
use crate::plan::owner::Owner;

/// Some objects of one kind in one namespace, by name.
pub type CachedObjects = Arc<BTreeMap<String, Arc<CachedObject>>>;

/// Any other object that the controller makes, that stands in the way of one, or that one depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct CachedObject {
    pub uid: String,
    /// Its version, if it has no metadata but our labels. Then it can be replaced with no read first.
    pub bare_version: Option<u64>,
    /// A tenant can write these labels, so they decide nothing outside its own namespaces.
    pub owner: Option<Owner>,
    pub terminating: bool,
    /// Stands for the fields that the controller sets.
    pub digest: u64,
    pub detail: Detail,
    /// Part of it could not be decoded, so `detail` may say less than is so.
    pub is_unreadable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Nothing,
    Quota(Box<Quota>),
    ClusterBinding(Box<Binding>),
    /// The role of a members' binding. A tenant can add any number of subjects, so those are not kept.
    Role(Box<str>),
    People(Box<Subjects>),
    /// Of a RoleBinding that a suspension closes.
    Holders(Holders),
    /// What a Service publishes.
    Published(Box<Published>),
    /// Of the NetworkPolicy of all a group's pods, if it opens ports to everyone.
    OpenPorts,
    /// Of a group's account, if it had a token that outlives the next one.
    OldTokensUntil(Timestamp),
    Priority(PriorityClass),
    Class(Box<Class>),
    Devices(Box<DeviceClass>),
    Kubeconfig(Box<Credential>),
    Token(Box<Token>),
}

impl CachedObject {
    pub fn of(kind: Kind, object: &Object) -> Self {
        let name = object.name();
        let detail = match kind {
            Kind::ResourceQuota => Some(Detail::Quota(Box::new(Quota::of(object)))),
            Kind::ClusterRoleBinding => Some(Detail::ClusterBinding(Box::new(Binding::of(object)))),
            Kind::RoleBinding if name == MEMBERS_BINDING => Some(Detail::Role(
                abridged(&object.decode::<BindingFields>().role_ref.name).into(),
            )),
            Kind::RoleBinding if PEOPLE_BINDINGS.contains(&name) => {
                Some(Detail::People(Box::new(Subjects::of(object))))
            }
            Kind::Service => Published::of(object).map(|it| Detail::Published(it.into())),
            Kind::NetworkPolicy if name == LIMITS => {
                opens_ports(object).then_some(Detail::OpenPorts)
            }
            Kind::ServiceAccount => object
                .annotation(annotation::OLD_TOKENS_UNTIL)
                .and_then(|time| time.parse().ok())
                .map(Detail::OldTokensUntil),
            Kind::PriorityClass => Some(Detail::Priority(PriorityClass::of(object))),
            Kind::StorageClass | Kind::IngressClass | Kind::RuntimeClass => {
                Some(Detail::Class(Class::of(object).into()))
            }
            Kind::DeviceClass => Some(Detail::Devices(DeviceClass::of(object).into())),
            Kind::Secret => Token::of(object)
                .map(|token| Detail::Token(token.into()))
                .or_else(|| Some(Detail::Kubeconfig(Credential::of(object)?.into()))),
            _ => None,
        };
        let meta = &object.metadata;
        let owner = Owner::of(&object.metadata);
        let is_bare = meta.labels == owner.as_ref().map(Owner::labels)
            && meta.annotations.is_none()
            && meta.finalizers.is_none()
            && meta.owner_references.is_none();
        Self {
            uid: object.uid().into(),
            bare_version: is_bare.then(|| object.version().parse().ok()).flatten(),
            owner,
            terminating: object.metadata.deletion_timestamp.is_some(),
            digest: digest(kind, object),
            detail: detail.unwrap_or(Detail::Nothing),
            is_unreadable: false,
        }
    }

    pub fn quota(&self) -> Option<&Quota> {
        if let Detail::Quota(quota) = &self.detail {
            Some(quota)
        } else {
            None
        }
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Detail::ClusterBinding(binding) = &self.detail {
            Some(binding)
        } else {
            None
        }
    }

    pub fn role(&self) -> Option<&str> {
        if let Detail::Role(role) = &self.detail {
            Some(role)
        } else {
            None
        }
    }

    pub fn subjects(&self) -> Option<&Subjects> {
        if let Detail::People(subjects) = &self.detail {
            Some(subjects)
        } else {
            None
        }
    }

    pub fn holders(&self) -> Option<&Holders> {
        if let Detail::Holders(holders) = &self.detail {
            Some(holders)
        } else {
            None
        }
    }

    pub fn published(&self) -> Option<&Published> {
        if let Detail::Published(published) = &self.detail {
            Some(published)
        } else {
            None
        }
    }

    pub fn old_tokens_until(&self) -> Option<Timestamp> {
        if let Detail::OldTokensUntil(time) = self.detail {
            Some(time)
        } else {
            None
        }
    }

    pub fn priority(&self) -> Option<PriorityClass> {
        if let Detail::Priority(class) = self.detail {
            Some(class)
        } else {
            None
        }
    }

    pub fn class(&self) -> Option<&Class> {
        if let Detail::Class(class) = &self.detail {
            Some(class)
        } else {
            None
        }
    }

    pub fn device_class(&self) -> Option<&DeviceClass> {
        if let Detail::Devices(class) = &self.detail {
            Some(class)
        } else {
            None
        }
    }

    pub fn credential(&self) -> Option<&Credential> {
        if let Detail::Kubeconfig(credential) = &self.detail {
            Some(credential)
        } else {
            None
        }
    }

    /// The hash of the token that a Secret of either kind holds.
    pub fn token_hash(&self) -> Option<&str> {
        self.credential()
            .map(|credential| credential.hash.as_str())
            .or_else(|| self.token()?.hash.as_deref())
    }

    pub fn token(&self) -> Option<&Token> {
        if let Detail::Token(token) = &self.detail {
            Some(token)
        } else {
            None
        }
    }
}
