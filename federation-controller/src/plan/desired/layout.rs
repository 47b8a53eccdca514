//! The grant and the quota that one namespace should have.

use super::marks::Marks;
use super::pod_security;
use crate::api::Resources;
use crate::api::names::{LIMITS, label};
use crate::plan::observed::{Field, Namespace, Snapshot};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::policy::Policy;

pub struct Layout {
    pub marks: Marks,
    pub granted: Resources,
    /// The ResourceQuota's list. There is no ResourceQuota if it is empty.
    pub hard: Resources,
}

impl Layout {
    /// The layout that gives `quota` in place of the `recorded` grant.
    pub fn new(snapshot: &Snapshot, policy: Policy<'_>, recorded: &Grant, quota: Resources) -> Self {
        let (namespace, budget, nothing) = (snapshot.owned(), recorded.budget(policy), Resources::default());
        let used = namespace.as_ref().map(|_| snapshot.quota(LIMITS).map_or(&nothing, |quota| &quota.used));
        let grant = recorded.next(quota, &budget, used);
        let mut hard = grant.hard(&budget);
        let mut marks = pod_security::mark(
            site_marks(policy, namespace.as_deref()).grant(&grant),
            policy.enforce(),
            namespace.as_deref(),
        );
        if policy.suspension().is_some() {
            // Tenants cannot make quotas, so a cap on those could only keep the suspension's own out.
            hard.retain(|name, _| !["resourcequotas", "count/resourcequotas"].contains(&name.as_str()));
        } else {
            marks = marks.flag(label::SUSPENDED, false);
        }
        Self { marks, granted: grant.quota, hard }
    }

    /// Without a policy that can be read, all stays as it is.
    pub fn frozen(recorded: &Grant) -> Self {
        Self { marks: Marks::default(), granted: recorded.quota.clone(), hard: recorded.total() }
    }
}

/// `namespaceLabels` and `namespaceAnnotations`. A site may refuse any write of a namespace that lacks them.
pub fn site_marks(policy: Policy<'_>, current: Option<&Namespace>) -> Marks {
    let marks = Marks::default().of_site(Field::Labels, &policy.namespace_labels(), current);
    marks.of_site(Field::Annotations, &policy.namespace_annotations(), current)
}
