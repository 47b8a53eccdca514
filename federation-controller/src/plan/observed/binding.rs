use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use k8s_openapi::api::rbac::v1::{RoleRef, Subject};
use serde::Deserialize;

use crate::object::{Items, Object, abridged};

/// What a RoleBinding and a ClusterRoleBinding have besides metadata.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingFields<'a> {
    pub role_ref: RoleRef,
    #[serde(borrow)]
    pub subjects: Items<'a, Subject>,
}

/// A role, and whom it is bound to.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub role: String,
    pub accounts: Vec<Accounts>,
    /// Whether a subject is something other than the accounts of one namespace.
    pub binds_others: bool,
}

/// One service account, or all of a namespace's.
#[derive(Clone, Debug, PartialEq)]
pub struct Accounts {
    pub namespace: String,
    pub name: Option<String>,
}

impl Binding {
    pub fn of(binding: &Object) -> Self {
        let BindingFields { role_ref, subjects } = binding.decode();
        let subjects: Vec<_> = subjects.iter().map(Accounts::of).collect();
        Self {
            role: role_ref.name,
            binds_others: subjects.contains(&None),
            accounts: subjects.into_iter().flatten().collect(),
        }
    }
}

impl Accounts {
    fn of(subject: Subject) -> Option<Self> {
        Self::named(
            &subject.kind,
            &subject.namespace.unwrap_or_default(),
            &subject.name,
        )
    }

    /// RBAC can name an account in three ways.
    pub(super) fn named(kind: &str, namespace: &str, name: &str) -> Option<Self> {
        let (namespace, name) = match kind {
            "ServiceAccount" => (namespace, Some(name)),
            "User" => name
                .strip_prefix("system:serviceaccount:")?
                .split_once(':')
                .map(|(namespace, name)| (namespace, Some(name)))?,
            _ => (name.strip_prefix("system:serviceaccounts:")?, None),
        };
        Some(Self {
            namespace: namespace.into(),
            name: name.map(Into::into),
        })
    }
}

/// Whom a binding of people binds. Only hashes are kept, and no more than one beyond what a group may have.
#[derive(Clone, Debug, PartialEq)]
pub struct Subjects {
    pub role: String,
    hashes: Vec<u64>,
}

impl Subjects {
    const MOST: usize = 1001;

    pub fn of(binding: &Object) -> Self {
        let BindingFields { role_ref, subjects } = binding.decode();
        let hashes: BTreeSet<_> = subjects
            .iter()
            .map(|subject| hash(&subject.kind, &subject.name))
            .collect();
        Self {
            role: abridged(&role_ref.name),
            hashes: hashes.into_iter().take(Self::MOST).collect(),
        }
    }

    pub fn contains(&self, kind: &str, name: &str) -> bool {
        self.hashes.binary_search(&hash(kind, name)).is_ok()
    }

    pub fn count(&self) -> usize {
        self.hashes.len()
    }
}

fn hash(kind: &str, name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((kind, name))
}
