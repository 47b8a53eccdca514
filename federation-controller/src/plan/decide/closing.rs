//! The RoleBindings that others made. The controller closes their subjects while those may not get in, and restores them afterwards.

use std::collections::BTreeSet;

use super::diff;
use super::phase::Phase;
use crate::api::names::{LIMITS, annotation};
use crate::plan::desired::layout::BINDING_COUNT;
use crate::plan::desired::marks::Marks;
use crate::plan::desired::objects;
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::{CLOSED_PREFIX, Holders, MOST_BOUND, Namespace, Snapshot};
use crate::plan::rules::closing::{Pending, listed};
use crate::plan::rules::ownership::Guard;
use crate::plan::step::{Plan, Step, Task};

/// Notes on the namespace which of the federation's other groups have accounts in its bindings, and which of those have departed.
/// Once a group's namespace is gone, only this note tells its accounts from a stranger's that were bound on purpose.
pub fn note_bound_groups(snapshot: &Snapshot, namespace: &Namespace) -> Option<Step> {
    let mut noted = listed(namespace, annotation::BOUND_GROUPS);
    noted.extend(listed(namespace, annotation::DEPARTED_GROUPS));
    let holders = snapshot
        .other_bindings
        .values()
        .filter_map(|it| it.holders());
    let mut bound = BTreeSet::new();
    let mut departed = BTreeSet::new();
    for name in holders.flat_map(Holders::namespaces) {
        match snapshot.bound_groups.get(name) {
            Some(false) => bound.insert(name),
            Some(true) => departed.insert(name),
            None if noted.contains(name) => departed.insert(name),
            None => continue,
        };
    }
    let list = |names: BTreeSet<&str>| {
        let names: Vec<_> = names.into_iter().take(MOST_BOUND).collect();
        (!names.is_empty()).then(|| names.join(","))
    };
    let marks = Marks::default()
        .set(annotation::BOUND_GROUPS, list(bound))
        .set(annotation::DEPARTED_GROUPS, list(departed));
    diff::mark(snapshot, &marks).filter(|_| !namespace.is_terminating())
}

/// Closes what is open, and then gives up the rights that this took.
pub fn withdrawal(snapshot: &Snapshot, phase: &Phase<'_>) -> Option<Task> {
    let pending = Pending::of(snapshot)?;
    if !pending.is_settled() {
        // In the other phases the plan has the namespace's quota, and makes the room there.
        let has_no_limits = matches!(phase, Phase::Undecided | Phase::Doomed(_));
        let room = make_room_for_binding(snapshot).filter(|_| has_no_limits);
        let steps = [room].into_iter().chain(switch(snapshot, &pending));
        return Task::chain(steps).filter(|_| pending.has_some_to_take);
    }
    let forget = || {
        diff::mark(
            snapshot,
            &Marks::default().set(annotation::STUCK_BINDINGS, None::<&str>),
        )
    };
    // The last step of a handover needs that binding too.
    let unbind = diff::delete(snapshot, snapshot.owner.closer_id(), Guard::ByName)
        .filter(|_| !pending.closing.is_handover || pending.is_stuck);
    Task::each([unbind, pending.bindings.is_empty().then(forget).flatten()])
}

/// Restoring gives access, and so waits like any other grant.
pub fn restore(plan: &mut Plan, snapshot: &Snapshot) {
    let Some(pending) = Pending::of(snapshot) else {
        return;
    };
    if !pending.is_settled() && !pending.has_some_to_take && snapshot.admission.is_enforced() {
        plan.grant.extend(Task::chain(switch(snapshot, &pending)));
    }
    if let Some(report) = &mut plan.report {
        report.warnings.extend(warning(&pending));
    }
}

fn switch(snapshot: &Snapshot, pending: &Pending<'_>) -> [Option<Step>; 2] {
    [
        bind_closer(snapshot),
        Some(Step::SwitchBindings(pending.closing.clone())),
    ]
}

/// Gives the controller the federation's rights in the namespace. Kubernetes takes no new binding in one that is terminating.
pub fn bind_closer(snapshot: &Snapshot) -> Option<Step> {
    let closer = objects::closer_binding(&snapshot.owner, &snapshot.settings.namespace);
    let can_bind = snapshot.owned().is_some_and(|it| !it.is_terminating());
    diff::apply(snapshot, closer, Guard::ByName).filter(|_| can_bind)
}

/// A full count of bindings would keep the controller's own out of a namespace that is about to be deleted.
pub fn make_room_for_binding(snapshot: &Snapshot) -> Option<Step> {
    let mut hard = snapshot.quota(LIMITS)?.hard.clone();
    hard.remove(BINDING_COUNT)?;
    diff::quota(snapshot, LIMITS, &hard, None)
}

fn warning(pending: &Pending<'_>) -> Option<String> {
    let names: Vec<_> = pending
        .bindings
        .keys()
        .take(4)
        .map(|name| quoted(name))
        .collect();
    let (verb, remedy) = if pending.closing.is_handover {
        (
            "change",
            "The handover goes on when a site admin has deleted it.".into(),
        )
    } else if pending.has_some_to_close {
        (
            "close",
            "Its subjects can still read, until a site admin deletes it.".into(),
        )
    } else if pending.has_some_to_take {
        let departed: Vec<_> = pending.closing.departed.iter().collect();
        (
            "change",
            format!(
                "It names accounts of {}, which the federation no longer has. Whoever takes that name gets their rights, until a site admin removes them.",
                some_of(&departed)
            ),
        )
    } else {
        (
            "restore",
            format!(
                "A site admin can, by writing each subject as its name has it after {CLOSED_PREFIX}"
            ),
        )
    };
    pending.is_stuck.then(|| {
        format!(
            "The controller cannot {verb} RoleBinding {}, whose role is missing or has more rights than the federation. {remedy}",
            some_of(&names)
        )
    })
}
