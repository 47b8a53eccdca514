use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::binding::{Binding, Subjects};
use super::credential::{Credential, Token, split_kubeconfig};
use super::holders::Holders;
use super::json::{abridged, items, resources, text};
use super::policies::PriorityClass;
use super::quota::Quota;
use super::service::{Port, published_ports};
use crate::api::ClusterViewStatus;
use crate::api::names::{EDITORS_BINDING, MEMBERS_BINDING, VIEWERS_BINDING};
use crate::plan::address::Kind;
use crate::plan::owner::Owner;

/// Some objects of one kind in one namespace, by name.
pub type Parts = Arc<BTreeMap<String, Arc<Part>>>;

/// Any other object that the controller makes, that stands in the way of one, or that one depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub uid: String,
    /// A tenant can write these labels, so they decide nothing outside its own namespaces.
    pub owner: Option<Owner>,
    pub terminating: bool,
    /// Stands for the fields that the controller sets.
    pub digest: u64,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Plain,
    Quota(Box<Quota>),
    ClusterBinding(Box<Binding>),
    /// The role of a members' binding. A tenant can add any number of subjects, so those are not kept.
    Role(Box<str>),
    People(Box<Subjects>),
    /// Of a RoleBinding that a suspension closes.
    Holders(Holders),
    /// What a Service publishes.
    Ports(Box<[Port]>),
    Priority(PriorityClass),
    Kubeconfig(Box<Credential>),
    Token(Box<Token>),
}

impl Part {
    pub fn of(kind: Kind, object: &DynamicObject) -> Self {
        let name = object.metadata.name.as_deref().unwrap_or_default();
        let detail = match kind {
            Kind::ResourceQuota => Some(Detail::Quota(Box::new(Quota::of(&object.data)))),
            Kind::ClusterRoleBinding => Some(Detail::ClusterBinding(Box::new(Binding::of(&object.data)))),
            Kind::RoleBinding if name == MEMBERS_BINDING => {
                Some(Detail::Role(abridged(text(&object.data["roleRef"]["name"])).into()))
            }
            Kind::RoleBinding if [VIEWERS_BINDING, EDITORS_BINDING].contains(&name) => {
                Some(Detail::People(Box::new(Subjects::of(&object.data))))
            }
            Kind::Service => Some(Detail::Ports(published_ports(object).into())),
            Kind::PriorityClass => Some(Detail::Priority(PriorityClass::of(object))),
            Kind::Secret => Token::of(object)
                .map(|token| Detail::Token(token.into()))
                .or_else(|| Some(Detail::Kubeconfig(Credential::of(object)?.into()))),
            _ => None,
        };
        Self {
            uid: object.uid().unwrap_or_default(),
            owner: Owner::of(&object.metadata),
            terminating: object.metadata.deletion_timestamp.is_some(),
            digest: digest(kind, object.metadata.namespace.as_deref() == Some(name), &object.data),
            detail: detail.unwrap_or(Detail::Plain),
        }
    }

    pub fn quota(&self) -> Option<&Quota> {
        if let Detail::Quota(quota) = &self.detail { Some(quota) } else { None }
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let Detail::ClusterBinding(binding) = &self.detail { Some(binding) } else { None }
    }

    pub fn role(&self) -> Option<&str> {
        if let Detail::Role(role) = &self.detail { Some(role) } else { None }
    }

    pub fn subjects(&self) -> Option<&Subjects> {
        if let Detail::People(subjects) = &self.detail { Some(subjects) } else { None }
    }

    pub fn holders(&self) -> Option<Holders> {
        if let Detail::Holders(holders) = self.detail { Some(holders) } else { None }
    }

    pub fn ports(&self) -> &[Port] {
        if let Detail::Ports(ports) = &self.detail { ports } else { &[] }
    }

    pub fn priority(&self) -> Option<PriorityClass> {
        if let Detail::Priority(class) = self.detail { Some(class) } else { None }
    }

    pub fn credential(&self) -> Option<&Credential> {
        if let Detail::Kubeconfig(credential) = &self.detail { Some(credential) } else { None }
    }

    /// The hash of the token that a Secret of either kind holds.
    pub fn token_hash(&self) -> Option<&str> {
        self.credential().map(|credential| credential.hash.as_str()).or_else(|| self.token()?.hash.as_deref())
    }

    pub fn token(&self) -> Option<&Token> {
        if let Detail::Token(token) = &self.detail { Some(token) } else { None }
    }
}

/// Sums up the fields that the controller sets, with quantities taken by value.
pub fn digest(kind: Kind, eponymous: bool, data: &Value) -> u64 {
    let (hasher, spec) = (&mut DefaultHasher::new(), &data["spec"]);
    match kind {
        Kind::ResourceQuota => (resources(&spec["hard"]), &spec["scopes"], &spec["scopeSelector"]).hash(hasher),
        Kind::LimitRange => items(&spec["limits"]).for_each(|limit| {
            (
                &limit["type"],
                ["defaultRequest", "default", "min", "max", "maxLimitRequestRatio"].map(|key| resources(&limit[key])),
            )
                .hash(hasher);
        }),
        Kind::RoleBinding | Kind::ClusterRoleBinding => (&data["roleRef"], &data["subjects"]).hash(hasher),
        Kind::ServiceAccount => eponymous.then(|| text(&data["secrets"][0]["name"])).hash(hasher),
        Kind::Secret => (&data["type"], split_kubeconfig(data).map(|(rest, _)| rest)).hash(hasher),
        // The API server writes 2.0 as 2.
        Kind::ClusterView => json!(ClusterViewStatus::deserialize(&data["status"]).ok()).hash(hasher),
        Kind::Service => {}
        _ => spec.hash(hasher),
    }
    hasher.finish()
}
