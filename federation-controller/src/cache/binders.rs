//! Which RoleBindings name the accounts of which other namespaces.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::stores::Cache;
use crate::plan::observed::{CachedObject, Holders, Namespace};
use crate::plan::owner::Owner;
use crate::runtime::store::{Change, Key};

/// By a namespace's name, the RoleBindings elsewhere that name its accounts.
#[derive(Default)]
pub struct Binders(HashMap<Box<str>, BTreeSet<Key>>);

impl Binders {
    pub fn see(&mut self, change: &Change<CachedObject>) {
        for namespace in change.old.iter().flat_map(|old| named_by(old)) {
            let Some(bindings) = self.0.get_mut(namespace) else {
                continue;
            };
            bindings.remove(&change.key);
            if bindings.is_empty() {
                self.0.remove(namespace);
            }
        }
        for namespace in change.new.iter().flat_map(|new| named_by(new)) {
            let bindings = self.0.entry(namespace.into()).or_default();
            bindings.insert(change.key.clone());
        }
    }
}

fn named_by(binding: &CachedObject) -> impl Iterator<Item = &str> {
    binding.holders().into_iter().flat_map(Holders::namespaces)
}

impl Cache {
    /// If a namespace has come, gone or changed hands: the owners whose RoleBindings name its accounts.
    pub(super) fn binders_of(&self, change: &Change<Namespace>) -> Vec<Owner> {
        let standing =
            |namespace: &Namespace| (namespace.owner.clone(), namespace.is_terminating());
        let bindings = self.binders.0.get(change.key.0.as_str());
        bindings
            .filter(|_| change.old.as_deref().map(standing) != change.new.as_deref().map(standing))
            .into_iter()
            .flatten()
            .filter_map(|(_, home)| self.namespaces.get("", home)?.owner.clone())
            .collect()
    }

    /// The federation's other groups whose accounts the owner's RoleBindings name, each with whether it is being deleted.
    pub(super) fn bound_groups(&self, owner: &Owner) -> BTreeMap<String, bool> {
        let bindings = self.other_bindings.get(owner.name()).into_iter();
        let group = |name: &str| {
            let namespace = self.namespaces.get("", name)?;
            (namespace.owner == Some(Owner::group(&owner.federation, name)))
                .then(|| (name.to_owned(), namespace.is_terminating()))
        };
        bindings
            .flat_map(|bindings| bindings.values())
            .flat_map(|binding| named_by(binding))
            .filter_map(group)
            .collect()
    }
}
