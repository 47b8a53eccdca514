//! What a `Cluster` holds its groups to together.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, ClusterSpec, Resources};
use crate::plan::observed::{Federation, Share, Window};
use crate::plan::rules::policy::Policy;
use crate::plan::rules::term;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub budget: Resources,
    pub max_groups: Option<u32>,
    /// `None` if no pod is ever evicted.
    pub notice: Option<Duration>,
    /// The end of the federation's own term.
    pub until: Option<Timestamp>,
}

impl Limits {
    pub fn of(spec: &ClusterSpec, can_evict: bool) -> Self {
        let policy = Policy::new("", spec, None);
        Self {
            budget: policy.budget().unwrap_or_default(),
            max_groups: spec.max_groups,
            notice: policy.reclaim_after().filter(|_| can_evict),
            until: spec
                .term
                .as_ref()
                .and_then(|term| term::end(term.until.as_ref()?)),
        }
    }

    /// As far as its status tells how the controller runs.
    pub fn of_cluster(cluster: &Federation) -> Self {
        Self::of(&cluster.spec, cluster.status.usage_disabled != Some(true))
    }

    pub fn bind(&self) -> bool {
        !self.budget.is_empty() || self.max_groups.is_some()
    }

    /// For how long a share is charged what of a resource. Where nothing is evicted, an end cannot be counted on.
    pub fn spans(&self, share: &Share, resource: &str) -> [(Window, Amount); 2] {
        let ((always, in_window), window) = (share.levels(resource), share.booking.window);
        [
            (Window::default(), always),
            (
                Window {
                    until: self.notice.and(window.until),
                    ..window
                },
                in_window,
            ),
        ]
    }
}
