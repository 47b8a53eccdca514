//! Whom a RoleBinding that is not the controller's lets in, and how a subject of one is closed.
//!
//! A closed subject keeps its place, as a group that nobody is in. So the binding itself holds all that it takes to
//! restore it, through a crash or a backup, and no limit on annotations stands in the way.

use k8s_openapi::api::rbac::v1::Subject;

use super::binding::{Accounts, BindingFields};
use crate::api::names::{CONTROLLER, MEMBERS_BINDING, PEOPLE_BINDINGS};
use crate::object::Object;

/// Authenticators keep names that start with `system:` from people.
pub const CLOSED_PREFIX: &str = "system:slateci:closed:";
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// Who is shut out of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Shut {
    Nobody,
    /// All but the namespace's own accounts, with which its applications go on.
    Outsiders,
    Everybody,
}

impl Shut {
    fn closes(self, is_insider: bool) -> bool {
        self == Self::Everybody || (self == Self::Outsiders && !is_insider)
    }
}

/// Which kinds of subject a binding has. Each pair is of outsiders, and of the namespace's own accounts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holders {
    open: [bool; 2],
    closed: [bool; 2],
}

impl Holders {
    /// `None` if there is nothing to close: it binds only the controller, or is one of those that the controller deletes.
    pub fn of(binding: &Object, controller_namespace: &str) -> Option<Self> {
        let (name, namespace) = (
            binding.metadata.name.as_deref()?,
            binding.metadata.namespace.as_deref()?,
        );
        if [namespace, MEMBERS_BINDING].contains(&name) || PEOPLE_BINDINGS.contains(&name) {
            return None;
        }
        let mut holders = Self::default();
        for stored in binding.decode::<BindingFields>().subjects.iter() {
            let original = opened(&stored);
            if let Some(is_insider) = is_insider(&original, namespace, controller_namespace) {
                let seen = if original == stored {
                    &mut holders.open
                } else {
                    &mut holders.closed
                };
                seen[usize::from(is_insider)] = true;
            }
        }
        (holders != Self::default()).then_some(holders)
    }

    pub fn has_some_to_close(self, shut: Shut) -> bool {
        [false, true]
            .into_iter()
            .any(|is_insider| self.open[usize::from(is_insider)] && shut.closes(is_insider))
    }

    pub fn has_some_to_restore(self, shut: Shut) -> bool {
        [false, true]
            .into_iter()
            .any(|is_insider| self.closed[usize::from(is_insider)] && !shut.closes(is_insider))
    }

    pub fn is_as(self, shut: Shut) -> bool {
        !self.has_some_to_close(shut) && !self.has_some_to_restore(shut)
    }
}

/// A binding's subjects with those closed that should be. If there are none, with those restored that should be: a subject
/// that is forged to be invalid when restored must not keep another open.
pub fn switched_subjects(binding: &Object, shut: Shut, controller_namespace: &str) -> Vec<Subject> {
    let namespace = binding.metadata.namespace.as_deref().unwrap_or_default();
    let is_closing = Holders::of(binding, controller_namespace)
        .is_some_and(|holders| holders.has_some_to_close(shut));
    let switch = |stored| {
        let original = opened(&stored);
        match is_insider(&original, namespace, controller_namespace)
            .is_some_and(|it| shut.closes(it))
        {
            true => closed(original),
            false if is_closing => stored,
            false => original,
        }
    };
    binding
        .decode::<BindingFields>()
        .subjects
        .iter()
        .map(switch)
        .collect()
}

/// `None` for the controller's own account. An account with no namespace is in the binding's.
fn is_insider(subject: &Subject, namespace: &str, controller_namespace: &str) -> Option<bool> {
    let home = subject
        .namespace
        .as_deref()
        .filter(|home| !home.is_empty())
        .unwrap_or(namespace);
    let Some(accounts) = Accounts::named(&subject.kind, home, &subject.name) else {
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
            let way = [(); 3].map(|()| {
                *[Shut::Nobody, Shut::Outsiders, Shut::Everybody]
                    .choose(&mut rng)
                    .unwrap()
            });
            for shut in way.into_iter().chain([Shut::Nobody]) {
                stored = binding(json!(switched_subjects(&stored, shut, "ops")));
                assert!(
                    Holders::of(&stored, "ops").is_none_or(|holders| holders.is_as(shut)),
                    "{first} {shut:?}"
                );
            }
            assert_eq!(stored.decode::<Value>()["subjects"], first);
        }
    }
}
