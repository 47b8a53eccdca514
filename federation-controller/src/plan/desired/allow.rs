//! `allow` as the namespace records it, for the API server to enforce.

use super::marks::Marks;
use crate::api::Allow;
use crate::api::names::{annotation, label};
use crate::plan::rules::allow::{network, sortable};

/// From these the PodNodeSelector plugin and OpenShift fill in a pod's selector.
pub const SELECTOR_ANNOTATIONS: [&str; 2] =
    ["scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector"];

pub fn selector(allow: &Allow) -> Option<String> {
    let pairs: Vec<_> = allow.nodes.as_ref()?.iter().map(|(key, value)| format!("{key}={value}")).collect();
    Some(pairs.join(","))
}

pub fn mark(marks: Marks, allow: &Allow, default_class: Option<&str>) -> Marks {
    let joined = |list: &Option<Vec<String>>| list.as_ref().map(|list| list.join(","));
    let range =
        |entry: &String| network(entry).map(|net| format!("{}-{}", sortable(net.network()), sortable(net.broadcast())));
    let ranges = allow.external_ips.as_ref().map(|entries| entries.iter().filter_map(range).collect());
    marks
        .flag(label::ALLOW, *allow != Allow::default())
        .flag(label::FILL, default_class.is_some() || allow.nodes.as_ref().is_some_and(|nodes| !nodes.is_empty()))
        .set(annotation::ALLOW_NODES, selector(allow))
        .set(annotation::ALLOW_TOLERATIONS, joined(&allow.tolerations))
        .set(annotation::ALLOW_MAX_PRIORITY, allow.max_priority)
        .set(annotation::ALLOW_STORAGE_CLASSES, joined(&allow.storage_classes))
        .set(annotation::ALLOW_REGISTRIES, joined(&allow.registries))
        .set(annotation::ALLOW_INGRESS_CLASSES, joined(&allow.ingress_classes))
        .set(annotation::ALLOW_HOSTS, joined(&allow.hosts))
        .set(annotation::ALLOW_EXTERNAL_IPS, joined(&allow.external_ips))
        .set(annotation::ALLOW_ADDRESS_RANGES, joined(&ranges))
        .set(annotation::DEFAULT_PRIORITY_CLASS, default_class)
}
