//! The grant and the quota that one namespace should have.

use super::marks::Marks;
use super::{allow, pod_security};
use crate::api::Resources;
use crate::api::names::{LIMITS, annotation, label};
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
        if namespace.is_some_and(|namespace| namespace.mark(annotation::NOTICE).is_some()) {
            // A full count of bindings would keep out the one by which the controller evicts.
            hard.remove("count/rolebindings.rbac.authorization.k8s.io");
        }
        Self { marks, granted: grant.quota, hard }
    }

    /// Without a policy that can be read, all stays as it is.
    pub fn frozen(recorded: &Grant) -> Self {
        Self { marks: Marks::default(), granted: recorded.quota.clone(), hard: recorded.total() }
    }
}

/// What the policy puts on a namespace besides its limits. A site may refuse any write of one that lacks its labels.
pub fn site_marks(policy: Policy<'_>, current: Option<&Namespace>) -> Marks {
    let (allow, mut annotations) = (policy.allow().unwrap_or_default(), policy.namespace_annotations());
    let selector = allow::selector(&allow).filter(|selector| !selector.is_empty());
    annotations
        .extend(selector.iter().flat_map(|selector| allow::SELECTOR_ANNOTATIONS.map(|key| (key, selector.as_str()))));
    allow::mark(Marks::default(), &allow, policy.default_priority_class())
        .of_site(Field::Labels, &policy.namespace_labels(), current)
        .of_site(Field::Annotations, &annotations, current)
}
