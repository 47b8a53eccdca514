//! Whom a RoleBinding that is not the controller's lets in, and how a subject of one is closed.
//!
//! A closed subject keeps its place, as a group that nobody is in. So the binding itself holds all that it takes to
//! restore it, through a crash or a backup, and no limit on annotations stands in the way.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::Subject;

use super::binding::{Accounts, BindingFields};
use crate::api::names::{CONTROLLER, MEMBERS_BINDING, PEOPLE_BINDINGS, is_dns_label};
use crate::object::Object;

/// Authenticators keep names that start with `system:` from people.
pub const CLOSED_PREFIX: &str = "system:slateci:closed:";
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// Of one binding, and of one namespace, so many other namespaces are kept track of.
pub const MOST_BOUND: usize = 1000;

/// Who is shut out of a namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Shut {
    pub own_accounts: bool,
    /// Every other subject.
    pub guests: bool,
}

impl Shut {
    fn closes(self, is_insider: bool) -> bool {
        if is_insider {
            self.own_accounts
        } else {
            self.guests
        }
    }
}

/// What is to be done to the subjects of a namespace's bindings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Closing {
    pub shut: Shut,
    /// The groups that the federation no longer has. Their accounts are removed for good, since another can take the name.
    pub departed: BTreeSet<String>,
    /// Whether the namespace comes from another federation. Then every guest, and every subject that is closed, is removed.
    pub is_handover: bool,
}

/// Which kinds of subject a binding has. Each pair is of guests, and of the namespace's own accounts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holders {
    open: [bool; 2],
    closed: [bool; 2],
    /// The other namespaces whose accounts it names, in open or closed subjects.
    namespaces: Box<[Box<str>]>,
}

impl Holders {
    /// `None` if there is nothing to close: it binds only the controller, or is one of those that the controller deletes.
    pub fn of(binding: &Object, controller_namespace: &str) -> Option<Self> {
        let name = binding.metadata.name.as_deref()?;
        let namespace = binding.metadata.namespace.as_deref()?;
        if [namespace, MEMBERS_BINDING].contains(&name) || PEOPLE_BINDINGS.contains(&name) {
            return None;
        }
        let mut holders = Self::default();
        let mut others = BTreeSet::new();
        for stored in binding.decode::<BindingFields>().subjects.iter() {
            let original = opened(&stored);
            if let Some(is_insider) = is_insider(&original, namespace, controller_namespace) {
                let seen = if original == stored {
                    &mut holders.open
                } else {
                    &mut holders.closed
                };
                seen[usize::from(is_insider)] = true;
                if !is_insider && others.len() < MOST_BOUND {
                    let home = accounts(&original, namespace).map(|accounts| accounts.namespace);
                    others.extend(home.filter(|home| is_dns_label(home)));
                }
            }
        }
        holders.namespaces = others.into_iter().map(Into::into).collect();
        (holders != Self::default()).then_some(holders)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(|name| &**name)
    }

    pub fn has_some_to_close(&self, shut: Shut) -> bool {
        [false, true]
            .into_iter()
            .any(|is_insider| self.open[usize::from(is_insider)] && shut.closes(is_insider))
    }

    /// Whether a subject is to be closed or removed.
    pub fn has_some_to_take(&self, closing: &Closing) -> bool {
        self.has_some_to_close(closing.shut)
            || (closing.is_handover && (self.open[0] || self.closed.contains(&true)))
            || self
                .namespaces()
                .any(|name| closing.departed.contains(name))
    }

    fn has_some_to_restore(&self, shut: Shut) -> bool {
        [false, true]
            .into_iter()
            .any(|is_insider| self.closed[usize::from(is_insider)] && !shut.closes(is_insider))
    }

    pub fn is_as(&self, closing: &Closing) -> bool {
        !self.has_some_to_take(closing) && !self.has_some_to_restore(closing.shut)
    }
}

