//! How a namespace that the controller has had before passes to a new owner.
//!
//! It changes hands in one write, once the new grant is reserved, so it is never without limits. If another federation had it,
//! it then stays parked until that one's subjects are out of its bindings, and its accounts are replaced.

use k8s_openapi::jiff::Timestamp;

use super::phase::Tenancy;
use super::{closing, diff, revocation};
use crate::api::Resources;
use crate::api::names::{LIMITS, annotation, label};
use crate::lending::Decision;
use crate::plan::address::Kind;
use crate::plan::desired::layout::site_marks;
use crate::plan::observed::Snapshot;
use crate::plan::rules::closing::Pending;
use crate::plan::step::{Plan, Step, Task};

/// What the namespace has recorded of its last owner.
const OF_LAST_OWNER: [&str; 8] = [
    annotation::BOUND_GROUPS,
    annotation::DEPARTED_GROUPS,
    annotation::FEDERATION_REVOCATION,
    annotation::NOTICE,
    annotation::REVOKED_AT,
    annotation::STUCK_BINDINGS,
    annotation::TERM,
    annotation::WAITING,
];

pub fn take_over(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    decision: &Decision,
    now: Timestamp,
) {
    let Some(record) = &decision.next else {
        return;
    };
    let mut marks = site_marks(snapshot, tenancy.policy, &Resources::default())
        .set(annotation::ADOPTED_AT, Some(format!("{now:.0}")))
        .record(record, now);
    if !was_ours(snapshot) {
        for key in OF_LAST_OWNER {
            marks = marks.flag(key, false);
        }
        marks = marks
            .revision(revocation::asked_revision(snapshot).unwrap_or_default())
            .flag(label::PARKED, true)
            .set(annotation::HANDOVER, Some("{}"));
    }
    plan.limits.extend(Task::chain([
        diff::add_finalizer(snapshot),
        Some(Step::Reserve(record.clone())),
        diff::mark(snapshot, &marks),
    ]));
}

/// Whether only the namespace's labels were lost. No tenant can write those of its ResourceQuota.
fn was_ours(snapshot: &Snapshot) -> bool {
    let owner = &snapshot.owner;
    let quota = snapshot.cached(&owner.child(Kind::ResourceQuota, LIMITS));
    snapshot.namespace.iter().all(|it| it.owner.is_none())
        && quota.is_some_and(|quota| quota.owner.as_ref() == Some(owner))
}

/// The last step of a handover. It waits for the bindings, since through one of those a new token could be had.
pub fn replace_accounts(plan: &mut Plan, snapshot: &Snapshot) {
    let is_due = snapshot
        .owned()
        .is_some_and(|namespace| namespace.is_changing_hands() && !namespace.is_terminating());
    if is_due && Pending::of(snapshot).is_some_and(|pending| pending.bindings.is_empty()) {
        plan.renew.extend(Task::chain([
            closing::bind_closer(snapshot),
            Some(Step::ReplaceAccounts),
        ]));
    }
}
