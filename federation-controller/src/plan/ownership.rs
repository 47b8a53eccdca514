//! Whose a namespace is, and which names may be asked for.

use std::ops::Deref;
use std::sync::Arc;

use kube::core::ObjectMeta;
use serde_json::{Map, Value};

use super::observed::{Accounts, Binding, Namespace, Part};
use super::{Finding, quoted};
use crate::api::Reason;
use crate::api::names::{CONTROLLER, annotation, is_dns_label, label, role};

/// A federation's system namespace, or one of its groups. It is also the unit of work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub federation: String,
    pub group: Option<String>,
}

impl Owner {
    pub fn system(federation: &str) -> Self {
        Self { federation: federation.into(), group: None }
    }

    pub fn group(federation: &str, group: &str) -> Self {
        Self { federation: federation.into(), group: Some(group.into()) }
    }

    /// The owner that an object's labels name.
    pub fn of(meta: &ObjectMeta) -> Option<Self> {
        let labels =
            meta.labels.as_ref().filter(|labels| labels.get(label::MANAGED_BY).is_some_and(|by| by == CONTROLLER))?;
        Some(Self { federation: labels.get(label::CLUSTER)?.clone(), group: labels.get(label::GROUP).cloned() })
    }

    /// The name of its namespace, and of its account.
    pub fn name(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.federation)
    }

    pub fn labels(&self) -> Map<String, Value> {
        let labels = [
            (label::MANAGED_BY, Some(CONTROLLER)),
            (label::CLUSTER, Some(&self.federation)),
            (label::GROUP, self.group.as_deref()),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.group {
            Some(group) => write!(f, "ClusterNS {}/{group}", self.federation),
            None => write!(f, "Cluster {}", self.federation),
        }
    }
}

/// Proof that a namespace carries its owner's labels.
#[derive(Clone, Debug)]
pub struct Owned(Arc<Namespace>);

impl Owned {
    pub fn prove(owner: &Owner, namespace: Option<&Arc<Namespace>>) -> Option<Self> {
        namespace
            .filter(|namespace| namespace.owner.as_ref() == Some(owner) && namespace.meta.name == owner.name())
            .cloned()
            .map(Self)
    }
}

impl Deref for Owned {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// The right to work on a namespace.
#[derive(Clone, Debug)]
pub enum Claim {
    Vacant,
    /// The site admin has annotated it for adoption.
    HandedOver(Arc<Namespace>),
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
            return Err(not_allowed(format!("The name {name} is reserved for the site. Choose another.")));
        }
        let Some(namespace) = namespace else { return Ok(Self::Vacant) };
        let claim = match (Owned::prove(owner, Some(namespace)), &namespace.owner) {
            (Some(owned), _) => Self::Ours(owned),
            (None, Some(_)) => {
                return Err(taken(format!(
                    "Namespace {name} belongs to another federation or group. Choose another name, or wait until it is free."
                )));
            }
            (None, None) if namespace.mark(annotation::ADOPT) == Some(&owner.federation) => {
                Self::HandedOver(namespace.clone())
            }
            (None, None) => {
                return Err(taken(format!(
                    "Namespace {name} exists and is not the federation's. Choose another name. If an earlier controller made it, a site \
                     admin can run federation-controller migrate, or annotate it {}={}.",
                    annotation::ADOPT,
                    owner.federation
                )));
            }
        };
        if namespace.is_terminating() { Err(terminating(namespace)) } else { Ok(claim) }
    }

    pub fn namespace(&self) -> Option<&Namespace> {
        match self {
            Self::Vacant => None,
            Self::HandedOver(namespace) => Some(namespace),
            Self::Ours(owned) => Some(owned),
        }
    }

    pub fn is_adopted(&self) -> bool {
        matches!(self, Self::HandedOver(_))
            || self.namespace().is_some_and(|namespace| namespace.is(annotation::ADOPTED))
    }
}

pub fn is_reserved(name: &str, controller_namespace: &str) -> bool {
    ["default", "openshift", controller_namespace].contains(&name)
        || name.starts_with("kube-")
        || name.starts_with("openshift-")
}

