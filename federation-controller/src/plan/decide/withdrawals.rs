//! Everything that takes access away: suspension, parking, deletion, a lowered `access` and the removal of a member.
//!
//! These depend on nothing but whose the namespace is, and each is a task of its own, so that none waits for another.

use super::phase::{Phase, members_access, policy};
use super::{closing, diff, people};
use crate::api::names::{SUSPENSION_QUOTA, annotation, label};
use crate::api::{Access, Amount, Resources};
use crate::plan::desired::marks::Marks;
use crate::plan::desired::objects::members_role;
use crate::plan::finding::Finding;
use crate::plan::observed::{Namespace, Quota, Snapshot};
use crate::plan::rules::closing::Pending;
use crate::plan::rules::entry::{Life, State, Way};
use crate::plan::rules::ownership::{Guard, foreign};
use crate::plan::step::{Step, Task};

pub fn of_access(snapshot: &Snapshot, phase: &Phase<'_>) -> Vec<Task> {
    let owner = &snapshot.owner;
    let global = |adopted| {
        diff::delete(
            snapshot,
            owner.global_binding_id(),
            Guard::GlobalBinding { adopted },
        )
    };
    let Some(namespace) = snapshot.owned() else {
        return Task::chain([global(false)]).into_iter().collect();
    };

    let state = phase.state(snapshot);
    let mut tasks = vec![refuse_writes(snapshot, state, &namespace).map(Task::from)];
    if !state.binds(Way::Federation) {
        let bindings = owner
            .tenant_binding_ids()
            .into_iter()
            .map(|id| diff::delete(snapshot, id, Guard::ByName));
        let closings = bindings.chain([global(namespace.is(annotation::ADOPTED))]);
        match phase {
            Phase::Parked { cause, .. } if !namespace.is(label::PARKED) => {
                tasks.push(Some(parking(snapshot, closings, cause)))
            }
            _ => tasks.extend(closings.map(|step| step.map(Task::from))),
        }
    } else {
        tasks.push(lowered_access(snapshot, state).map(Task::from));
        tasks.extend(people::removals(snapshot, state).map(|step| step.map(Task::from)));
    }
    if state.is_suspended_by_site && !namespace.is_terminating() {
        tasks.push(refuse_pods(snapshot).map(Task::from));
    }
    tasks.push(closing::note_bound_groups(snapshot, &namespace).map(Task::from));
    tasks.push(closing::withdrawal(snapshot, phase));
    tasks.into_iter().flatten().collect()
}

/// By these labels the API server refuses tenants' writes. Nothing else is in the patch that could get it refused.
fn refuse_writes(snapshot: &Snapshot, state: State, namespace: &Namespace) -> Option<Step> {
    let is_deleting = state.life == Life::BeingDeleted && !namespace.is_terminating();
    let labels = [
        (label::SUSPENDED, state.is_suspended_by_site),
        (label::GROUP_SUSPENDED, state.is_suspended_by_federation),
        (label::DELETING, is_deleting),
    ];
    let due = labels.into_iter().filter(|(_, is_due)| *is_due);
    let marks = due.fold(Marks::default(), |marks, (key, _)| marks.flag(key, true));
    diff::mark(snapshot, &marks)
}

/// Under a limit of 0 every use refuses alike, so there is no need to wait for the true one.
pub fn refuse_pods(snapshot: &Snapshot) -> Option<Step> {
    diff::quota(snapshot, SUSPENSION_QUOTA, &no_pods(), Some(no_pods()))
}

/// The label says that tenants are out, so it comes last. It also refuses their writes, so it comes in any case.
fn parking(snapshot: &Snapshot, closings: impl Iterator<Item = Option<Step>>, cause: &str) -> Task {
    let note = format!(
        "Namespace {} is parked with its data, because {cause}.",
        snapshot.owner.name()
    );
    let marks = Marks::default()
        .flag(label::PARKED, true)
        .flag(label::DELETING, false);
    let label = diff::mark(snapshot, &marks);
    let Task(mut chains) = Task::each(closings).unwrap_or_default();
    chains.push(
        label
            .into_iter()
            .chain([Step::Announce {
                reason: "Parked",
                note,
            }])
            .collect(),
    );
    Task(chains)
}

/// Refuses a group whose account or Secret would have the name of someone else's.
pub fn check_credential_names(snapshot: &Snapshot) -> Result<(), Finding> {
    let owner = &snapshot.owner;
    let is_taken = |id: &_| {
        snapshot
            .cached(id)
            .is_some_and(|cached| !Guard::Labelled.admits(owner, cached))
    };
    [owner.account_id(), owner.secret_id()]
        .into_iter()
        .find(is_taken)
        .map_or(Ok(()), |id| Err(foreign(id)))
}

/// Removes the members' binding if it has another role than it should, or would bind someone else's account.
fn lowered_access(snapshot: &Snapshot, state: State) -> Option<Step> {
    let group = snapshot.group.as_deref()?;
    let id = snapshot.owner.members_id();
    let bound = snapshot.cached(&id)?.role();
    let is_right = match policy(snapshot).map(|policy| members_access(group, policy)) {
        None => true,
        Some(Access::None) => false,
        Some(access) => {
            bound == Some(members_role(access)) && check_credential_names(snapshot).is_ok()
        }
    };
    if is_right && state.binds(Way::Kubeconfig) {
        None
    } else {
        diff::delete(snapshot, id, Guard::ByName)
    }
}

pub fn is_suspension_in_force(snapshot: &Snapshot) -> bool {
    let owner = &snapshot.owner;
    let Some(namespace) = snapshot.owned() else {
        return false;
    };
    let mut bindings = owner.tenant_binding_ids().into_iter();
    let has_binding = bindings.any(|id| snapshot.cached(&id).is_some())
        || Pending::of(snapshot).is_some_and(|pending| !pending.is_settled())
        || snapshot
            .admission
            .unreadable
            .as_ref()
            .is_some_and(|id| id.kind.gives_access());
    is_closed(&namespace, has_binding, snapshot.quota(SUSPENSION_QUOTA))
}

/// Whether a site suspension is wholly in force in a namespace. No pod can be made in one that is terminating.
pub fn is_closed(
    namespace: &Namespace,
    has_tenant_binding: bool,
    suspension_quota: Option<&Quota>,
) -> bool {
    namespace.is(label::SUSPENDED)
        && !has_tenant_binding
        && (namespace.is_terminating()
            || suspension_quota.is_some_and(|quota| quota.enforces(&no_pods())))
}

fn no_pods() -> Resources {
    [("pods", Amount::ZERO)].into_iter().collect()
}
