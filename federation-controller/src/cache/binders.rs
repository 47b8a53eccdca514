//! Which RoleBindings name the accounts of which other namespaces.

use std::collections::{BTreeSet, HashMap};

use crate::plan::observed::{CachedObject, Holders};
use crate::runtime::store::{Change, Key};

/// By a namespace's name, the RoleBindings elsewhere that name its accounts.
#[derive(Default)]
pub struct Binders(HashMap<Box<str>, BTreeSet<Key>>);

impl Binders {
    /// The namespaces of the RoleBindings that name this one's accounts.
    pub fn of(&self, namespace: &str) -> impl Iterator<Item = &str> {
        let bindings = self.0.get(namespace).into_iter().flatten();
        bindings.map(|(_, home)| home.as_str())
    }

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

/// The other namespaces whose accounts a RoleBinding names.
pub fn named_by(binding: &CachedObject) -> impl Iterator<Item = &str> {
    binding.holders().into_iter().flat_map(Holders::namespaces)
}
