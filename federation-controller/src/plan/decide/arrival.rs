//! How an owner comes by its namespace, when the plan does not simply create it.

use k8s_openapi::jiff::Timestamp;

use super::phase::Tenancy;
use super::{credentials, diff, revocation};
use crate::api::Resources;
use crate::api::names::annotation;
use crate::lending::Record;
use crate::plan::desired::layout::site_marks;
use crate::plan::finding::Finding;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::Claim;
use crate::plan::step::{Plan, Task};

/// For an owner whose namespace exists. A plan that creates the namespace writes the finalizer as part of that.
pub fn add_finalizer(plan: &mut Plan, snapshot: &Snapshot) {
    if plan.create.is_none() {
        plan.limits
            .extend(diff::add_finalizer(snapshot).map(Task::from));
    }
}

/// For an owner whose namespace is refused, waits, or is to be adopted.
pub fn await_namespace(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    refusal: Option<Finding>,
    now: Timestamp,
) {
    match (refusal, &tenancy.claim) {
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
