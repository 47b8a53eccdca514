//! What a namespace's spare pods may have, and whether any can start.

use super::marks::Marks;
use crate::api::names::{LIMITS, SPARE_QUOTA, annotation, label};
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::observed::Snapshot;

/// The most seconds that a spare pod gets to stop. The chart's policies enforce it.
pub const LONGEST_SPARE_GRACE: i64 = 120;

#[derive(Default)]
pub struct Spare {
    /// The list of their ResourceQuota. It is empty if the namespace can have none, not even from before.
    pub hard: Resources,
    /// Whether use above that gets notice. Turning `spare` off only keeps new pods out.
    pub is_reclaimed: bool,
}

impl Spare {
    /// `lent` is the policy's list.
    pub fn new(snapshot: &Snapshot, lent: &Resources, is_in_term: bool) -> Self {
        let current = snapshot.quota(SPARE_QUOTA);
        let is_drained = current.is_none_or(|quota| {
            quota.hard.is_zero()
                && quota.lagging.is_none()
                && quota.used.get("pods") == Some(&Amount::ZERO)
        });
        if lent.is_empty() && is_drained {
            return Self::default();
        }
        // A resource that is taken off the list stays in the quota, which is what counts its use.
        let mut hard = current.map(|quota| quota.hard.zeroed()).unwrap_or_default();
        hard.insert("pods".into(), Amount::ZERO);
        hard.add(&if is_in_term {
            lent.clone()
        } else {
            lent.zeroed()
        });
        Self {
            hard,
            is_reclaimed: !lent.is_empty() || !is_in_term,
        }
    }

    pub fn as_it_is(snapshot: &Snapshot) -> Self {
        Self {
            hard: snapshot
                .quota(SPARE_QUOTA)
                .map(|quota| quota.hard.clone())
                .unwrap_or_default(),
            is_reclaimed: false,
        }
    }

    /// Spare pods are let in only when their own quota counts them, and the grant's does not.
    pub fn mark(&self, marks: Marks, snapshot: &Snapshot) -> Marks {
        let is_counted = |name: &str| {
            snapshot
                .quota(SPARE_QUOTA)
                .is_some_and(|quota| quota.counts(name))
        };
        let is_apart = snapshot.quota(LIMITS).is_none_or(|quota| {
            quota
                .enforced()
                .only(|name| name.can_be_scoped())
                .is_empty()
        });
        let is_open = self.hard.amount("pods") > Amount::ZERO
            && is_apart
            && ["requests.cpu", "requests.memory", "pods"]
                .into_iter()
                .all(is_counted);
        let lent = self
            .hard
            .iter()
            .filter(|&(name, &amount)| amount > Amount::ZERO && is_counted(name));
        let names: Vec<_> = lent
            .map(|(name, _)| ResourceName::of(name).bare())
            .collect();
        marks
            .flag(label::SPARE, !self.hard.is_empty())
            .set(annotation::ALLOW_SPARE, is_open.then(|| names.join(",")))
    }
}
