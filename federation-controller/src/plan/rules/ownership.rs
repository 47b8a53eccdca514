//! Whose a namespace is, and which names may be asked for.

use std::sync::Arc;

use crate::api::Reason;
use crate::api::names::{annotation, is_dns_label, label, role};
use crate::plan::finding::{Finding, quoted};
use crate::plan::observed::{Accounts, Binding, CachedObject, Namespace, Owned};
use crate::plan::owner::Owner;

/// The right to work on a namespace.
#[derive(Clone, Debug)]
pub enum Claim {
    Vacant,
    /// The site admin has annotated it for adoption.
    HandedOver,
    /// Likewise, and the controller has had it before: it is parked, or its labels were taken off.
    Transferred {
        is_adopted: bool,
    },
    Ours(Owned),
}

impl Claim {
    pub fn make(
        owner: &Owner,
        namespace: Option<&Arc<Namespace>>,
        controller_namespace: &str,
    ) -> Result<Self, Finding> {
        let name = owner.name();
        if !is_dns_label(name) {
            return Err(not_allowed(format!(
                "{} cannot name a namespace: use at most 63 lower-case letters, digits and dashes.",
                quoted(name)
            )));
        }
        if is_reserved(name, controller_namespace) {
            return Err(not_allowed(format!(
                "The name {name} is reserved for the site. Choose another."
            )));
        }
        let Some(namespace) = namespace else {
            return Ok(Self::Vacant);
        };
        let is_given = namespace.mark(annotation::ADOPT) == Some(&owner.federation);
        let is_free_group = match &namespace.owner {
            Some(last) => last.group.is_some() && namespace.is(label::PARKED),
            None => namespace.mark(annotation::QUOTA).is_some(),
        };
        let claim = match (Owned::prove(owner, Some(namespace)), &namespace.owner) {
            (Some(owned), _) => Self::Ours(owned),
            (None, _) if is_given && is_free_group && owner.group.is_some() => Self::Transferred {
                is_adopted: namespace.is(annotation::ADOPTED),
            },
            (None, Some(_)) => {
                return Err(taken(format!(
                    "Namespace {name} belongs to another federation or group. Choose another name, or wait until it is free."
                )));
            }
            (None, None) if is_given => Self::HandedOver,
            (None, None) => {
                return Err(taken(format!(
                    "Namespace {name} exists and is not the federation's. Choose another name. If an earlier controller made it, a site \
                     admin can run federation-controller migrate, or annotate it {}={}.",
                    annotation::ADOPT,
                    owner.federation
                )));
            }
        };
        if namespace.is_terminating() {
            Err(terminating(namespace))
        } else {
            Ok(claim)
        }
    }

    pub fn is_adopted(&self) -> bool {
        match self {
            Self::Vacant => false,
            Self::HandedOver => true,
            Self::Transferred { is_adopted } => *is_adopted,
            Self::Ours(namespace) => namespace.is(annotation::ADOPTED),
        }
    }
}

pub fn is_reserved(name: &str, controller_namespace: &str) -> bool {
    ["default", "openshift", controller_namespace].contains(&name)
        || name.starts_with("kube-")
        || name.starts_with("openshift-")
}

/// A namespace called `org` would capture other pods' lookups of `example.org`, and a server can exempt some names from pod security.
///
/// `rival` is the length of the longest prefix by which another `Cluster` matches the name.
pub fn check_prefix(group: &str, prefixes: &[String], rival: usize) -> Result<(), Finding> {
    if let Some(own) = longest_match(group, prefixes) {
        if own >= rival {
            return Ok(());
        }
        return Err(not_allowed(format!(
            "The name {group} is refused, since the site keeps names that start with {} for another federation. Choose another.",
            quoted(&group[..rival])
        )));
    }
    let prefixes: Vec<_> = prefixes.iter().map(|prefix| quoted(prefix)).collect();
    Err(not_allowed(format!(
        "The name {group} is refused until the site changes namespacePrefix, since a new group's name must start with {}.",
        prefixes.join(" or ")
    )))
}

/// The length of the longest of these prefixes that a name starts with.
pub fn longest_match(name: &str, prefixes: &[String]) -> Option<usize> {
    let matching = prefixes.iter().filter(|prefix| name.starts_with(*prefix));
    matching.map(String::len).max()
}

