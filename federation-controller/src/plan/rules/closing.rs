//! Which of a namespace's other RoleBindings are still to be closed or restored.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::api::names::{annotation, label};
use crate::plan::observed::{CachedObject, Holders, Namespace, Shut, Snapshot};

/// The bindings that are not as they should be.
pub struct Pending<'a> {
    pub shut: Shut,
    /// The digest of each, by its name.
    pub bindings: BTreeMap<&'a str, u64>,
    pub has_some_to_close: bool,
    /// Whether the controller has tried just these, and lacks the rights.
    pub is_stuck: bool,
}

impl<'a> Pending<'a> {
    /// The labels decide, so tenants' writes have ended before a binding is closed, and are back before it is restored.
    pub fn new(
        namespace: &Namespace,
        bindings: impl IntoIterator<Item = (&'a str, u64, Holders)>,
    ) -> Self {
        let shut = match [label::SUSPENDED, label::PARKED].map(|flag| namespace.is(flag)) {
            [true, _] => Shut::Everybody,
            [_, true] => Shut::Outsiders,
            _ => Shut::Nobody,
        };
        let mut pending = Self {
            shut,
            bindings: BTreeMap::new(),
            has_some_to_close: false,
            is_stuck: false,
        };
        for (name, digest, holders) in bindings
            .into_iter()
            .filter(|(.., holders)| !holders.is_as(shut))
        {
            pending.bindings.insert(name, digest);
            pending.has_some_to_close |= holders.has_some_to_close(shut);
        }
        let record = stuck_record(shut, &pending.bindings);
        pending.is_stuck =
            record.is_some() && record.as_deref() == namespace.mark(annotation::STUCK_BINDINGS);
        pending
    }

    pub fn of(snapshot: &'a Snapshot) -> Option<Self> {
        let entry = |(name, cached): (&'a String, &CachedObject)| {
            Some((name.as_str(), cached.digest, cached.holders()?))
        };
        let bindings = snapshot
            .other_bindings
            .iter()
            .filter_map(|(name, cached)| entry((name, cached)));
        Some(Self::new(&*snapshot.owned()?, bindings))
    }

    /// Whether the controller has done all that it can.
    pub fn is_settled(&self) -> bool {
        self.bindings.is_empty() || self.is_stuck
    }
}

/// Any change in those bindings makes it worth trying again.
pub fn stuck_record(shut: Shut, bindings: &BTreeMap<&str, u64>) -> Option<String> {
    let checksum = || BuildHasherDefault::<DefaultHasher>::default().hash_one((shut, bindings));
    (!bindings.is_empty()).then(|| format!("{:016x}", checksum()))
}
