//! `allow` for one namespace, and what its entries mean. The chart's policies say the same in CEL.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::api::{Allow, CLAIMED_DEVICES, ResourceName};
use crate::plan::observed::Aliases;

/// The entry that allows anything.
pub const ANY: &str = "*";

/// Lays the policy by name over the defaults key by key.
pub fn written(named: Option<&Allow>, defaults: Option<&Allow>) -> Allow {
    let named = named.cloned().unwrap_or_default();
    let defaults = defaults.cloned().unwrap_or_default();
    Allow {
        nodes: named.nodes.or(defaults.nodes),
        tolerations: named.tolerations.or(defaults.tolerations),
        max_priority: named.max_priority.or(defaults.max_priority),
        storage_classes: named.storage_classes.or(defaults.storage_classes),
        registries: named.registries.or(defaults.registries),
        ingress_classes: named.ingress_classes.or(defaults.ingress_classes),
        hosts: named.hosts.or(defaults.hosts),
        external_ips: named.external_ips.or(defaults.external_ips),
        volume_types: named.volume_types.or(defaults.volume_types),
        devices: named.devices.or(defaults.devices),
        runtime_classes: named.runtime_classes.or(defaults.runtime_classes),
        volume_attributes_classes: named
            .volume_attributes_classes
            .or(defaults.volume_attributes_classes),
        cross_namespace_affinity: named
            .cross_namespace_affinity
            .or(defaults.cross_namespace_affinity),
    }
}

/// What the defaults of `allow` depend on.
pub struct Setting<'a> {
    pub namespace: &'a str,
    pub is_privileged: bool,
    pub default_priority: i32,
    /// By their names in a quota.
    pub lent_devices: Vec<&'a str>,
}

/// What holds, with each entry in the one form that is compared. Here a list that is `None` allows anything.
pub fn resolve(written: Allow, setting: &Setting<'_>) -> Allow {
    let open =
        |list: Option<Vec<String>>| list.filter(|list| !list.iter().any(|entry| entry == ANY));
    let closed = |list: Option<Vec<String>>| open(Some(list.unwrap_or_default()));
    let host = |entry: &String| {
        entry
            .replace("{group}", setting.namespace)
            .to_ascii_lowercase()
    };
    let devices = |listed: Vec<String>| {
        let names = listed
            .iter()
            .map(String::as_str)
            .chain(setting.lent_devices.iter().copied());
        names
            .map(device_name)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    Allow {
        nodes: written.nodes,
        tolerations: closed(written.tolerations),
        max_priority: written.max_priority.or(Some(setting.default_priority)),
        storage_classes: open(written.storage_classes),
        registries: open(written.registries).map(|list| {
            list.iter()
                .flat_map(|entry| registry_forms(entry))
                .collect()
        }),
        ingress_classes: open(written.ingress_classes),
        hosts: closed(written.hosts).map(|list| list.iter().map(host).collect()),
        external_ips: closed(written.external_ips),
        volume_types: closed(written.volume_types).filter(|_| !setting.is_privileged),
        devices: closed(written.devices).map(devices),
        runtime_classes: closed(written.runtime_classes),
        volume_attributes_classes: closed(written.volume_attributes_classes),
        cross_namespace_affinity: written.cross_namespace_affinity,
    }
}

/// Pods may ask for a lent DeviceClass by the extended resource that it backs, once a quota `limits` that name too.
pub fn allow_aliases(allow: &mut Allow, aliases: &Aliases, limits: impl Fn(&str) -> bool) {
    let Some(devices) = &mut allow.devices else {
        return;
    };
    for (resource, class) in aliases.iter() {
        if devices.contains(class)
            && !devices.contains(resource)
            && limits(&ResourceName::of(resource).in_quota())
        {
            devices.push(resource.clone());
        }
    }
}

/// A device as a pod names it, or a DeviceClass as a quota does. Only a class has a name with no slash.
pub fn device_name(written: &str) -> String {
    if !written.contains('/') {
        return format!("{written}{CLAIMED_DEVICES}");
    }
    let name = ResourceName::of(written);
    name.as_claimed().unwrap_or_else(|| name.bare().into())
}

/// `docker.io/busybox` can mean an official image or an account, and so covers both.
fn registry_forms(entry: &str) -> Vec<String> {
    let entry = with_canonical_host(entry.trim_end_matches('/'));
    let image = entry
        .contains('/')
        .then(|| full_image_name(&entry))
        .filter(|image| *image != entry);
    [entry].into_iter().chain(image).collect()
}

fn with_canonical_host(name: &str) -> String {
    let (host, path) = name.split_at(name.find('/').unwrap_or(name.len()));
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" => format!("docker.io{path}"),
        host => format!("{host}{path}"),
    }
}

