//! What `allow` refuses of an object that is new. A test checks that the API server agrees.

use std::collections::BTreeMap;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::Toleration;

use super::fields::{
    IngressTls, PodSpec, RoutingSpec, VolumeClaimSpec, device_annotation, storage_classes,
};
use super::probes::Abilities;
use super::survey::Survey;
use crate::api::{Allow, Amount, ResourceName, Resources};
use crate::object::{Object, abridged};
use crate::plan::finding::quoted;
use crate::plan::observed::{DeviceClaimSpec, PodResources, ServiceSpec, class_toleration};
use crate::plan::rules::allow::{ANY, covers_host, covers_image, device_name, network};

/// Admission lets every pod stay for a while on a node with these.
const GRACE_TAINTS: [&str; 2] = ["not-ready", "unreachable"];
const DAEMON_TAINTS: [&str; 4] = [
    "disk-pressure",
    "pid-pressure",
    "unschedulable",
    "network-unavailable",
];
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// Of one rule in one object.
const MOST_REFUSED: usize = 2000;

pub struct Breach {
    pub rule: &'static str,
    /// The cause and the remedy.
    pub message: String,
    /// What the rule's setting lacks to allow the object.
    pub lacking: Vec<String>,
    /// The remedy is to change the object, since the exception would open far more than the object needs.
    pub is_tenants_to_mend: bool,
}

impl Breach {
    pub fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self {
            rule,
            message: message.into(),
            lacking: Vec::new(),
            is_tenants_to_mend: false,
        }
    }

    fn for_tenant_to_mend(rule: &'static str, message: impl Into<String>) -> Self {
        Self {
            is_tenants_to_mend: true,
            ..Self::new(rule, message)
        }
    }
}

/// A pod, or a workload's template.
pub struct NewPod<'a> {
    pub object: &'a Object,
    /// Whether `nodeName` is its author's choice, and not the scheduler's.
    pub names_its_node: bool,
    pub is_daemon: bool,
    pub is_template: bool,
}

pub struct Rules<'a> {
    pub namespace: &'a str,
    pub allow: Allow,
    pub default_class: Option<&'a str>,
    pub survey: &'a Survey,
    pub abilities: &'a Abilities,
}

