//! The layouts that put a decision in force.

use k8s_openapi::jiff::Timestamp;

use super::in_term::InTerm;
use super::phase::{Phase, policy};
use super::{diff, waiting};
use crate::api::Resources;
use crate::api::names::{SPARE_QUOTA, annotation, label};
use crate::lending::{Decision, Record};
use crate::plan::desired::layout::Layout;
use crate::plan::desired::quotas::quotas;
use crate::plan::observed::{Credentials, Quota, Snapshot};

pub struct Sizing {
    /// What needs no reservation. For a namespace that is to be made, it is all that the namespace gets.
    pub layout: Layout,
    /// What it gets instead, once the decision is reserved.
    pub next: Option<Layout>,
}

impl Sizing {
    /// `None` if there is no namespace to keep limits in, and none is to be made now.
    pub fn of_cluster(
        snapshot: &Snapshot,
        phase: &Phase<'_>,
        decision: &Decision,
        now: Timestamp,
    ) -> Option<Self> {
        let record = if phase.lacks_namespace() {
            decision.next.as_deref()
        } else {
            decision.record().filter(|_| keeps_limits(snapshot, phase))
        };
        Some(Self {
            layout: lay_out(snapshot, phase, decision, record?, now),
            next: None,
        })
    }

    /// Likewise.
    pub fn of_group(
        snapshot: &Snapshot,
        phase: &Phase<'_>,
        decision: &Decision,
        now: Timestamp,
    ) -> Option<Self> {
        let lay_out = |record: &Record| lay_out(snapshot, phase, decision, record, now);
        if phase.lacks_namespace() {
            // Otherwise the name of its account or Secret may yet turn out to be taken.
            let related = &snapshot.related;
            let knows_names =
                related.credentials == Credentials::Known || related.are_names_free == Some(true);
            return Some(Self {
                layout: lay_out(decision.next.as_deref().filter(|_| knows_names)?),
                next: None,
            });
        }
        let kept = decision
            .kept
            .as_ref()
            .filter(|_| keeps_limits(snapshot, phase))?;
        Some(Self {
            layout: lay_out(kept),
            next: decision.next.as_deref().map(lay_out),
        })
    }

    /// Whether the namespace is less limited than it should be.
    pub fn cuts(&self, snapshot: &Snapshot) -> bool {
        let is_lax = |quota: Option<&Quota>, hard: &Resources| {
            quota.map_or(!hard.is_empty(), |quota| !quota.laxer_than(hard).is_empty())
        };
        let is_any_lax = is_lax(snapshot.limits().as_deref(), &self.layout.hard)
            || snapshot
                .quota(SPARE_QUOTA)
                .is_some_and(|quota| is_lax(Some(quota), &self.layout.spare.hard));
        // One that the site's admission has loosened cannot be helped by writing it again at once.
        is_any_lax
            && quotas(snapshot, &self.layout)
                .iter()
                .any(|(name, hard)| diff::quota(snapshot, name, hard, None).is_some())
    }
}

/// Whether the owner has a namespace that is going to stay.
fn keeps_limits(snapshot: &Snapshot, phase: &Phase<'_>) -> bool {
    matches!(
        phase,
        Phase::Active(_) | Phase::Parked { .. } | Phase::Blocked(_)
    ) && snapshot
        .owned()
        .is_some_and(|namespace| !namespace.is_terminating())
}

fn lay_out(
    snapshot: &Snapshot,
    phase: &Phase<'_>,
    decision: &Decision,
    record: &Record,
    now: Timestamp,
) -> Layout {
    let Some(policy) = policy(snapshot) else {
        return Layout::frozen(snapshot, record);
    };
    let mut layout = Layout::new(snapshot, policy, record, now);
    // Members cannot read the `ClusterNS`, so the namespace tells them. Nothing is said of other groups.
    let waits =
        waiting::status(snapshot, decision, now).map(|status| Resources::from(&status.quota));
    let in_term = InTerm::of(snapshot, decision, Some(record), now);
    layout.marks = in_term
        .mark(layout.marks)
        .resources(annotation::WAITING, waits.as_ref());
    if matches!(phase, Phase::Active(_)) {
        layout.marks = layout
            .marks
            .flag(label::PARKED, false)
            .flag(label::DELETING, false);
    }
    layout
}
