//! What `allow` refuses of an object that is new. A test checks that the API server agrees.

use std::net::IpAddr;

use serde_json::Value;

use super::probes::Abilities;
use super::survey::Survey;
use crate::api::Allow;
use crate::plan::finding::quoted;
use crate::plan::observed::{containers, items, text};
use crate::plan::rules::allow::{covers_host, covers_image, network};

/// A rule, and a message with the cause and the remedy.
pub type Breach = (&'static str, String);

/// Admission lets every pod stay for a while on a node with these.
const GRACE_TAINTS: [&str; 2] = ["not-ready", "unreachable"];
const DAEMON_TAINTS: [&str; 5] =
    ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable", "network-unavailable"];

/// A pod, or a workload's template.
pub struct PodSpec<'a> {
    pub spec: &'a Value,
    /// Whether `nodeName` is its author's choice, and not the scheduler's.
    pub names_its_node: bool,
    pub is_daemon: bool,
}

pub struct Rules<'a> {
    pub allow: Allow,
    pub default_class: Option<&'a str>,
    pub survey: &'a Survey,
    pub abilities: &'a Abilities,
}

impl Rules<'_> {
    pub fn pod(&self, pod: &PodSpec<'_>) -> Vec<Breach> {
        let spec = pod.spec;
        let volumes = || items(&spec["volumes"]);
        let images = containers(spec)
            .map(|container| &container["image"])
            .chain(volumes().map(|volume| &volume["image"]["reference"]));
        let images = images.filter_map(Value::as_str);
        let taints = items(&spec["tolerations"])
            .filter(|toleration| !is_built_in(toleration, pod.is_daemon))
            .map(|toleration| text(&toleration["key"]));
        let claims = volumes().map(|volume| &volume["ephemeral"]["volumeClaimTemplate"]);
        let breaches = [
            self.nodes(pod),
            outside("allow.tolerations", "It tolerates the taint", &self.allow.tolerations, taints, str::eq),
            self.priority(spec),
            outside("allow.registries", "It has the image", &self.allow.registries, images, covers_image),
            self.claim_templates(claims),
        ];
        breaches.into_iter().flatten().collect()
    }

    fn nodes(&self, pod: &PodSpec<'_>) -> Option<Breach> {
        let Allow { nodes, tolerations, .. } = &self.allow;
        if pod.names_its_node && (nodes.is_some() || tolerations.is_some()) {
            let rule = if nodes.is_some() { "allow.nodes" } else { "allow.tolerations" };
            return Some((rule, "It names its own node. Remove nodeName, and let the scheduler place it.".into()));
        }
        let (nodes, selector) = (nodes.as_ref()?, &pod.spec["nodeSelector"]);
        let wanted = nodes.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ");
        let is_kept = |(key, value): (&String, &String)| {
            selector[key] == *value || (selector[key].is_null() && self.abilities.fills_selector)
        };
        if !nodes.iter().all(is_kept) {
            return Some(("allow.nodes", format!("Its nodeSelector does not have {wanted}. Put that in it.")));
        }
        let (labels, _) = self.survey.nodes.get(pod.spec["nodeName"].as_str()?)?;
        let is_lent = nodes.iter().all(|(key, value)| labels.get(key) == Some(value));
        (!is_lent).then(|| {
            ("allow.nodes", format!("It runs on a node without {wanted}, and stays there until you delete it."))
        })
    }

    fn priority(&self, spec: &Value) -> Option<Breach> {
        let (most, priorities) = (i64::from(self.allow.max_priority?), &self.survey.priorities);
        let filled = self.default_class.filter(|_| self.abilities.fills_class);
        let priority = match spec["priorityClassName"].as_str().filter(|class| !class.is_empty()).or(filled) {
            Some(class) => priorities.classes.get(class).copied().or(spec["priority"].as_i64())?,
            None => priorities.unnamed,
        };
        let remedy = self.default_class.map_or_else(|| "a lower class".into(), |class| format!("the class {class}"));
        (priority > most).then(|| {
            (
                "allow.maxPriority",
                format!("Its priority is {priority}, and the most allowed is {most}. Give it {remedy}."),
            )
        })
    }

    /// A template that names no class gets the cluster's default, and its claim is judged then.
    pub fn claim_templates<'v>(&self, templates: impl Iterator<Item = &'v Value>) -> Option<Breach> {
        self.storage(templates.flat_map(storage_classes))
    }

    pub fn claim(&self, claim: &Value) -> Option<Breach> {
        self.storage(or_nameless(storage_classes(claim)))
    }

    fn storage<'v>(&self, classes: impl Iterator<Item = &'v str>) -> Option<Breach> {
        outside("allow.storageClasses", "It has the storage class", &self.allow.storage_classes, classes, str::eq)
    }

    pub fn ingress(&self, ingress: &Value) -> Vec<Breach> {
        let spec = &ingress["spec"];
        let classes = [&spec["ingressClassName"], &ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"]];
        let classes = or_nameless(classes.into_iter().filter_map(Value::as_str));
        // A rule with no host, and a default backend, answer for every host.
        let hosts = (items(&spec["rules"]).map(|rule| text(&rule["host"])))
            .chain(items(&spec["tls"]).flat_map(|tls| items(&tls["hosts"])).map(text))
            .chain(spec["defaultBackend"].is_object().then_some(""));
        let breaches = [
            outside("allow.ingressClasses", "It has the ingress class", &self.allow.ingress_classes, classes, str::eq),
            outside("allow.hosts", "It answers for the host", &self.allow.hosts, hosts, covers_host),
        ];
        breaches.into_iter().flatten().collect()
    }

    pub fn service(&self, service: &Value) -> Option<Breach> {
        let spec = &service["spec"];
        let addresses = items(&spec["externalIPs"])
            .chain([&spec["loadBalancerIP"]])
            .map(text)
            .filter(|address| !address.is_empty());
        let covers = |entry: &str, address: &str| {
            // An IPv6 address that ends in an IPv4 one is a second spelling, which the policy refuses.
            let plain = address.parse::<IpAddr>().ok().filter(|parsed| parsed.is_ipv4() || !address.contains('.'));
            network(entry).zip(plain).is_some_and(|(range, address)| range.contains(&address))
        };
        outside("allow.externalIPs", "It has the address", &self.allow.external_ips, addresses, covers)
    }
}

