//! `allow` for one namespace, and what its entries mean. The chart's policies say the same in CEL.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::api::Allow;

/// Lays the policy by name over the defaults key by key, and puts each entry in the one form that is compared.
pub fn resolve(named: Option<&Allow>, defaults: Option<&Allow>, namespace: &str) -> Option<Allow> {
    let (named, defaults) = (named.cloned().unwrap_or_default(), defaults.cloned().unwrap_or_default());
    let each = |list: Option<Vec<String>>, form: &dyn Fn(&str) -> String| {
        list.map(|list| list.iter().map(|entry| form(entry)).collect())
    };
    let registry = |entry: &str| canonical_host(entry.trim_end_matches('/')).to_owned();
    let allow = Allow {
        nodes: named.nodes.or(defaults.nodes),
        tolerations: named.tolerations.or(defaults.tolerations),
        max_priority: named.max_priority.or(defaults.max_priority),
        storage_classes: named.storage_classes.or(defaults.storage_classes),
        registries: each(named.registries.or(defaults.registries), &registry),
        ingress_classes: named.ingress_classes.or(defaults.ingress_classes),
        hosts: each(named.hosts.or(defaults.hosts), &|host| host.replace("{group}", namespace)),
        external_ips: named.external_ips.or(defaults.external_ips),
    };
    (allow != Allow::default()).then_some(allow)
}

fn canonical_host(name: &str) -> &str {
    name.strip_prefix("index.").filter(|rest| *rest == "docker.io" || rest.starts_with("docker.io/")).unwrap_or(name)
}

/// An image's name as a container runtime completes it.
pub fn full_image_name(image: &str) -> String {
    let is_host =
        |first: &str| first == "localhost" || first.contains(|c: char| ".:".contains(c) || c.is_ascii_uppercase());
    let name = match image.split_once('/') {
        Some((first, _)) if is_host(first) => canonical_host(image).to_owned(),
        _ => format!("docker.io/{image}"),
    };
    match name.strip_prefix("docker.io/").filter(|path| !path.contains('/')) {
        Some(official) => format!("docker.io/library/{official}"),
        None => name,
    }
}

pub fn covers_image(registry: &str, image: &str) -> bool {
    let name = full_image_name(image);
    // After a bare host a colon starts a port, and that is another registry.
    let boundaries: &[char] = if registry.contains('/') { &['/', ':', '@'] } else { &['/'] };
    !name.contains("/..")
        && name.strip_prefix(registry).is_some_and(|rest| rest.is_empty() || rest.starts_with(boundaries))
}

pub fn covers_host(allowed: &str, host: &str) -> bool {
    host.strip_suffix(allowed).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `None` for an entry that is neither an address nor a range. It allows nothing.
pub fn network(entry: &str) -> Option<IpNet> {
    entry.parse().ok().or_else(|| entry.parse::<IpAddr>().ok().map(IpNet::from))
}

/// An address as text that sorts as addresses do. Policies have no functions on addresses before Kubernetes 1.31.
pub fn sortable(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address.octets().iter().fold("4".into(), |text, octet| format!("{text}{octet:03}")),
        IpAddr::V6(address) => format!("6{:032x}", address.to_bits()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_policy_by_name_wins_key_by_key() {
        let [named, defaults]: [Allow; 2] = serde_json::from_value(
            json!([{"tolerations": []}, {"tolerations": ["gpu"], "hosts": ["{group}.example.org"]}]),
        )
        .unwrap();
        assert_eq!(
            json!(resolve(Some(&named), Some(&defaults), "g")),
            json!({"tolerations": [], "hosts": ["g.example.org"]})
        );
        assert_eq!(resolve(Some(&Allow::default()), None, "g"), None);
    }

    #[test]
    fn an_entry_covers_what_is_under_it_and_nothing_that_only_starts_or_ends_alike() {
        for image in ["nginx", "library/nginx:1", "docker.io/nginx@sha256:0", "index.docker.io/library/nginx"] {
            assert!(covers_image("docker.io/library/nginx", image), "{image}");
        }
        for image in ["r.org.evil.org/a/x", "r.org:5000/a/x", "r.org/ab/x", "r.org/a/../b", "r.org"] {
            assert!(!covers_image("r.org/a", image), "{image}");
        }
        assert!(
            !covers_image("r.org", "r.org:5000/x")
                && covers_host("a.org", "*.a.org")
                && !covers_host("a.org", "ba.org")
        );
    }
}