impl Rules<'_> {
    pub fn pod(&self, pod: &NewPod<'_>) -> Vec<Breach> {
        let spec = &pod.object.spec::<PodSpec>();
        let allow = &self.allow;
        let images = spec.images();
        let resources: PodResources = pod.object.spec();
        let requests = resources.requests(&Resources::default());
        let devices = || {
            let asked = requests.iter().filter(|(name, amount)| {
                ResourceName::of(name).is_device() && **amount > Amount::ZERO
            });
            asked.map(|(name, _)| name.clone())
        };
        let taints = spec
            .tolerations
            .iter()
            .filter(|toleration| !is_built_in(toleration, pod.is_daemon))
            .filter(|toleration| !self.is_of_runtime_class(toleration, spec))
            .map(|toleration| toleration.key.unwrap_or_default())
            .filter(|key| devices().all(|device| domain(&device) != domain(key)));
        let volume_types = spec.volume_types();
        let runtime_class = spec.runtime_class_name.clone().into_iter();
        let breaches = [
            self.nodes(pod, spec),
            self.devices(devices().map(|name| device_name(&name)))
                .filter(|_| !resources.is_spare()),
            self.device_bypass(pod, spec),
            self.tolerations(taints),
            self.affinity(spec),
            self.priority(spec),
            outside(
                "allow.registries",
                "It has the image",
                &allow.registries,
                images,
                covers_image,
            ),
            outside(
                "allow.volumeTypes",
                "It has a volume of the type",
                &allow.volume_types,
                volume_types,
                str::eq,
            ),
            outside(
                "allow.runtimeClasses",
                "It has the RuntimeClass",
                &allow.runtime_classes,
                runtime_class,
                str::eq,
            ),
        ];
        let claims = spec
            .volumes
            .iter()
            .filter_map(|volume| volume.ephemeral?.volume_claim_template);
        breaches
            .into_iter()
            .flatten()
            .chain(self.claim_templates(claims))
            .collect()
    }

    fn is_of_runtime_class(&self, toleration: &Toleration, spec: &PodSpec<'_>) -> bool {
        spec.runtime_class_name.as_ref().is_some_and(|class| {
            let added = class_toleration(class, toleration);
            self.survey.class_tolerations.contains(&added)
        })
    }

    fn devices(&self, names: impl Iterator<Item = String>) -> Option<Breach> {
        outside(
            "allow.devices",
            "It asks for the device",
            &self.allow.devices,
            names,
            str::eq,
        )
    }

    fn tolerations(&self, keys: impl Iterator<Item = String>) -> Option<Breach> {
        outside(
            "allow.tolerations",
            "It tolerates the taint",
            &self.allow.tolerations,
            keys,
            str::eq,
        )
    }

    fn device_bypass(&self, pod: &NewPod<'_>, spec: &PodSpec<'_>) -> Option<Breach> {
        self.allow.devices.as_ref()?;
        let bypass = match spec.device_variable() {
            Some(name) => format!("variable {name}"),
            None => format!("annotation {}", quoted(device_annotation(pod.object)?)),
        };
        let message = format!(
            "It has the {bypass}, which takes devices that no quota counts. Remove that, and ask for devices in resources.limits \
             or with a ResourceClaim."
        );
        Some(Breach::for_tenant_to_mend("allow.devices", message))
    }

    /// Whoever chooses a node past the scheduler is held neither to the lent nodes nor by taints.
    fn may_choose_nodes(&self) -> bool {
        self.allow.nodes.as_ref().is_none_or(BTreeMap::is_empty) && self.allow.tolerations.is_none()
    }

    fn nodes(&self, pod: &NewPod<'_>, spec: &PodSpec<'_>) -> Option<Breach> {
        let nodes = self.allow.nodes.as_ref().filter(|nodes| !nodes.is_empty());
        if pod.names_its_node && !self.may_choose_nodes() {
            let rule = if nodes.is_some() {
                "allow.nodes"
            } else {
                "allow.tolerations"
            };
            let message = "It names its own node. Remove nodeName, and let the scheduler place it.";
            return Some(Breach {
                lacking: vec![ANY.into()],
                ..Breach::new(rule, message)
            });
        }
        let nodes = nodes?;
        let selector = &spec.node_selector;
        let wanted = nodes
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(", ");
        // A DaemonSet's nodes are picked before its pods are filled in.
        let is_filled = self.abilities.fills_selector && !(pod.is_daemon && pod.is_template);
        let is_kept = |(key, value): (&String, &String)| {
            selector.get(key).map_or(is_filled, |own| own == value)
        };
        if !nodes.iter().all(is_kept) {
            return Some(Breach::new(
                "allow.nodes",
                format!("Its nodeSelector does not have {wanted}. Put that in it."),
            ));
        }
        let (labels, _) = self.survey.nodes.get(&spec.node_name)?;
        let is_lent = nodes
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value));
        (!is_lent).then(|| {
            Breach::new(
                "allow.nodes",
                format!("It runs on a node without {wanted}, and stays there until you delete it."),
            )
        })
    }

    fn affinity(&self, spec: &PodSpec<'_>) -> Option<Breach> {
        let is_allowed = self.allow.cross_namespace_affinity == Some(true);
        let message = "Its affinity or anti-affinity reaches pods of other namespaces. Remove namespaces and namespaceSelector from its \
            terms, or set that to true.";
        (!is_allowed && spec.has_affinity_past(self.namespace)).then(|| Breach {
            lacking: vec![true.to_string()],
            ..Breach::new("allow.crossNamespaceAffinity", message)
        })
    }

    fn priority(&self, spec: &PodSpec<'_>) -> Option<Breach> {
        let most = self.allow.max_priority?;
        let priorities = &self.survey.priorities;
        let filled = self.default_class.filter(|_| self.abilities.fills_class);
        let priority = match spec
            .priority_class_name
            .as_deref()
            .filter(|class| !class.is_empty())
            .or(filled)
        {
            Some(class) => priorities.classes.get(class).copied().or(spec.priority)?,
            None => priorities.unnamed,
        };
        let remedy = self.default_class.map_or_else(
            || "a lower class".into(),
            |class| format!("the class {class}"),
        );
        let message = format!(
            "Its priority is {priority}, and the most allowed is {most}. Give it {remedy}."
        );
        (priority > most).then(|| Breach {
            lacking: vec![priority.to_string()],
            ..Breach::new("allow.maxPriority", message)
        })
    }

    /// A template that names no class gets the cluster's default.
    pub fn claim_templates(&self, templates: impl Iterator<Item = Object>) -> Vec<Breach> {
        let default = self.survey.default_storage_class.as_deref();
        templates
            .flat_map(|template| {
                let breaches = self.claim_or(&template, default);
                breaches.into_iter().chain(self.volume_node(&template))
            })
            .collect()
    }

    /// Only a template is judged: on a stored claim this annotation is the scheduler's.
    fn volume_node(&self, template: &Object) -> Option<Breach> {
        template.annotation(SELECTED_NODE)?;
        let message = format!(
            "It chooses the node of a volume. Remove the annotation {SELECTED_NODE} from the claim's template."
        );
        (!self.may_choose_nodes()).then(|| Breach::for_tenant_to_mend("allow.nodes", message))
    }

    pub fn claim(&self, claim: &Object) -> Vec<Breach> {
        self.claim_or(claim, Some(""))
    }

    fn claim_or(&self, claim: &Object, unnamed: Option<&str>) -> Vec<Breach> {
        let Allow {
            storage_classes: classes,
            volume_attributes_classes: attributes,
            ..
        } = &self.allow;
        let own_attributes = claim
            .spec::<VolumeClaimSpec>()
            .volume_attributes_class_name
            .filter(|class| !class.is_empty());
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

    /// Or a template of one.
    pub fn resource_claim(&self, claim: &Object) -> Vec<Breach> {
        let spec: DeviceClaimSpec = claim.spec();
        let breaches = [
            self.devices(spec.classes().map(device_name)),
            self.tolerations(spec.tolerated_taints().map(Into::into)),
        ];
        breaches.into_iter().flatten().collect()
    }

    pub fn ingress(&self, ingress: &Object) -> Vec<Breach> {
        let spec = ingress.spec::<RoutingSpec>();
        let secured = ingress.spec::<IngressTls>();
        let annotated = ingress
            .annotation("kubernetes.io/ingress.class")
            .map(Into::into);
        let classes = or(
            spec.ingress_class_name.clone().into_iter().chain(annotated),
            Some(""),
        );
        // A rule with no host, and a default backend, answer for every host.
        let hosts = (spec.rules.iter().map(|rule| rule.host.unwrap_or_default()))
            .chain(secured.tls.iter().flat_map(|certificate| certificate.hosts))
            .chain(spec.default_backend.map(|_| String::new()));
        let breaches = [
            outside(
                "allow.ingressClasses",
                "It has the ingress class",
                &self.allow.ingress_classes,
                classes,
                str::eq,
            ),
            self.hosts(hosts),
        ];
        breaches.into_iter().flatten().collect()
    }

    /// A route of Gateway API that names no host takes all of its listener's. One on the group's own Services has no listener.
    pub fn route(&self, route: &Object) -> Option<Breach> {
        let spec: RoutingSpec = route.spec();
        let unnamed = (!spec.is_mesh_route(self.namespace)).then_some("");
        self.hosts(or(spec.hostnames.iter(), unnamed))
    }

    /// Or a ListenerSet.
    pub fn gateway(&self, gateway: &Object) -> Vec<Breach> {
        let spec: RoutingSpec = gateway.spec();
        let with_hosts = spec
            .listeners
            .iter()
            .filter(|listener| !["TCP", "UDP"].contains(&&*listener.protocol));
        let breaches = [
            self.hosts(with_hosts.map(|listener| listener.host.unwrap_or_default())),
            self.addresses(spec.addresses.iter().filter_map(|address| address.value)),
        ];
        breaches.into_iter().flatten().collect()
    }

    fn hosts(&self, hosts: impl Iterator<Item = String>) -> Option<Breach> {
        outside(
            "allow.hosts",
            "It answers for the host",
            &self.allow.hosts,
            hosts,
            covers_host,
        )
    }

    pub fn service(&self, service: &Object) -> Option<Breach> {
        let spec: ServiceSpec = service.spec();
        self.addresses(
            spec.external_ips
                .iter()
                .chain(spec.load_balancer_ip.clone()),
        )
    }

    fn addresses(&self, addresses: impl Iterator<Item = String>) -> Option<Breach> {
        let addresses = addresses.filter(|address| !address.is_empty());
        let covers = |entry: &str, address: &str| {
            network(entry)
                .zip(parse_address(address))
                .is_some_and(|(range, address)| range.contains(&address))
        };
        outside(
            "allow.externalIPs",
            "It has the address",
            &self.allow.external_ips,
            addresses,
            covers,
        )
    }
}