/// Refuses a new group whose accounts would be born with rights that were meant for someone else.
pub fn check_inherited_rights<'a>(
    owner: &Owner,
    bindings: impl IntoIterator<Item = (&'a str, &'a Binding)>,
) -> Result<(), Finding> {
    let group = owner.name();
    let empowers = |accounts: &Accounts| {
        accounts.namespace == group
            || (accounts.namespace == owner.federation && accounts.name.as_deref() == Some(group))
    };
    match bindings
        .into_iter()
        .find(|(_, binding)| binding.accounts.iter().any(empowers))
    {
        Some((name, _)) => Err(not_allowed(format!(
            "ClusterRoleBinding {} would give its rights to an account of {group}. Choose another name, or have a site admin delete the binding.",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

/// Whether a ClusterRoleBinding binds the federation's account to its role, and nothing else.
pub fn vouches_for(binding: &Binding, federation: &str) -> bool {
    let account = Accounts {
        namespace: federation.into(),
        name: Some(federation.into()),
    };
    binding.role == role::GLOBAL && !binding.binds_others && binding.accounts == [account]
}

/// Says whether an object that has one of our names may be changed or deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Guard {
    /// In a namespace of ours, an object with one of our fixed names is ours, whatever its labels.
    ByName,
    Labelled,
    /// It has our labels, or is a token of the federation's account.
    FederationToken,
    /// It has our labels, or an earlier controller made it for a namespace that was handed over.
    GlobalBinding {
        adopted: bool,
    },
    Uid(String),
}

impl Guard {
    pub fn admits(&self, owner: &Owner, cached: &CachedObject) -> bool {
        let is_labelled = cached.owner.as_ref() == Some(owner);
        match self {
            Self::ByName => true,
            Self::Labelled => is_labelled,
            Self::FederationToken => is_labelled || cached.token().is_some(),
            Self::GlobalBinding { adopted } => {
                let is_inherited = cached
                    .binding()
                    .is_some_and(|binding| vouches_for(binding, &owner.federation));
                is_labelled || (*adopted && cached.owner.is_none() && is_inherited)
            }
            Self::Uid(uid) => cached.uid == *uid,
        }
    }
}

pub fn foreign(object: impl std::fmt::Display) -> Finding {
    taken(format!(
        "{object} exists and the controller did not make it. Delete it, or choose another name."
    ))
}

pub fn terminating(namespace: &Namespace) -> Finding {
    let name = &namespace.meta.name;
    let message = match namespace.obstacles.as_str() {
        "" => format!("Waiting for Kubernetes to delete namespace {name}."),
        obstacles => {
            format!(
                "Namespace {name} is being deleted, and nothing is forced. Clear what holds it up: {obstacles}."
            )
        }
    };
    // Kubernetes deletes pods first, and says nothing while it waits for those.
    let kinds = namespace.remaining_kinds.as_deref().unwrap_or("pods");
    let look = format!(
        "kubectl get {kinds} -n {name} -o custom-columns=KIND:.kind,NAME:.metadata.name,FINALIZERS:.metadata.finalizers"
    );
    Finding::new(
        Reason::Terminating,
        format!("{message} If that lasts, a site admin can look for a finalizer with: {look}"),
    )
}

fn taken(message: String) -> Finding {
    Finding::new(Reason::NameTaken, message)
}

fn not_allowed(message: String) -> Finding {
    Finding::new(Reason::NameNotAllowed, message)
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectMeta;
    use serde_json::{Value, json};

    use super::*;

    fn claim(name: &str, meta: Value) -> Result<Claim, Reason> {
        let meta = ObjectMeta {
            name: Some(name.into()),
            ..serde_json::from_value(meta).unwrap()
        };
        Claim::make(
            &Owner::group("f", name),
            Some(&Arc::new(Namespace::from_meta(&meta))),
            "ops",
        )
        .map_err(|finding| finding.reason)
    }

    #[test]
    fn only_our_labels_or_the_annotation_give_a_claim() {
        assert!(matches!(
            claim("g", json!({"labels": Owner::group("f", "g").labels()})),
            Ok(Claim::Ours(_))
        ));
        assert!(matches!(
            claim("g", json!({"annotations": {"slateci.io/adopt": "f"}})),
            Ok(Claim::HandedOver)
        ));
        for meta in [
            json!({}),
            json!({"annotations": {"slateci.io/adopt": "other"}}),
            json!({"labels": Owner::group("other", "g").labels(), "annotations": {"slateci.io/adopt": "f"}}),
            json!({"labels": Owner::system("g").labels()}),
            json!({"labels": {"slateci.io/cluster": "f", "slateci.io/group": "g"}}),
        ] {
            assert_eq!(claim("g", meta).unwrap_err(), Reason::NameTaken);
        }
    }

    #[test]
    fn reserved_names_cannot_even_be_handed_over() {
        for name in [
            "default",
            "kube-system",
            "openshift",
            "openshift-x",
            "ops",
            "a.b",
        ] {
            assert_eq!(
                claim(name, json!({"annotations": {"slateci.io/adopt": "f"}})).unwrap_err(),
                Reason::NameNotAllowed
            );
        }
    }

    #[test]
    fn every_way_to_name_an_account_counts_as_an_inherited_right() {
        let refused = |subject: Value| {
            check_inherited_rights(
                &Owner::group("f", "g"),
                [(
                    "old",
                    &Binding::of(&crate::object::Object::of(&json!({"subjects": [subject]}))),
                )],
            )
            .is_err()
        };
        assert!(refused(
            json!({"kind": "ServiceAccount", "namespace": "g", "name": "x"})
        ));
        assert!(refused(
            json!({"kind": "ServiceAccount", "namespace": "f", "name": "g"})
        ));
        assert!(refused(
            json!({"kind": "User", "name": "system:serviceaccount:g:x"})
        ));
        assert!(refused(
            json!({"kind": "Group", "name": "system:serviceaccounts:g"})
        ));
        assert!(!refused(
            json!({"kind": "Group", "name": "system:serviceaccounts"})
        ));
        assert!(!refused(
            json!({"kind": "ServiceAccount", "namespace": "f", "name": "f"})
        ));
    }
}