/// An image's name as a container runtime completes it.
pub fn full_image_name(image: &str) -> String {
    let is_host = |first: &str| {
        first == "localhost" || first.contains(|c: char| ".:".contains(c) || c.is_ascii_uppercase())
    };
    let name = match image.split_once('/') {
        Some((first, _)) if is_host(first) => with_canonical_host(image),
        _ => format!("docker.io/{image}"),
    };
    match name
        .strip_prefix("docker.io/")
        .filter(|path| !path.contains('/'))
    {
        Some(official) => format!("docker.io/library/{official}"),
        None => name,
    }
}

pub fn covers_image(registry: &str, image: &str) -> bool {
    let name = full_image_name(image);
    // After a bare host a colon starts a port, and that is another registry.
    let boundaries: &[char] = if registry.contains('/') {
        &['/', ':', '@']
    } else {
        &['/']
    };
    !name.contains("/..")
        && name
            .strip_prefix(registry)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(boundaries))
}

pub fn covers_host(allowed: &str, host: &str) -> bool {
    host.strip_suffix(allowed)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `None` for an entry that is neither an address nor a range. It allows nothing.
pub fn network(entry: &str) -> Option<IpNet> {
    entry
        .parse()
        .ok()
        .or_else(|| entry.parse::<IpAddr>().ok().map(IpNet::from))
}

/// An address as text that sorts as addresses do. Policies have no functions on addresses before Kubernetes 1.31.
pub fn sortable(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address
            .octets()
            .iter()
            .fold("4".into(), |text, octet| format!("{text}{octet:03}")),
        IpAddr::V6(address) => format!("6{:032x}", address.to_bits()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolved(named: Value, defaults: Value) -> Value {
        let [named, defaults]: [Allow; 2] =
            serde_json::from_value(json!([named, defaults])).unwrap();
        let lent_devices = vec!["requests.nvidia.com/gpu"];
        let setting = Setting {
            namespace: "g",
            is_privileged: false,
            default_priority: 7,
            lent_devices,
        };
        json!(resolve(written(Some(&named), Some(&defaults)), &setting))
    }

    #[test]
    fn with_no_settings_only_nodes_registries_and_two_kinds_of_class_are_open() {
        let closed = json!({"tolerations": [], "maxPriority": 7, "hosts": [], "externalIPs": [], "volumeTypes": [],
            "devices": ["nvidia.com/gpu"], "runtimeClasses": [], "volumeAttributesClasses": []});
        assert_eq!(resolved(json!({}), json!({})), closed);
    }

    #[test]
    fn the_policy_by_name_wins_key_by_key() {
        let defaults = json!({"tolerations": ["gpu"], "hosts": ["{group}.Example.org"], "registries": ["r.org"]});
        let allow = resolved(
            json!({"tolerations": [], "registries": ["a.org", "*"], "devices": ["a100"]}),
            defaults,
        );
        assert_eq!(
            [&allow["tolerations"], &allow["hosts"]],
            [&json!([]), &json!(["g.example.org"])]
        );
        assert_eq!(allow["registries"], Value::Null);
        assert_eq!(
            allow["devices"],
            json!(["a100.deviceclass.resource.k8s.io/devices", "nvidia.com/gpu"])
        );
    }

    #[test]
    fn entries_and_images_are_normalised_alike() {
        let covers = |entry, image| {
            registry_forms(entry)
                .iter()
                .any(|form| covers_image(form, image))
        };
        for image in [
            "busybox",
            "docker.io/busybox:1",
            "Index.Docker.IO/library/busybox",
        ] {
            assert!(
                covers("docker.io/busybox", image) && covers("INDEX.docker.io/busybox/", image),
                "{image}"
            );
        }
        assert!(
            covers("docker.io/bitnami", "bitnami/redis") && !covers("docker.io/busybox", "nginx")
        );
    }

    #[test]
    fn an_entry_covers_what_is_under_it_and_nothing_that_only_starts_or_ends_alike() {
        for image in [
            "nginx",
            "library/nginx:1",
            "docker.io/nginx@sha256:0",
            "index.docker.io/library/nginx",
        ] {
            assert!(covers_image("docker.io/library/nginx", image), "{image}");
        }
        for image in [
            "r.org.evil.org/a/x",
            "r.org:5000/a/x",
            "r.org/ab/x",
            "r.org/a/../b",
            "r.org",
        ] {
            assert!(!covers_image("r.org/a", image), "{image}");
        }
        assert!(
            !covers_image("r.org", "r.org:5000/x")
                && covers_host("a.org", "*.a.org")
                && !covers_host("a.org", "ba.org")
        );
    }
}
