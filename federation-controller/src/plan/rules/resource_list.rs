//! Reads resource lists as people write them, and refuses what Kubernetes would not enforce.

use crate::api::names::is_dns_label;
use crate::api::{Amount, DEVICE_CLASS_DOMAIN, ResourceList, ResourceName, Resources};
use crate::plan::finding::quoted;

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
/// Core kinds that a quota counts under their own name as well as under `count/`.
const COUNTED: [&str; 7] = [
    "pods",
    "services",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "replicationcontrollers",
    "resourcequotas",
];

/// Reads a quota or a budget into the names that Kubernetes enforces.
pub fn parse(list: &ResourceList) -> Result<Resources, String> {
    read(list, quota_name)
}

/// The names of the entries that have a valid one, even if the list as a whole is invalid.
pub fn names(list: Option<&ResourceList>) -> impl Iterator<Item = String> {
    list.into_iter()
        .flat_map(|list| list.0.keys())
        .filter_map(|written| quota_name(written).ok())
}

/// Reads `defaultRequests` into the names that a LimitRange takes.
pub fn parse_requests(list: &ResourceList) -> Result<Resources, String> {
    read(list, |name| {
        let bare = name.strip_prefix("requests.").unwrap_or(name);
        COMPUTE
            .contains(&bare)
            .then(|| bare.into())
            .ok_or("cannot have a default request; use cpu, memory or ephemeral-storage")
    })
}

/// Reads `spare` into the names of a quota.
pub fn parse_spare(list: &ResourceList) -> Result<Resources, String> {
    read(list, |written| {
        let name = quota_name(written)?;
        match ResourceName::of(&name) {
            name if name.device_class().is_some() => {
                Err("cannot be spare, since the scheduler preempts nobody for a claim")
            }
            resource
                if resource.can_be_scoped() && !resource.is_limit() && name != "count/pods" =>
            {
                Ok(name)
            }
            _ => Err("cannot be spare; use cpu, memory, pods or a name such as nvidia.com/gpu"),
        }
    })
}

/// The bare name of a resource whose hours are counted, however a quota would spell it.
pub fn metered_name(written: &str) -> Option<String> {
    let name = ResourceName::of(written)
        .as_claimed()
        .or_else(|| quota_name(written).ok())?;
    let name = ResourceName::of(&name);
    name.is_metered().then(|| name.bare().into())
}

/// Whether a quota can count a resource of this name.
pub fn is_known(written: &str) -> bool {
    quota_name(written).is_ok()
}

fn read(
    list: &ResourceList,
    rename: impl Fn(&str) -> Result<String, &'static str>,
) -> Result<Resources, String> {
    let mut resources = Resources::default();
    for (written, quantity) in &list.0 {
        let key = || quoted(written);
        let name = rename(written).map_err(|cause| format!("{} {cause}", key()))?;
        let amount: Amount = quantity
            .0
            .parse()
            .map_err(|cause| format!("{} for {} {cause}", quoted(&quantity.0), key()))?;
        if !ResourceName::of(&name).is_divisible() && !amount.is_whole() {
            return Err(format!("{} must be a whole number", key()));
        }
        if resources
            .insert(name.clone(), amount)
            .is_some_and(|other| other != amount)
        {
            return Err(format!(
                "{name} is spelt in two ways with different values; keep one"
            ));
        }
    }
    Ok(resources)
}

fn quota_name(name: &str) -> Result<String, &'static str> {
    const UNKNOWN: &str = "is not a resource that a quota counts; use a name such as requests.cpu, requests.storage, pods or nvidia.com/gpu";
    let Some((prefix, tail)) = name.split_once('/') else {
        let bare = name.strip_prefix("requests.").unwrap_or(name);
        let huge_pages = bare
            .strip_prefix("hugepages-")
            .is_some_and(|size| size.parse::<Amount>().is_ok() && is_name(bare));
        if COMPUTE.contains(&bare) || huge_pages {
            return Ok(format!("requests.{bare}"));
        }
        let known = name
            .strip_prefix("limits.")
            .is_some_and(|bare| COMPUTE.contains(&bare))
            || COUNTED.contains(&name)
            || [
                "requests.storage",
                "services.nodeports",
                "services.loadbalancers",
            ]
            .contains(&name);
        return known.then(|| name.into()).ok_or(UNKNOWN);
    };
    if !is_domain(prefix) || !is_name(tail) {
        return Err(UNKNOWN);
    }
    let (counted, otherwise) = if prefix == "count" {
        (
            is_countable(tail),
            "is never counted; use the plural and the API group, as in count/deployments.apps",
        )
    } else if prefix.ends_with(".storageclass.storage.k8s.io") {
        (
            ["requests.storage", "persistentvolumeclaims"].contains(&tail),
            "is never counted; a storage class has requests.storage and persistentvolumeclaims",
        )
    } else if prefix.ends_with(".deviceclass.resource.k8s.io") {
        (
            tail == "devices",
            "is never counted; a device class has only devices",
        )
    } else {
        let domain = prefix
            .strip_prefix("requests.")
            .or(prefix.strip_prefix("limits."))
            .unwrap_or(prefix);
        if domain == DEVICE_CLASS_DOMAIN {
            return Err(
                "limits nothing before Kubernetes 1.35; write CLASS.deviceclass.resource.k8s.io/devices, which counts every way of asking",
            );
        }
        let native = domain.ends_with("kubernetes.io") || domain.ends_with("storage.k8s.io");
        let requests = format!("requests.{domain}");
        return (!native && is_domain(&requests))
            .then(|| format!("{requests}/{tail}"))
            .ok_or(UNKNOWN);
    };
    counted.then(|| name.into()).ok_or(otherwise)
}

