//! What a namespace's spare pods may have, and whether any can start.

use std::collections::BTreeSet;

use super::marks::Marks;
use crate::api::names::{LIMITS, SPARE_QUOTA, annotation, label};
use crate::api::{Amount, ClusterSpec, ResourceName, Resources};
use crate::plan::finding::some_of;
use crate::plan::observed::{DeviceSupport, Priorities, Snapshot};
use crate::plan::rules::policy::Policy;

/// The most seconds that a spare pod gets to stop. The chart's policies enforce it.
pub const LONGEST_SPARE_GRACE: i64 = 120;

#[derive(Default)]
pub struct Spare {
    /// The list of their ResourceQuota. It is empty if the namespace can have none, not even from before.
    pub hard: Resources,
}

impl Spare {
    /// `lent` is the policy's list.
    pub fn new(snapshot: &Snapshot, lent: &Resources, is_in_term: bool) -> Self {
        let current = snapshot.quota(SPARE_QUOTA);
        let is_drained = current.is_none_or(|quota| {
            quota.hard.is_zero()
                && quota.lagging.is_none()
                && quota.used.get("pods") == Some(&Amount::ZERO)
        });
        if lent.is_empty() && is_drained {
            return Self::default();
        }
        // A resource that is taken off the list stays in the quota, which is what counts its use.
        let mut hard = current.map(|quota| quota.hard.zeroed()).unwrap_or_default();
        hard.insert("pods".into(), Amount::ZERO);
        hard.add(&if is_in_term {
            lent.clone()
        } else {
            lent.zeroed()
        });
        Self { hard }
    }

    pub fn as_it_is(snapshot: &Snapshot) -> Self {
        Self {
            hard: snapshot
                .quota(SPARE_QUOTA)
                .map(|quota| quota.hard.clone())
                .unwrap_or_default(),
        }
    }

    /// Spare pods are let in only when their own quota counts them, and the grant's does not.
    pub fn mark(&self, marks: Marks, snapshot: &Snapshot) -> Marks {
        let is_counted = |name: &str| {
            snapshot
                .quota(SPARE_QUOTA)
                .is_some_and(|quota| quota.counts(name))
        };
        let is_apart = snapshot.quota(LIMITS).is_none_or(|quota| {
            quota
                .enforced()
                .only(|name| name.can_be_scoped())
                .is_empty()
        });
        let usable = usable(snapshot, &self.hard);
        let is_open = usable.amount("pods") > Amount::ZERO
            && is_apart
            && ["requests.cpu", "requests.memory", "pods"]
                .into_iter()
                .all(is_counted);
        let lent = usable
            .iter()
            .filter(|&(name, &amount)| amount > Amount::ZERO && is_counted(name));
        let names: Vec<_> = lent
            .map(|(name, _)| ResourceName::of(name).bare())
            .collect();
        marks
            .flag(label::SPARE, !self.hard.is_empty())
            .set(annotation::ALLOW_SPARE, is_open.then(|| names.join(",")))
    }
}

/// The part of a `spare` list that new pods may ask for. It is nothing where ordinary pods would not preempt them.
///
/// The scheduler makes a claim for a device that a DeviceClass backs, and preempts nobody for a claim. Such a device
/// stays in the quota, so the pods that have one already go on.
pub fn usable(snapshot: &Snapshot, lent: &Resources) -> Resources {
    let admission = &snapshot.admission;
    if admission.priorities.yielding_default.is_some() {
        return Resources::default();
    }
    let was_allowed = |device: &str| {
        let namespace = snapshot.namespace.as_ref();
        namespace
            .and_then(|namespace| namespace.mark(annotation::ALLOW_SPARE))
            .is_some_and(|names| names.split(',').any(|name| name == device))
    };
    lent.only(|name| match admission.devices {
        _ if !name.is_device() => true,
        DeviceSupport::Served => !admission.backed.contains(name.bare()),
        DeviceSupport::Unserved => true,
        DeviceSupport::Unasked | DeviceSupport::Pending | DeviceSupport::Failing(_) => {
            was_allowed(name.bare())
        }
    })
}

/// The keys of all of a `Cluster`'s `spare` lists.
fn names(spec: &ClusterSpec) -> impl Iterator<Item = &String> {
    let named = spec.groups.iter().flat_map(|groups| groups.values());
    let policies = spec.group_defaults.iter().chain(named);
    let lists = policies.filter_map(|policy| policy.spare.as_ref());
    lists.flat_map(|list| list.0.keys())
}

/// The devices that a `Cluster` lends as spare to any group.
pub fn devices(spec: &ClusterSpec) -> BTreeSet<&str> {
    devices_among(names(spec))
}

fn devices_among<'a>(names: impl Iterator<Item = &'a String>) -> BTreeSet<&'a str> {
    let names = names.map(|name| ResourceName::of(name));
    let devices = names.filter(|name| name.is_device());
    devices.map(ResourceName::bare).collect()
}

/// Why spare pods get less than the site has written. A `Cluster` is told of all its groups' lists.
pub fn warning(snapshot: &Snapshot, spec: &ClusterSpec, policy: Policy<'_>) -> Option<String> {
    let own = policy.spare().unwrap_or_default();
    let lent: Vec<_> = if policy.is_for_group() {
        own.keys().collect()
    } else {
        names(spec).collect()
    };
    let admission = &snapshot.admission;
    if let Some(cause) = unpreempted(&admission.priorities).filter(|_| !lent.is_empty()) {
        return Some(cause);
    }
    let mut devices = Vec::from_iter(devices_among(lent.into_iter()));
    let cause = match &admission.devices {
        DeviceSupport::Served => {
            devices.retain(|&device| admission.backed.contains(device));
            "a DeviceClass backs it, and the scheduler preempts nobody for such a device. A site admin can take it out of spare".into()
        }
        // A passing failure at a restart is not worth a write of every group's status.
        DeviceSupport::Failing(cause) if !policy.is_for_group() => {
            format!("a DeviceClass may back it, and the controller {cause}. It is being retried")
        }
        _ => return None,
    };
    (!devices.is_empty()).then(|| format!("{} cannot be spare: {cause}.", some_of(&devices)))
}

/// Why the site can have no spare pods at all, if that is so.
pub fn unpreempted(priorities: &Priorities) -> Option<String> {
    let class = priorities.yielding_default.as_ref()?;
    Some(format!(
        "No spare pod can start, because nothing would preempt it: pods of the default PriorityClass {class} do not. \
         A site admin can replace that class with one whose pods do, or remove spare."
    ))
}
