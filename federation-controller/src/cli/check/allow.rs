//! What `allow` refuses of an object that is new. A test checks that the API server agrees.

use std::net::IpAddr;

use serde_json::Value;

use super::probes::Abilities;
use super::survey::Survey;
use crate::api::{Allow, Amount};
use crate::plan::finding::quoted;
use crate::plan::observed::{containers, items, pod_requests, text};
use crate::plan::rules::allow::{ANY, covers_host, covers_image, device_name, network};

/// Admission lets every pod stay for a while on a node with these.
const GRACE_TAINTS: [&str; 2] = ["not-ready", "unreachable"];
const DAEMON_TAINTS: [&str; 4] = ["disk-pressure", "pid-pressure", "unschedulable", "network-unavailable"];
/// A volume's name, and the types that every namespace may have.
const VOLUME_FIELDS: &str =
    "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret";

pub struct Breach {
    pub rule: &'static str,
    /// The cause and the remedy.
    pub message: String,
    /// What the rule's setting lacks to allow the object.
    pub lacking: Vec<String>,
}

impl Breach {
    pub fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self { rule, message: message.into(), lacking: Vec::new() }
    }
}

/// A pod, or a workload's template.
pub struct PodSpec<'a> {
    pub spec: &'a Value,
    /// Whether `nodeName` is its author's choice, and not the scheduler's.
    pub names_its_node: bool,
    pub is_daemon: bool,
    pub is_template: bool,
}

pub struct Rules<'a> {
    pub allow: Allow,
    pub default_class: Option<&'a str>,
    pub survey: &'a Survey,
    pub abilities: &'a Abilities,
}

