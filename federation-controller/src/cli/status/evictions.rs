//! Which pods and claims would go when a namespace's notices end, by the controller's own rule.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::api::Resources;
use crate::lending::Record;
use crate::lending::notice::overdue;
use crate::lending::victims::victims;
use crate::plan::observed::{Namespace, Notice, Workload};

#[derive(Serialize)]
pub struct Eviction {
    /// `Pod` or `ResourceClaim`.
    pub kind: &'static str,
    pub name: String,
    pub deadline: Timestamp,
}

/// Each cut has a deadline of its own, and takes from what the earlier ones have left.
pub fn foresee(namespace: &Namespace, workload: &Workload, now: Timestamp) -> Vec<Eviction> {
    let notices = namespace.notices();
    let record = Record::of(namespace, None);
    let limit = |(name, notice): (&String, &Notice)| {
        let limit = notice.cuts().filter_map(|cut| cut.amount()).min();
        (name.clone(), limit.unwrap_or(record.allowed(name, now)))
    };
    let limits: Resources = notices.iter().map(limit).collect();
    let cuts = notices.values().flat_map(Notice::cuts);
    let deadlines: BTreeSet<_> = cuts.map(|cut| cut.deadline).collect();
    let mut left = workload.clone();
    let mut evictions = Vec::new();
    for deadline in deadlines {
        let choice = victims(&left, &overdue(&notices, &limits, deadline), now);
        let pods: Vec<_> = choice.evicted.iter().map(|pod| pod.name.clone()).collect();
        let claims: Vec<_> = choice.claims.iter().map(|it| it.name.clone()).collect();
        let going: BTreeSet<_> = pods.iter().collect();
        left.pods.retain(|pod| !going.contains(&pod.name));
        left.claims.retain(|name, _| !claims.contains(name));
        for (kind, names) in [("Pod", pods), ("ResourceClaim", claims)] {
            evictions.extend(names.into_iter().map(|name| Eviction {
                kind,
                name,
                deadline,
            }));
        }
    }
    evictions
}