/// The first of an object's values that no entry of the list covers.
fn outside<'v>(
    rule: &'static str,
    it_has: &str,
    list: &Option<Vec<String>>,
    mut values: impl Iterator<Item = &'v str>,
    covers: impl Fn(&str, &str) -> bool,
) -> Option<Breach> {
    let list = list.as_ref()?;
    let value = values.find(|value| !list.iter().any(|entry| covers(entry, value)))?;
    let value = if value.is_empty() { "that is left open, which could be any".into() } else { quoted(value) };
    let allowed = if list.is_empty() { "none is allowed".into() } else { format!("the list has {}", list.join(", ")) };
    Some((rule, format!("{it_has} {value}, and {allowed}. Change it, or the list.")))
}

fn is_built_in(toleration: &Value, is_daemon: bool) -> bool {
    let Some(taint) = text(&toleration["key"]).strip_prefix("node.kubernetes.io/") else { return false };
    match text(&toleration["effect"]) {
        "NoExecute" => GRACE_TAINTS.contains(&taint) && (is_daemon || toleration["tolerationSeconds"].is_number()),
        "NoSchedule" => DAEMON_TAINTS.contains(&taint) && is_daemon,
        _ => false,
    }
}

/// The annotation is the older spelling, and still wins.
pub fn storage_classes(claim: &Value) -> impl Iterator<Item = &str> {
    [&claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"], &claim["spec"]["storageClassName"]]
        .into_iter()
        .filter_map(Value::as_str)
}

fn or_nameless<'v>(names: impl Iterator<Item = &'v str>) -> impl Iterator<Item = &'v str> {
    let names: Vec<_> = names.collect();
    if names.is_empty() { vec![""] } else { names }.into_iter()
}
