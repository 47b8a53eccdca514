//! `allow` as the namespace records it, for the API server to enforce.

use super::marks::Marks;
use crate::api::Allow;
use crate::api::names::{annotation, label};
use crate::plan::rules::allow::{ANY, network, sortable};

/// From these the PodNodeSelector plugin and OpenShift fill in a pod's selector.
pub const SELECTOR_ANNOTATIONS: [&str; 2] = [
    "scheduler.alpha.kubernetes.io/node-selector",
    "openshift.io/node-selector",
];

pub fn selector(allow: &Allow) -> Option<String> {
    let pairs: Vec<_> = allow
        .nodes
        .as_ref()?
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    Some(pairs.join(","))
}

/// A list that is closed by default is always recorded, so that only a namespace from before 0.7 lacks it.
pub fn mark(marks: Marks, allow: &Allow, default_class: Option<&str>) -> Marks {
    let joined = |list: &Option<Vec<String>>| list.as_ref().map(|list| list.join(","));
    let always = |list| joined(list).or(Some(ANY.into()));
    let range = |entry: &String| {
        network(entry)
            .map(|net| format!("{}-{}", sortable(net.network()), sortable(net.broadcast())))
    };
    let ranges = allow
        .external_ips
        .as_ref()
        .map(|entries| entries.iter().filter_map(range).collect::<Vec<_>>());
    marks
        .flag(label::ALLOW, true)
        .flag(
            label::FILL,
            default_class.is_some() || allow.nodes.as_ref().is_some_and(|nodes| !nodes.is_empty()),
        )
        .set(annotation::ALLOW_NODES, selector(allow))
        .set(annotation::ALLOW_TOLERATIONS, always(&allow.tolerations))
        .set(annotation::ALLOW_MAX_PRIORITY, allow.max_priority)
        .set(
            annotation::ALLOW_STORAGE_CLASSES,
            joined(&allow.storage_classes),
        )
        .set(annotation::ALLOW_REGISTRIES, joined(&allow.registries))
        .set(
            annotation::ALLOW_INGRESS_CLASSES,
            joined(&allow.ingress_classes),
        )
        .set(annotation::ALLOW_HOSTS, always(&allow.hosts))
        .set(annotation::ALLOW_EXTERNAL_IPS, always(&allow.external_ips))
        .set(
            annotation::ALLOW_ADDRESS_RANGES,
            joined(&ranges.filter(|ranges| !ranges.is_empty())),
        )
        .set(annotation::ALLOW_VOLUME_TYPES, always(&allow.volume_types))
        .set(annotation::ALLOW_DEVICES, always(&allow.devices))
        .set(
            annotation::ALLOW_RUNTIME_CLASSES,
            always(&allow.runtime_classes),
        )
        .set(
            annotation::ALLOW_VOLUME_ATTRIBUTES_CLASSES,
            always(&allow.volume_attributes_classes),
        )
        .flag(
            annotation::ALLOW_CROSS_NAMESPACE_AFFINITY,
            allow.cross_namespace_affinity == Some(true),
        )
        .set(annotation::DEFAULT_PRIORITY_CLASS, default_class)
}
