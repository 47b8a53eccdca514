//! A group's NetworkPolicy.

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
    NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::object::Desired;
use crate::api::names::{LIMITS, label};
use crate::plan::address::Kind;
use crate::plan::observed::{CachedObjects, MOST_PORTS, Port, Target};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::{Isolation, Policy};

pub fn network_policy(owner: &Owner, policy: Policy<'_>, services: &CachedObjects) -> Desired {
    let own_pods = NetworkPolicyPeer {
        pod_selector: Some(LabelSelector::default()),
        ..Default::default()
    };
    let named = [&owner.federation]
        .into_iter()
        .chain(policy.allow_from())
        .map(|namespace| {
            let name = [("kubernetes.io/metadata.name".into(), namespace.clone())];
            pods_of(LabelSelector {
                match_labels: Some(name.into()),
                ..Default::default()
            })
        });
    let mut peers: Vec<_> = [own_pods].into_iter().chain(named).collect();
    let mut ports = Vec::new();
    if policy.isolation() == Isolation::FromTenants {
        let not_lent = LabelSelectorRequirement {
            key: label::CLUSTER.into(),
            operator: "DoesNotExist".into(),
            values: None,
        };
        peers.push(pods_of(LabelSelector {
            match_expressions: Some(vec![not_lent]),
            ..Default::default()
        }));
        ports.extend(
            published(services)
                .into_iter()
                .take(MOST_PORTS)
                .map(policy_port),
        );
    }
    // Many CNIs match pods with an ipBlock too, so there is no way to say "from outside the cluster".
    let to_all = (!ports.is_empty()).then_some(NetworkPolicyIngressRule {
        from: None,
        ports: Some(ports),
    });
    let spec = NetworkPolicySpec {
        pod_selector: Some(LabelSelector::default()),
        policy_types: Some(vec!["Ingress".into()]),
        ingress: Some(
            [NetworkPolicyIngressRule {
                from: Some(peers),
                ports: None,
            }]
            .into_iter()
            .chain(to_all)
            .collect(),
        ),
        egress: None,
    };
    let policy = NetworkPolicy {
        spec: Some(spec),
        ..Default::default()
    };
    Desired::new(owner, owner.child(Kind::NetworkPolicy, LIMITS), policy)
}

pub fn warning(policy: Policy<'_>, services: &CachedObjects) -> Option<String> {
    let is_cut =
        policy.isolation() == Isolation::FromTenants && published(services).len() > MOST_PORTS;
    is_cut.then(|| {
        format!("Its Services publish more than {MOST_PORTS} ports, and the highest are closed until the site sets isolateNetwork: false.")
    })
}

fn published(services: &CachedObjects) -> BTreeSet<&Port> {
    services
        .values()
        .flat_map(|service| service.ports())
        .collect()
}

fn pods_of(namespaces: LabelSelector) -> NetworkPolicyPeer {
    NetworkPolicyPeer {
        namespace_selector: Some(namespaces),
        ..Default::default()
    }
}

fn policy_port(port: &Port) -> NetworkPolicyPort {
    let target = match &port.target {
        Target::Number(number) => IntOrString::Int(*number),
        Target::Name(name) => IntOrString::String(name.clone()),
    };
    NetworkPolicyPort {
        protocol: Some(port.protocol.clone()),
        port: Some(target),
        end_port: None,
    }
}
