//! The ports that a Service publishes beyond the cluster.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::object::Items;

/// The most that a namespace's NetworkPolicy opens. One more is kept of a Service, to tell that there are too many.
pub const MOST_PORTS: usize = 1000;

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
    pub selector: Option<IgnoredAny>,
    #[serde(borrow)]
    pub ports: Items<'a, ServicePort>,
    #[serde(borrow, rename = "externalIPs")]
    pub external_ips: Items<'a, String>,
    #[serde(rename = "loadBalancerIP")]
    pub load_balancer_ip: Option<String>,
}

impl ServiceSpec<'_> {
    /// Empty for a Service that is reached only from within the cluster.
    pub fn published_ports(&self) -> Vec<Port> {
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
