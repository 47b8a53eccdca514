//! The bindings that let tenants in.

use super::diff;
use super::phase::{Tenancy, members_access};
use super::withdrawals::check_credential_names;
use crate::api::Access;
use crate::plan::desired::objects;
use crate::plan::finding::Finding;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::{Guard, foreign};
use crate::plan::step::{Plan, Task};

pub fn admit_federation(plan: &mut Plan, snapshot: &Snapshot, tenancy: &Tenancy<'_>) {
    let owner = &snapshot.owner;
    plan.grant.extend(
        diff::apply(snapshot, objects::federation_binding(owner), Guard::ByName).map(Task::from),
    );
    if tenancy.group.is_none()
        && let Ok(guard) = global_binding_guard(snapshot, tenancy)
    {
        plan.grant
            .extend(diff::apply(snapshot, objects::global_binding(owner), guard).map(Task::from));
    }
}

/// Only an account that is known to be ours is bound.
pub fn admit_members(plan: &mut Plan, snapshot: &Snapshot, tenancy: &Tenancy<'_>) {
    let (owner, Some(group)) = (&snapshot.owner, tenancy.group) else {
        return;
    };
    let access = members_access(group, tenancy.policy);
    let has_account =
        snapshot.cached(&owner.account_id()).is_some() && check_credential_names(snapshot).is_ok();
    if access != Access::None && has_account {
        plan.grant.extend(
            diff::apply(
                snapshot,
                objects::members_binding(owner, access),
                Guard::ByName,
            )
            .map(Task::from),
        );
    }
}

/// Fails if a ClusterRoleBinding of someone else's has the federation's name.
pub fn global_binding_guard(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Result<Guard, Finding> {
    let (id, guard) = (
        snapshot.owner.global_binding_id(),
        Guard::GlobalBinding {
            adopted: tenancy.claim.is_adopted(),
        },
    );
    match snapshot.cached(&id) {
        Some(cached) if !guard.admits(&snapshot.owner, cached) => Err(foreign(id)),
        _ => Ok(guard),
    }
}
