//! The bindings that let tenants in.

use super::diff;
use super::people::LEVELS;
use super::phase::{Tenancy, members_access};
use super::withdrawals::check_credential_names;
use crate::api::Access;
use crate::plan::desired::objects;
use crate::plan::finding::Finding;
use crate::plan::observed::{Group, Snapshot};
use crate::plan::rules::ownership::{Guard, foreign};
use crate::plan::rules::policy::Policy;
use crate::plan::step::{Plan, Task};

pub fn admit_federation(plan: &mut Plan, snapshot: &Snapshot) {
    let binding = objects::federation_binding(&snapshot.owner);
    plan.grant
        .extend(diff::apply(snapshot, binding, Guard::ByName).map(Task::from));
}

/// Gives a federation its ClusterRoleBinding.
pub fn bind_across_cluster(plan: &mut Plan, snapshot: &Snapshot, tenancy: &Tenancy<'_>) {
    if let Ok(guard) = global_binding_guard(snapshot, tenancy) {
        let binding = objects::global_binding(&snapshot.owner);
        plan.grant
            .extend(diff::apply(snapshot, binding, guard).map(Task::from));
    }
}

/// Only an account that is known to be ours is bound.
pub fn admit_kubeconfig(plan: &mut Plan, snapshot: &Snapshot, policy: Policy<'_>, group: &Group) {
    let owner = &snapshot.owner;
    let access = members_access(group, policy);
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

/// What the group's kubeconfig can do, as its binding has it. `None` if the group has no namespace.
pub fn in_force(snapshot: &Snapshot) -> Option<Access> {
    snapshot.owned()?;
    let binding = snapshot.cached(&snapshot.owner.members_id());
    let role = binding.and_then(|binding| binding.role());
    let is_bound = |access: &Access| role == Some(objects::members_role(*access));
    Some(LEVELS.into_iter().find(is_bound).unwrap_or(Access::None))
}

/// Fails if a ClusterRoleBinding of someone else's has the federation's name.
pub fn global_binding_guard(snapshot: &Snapshot, tenancy: &Tenancy<'_>) -> Result<Guard, Finding> {
    let id = snapshot.owner.global_binding_id();
    let guard = Guard::GlobalBinding {
        adopted: tenancy.claim.is_adopted(),
    };
    match snapshot.cached(&id) {
        Some(cached) if !guard.admits(&snapshot.owner, cached) => Err(foreign(id)),
        _ => Ok(guard),
    }
}
