//! The sign of a suspended federation. One write of it stops tenants' writes in all of the federation's groups.

use super::diff;
use super::phase::Phase;
use crate::plan::desired::objects::suspension_sign;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::Guard;
use crate::plan::step::Task;

pub fn put_up(snapshot: &Snapshot, phase: &Phase<'_>) -> Option<Task> {
    is_needed(snapshot, phase)
        .then(|| diff::apply(snapshot, suspension_sign(&snapshot.owner), Guard::ByName))?
        .map(Task::from)
}

pub fn take_down(snapshot: &Snapshot, phase: &Phase<'_>) -> Option<Task> {
    diff::delete(snapshot, snapshot.owner.suspension_sign_id(), Guard::ByName)
        .filter(|_| !is_needed(snapshot, phase))
        .map(Task::from)
}

/// The sign goes with the system namespace. Any group that is left is then parked, and its own labels keep it shut.
fn is_needed(snapshot: &Snapshot, phase: &Phase<'_>) -> bool {
    snapshot.owned().is_some() && phase.state(snapshot).is_suspended_by_site
}