fn is_countable(kind: &str) -> bool {
    match kind.split_once('.') {
        None => {
            COUNTED.contains(&kind)
                || [
                    "serviceaccounts",
                    "endpoints",
                    "limitranges",
                    "podtemplates",
                ]
                .contains(&kind)
        }
        Some((plural, "apps")) => [
            "deployments",
            "replicasets",
            "statefulsets",
            "daemonsets",
            "controllerrevisions",
        ]
        .contains(&plural),
        Some((plural, "batch")) => ["jobs", "cronjobs"].contains(&plural),
        Some((plural, "autoscaling")) => plural == "horizontalpodautoscalers",
        Some((plural, "policy")) => plural == "poddisruptionbudgets",
        // Every other group, a CRD's included, has a dot in its name.
        Some((_, group)) => group.contains('.') && is_domain(kind),
    }
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// The part of a qualified name that follows the slash.
fn is_name(text: &str) -> bool {
    is_dns_label(&text.to_ascii_lowercase().replace(['_', '.'], "-"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn written(list: Value) -> Result<Value, String> {
        parse(&serde_json::from_value(list).unwrap())
            .map(|resources| json!(ResourceList::from(&resources)))
    }

    #[test]
    fn short_spellings_become_the_ones_that_kubernetes_enforces() {
        let list = json!({"cpu": 0.5, "memory": "1.5Gi", "hugepages-2Mi": "1G", "limits.nvidia.com/gpu": 2, "amd.com/gpu": "1", "limits.cpu": 4});
        let expected = json!({"requests.cpu": "500m", "requests.memory": "1536Mi", "requests.hugepages-2Mi": "1G",
            "requests.nvidia.com/gpu": "2", "requests.amd.com/gpu": "1", "limits.cpu": "4"});
        assert_eq!(written(list), Ok(expected));
    }

    #[test]
    fn counts_and_classes_keep_their_names() {
        let list = json!({"count/deployments.apps": "1", "count/widgets.example.org": "1", "count/pods": "1024",
            "fast.storageclass.storage.k8s.io/requests.storage": "1Ti", "services.nodeports": "0",
            "gpu.example.org.deviceclass.resource.k8s.io/devices": "2"});
        assert_eq!(written(list.clone()), Ok(list));
    }

    #[test]
    fn keys_that_would_never_bind_are_refused_by_name() {
        let keys = [
            "gpu",
            "storage",
            "CPU",
            "count/deployments",
            "count/deployment.apps",
            "limits.hugepages-2Mi",
            "kubernetes.io/x",
            "a/b/c",
            "fast.storageclass.storage.k8s.io/storage",
            "",
        ];
        for key in keys {
            assert!(
                written(json!({key: 1}))
                    .unwrap_err()
                    .starts_with(&quoted(key)),
                "{key}"
            );
        }
    }

    #[test]
    fn two_spellings_must_agree() {
        assert!(written(json!({"cpu": 1, "requests.cpu": "1000m"})).is_ok());
        assert!(
            written(json!({"cpu": 1, "requests.cpu": 2}))
                .unwrap_err()
                .contains("two ways")
        );
    }

    #[test]
    fn half_a_gpu_is_refused() {
        assert!(
            written(json!({"nvidia.com/gpu": "500m"}))
                .unwrap_err()
                .contains("whole")
        );
    }

    #[test]
    fn control_characters_in_a_key_stay_text() {
        assert!(
            !written(json!({"a\u{1b}[2J\n": 1}))
                .unwrap_err()
                .contains(char::is_control)
        );
    }
}