/// An IPv6 address that ends in an IPv4 one is a second spelling, which no list but "*" allows.
pub fn parse_address(address: &str) -> Option<IpAddr> {
    address
        .parse::<IpAddr>()
        .ok()
        .filter(|parsed| parsed.is_ipv4() || !address.contains('.'))
}

/// The values of an object that no entry of the list covers. An empty one is left open, and so could be any.
fn outside(
    rule: &'static str,
    it_has: &str,
    list: &Option<Vec<String>>,
    values: impl Iterator<Item = String>,
    covers: impl Fn(&str, &str) -> bool,
) -> Option<Breach> {
    let list = list.as_ref()?;
    let refused: Vec<_> = values
        .filter(|value| !list.iter().any(|entry| covers(entry, value)))
        .take(MOST_REFUSED)
        .collect();
    let first = if refused.first()?.is_empty() {
        "that is left open, which could be any".into()
    } else {
        quoted(&refused[0])
    };
    let allowed = if list.is_empty() {
        "none is allowed".into()
    } else {
        format!("the list has {}", list.join(", "))
    };
    let message = format!("{it_has} {first}, and {allowed}. Change it, or the list.");
    Some(Breach {
        lacking: refused
            .into_iter()
            .map(|value| {
                if value.is_empty() {
                    ANY.into()
                } else {
                    abridged(&value)
                }
            })
            .collect(),
        ..Breach::new(rule, message)
    })
}

fn domain(name: &str) -> Option<&str> {
    name.split_once('/').map(|(domain, _)| domain)
}

fn is_built_in(toleration: &Toleration, is_daemon: bool) -> bool {
    let Some(taint) = toleration
        .key
        .as_ref()
        .and_then(|key| key.strip_prefix("node.kubernetes.io/"))
    else {
        return false;
    };
    match toleration.effect.as_deref().unwrap_or_default() {
        "NoExecute" => {
            GRACE_TAINTS.contains(&taint) && (is_daemon || toleration.toleration_seconds.is_some())
        }
        "NoSchedule" => taint == "memory-pressure" || (DAEMON_TAINTS.contains(&taint) && is_daemon),
        _ => false,
    }
}

fn or(
    names: impl Iterator<Item = String>,
    otherwise: Option<&str>,
) -> impl Iterator<Item = String> {
    let mut names = names.peekable();
    let otherwise = otherwise.filter(|_| names.peek().is_none());
    names.chain(otherwise.map(Into::into))
}
