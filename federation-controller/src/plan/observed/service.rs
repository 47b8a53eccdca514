//! The ports that a Service publishes beyond the cluster.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::meta::Meta;
use crate::object::{Items, Object};

/// The most that one NetworkPolicy opens. One more is kept of a Service, to tell that there are too many.
pub const MOST_PORTS: usize = 1000;
/// In bytes of JSON. A tenant can write a selector of a megabyte.
pub const LONGEST_SELECTOR: usize = 4096;

/// What a Service opens to everyone, and on which pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    /// `None` if it is too long to keep. A part of it would select more pods.
    pub selector: Option<BTreeMap<String, String>>,
    pub ports: Vec<Port>,
    pub created: Timestamp,
}

impl Published {
    /// `None` for a Service that is reached only from within the cluster, or that selects no pods.
    pub fn of(service: &Object) -> Option<Self> {
        let spec: ServiceSpec = service.spec();
        let text = spec.selector?.get();
        let selector = Some(text)
            .filter(|text| text.len() <= LONGEST_SELECTOR)
            .and_then(|text| serde_json::from_str(text).ok());
        let ports = spec.published_ports();
        let selects_nothing = selector.as_ref().is_some_and(BTreeMap::is_empty);
        (!ports.is_empty() && !selects_nothing).then(|| Self {
            selector,
            ports,
            created: Meta::of(&service.metadata).created,
        })
    }
}

/// Whether a NetworkPolicy opens some ports to everyone. Up to release 0.7, the policy of all of a group's pods did.
pub fn opens_ports(policy: &Object) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec<'a> {
        #[serde(borrow)]
        ingress: Items<'a, Rule>,
    }
    #[derive(Deserialize)]
    struct Rule {
        from: Option<IgnoredAny>,
        ports: Option<IgnoredAny>,
    }
    let spec: Spec = policy.spec();
    let mut rules = spec.ingress.iter();
    rules.any(|rule| rule.from.is_none() && rule.ports.is_some())
}

/// A port of the pods behind a Service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    pub target: Target,
    pub protocol: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Number(i32),
    Name(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec<'a> {
    #[serde(rename = "type")]
    pub type_: String,
    #[serde(borrow)]
    pub selector: Option<&'a RawValue>,
    #[serde(borrow)]
    pub ports: Items<'a, ServicePort>,
    #[serde(borrow, rename = "externalIPs")]
    pub external_ips: Items<'a, String>,
    #[serde(rename = "loadBalancerIP")]
    pub load_balancer_ip: Option<String>,
}

impl ServiceSpec<'_> {
    /// Empty for a Service that is reached only from within the cluster.
    fn published_ports(&self) -> Vec<Port> {
        if !["NodePort", "LoadBalancer"].contains(&self.type_.as_str())
            && self.external_ips.is_empty()
        {
            return Vec::new();
        }
        let ports = self.ports.iter().map(|port| Port {
            protocol: port.protocol.unwrap_or_else(|| "TCP".into()),
            target: match port.target_port.unwrap_or(IntOrString::Int(port.port)) {
                IntOrString::Int(number) => Target::Number(number),
                IntOrString::String(name) => Target::Name(name),
            },
        });
        ports
            .collect::<BTreeSet<_>>()
            .into_iter()
            .take(MOST_PORTS + 1)
            .collect()
    }
}
