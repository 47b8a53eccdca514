//! The stages of a decision, in order.

use k8s_openapi::jiff::Timestamp;

use super::in_term::InTerm;
use super::phase::{Phase, Tenancy, is_worth_reporting};
use super::sizing::Sizing;
use super::{
    access, closing, credentials, departure, diff, keeping, limits, outcome, people, reclaim,
    revocation, waiting, withdrawals,
};
use crate::api::Resources;
use crate::api::names::annotation;
use crate::lending::{Decision, Record};
use crate::plan::desired::layout::site_marks;
use crate::plan::observed::Snapshot;
use crate::plan::rules::entry::{State, Way};
use crate::plan::rules::ownership::Claim;
use crate::plan::step::{Plan, Task};

/// What to do next for one owner. A plan goes as far as the snapshot shows, and is made again when its tasks have run.
pub fn plan(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Plan {
    let phase = Phase::of(snapshot);
    let sizing = Sizing::of(snapshot, &phase, decision, now);
    let mut plan = Plan {
        withdraw: withdrawals::of_access(snapshot, &phase),
        watch_credentials: credentials::watch(snapshot),
        ..Plan::default()
    };
    plan.withdraw.extend(revocation::revocation(snapshot, now));
    if let Some(sizing) = &sizing {
        limits::lay_out(&mut plan, snapshot, decision, sizing);
        reclaim::take_back(&mut plan, snapshot, decision, now);
    }
    departure::record_charge(&mut plan, snapshot);
    match (&phase, &sizing) {
        (Phase::Active(tenancy), Some(_)) => provide(
            &mut plan,
            snapshot,
            tenancy,
            phase.state(snapshot),
            decision,
            now,
        ),
        (Phase::Active(tenancy), None) => {
            await_namespace(&mut plan, snapshot, tenancy, decision, now)
        }
        _ => departure::wind_down(&mut plan, snapshot, &phase),
    }
    keeping::mark(&mut plan, snapshot);
    closing::restore(&mut plan, snapshot);
    InTerm::decided(snapshot, decision, now).conclude(&mut plan, snapshot, now);
    let hint_ends = (!decision.hint.free.is_empty()).then(|| now + waiting::HINT_LIFE);
    for change in decision.next_change.into_iter().chain(hint_ends) {
        plan.look_again(change.duration_since(now).unsigned_abs());
    }
    plan.report
        .take_if(|finding| !is_worth_reporting(snapshot, finding));
    plan
}

/// For an owner that has its namespace, or gets it now.
fn provide(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    state: State,
    decision: &Decision,
    now: Timestamp,
) {
    if plan.create.is_none() {
        plan.limits
            .extend(diff::add_finalizer(snapshot).map(Task::from));
    }
    let is_enforced = tenancy.check_enforced(snapshot).is_ok();
    let may_admit = |way| is_enforced && state.binds(way);
    if may_admit(Way::Federation) {
        access::admit_federation(plan, snapshot, tenancy);
    }
    // SLATE writes in a new group at once, so the federation is let in before the group gets its account.
    if snapshot.owner.group.is_some() && snapshot.condition().is_none() {
        let is_gated = plan.limits.is_empty() && !plan.is_enforced(snapshot);
        if plan.has_tasks() && !is_gated {
            return;
        }
    }
    let token = credentials::provide(plan, snapshot, tenancy, now);
    if may_admit(Way::Kubeconfig) {
        access::admit_members(plan, snapshot, tenancy);
    }
    if may_admit(Way::Member) {
        people::admit(plan, snapshot, tenancy);
    }
    let refusal = waiting::finding(snapshot, decision, now);
    outcome::conclude(plan, snapshot, tenancy, refusal, token);
}

/// For an owner whose namespace is refused, waits, or is to be adopted.
fn await_namespace(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    decision: &Decision,
    now: Timestamp,
) {
    match (waiting::finding(snapshot, decision, now), &tenancy.claim) {
        (Some(refusal), _) => plan.report = Some(refusal),
        // The next plan finds it ours, and does the rest.
        (None, Claim::HandedOver) => {
            let revision = revocation::asked_revision(snapshot).unwrap_or_default();
            let marks = site_marks(snapshot, tenancy.policy, &Resources::default())
                .flag(annotation::ADOPTED, true)
                .set(annotation::ADOPTED_AT, Some(format!("{now:.0}")))
                .record(&Record::default(), now)
                .revision(revision);
            plan.limits.extend(Task::chain([
                diff::add_finalizer(snapshot),
                diff::mark(snapshot, &marks),
            ]));
        }
        (None, _) => credentials::await_names(plan, snapshot),
    }
}
