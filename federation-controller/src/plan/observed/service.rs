//! The ports that a Service publishes beyond the cluster.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ServiceSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::DynamicObject;
use serde::Deserialize;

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

/// Empty for a Service that is reached only from within the cluster.
pub fn published_ports(service: &DynamicObject) -> Vec<Port> {
    let spec = ServiceSpec::deserialize(&service.data["spec"]).unwrap_or_default();
    let is_published = matches!(spec.type_.as_deref(), Some("NodePort" | "LoadBalancer"))
        || spec.external_ips.is_some_and(|addresses| !addresses.is_empty());
    let ports = spec.ports.into_iter().flatten().filter(|_| is_published).map(|port| Port {
        protocol: port.protocol.unwrap_or_else(|| "TCP".into()),
        target: match port.target_port.unwrap_or(IntOrString::Int(port.port)) {
            IntOrString::Int(number) => Target::Number(number),
            IntOrString::String(name) => Target::Name(name),
        },
    });
    ports.collect::<BTreeSet<_>>().into_iter().take(MOST_PORTS + 1).collect()
}
