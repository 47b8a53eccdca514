//! The stages of a decision, in order.

use k8s_openapi::jiff::Timestamp;

use super::loan::Loan;
use super::phase::{Phase, Tenancy, is_worth_reporting};
use super::sizing::Sizing;
use super::{
    access, closing, credentials, departure, diff, keeping, limits, outcome, people, reclaim,
    revocation, withdrawals,
};
use crate::api::Resources;
use crate::api::names::annotation;
use crate::plan::desired::layout::site_marks;
use crate::plan::observed::{Share, Snapshot};
use crate::plan::rules::entry::{State, Way};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::ownership::Claim;
use crate::plan::step::{Plan, Task};

/// What to do next for one owner. A plan goes as far as the snapshot shows, and is made again when its tasks have run.
pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    let (phase, loan) = (Phase::of(snapshot), Loan::of(snapshot, now));
    let sizing = Sizing::of(snapshot, &phase, &loan);
    let mut plan = Plan {
        withdraw: withdrawals::of_access(snapshot, &phase),
        watch_credentials: credentials::watch(snapshot),
        ..Plan::default()
    };
    plan.withdraw.extend(revocation::revocation(snapshot, now));
    if let Some(sizing) = &sizing {
        limits::lay_out(&mut plan, snapshot, sizing);
        reclaim::take_back(&mut plan, snapshot, &sizing.layout.spare, &loan, now);
    }
    departure::record_charge(&mut plan, snapshot);
    match (&phase, &sizing) {
        (Phase::Active(tenancy), Some(sizing)) => provide(
            &mut plan,
            snapshot,
            tenancy,
            phase.state(snapshot),
            sizing,
            now,
        ),
        (Phase::Active(tenancy), None) => await_namespace(&mut plan, snapshot, tenancy, &loan, now),
        _ => departure::wind_down(&mut plan, snapshot, &phase),
    }
    keeping::mark(&mut plan, snapshot);
    closing::restore(&mut plan, snapshot);
    loan.conclude(&mut plan, snapshot, now);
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
    sizing: &Sizing,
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
    outcome::conclude(plan, snapshot, tenancy, sizing, token);
}

/// For an owner whose namespace is refused, waits, or is to be adopted.
fn await_namespace(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    loan: &Loan,
    now: Timestamp,
) {
    match (
        Sizing::refusal_of_namespace(snapshot, tenancy, loan),
        &tenancy.claim,
    ) {
        (Some(refusal), _) => plan.report = Some(refusal),
        // The next plan finds it ours, and does the rest.
        (None, Claim::HandedOver) => {
            let revision = revocation::asked_revision(snapshot).unwrap_or_default();
            let marks = site_marks(snapshot, tenancy.policy, &Resources::default())
                .flag(annotation::ADOPTED, true)
                .set(annotation::ADOPTED_AT, Some(format!("{now:.0}")))
                .grant(&Grant::default())
                .revision(revision);
            plan.limits.extend(Task::chain([
                diff::add_finalizer(snapshot),
                diff::mark(snapshot, &marks),
            ]));
        }
        (None, _) => credentials::await_names(plan, snapshot),
    }
}

/// What a group asks of the budget. The answer belongs in the snapshot that is planned on.
pub fn request(snapshot: &Snapshot, now: Timestamp) -> Option<Share> {
    let Phase::Active(tenancy) = Phase::of(snapshot) else {
        return None;
    };
    Sizing::request(snapshot, &tenancy, &Loan::of(snapshot, now))
}
