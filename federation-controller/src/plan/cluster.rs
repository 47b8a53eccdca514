//! The controller of `Cluster`: every step that it takes for one federation and its system namespace, in order.

use k8s_openapi::jiff::Timestamp;

use super::decide::phase::{Phase, Tenancy};
use super::decide::sizing::Sizing;
use super::decide::{
    access, arrival, closing, credentials, departure, keeping, limits, outcome, reclaim,
    resumption, revocation, sign, waiting, withdrawals,
};
use super::finding::Finding;
use super::observed::Snapshot;
use super::rules::entry::{State, Way};
use super::step::{Plan, Step};
use crate::lending::Decision;

pub fn plan(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Plan {
    let phase = Phase::of(snapshot);
    let sizing = Sizing::of_cluster(snapshot, &phase, decision, now);
    let refusal = waiting::finding(snapshot, decision, now);
    let gets_finalizer =
        matches!(phase, Phase::Active(_)) && (sizing.is_some() || refusal.is_none());
    let mut plan = Plan {
        watch_credentials: credentials::watch(snapshot),
        ..Plan::default()
    };

    // 1. Take access away from those who should not have it.
    plan.withdraw.extend(sign::put_up(snapshot, &phase));
    plan.withdraw
        .extend(withdrawals::of_access(snapshot, &phase));
    plan.withdraw.extend(revocation::revocation(snapshot, now));

    // 2. Put the decision in force. The system namespace is outside the budget, so there is nothing to store first.
    if let Some(sizing) = &sizing {
        limits::enforce(&mut plan, snapshot, sizing);
        plan.limits.extend(resumption::allow_pods(snapshot));
        plan.limits.extend(resumption::clear_marks(snapshot));
        limits::guardrails(&mut plan, snapshot);
        reclaim::take_back(&mut plan, snapshot, decision, now);
    }

    // 3. Let the federation in, or wait for the namespace, or let the federation go.
    match &phase {
        Phase::Active(tenancy) if sizing.is_some() => {
            let_in(&mut plan, snapshot, tenancy, phase.state(snapshot), refusal)
        }
        Phase::Active(tenancy) => {
            arrival::await_namespace(&mut plan, snapshot, tenancy, refusal, now)
        }
        Phase::Blocked(refusal)
        | Phase::Parked {
            refusal: Some(refusal),
            ..
        } => plan.report = Some(refusal.clone()),
        Phase::Parked { refusal: None, .. } | Phase::Gone => {
            departure::release(&mut plan, snapshot, [])
        }
        Phase::Undecided => plan.prune.push(Step::GatherEvidence.into()),
        Phase::Doomed(namespace) => departure::dissolve(&mut plan, snapshot, namespace),
        Phase::Terminating(finding) => plan.report = Some(finding.clone()),
    }

    // 4. Keep Helm, Argo CD and Flux from deleting the `Cluster`.
    plan.limits.extend(keeping::mark(snapshot, gets_finalizer));

    // 5. Reopen what a suspension closed, and say when to look again.
    plan.limits.extend(sign::take_down(snapshot, &phase));
    closing::restore(&mut plan, snapshot);
    outcome::finish(&mut plan, snapshot, decision, now);
    plan
}

/// For a federation that has its namespace, or gets it now. `refusal` says why that has less than its quota.
fn let_in(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    state: State,
    refusal: Option<Finding>,
) {
    arrival::add_finalizer(plan, snapshot);
    if tenancy.check_enforced(snapshot).is_ok() && state.binds(Way::Federation) {
        access::admit_federation(plan, snapshot);
        access::bind_across_cluster(plan, snapshot, tenancy);
    }
    credentials::bind_controller(plan, snapshot);
    let token = credentials::of_federation(plan, snapshot);
    outcome::conclude(plan, snapshot, tenancy, refusal, token, |plan, hash| {
        outcome::of_cluster(plan, snapshot, tenancy, &hash.unwrap_or_default())
    });
}
