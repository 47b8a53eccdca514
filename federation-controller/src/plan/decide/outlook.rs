//! What an owner is about to lose, found without making a whole plan.

use k8s_openapi::jiff::Timestamp;

use super::loan::Loan;
use super::phase::Phase;
use super::sizing::Sizing;
use super::{reclaim, revocation, withdrawals};
use crate::plan::observed::Snapshot;

/// What a plan would take away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Access,
    /// Quota, or pods.
    Hardware,
}

pub struct Outlook<'a> {
    snapshot: &'a Snapshot,
    now: Timestamp,
    /// An owner with no namespace has been lent nothing.
    loan: Option<Loan>,
}

impl<'a> Outlook<'a> {
    pub fn of(snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let loan = snapshot.owned().map(|_| Loan::of(snapshot, now));
        Self {
            snapshot,
            now,
            loan,
        }
    }

    pub fn loss(&self) -> Option<Loss> {
        let (snapshot, phase) = (self.snapshot, Phase::of(self.snapshot));
        if !withdrawals::of_access(snapshot, &phase).is_empty()
            || revocation::revocation(snapshot, self.now).is_some()
        {
            return Some(Loss::Access);
        }
        let loan = self.loan.as_ref()?;
        let sizing = Sizing::of(snapshot, &phase, loan)?;
        (sizing.cuts(snapshot) || reclaim::is_due(snapshot, &sizing.layout, loan, loan.now))
            .then_some(Loss::Hardware)
    }

    /// When the loss may next differ, with no change to any object.
    pub fn next_change(&self) -> Option<Timestamp> {
        self.loan.as_ref()?.next_change(self.snapshot)
    }
}
