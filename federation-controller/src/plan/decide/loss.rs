//! What an owner is about to lose, found without making a whole plan.

use k8s_openapi::jiff::Timestamp;

use super::phase::Phase;
use super::sizing::Sizing;
use super::{reclaim, revocation, withdrawals};
use crate::lending::Decision;
use crate::plan::observed::Snapshot;

/// What a plan would take away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Access,
    /// Quota, or pods.
    Hardware,
}

pub fn loss(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Option<Loss> {
    let phase = Phase::of(snapshot);
    if !withdrawals::of_access(snapshot, &phase).is_empty()
        || revocation::revocation(snapshot, now).is_some()
    {
        return Some(Loss::Access);
    }
    // An owner with no namespace has been lent nothing.
    snapshot.owned()?;
    let sizing = match snapshot.owner.group {
        Some(_) => Sizing::of_group(snapshot, &phase, decision, now)?,
        None => Sizing::of_cluster(snapshot, &phase, decision, now)?,
    };
    (decision.is_cut || sizing.cuts(snapshot) || reclaim::is_due(snapshot, decision, now))
        .then_some(Loss::Hardware)
}
