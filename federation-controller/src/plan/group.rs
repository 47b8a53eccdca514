//! The controller of `ClusterNS`: every step that it takes for one group, in order.

use k8s_openapi::jiff::Timestamp;

use super::decide::phase::{Phase, Tenancy};
use super::decide::sizing::Sizing;
use super::decide::{
    access, arrival, closing, credentials, departure, handover, limits, lowered, outcome, people,
    recent_use, reclaim, resumption, revocation, waiting, withdrawals,
};
use super::finding::Finding;
use super::observed::{Group, Snapshot};
use super::rules::entry::{State, Way};
use super::rules::ownership::Claim;
use super::step::{Plan, Step, Task};
use crate::api::Reason;
use crate::lending::Decision;

pub fn plan(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Plan {
    let phase = Phase::of(snapshot);
    let sizing = Sizing::of_group(snapshot, &phase, decision, now);
    let mut plan = Plan::default();

    // 1. Take access away from those who should not have it.
    plan.withdraw
        .extend(withdrawals::of_access(snapshot, &phase));
    plan.withdraw.extend(revocation::revocation(snapshot, now));

    // 2. Store the decision, and put it in force: the namespace, its limits, its notices and its evictions.
    if let Some(sizing) = &sizing {
        limits::store_and_enforce(&mut plan, snapshot, decision, sizing);
        plan.limits.extend(resumption::allow_pods(snapshot));
        limits::guardrails(&mut plan, snapshot);
        reclaim::take_back(&mut plan, snapshot, decision, now);
    }
    handover::replace_accounts(&mut plan, snapshot);
    departure::record_charge(&mut plan, snapshot);

    // 3. Let the tenants in, or wait for the namespace, or let the group go.
    match &phase {
        Phase::Active(tenancy) => {
            let refusal = waiting::finding(snapshot, decision, now)
                .filter(|_| !waiting::is_opening(decision));
            let state = phase.state(snapshot);
            match tenancy.group.filter(|_| sizing.is_some()) {
                Some(group) => let_in(&mut plan, snapshot, tenancy, group, state, refusal, now),
                None if matches!(tenancy.claim, Claim::Transferred { .. }) && refusal.is_none() => {
                    handover::take_over(&mut plan, snapshot, tenancy, decision, now)
                }
                None => arrival::await_namespace(&mut plan, snapshot, tenancy, refusal, now),
            }
        }
        Phase::Blocked(refusal)
        | Phase::Parked {
            refusal: Some(refusal),
            ..
        } => plan.report = Some(refusal.clone()),
        Phase::Parked { refusal: None, .. } => departure::release(&mut plan, snapshot, []),
        Phase::Undecided => plan.prune.push(Step::GatherEvidence.into()),
        Phase::Doomed(namespace) => departure::delete_group(&mut plan, snapshot, namespace),
        Phase::Terminating(finding) => {
            plan.prune
                .extend(Task::each(credentials::collection(snapshot)));
            plan.report = Some(finding.clone());
        }
        Phase::Gone => departure::release(&mut plan, snapshot, credentials::collection(snapshot)),
    }

    // 4. Reopen the bindings that a suspension closed, note the hours for members, and say when to look again.
    closing::restore(&mut plan, snapshot);
    if sizing.is_some() && matches!(phase, Phase::Active(_)) {
        recent_use::note(&mut plan, snapshot, now);
    }
    outcome::finish(&mut plan, snapshot, decision, now);
    plan
}

/// For a group that has its namespace, or gets it now. `refusal` says why it has less than it asks for.
fn let_in(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    group: &Group,
    state: State,
    refusal: Option<Finding>,
    now: Timestamp,
) {
    arrival::add_finalizer(plan, snapshot);
    let is_enforced = tenancy.check_enforced(snapshot).is_ok();
    let may_admit = |way| is_enforced && state.binds(way);
    if may_admit(Way::Federation) {
        access::admit_federation(plan, snapshot);
    }
    // SLATE writes in a new group at once, so the federation is let in before the group gets its account.
    let awaits_count = plan.limits.is_empty() && !plan.is_enforced(snapshot);
    if snapshot.condition().is_none() && plan.has_tasks() && !awaits_count {
        return;
    }
    let token = credentials::of_group(plan, snapshot, tenancy.policy, group, now);
    if may_admit(Way::Kubeconfig) {
        access::admit_kubeconfig(plan, snapshot, tenancy.policy, group);
    }
    if may_admit(Way::Member) {
        people::admit(plan, snapshot, tenancy.policy, group);
    }
    outcome::conclude(plan, snapshot, tenancy, refusal, token, |plan, _| {
        outcome::of_group(plan, snapshot, tenancy, group)
    });
    if let Some(report) = &mut plan.report
        && [Reason::Provisioned, Reason::BudgetExceeded].contains(&report.reason)
    {
        let lowered = lowered::warnings(snapshot, tenancy.policy, group);
        report.warnings.splice(..0, lowered);
    }
}
