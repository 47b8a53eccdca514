//! The step that makes one thing as it should be, unless the snapshot shows that it is.

use crate::api::Resources;
use crate::plan::address::{Id, Kind};
use crate::plan::desired::marks::Marks;
use crate::plan::desired::object::Desired;
use crate::plan::desired::objects;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::Guard;
use crate::plan::step::Step;

pub fn is_current(snapshot: &Snapshot, desired: &Desired) -> bool {
    snapshot
        .cached(&desired.id)
        .is_some_and(|cached| desired.matches(cached))
}

pub fn apply(snapshot: &Snapshot, desired: Desired, guard: Guard) -> Option<Step> {
    (!is_current(snapshot, &desired)).then_some(Step::Apply(desired, guard))
}

/// What gives access is deleted again while it is terminating, which takes its finalizers off.
pub fn delete(snapshot: &Snapshot, id: Id, guard: Guard) -> Option<Step> {
    let cached = snapshot.cached(&id)?;
    let is_due =
        guard.admits(&snapshot.owner, cached) && (!cached.terminating || id.kind.gives_access());
    is_due.then_some(Step::Delete(id, guard))
}

/// An empty list means no ResourceQuota.
pub fn quota(
    snapshot: &Snapshot,
    name: &str,
    hard: &Resources,
    used: Option<Resources>,
) -> Option<Step> {
    if hard.is_empty() {
        return delete(
            snapshot,
            snapshot.owner.child(Kind::ResourceQuota, name),
            Guard::ByName,
        );
    }
    let desired = objects::quota(&snapshot.owner, name, hard);
    (!is_current(snapshot, &desired)).then_some(Step::ApplyQuota { desired, used })
}

pub fn mark(snapshot: &Snapshot, marks: &Marks) -> Option<Step> {
    marks
        .changes(&snapshot.owner, snapshot.namespace.as_deref())
        .map(Step::MarkNamespace)
}

pub fn add_finalizer(snapshot: &Snapshot) -> Option<Step> {
    (!snapshot.subject()?.has_finalizer).then_some(Step::AddFinalizer)
}
