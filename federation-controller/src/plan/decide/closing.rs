//! The RoleBindings that others made: a suspension or parking closes them, and its end restores them.

use super::diff;
use crate::api::names::annotation;
use crate::plan::desired::marks::Marks;
use crate::plan::desired::objects;
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::{CLOSED_PREFIX, Snapshot};
use crate::plan::rules::closing::Pending;
use crate::plan::rules::ownership::Guard;
use crate::plan::step::{Plan, Step, Task};

/// Closes what is open, and then gives up the rights that this took.
pub fn withdrawal(snapshot: &Snapshot) -> Option<Task> {
    let pending = Pending::of(snapshot)?;
    if !pending.is_settled() {
        return pending
            .has_some_to_close
            .then(|| switch(snapshot, &pending))
            .flatten();
    }
    let forget = || {
        diff::mark(
            snapshot,
            &Marks::default().set(annotation::STUCK_BINDINGS, None::<&str>),
        )
    };
    let unbind = diff::delete(snapshot, snapshot.owner.closer_id(), Guard::ByName);
    Task::each([unbind, pending.bindings.is_empty().then(forget).flatten()])
}

/// Restoring gives access, and so waits like any other grant.
pub fn restore(plan: &mut Plan, snapshot: &Snapshot) {
    let Some(pending) = Pending::of(snapshot) else {
        return;
    };
    if !pending.is_settled() && !pending.has_some_to_close && snapshot.admission.is_enforced() {
        plan.grant.extend(switch(snapshot, &pending));
    }
    if let Some(report) = &mut plan.report {
        report.warnings.extend(warning(&pending));
    }
}

/// Kubernetes takes no new binding in a namespace that is terminating.
fn switch(snapshot: &Snapshot, pending: &Pending<'_>) -> Option<Task> {
    let closer = objects::closer_binding(&snapshot.owner, &snapshot.settings.namespace);
    let can_bind = !snapshot.owned()?.is_terminating();
    let bind = diff::apply(snapshot, closer, Guard::ByName).filter(|_| can_bind);
    Task::chain([bind, Some(Step::SwitchBindings(pending.shut))])
}

fn warning(pending: &Pending<'_>) -> Option<String> {
    let names: Vec<_> = pending
        .bindings
        .keys()
        .take(4)
        .map(|name| quoted(name))
        .collect();
    let (verb, remedy) = if pending.has_some_to_close {
        (
            "close",
            "Its subjects can still read, until a site admin deletes it.".into(),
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