impl Rules<'_> {
    pub fn pod(&self, pod: &PodSpec<'_>) -> Vec<Breach> {
        let (spec, allow) = (pod.spec, &self.allow);
        let volumes = || items(&spec["volumes"]);
        let images = containers(spec)
            .map(|container| &container["image"])
            .chain(volumes().map(|volume| &volume["image"]["reference"]));
        let images = images.filter_map(Value::as_str);
        let requests = pod_requests(spec);
        let devices = || {
            let asked = requests.iter().filter(|(name, amount)| name.contains('/') && **amount > Amount::ZERO);
            asked.map(|(name, _)| name.as_str())
        };
        let taints = items(&spec["tolerations"])
            .filter(|toleration| !is_built_in(toleration, pod.is_daemon))
            .map(|toleration| text(&toleration["key"]))
            .filter(|key| devices().all(|device| domain(device) != domain(key)));
        let fields = volumes().filter_map(Value::as_object).flat_map(|volume| volume.keys().map(String::as_str));
        let volume_types = fields.filter(|field| !VOLUME_FIELDS.split(' ').any(|known| known == *field));
        let runtime_class = spec["runtimeClassName"].as_str().into_iter();
        let breaches = [
            self.nodes(pod),
            self.devices(devices()),
            outside("allow.tolerations", "It tolerates the taint", &allow.tolerations, taints, str::eq),
            self.priority(spec),
            outside("allow.registries", "It has the image", &allow.registries, images, covers_image),
            outside("allow.volumeTypes", "It has a volume of the type", &allow.volume_types, volume_types, str::eq),
            outside("allow.runtimeClasses", "It has the RuntimeClass", &allow.runtime_classes, runtime_class, str::eq),
        ];
        let claims =
            volumes().map(|volume| &volume["ephemeral"]["volumeClaimTemplate"]).filter(|claim| claim.is_object());
        breaches.into_iter().flatten().chain(self.claim_templates(claims)).collect()
    }

    fn devices<'v>(&self, names: impl Iterator<Item = &'v str>) -> Option<Breach> {
        outside("allow.devices", "It asks for the device", &self.allow.devices, names, str::eq)
    }

    fn nodes(&self, pod: &PodSpec<'_>) -> Option<Breach> {
        let nodes = self.allow.nodes.as_ref().filter(|nodes| !nodes.is_empty());
        if pod.names_its_node && (nodes.is_some() || self.allow.tolerations.is_some()) {
            let rule = if nodes.is_some() { "allow.nodes" } else { "allow.tolerations" };
            let message = "It names its own node. Remove nodeName, and let the scheduler place it.";
            return Some(Breach { lacking: vec![ANY.into()], ..Breach::new(rule, message) });
        }
        let (nodes, selector) = (nodes?, &pod.spec["nodeSelector"]);
        let wanted = nodes.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ");
        // A DaemonSet's nodes are picked before its pods are filled in.
        let is_filled = self.abilities.fills_selector && !(pod.is_daemon && pod.is_template);
        let is_kept =
            |(key, value): (&String, &String)| selector[key] == *value || (selector[key].is_null() && is_filled);
        if !nodes.iter().all(is_kept) {
            return Some(Breach::new(
                "allow.nodes",
                format!("Its nodeSelector does not have {wanted}. Put that in it."),
            ));
        }
        let (labels, _) = self.survey.nodes.get(pod.spec["nodeName"].as_str()?)?;
        let is_lent = nodes.iter().all(|(key, value)| labels.get(key) == Some(value));
        (!is_lent).then(|| {
            Breach::new(
                "allow.nodes",
                format!("It runs on a node without {wanted}, and stays there until you delete it."),
            )
        })
    }

    fn priority(&self, spec: &Value) -> Option<Breach> {
        let (most, priorities) = (i64::from(self.allow.max_priority?), &self.survey.priorities);
        let filled = self.default_class.filter(|_| self.abilities.fills_class);
        let priority = match spec["priorityClassName"].as_str().filter(|class| !class.is_empty()).or(filled) {
            Some(class) => priorities.classes.get(class).map(|&value| value.into()).or(spec["priority"].as_i64())?,
            None => priorities.unnamed.into(),
        };
        let remedy = self.default_class.map_or_else(|| "a lower class".into(), |class| format!("the class {class}"));
        (priority > most).then(|| Breach {
            rule: "allow.maxPriority",
            message: format!("Its priority is {priority}, and the most allowed is {most}. Give it {remedy}."),
            lacking: vec![priority.to_string()],
        })
    }

    /// A template that names no class gets the cluster's default.
    pub fn claim_templates<'v>(&'v self, templates: impl Iterator<Item = &'v Value>) -> Vec<Breach> {
        let default = self.survey.default_storage_class.as_deref();
        templates.flat_map(|template| self.claim_or(template, default)).collect()
    }

    pub fn claim(&self, claim: &Value) -> Vec<Breach> {
        self.claim_or(claim, Some(""))
    }

    fn claim_or(&self, claim: &Value, unnamed: Option<&str>) -> Vec<Breach> {
        let Allow { storage_classes: classes, volume_attributes_classes: attributes, .. } = &self.allow;
        let own_attributes = claim["spec"]["volumeAttributesClassName"].as_str().filter(|class| !class.is_empty());
        let breaches = [
            outside(
                "allow.storageClasses",
                "It has the storage class",
                classes,
                or(storage_classes(claim), unnamed),
                str::eq,
            ),
            outside(
                "allow.volumeAttributesClasses",
                "It has the VolumeAttributesClass",
                attributes,
                own_attributes.into_iter(),
                str::eq,
            ),
        ];
        breaches.into_iter().flatten().collect()
    }

    /// The spec of a ResourceClaim.
    pub fn resource_claim(&self, spec: &Value) -> Option<Breach> {
        let ways = items(&spec["devices"]["requests"])
            .flat_map(|request| items(&request["firstAvailable"]).chain([request, &request["exactly"]]));
        let names: Vec<_> = ways.filter_map(|way| way["deviceClassName"].as_str()).map(device_name).collect();
        self.devices(names.iter().map(String::as_str))
    }

    pub fn ingress(&self, ingress: &Value) -> Vec<Breach> {
        let spec = &ingress["spec"];
        let classes = [&spec["ingressClassName"], &ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"]];
        let classes = or(classes.into_iter().filter_map(Value::as_str), Some(""));
        // A rule with no host, and a default backend, answer for every host.
        let hosts = (items(&spec["rules"]).map(|rule| text(&rule["host"])))
            .chain(items(&spec["tls"]).flat_map(|tls| items(&tls["hosts"])).map(text))
            .chain(spec["defaultBackend"].is_object().then_some(""));
        let breaches = [
            outside("allow.ingressClasses", "It has the ingress class", &self.allow.ingress_classes, classes, str::eq),
            self.hosts(hosts),
        ];
        breaches.into_iter().flatten().collect()
    }

    /// A route of Gateway API that names no host takes all of its listener's.
    pub fn route(&self, route: &Value) -> Option<Breach> {
        self.hosts(or(items(&route["spec"]["hostnames"]).map(text), Some("")))
    }

    pub fn listeners(&self, gateway: &Value) -> Option<Breach> {
        let listeners = items(&gateway["spec"]["listeners"]);
        let with_hosts = listeners.filter(|listener| !["TCP", "UDP"].contains(&text(&listener["protocol"])));
        self.hosts(with_hosts.map(|listener| text(&listener["hostname"])))
    }

    fn hosts<'v>(&self, hosts: impl Iterator<Item = &'v str>) -> Option<Breach> {
        outside("allow.hosts", "It answers for the host", &self.allow.hosts, hosts, covers_host)
    }

    pub fn service(&self, service: &Value) -> Option<Breach> {
        let spec = &service["spec"];
        let addresses = items(&spec["externalIPs"])
            .chain([&spec["loadBalancerIP"]])
            .map(text)
            .filter(|address| !address.is_empty());
        let covers = |entry: &str, address: &str| {
            network(entry).zip(plain_address(address)).is_some_and(|(range, address)| range.contains(&address))
        };
        outside("allow.externalIPs", "It has the address", &self.allow.external_ips, addresses, covers)
    }
}