pub fn check_prefix(group: &str, prefix: Option<&str>) -> Result<(), Finding> {
    match prefix.filter(|prefix| !group.starts_with(prefix)) {
        Some(prefix) => Err(not_allowed(format!(
            "The site takes only group names that start with {}, and {group} does not.",
            quoted(prefix)
        ))),
        None => Ok(()),
    }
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
    match bindings.into_iter().find(|(_, binding)| binding.accounts.iter().any(empowers)) {
        Some((name, _)) => Err(not_allowed(format!(
            "ClusterRoleBinding {} would give its rights to an account of {group}. Choose another name, or have a site admin delete the binding.",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

/// Whether a ClusterRoleBinding binds the federation's account to its role, and nothing else.
pub fn vouches_for(binding: &Binding, federation: &str) -> bool {
    let account = Accounts { namespace: federation.into(), name: Some(federation.into()) };
    binding.role == role::GLOBAL && !binding.binds_others && binding.accounts == [account]
}

/// Whether the controller may write the ClusterRoleBinding that has the federation's name.
pub fn may_take_binding(owner: &Owner, part: &Part, adopted: bool) -> bool {
    match &part.owner {
        Some(labelled) => labelled == owner,
        None => adopted && part.binding().is_some_and(|binding| vouches_for(binding, &owner.federation)),
    }
}

pub fn foreign(object: impl std::fmt::Display) -> Finding {
    taken(format!("{object} exists and the controller did not make it. Delete it, or choose another name."))
}

pub fn terminating(namespace: &Namespace) -> Finding {
    let name = &namespace.meta.name;
    let message = match namespace.obstacles.as_str() {
        "" => format!("Waiting for Kubernetes to delete namespace {name}."),
        obstacles => {
            format!("Namespace {name} is being deleted, and nothing is forced. Clear what holds it up: {obstacles}.")
        }
    };
    Finding::new(Reason::Terminating, message)
}

fn taken(message: String) -> Finding {
    Finding::new(Reason::NameTaken, message)
}

fn not_allowed(message: String) -> Finding {
    Finding::new(Reason::NameNotAllowed, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(name: &str, meta: Value) -> Result<Claim, Reason> {
        let meta = ObjectMeta { name: Some(name.into()), ..serde_json::from_value(meta).unwrap() };
        Claim::make(&Owner::group("f", name), Some(&Arc::new(Namespace::from_meta(&meta))), "ops")
            .map_err(|finding| finding.reason)
    }

    #[test]
    fn only_our_labels_or_the_annotation_give_a_claim() {
        assert!(matches!(claim("g", json!({"labels": Owner::group("f", "g").labels()})), Ok(Claim::Ours(_))));
        assert!(matches!(claim("g", json!({"annotations": {"slateci.io/adopt": "f"}})), Ok(Claim::HandedOver(_))));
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
        for name in ["default", "kube-system", "openshift", "openshift-x", "ops", "a.b"] {
            assert_eq!(
                claim(name, json!({"annotations": {"slateci.io/adopt": "f"}})).unwrap_err(),
                Reason::NameNotAllowed
            );
        }
    }

    #[test]
    fn every_way_to_name_an_account_counts_as_an_inherited_right() {
        let refused = |subject: Value| {
            check_inherited_rights(&Owner::group("f", "g"), [("old", &Binding::of(&json!({"subjects": [subject]})))])
                .is_err()
        };
        assert!(refused(json!({"kind": "ServiceAccount", "namespace": "g", "name": "x"})));
        assert!(refused(json!({"kind": "ServiceAccount", "namespace": "f", "name": "g"})));
        assert!(refused(json!({"kind": "User", "name": "system:serviceaccount:g:x"})));
        assert!(refused(json!({"kind": "Group", "name": "system:serviceaccounts:g"})));
        assert!(!refused(json!({"kind": "Group", "name": "system:serviceaccounts"})));
        assert!(!refused(json!({"kind": "ServiceAccount", "namespace": "f", "name": "f"})));
    }
}
