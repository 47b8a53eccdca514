//! What a group's namespace holds, as Kubernetes has counted it.

use super::record::Record;
use crate::api::names::{annotation, label};
use crate::api::{Amount, Resources};
use crate::plan::observed::{Namespace, Quota};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Use {
    /// A resource is missing until it has been counted.
    pub used: Resources,
    /// What its spare pods use, and what its pods hold of DeviceClasses that the quota has missed. Only notices go by this.
    pub used_besides: Resources,
    /// What admission lets it have, where that is more than its record says.
    pub admitted: Resources,
    /// False while its quota is missing, being recounted or being deleted. Nothing has been freed then.
    pub is_settled: bool,
    /// Whether the namespace is being deleted. Nobody is cut for the sake of such a one.
    pub is_leaving: bool,
    pub is_parked: bool,
    /// Whether the site's suspension is wholly in force there.
    pub is_suspended: bool,
}

impl Use {
    /// `quota` is what enforces the record.
    pub fn of(namespace: &Namespace, record: &Record, quota: Option<&Quota>) -> Self {
        let mut admitted = namespace.resources(annotation::CHARGE).unwrap_or_default();
        if let Some(quota) = quota {
            admitted.raise_to(&quota.hard);
            admitted.raise_to(quota.enforced());
        }
        let limits_all = |quota: &Quota| {
            let of_pods = record.quota.only(|name| name.can_be_scoped());
            quota.lagging.is_none() && of_pods.keys().all(|name| quota.hard.contains_key(name))
        };
        Self {
            used: quota.map(|quota| quota.used.clone()).unwrap_or_default(),
            admitted: admitted.above(&record.quota),
            is_settled: !namespace.is_terminating()
                && quota.map_or(record.quota.is_empty(), limits_all),
            is_leaving: namespace.is_terminating(),
            is_parked: namespace.is(label::PARKED),
            ..Self::default()
        }
    }

    /// What the namespace takes of the budget now: its quota, or its use where that is more.
    pub fn charge(&self, record: &Record) -> Resources {
        let mut charge = record.quota.clone();
        charge.raise_to(&self.admitted);
        charge.raise_to(&self.used);
        charge
    }

    /// Whether its pods are counted, and hold nothing.
    pub fn is_idle(&self) -> bool {
        let of_pods = self.used.only(|name| name.is_held_by_pods());
        !of_pods.is_empty() && of_pods.is_zero() && self.used_besides.is_zero()
    }

    /// The use that a notice goes by. `None` until it has been counted.
    pub fn counted(&self, resource: &str) -> Option<Amount> {
        let counts = [&self.used, &self.used_besides].map(|list| list.get(resource));
        counts.into_iter().flatten().copied().max()
    }
}
