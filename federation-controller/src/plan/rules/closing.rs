//! Which of a namespace's other RoleBindings are still to be closed or restored.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::entry::State;
use crate::api::names::annotation;
use crate::plan::observed::{Closing, Holders, Namespace, Shut, Snapshot};

/// The bindings that are not as they should be.
pub struct Pending<'a> {
    pub closing: Closing,
    /// The digest of each, by its name.
    pub bindings: BTreeMap<&'a str, u64>,
    pub has_some_to_close: bool,
    /// Whether a subject is to be closed or removed.
    pub has_some_to_take: bool,
    /// Whether the controller has tried just these, and lacks the rights.
    pub is_stuck: bool,
}

impl<'a> Pending<'a> {
    /// The labels decide, so tenants' writes have ended before a binding is closed, and are back before it is restored.
    pub fn new(
        namespace: &Namespace,
        bindings: impl IntoIterator<Item = (&'a str, u64, &'a Holders)>,
    ) -> Self {
        let shut = State::recorded(namespace).shut();
        let departed = listed(namespace, annotation::DEPARTED_GROUPS);
        let mut pending = Self {
            closing: Closing {
                shut,
                departed,
                is_handover: namespace.is_changing_hands(),
            },
            bindings: BTreeMap::new(),
            has_some_to_close: false,
            has_some_to_take: false,
            is_stuck: false,
        };
        for (name, digest, holders) in bindings {
            if !holders.is_as(&pending.closing) {
                pending.bindings.insert(name, digest);
                pending.has_some_to_close |= holders.has_some_to_close(shut);
                pending.has_some_to_take |= holders.has_some_to_take(&pending.closing);
            }
        }
        let record = stuck_record(shut, &pending.bindings);
        pending.is_stuck =
            record.is_some() && record.as_deref() == namespace.mark(annotation::STUCK_BINDINGS);
        pending
    }

    pub fn of(snapshot: &'a Snapshot) -> Option<Self> {
        let bindings = snapshot
            .other_bindings
            .iter()
            .filter_map(|(name, cached)| Some((name.as_str(), cached.digest, cached.holders()?)));
        Some(Self::new(&*snapshot.owned()?, bindings))
    }

    /// Whether the controller has done all that it can.
    pub fn is_settled(&self) -> bool {
        self.bindings.is_empty() || self.is_stuck
    }
}

/// The names in an annotation that has commas between them.
pub fn listed(namespace: &Namespace, key: &str) -> BTreeSet<String> {
    let list = namespace.mark(key).into_iter();
    list.flat_map(|list| list.split(','))
        .map(Into::into)
        .collect()
}

/// Any change in those bindings makes it worth trying again.
pub fn stuck_record(shut: Shut, bindings: &BTreeMap<&str, u64>) -> Option<String> {
    let checksum = || BuildHasherDefault::<DefaultHasher>::default().hash_one((shut, bindings));
    (!bindings.is_empty()).then(|| format!("{:016x}", checksum()))
}