/// A binding's subjects with those closed or removed that should be. If there are none, with those restored that should be: a
/// subject that is forged to be invalid when restored must not keep another open.
pub fn switched_subjects(
    binding: &Object,
    closing: &Closing,
    controller_namespace: &str,
) -> Vec<Subject> {
    let namespace = binding.namespace();
    let is_taking = Holders::of(binding, controller_namespace)
        .is_some_and(|holders| holders.has_some_to_take(closing));
    let switch = |stored| {
        let original = opened(&stored);
        if accounts(&original, namespace).is_some_and(|it| closing.departed.contains(&it.namespace))
        {
            return None;
        }
        let is_insider = is_insider(&original, namespace, controller_namespace);
        let is_shut = is_insider.is_some_and(|it| closing.shut.closes(it));
        if closing.is_handover && (is_shut || is_insider == Some(false) || original != stored) {
            return None;
        }
        Some(match is_shut {
            true => closed(original),
            false if is_taking => stored,
            false => original,
        })
    };
    binding
        .decode::<BindingFields>()
        .subjects
        .iter()
        .filter_map(switch)
        .collect()
}

/// The accounts that a subject names. An account with no namespace is in the binding's.
fn accounts(subject: &Subject, namespace: &str) -> Option<Accounts> {
    let home = subject.namespace.as_deref().filter(|home| !home.is_empty());
    Accounts::named(&subject.kind, home.unwrap_or(namespace), &subject.name)
}

/// `None` for the controller's own account.
fn is_insider(subject: &Subject, namespace: &str, controller_namespace: &str) -> Option<bool> {
    let Some(accounts) = accounts(subject, namespace) else {
        return Some(false);
    };
    let is_controller =
        accounts.namespace == controller_namespace && accounts.name.as_deref() == Some(CONTROLLER);
    (!is_controller).then_some(accounts.namespace == namespace)
}

fn closed(subject: Subject) -> Subject {
    let name = format!("{CLOSED_PREFIX}{}:{}", subject.kind, subject.name);
    Subject {
        kind: "Group".into(),
        api_group: Some(RBAC.into()),
        name,
        namespace: subject.namespace,
    }
}

/// A name that only looks closed is its own original.
fn opened(subject: &Subject) -> Subject {
    let objects = subject
        .name
        .strip_prefix(CLOSED_PREFIX)
        .and_then(|rest| rest.split_once(':'));
    match objects.filter(|(_, name)| subject.kind == "Group" && !name.is_empty()) {
        Some((kind @ ("User" | "Group" | "ServiceAccount"), name)) => Subject {
            kind: kind.into(),
            api_group: (kind != "ServiceAccount").then(|| RBAC.into()),
            name: name.into(),
            namespace: subject.namespace.clone(),
        },
        _ => subject.clone(),
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use serde_json::{Value, json};

    use super::*;

    fn binding(subjects: Value) -> Object {
        Object::of(&json!({"metadata": {"name": "b", "namespace": "g"}, "subjects": subjects}))
    }

    #[test]
    fn any_way_through_suspension_and_parking_ends_in_the_first_subjects() {
        let pool = [
            json!({"kind": "User", "apiGroup": RBAC, "name": "oidc:ada"}),
            json!({"kind": "User", "apiGroup": RBAC, "name": "system:serviceaccount:g:app", "namespace": "x"}),
            json!({"kind": "Group", "apiGroup": RBAC, "name": "system:serviceaccounts"}),
            json!({"kind": "Group", "apiGroup": RBAC, "name": format!("{CLOSED_PREFIX}nonsense")}),
            json!({"kind": "ServiceAccount", "name": "app"}),
            json!({"kind": "ServiceAccount", "name": "f", "namespace": "f"}),
            json!({"kind": "ServiceAccount", "name": CONTROLLER, "namespace": "ops"}),
        ];
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let first: Value = (0..rng.random_range(1..5))
                .map(|_| pool.choose(&mut rng).unwrap().clone())
                .collect();
            let mut stored = binding(first.clone());
            let way = [(); 3].map(|()| Shut {
                own_accounts: rng.random(),
                guests: rng.random(),
            });
            for shut in way.into_iter().chain([Shut::default()]) {
                let closing = Closing {
                    shut,
                    ..Closing::default()
                };
                // The first round closes, and the second restores.
                for _ in 0..2 {
                    stored = binding(json!(switched_subjects(&stored, &closing, "ops")));
                    let holders = Holders::of(&stored, "ops").unwrap_or_default();
                    assert!(!holders.has_some_to_close(shut), "{first} {shut:?}");
                }
                assert!(
                    Holders::of(&stored, "ops").is_none_or(|holders| holders.is_as(&closing)),
                    "{first} {shut:?}"
                );
            }
            assert_eq!(stored.decode::<Value>()["subjects"], first);
        }
    }
}