/// An IPv6 address that ends in an IPv4 one is a second spelling, which no list but "*" allows.
pub fn plain_address(address: &str) -> Option<IpAddr> {
    address.parse::<IpAddr>().ok().filter(|parsed| parsed.is_ipv4() || !address.contains('.'))
}

/// The values of an object that no entry of the list covers. An empty one is left open, and so could be any.
fn outside<'v>(
    rule: &'static str,
    it_has: &str,
    list: &Option<Vec<String>>,
    values: impl Iterator<Item = &'v str>,
    covers: impl Fn(&str, &str) -> bool,
) -> Option<Breach> {
    let list = list.as_ref()?;
    let refused: Vec<_> = values.filter(|value| !list.iter().any(|entry| covers(entry, value))).collect();
    let first =
        if refused.first()?.is_empty() { "that is left open, which could be any".into() } else { quoted(refused[0]) };
    let allowed = if list.is_empty() { "none is allowed".into() } else { format!("the list has {}", list.join(", ")) };
    Some(Breach {
        rule,
        message: format!("{it_has} {first}, and {allowed}. Change it, or the list."),
        lacking: refused.into_iter().map(|value| if value.is_empty() { ANY } else { value }.into()).collect(),
    })
}

fn domain(name: &str) -> Option<&str> {
    name.split_once('/').map(|(domain, _)| domain)
}

fn is_built_in(toleration: &Value, is_daemon: bool) -> bool {
    let Some(taint) = text(&toleration["key"]).strip_prefix("node.kubernetes.io/") else { return false };
    match text(&toleration["effect"]) {
        "NoExecute" => GRACE_TAINTS.contains(&taint) && (is_daemon || toleration["tolerationSeconds"].is_number()),
        "NoSchedule" => taint == "memory-pressure" || (DAEMON_TAINTS.contains(&taint) && is_daemon),
        _ => false,
    }
}

/// The annotation is the older spelling, and still wins.
pub fn storage_classes(claim: &Value) -> impl Iterator<Item = &str> {
    [&claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"], &claim["spec"]["storageClassName"]]
        .into_iter()
        .filter_map(Value::as_str)
}

fn or<'v>(names: impl Iterator<Item = &'v str>, otherwise: Option<&'v str>) -> impl Iterator<Item = &'v str> {
    let mut names = names.peekable();
    let otherwise = otherwise.filter(|_| names.peek().is_none());
    names.chain(otherwise)
}
