//! A group's NetworkPolicies: one that isolates all its pods, and one for each selector of the Services that publish ports.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
    NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::object::Desired;
use crate::api::names::{LIMITS, PUBLISHED_PREFIX, is_dns_label, label};
use crate::object::checksum;
use crate::plan::address::Kind;
use crate::plan::finding::some_of;
use crate::plan::observed::{CachedObjects, LONGEST_SELECTOR, MOST_PORTS, Port, Target};
use crate::plan::owner::Owner;
use crate::plan::rules::allow::network;
use crate::plan::rules::policy::{Isolation, Policy};

/// The most policies of published ports in one namespace.
pub const MOST_SELECTORS: usize = 64;

pub fn network_policy(owner: &Owner, policy: Policy<'_>) -> Desired {
    let own_pods = NetworkPolicyPeer {
        pod_selector: Some(LabelSelector::default()),
        ..Default::default()
    };
    let named = [&owner.federation]
        .into_iter()
        .chain(policy.allow_from())
        .filter_map(|entry| peer(entry));
    let mut peers: Vec<_> = [own_pods].into_iter().chain(named).collect();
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
    }
    let rule = NetworkPolicyIngressRule {
        from: Some(peers),
        ports: None,
    };
    admitting(owner, LIMITS, LabelSelector::default(), rule)
}

/// A policy is named after its selector, so that no change to another Service disturbs it.
pub fn published_policies(
    owner: &Owner,
    policy: Policy<'_>,
    services: &CachedObjects,
) -> Vec<Desired> {
    let mut policies = Vec::new();
    for (selector, ports) in Openings::of(policy, services).by_selector {
        let name = format!(
            "{PUBLISHED_PREFIX}{}",
            checksum(&json!(selector).to_string())
        );
        let pods = LabelSelector {
            match_labels: Some(selector.clone()),
            ..Default::default()
        };
        // Many CNIs match pods with an ipBlock too, so there is no way to say "from outside the cluster".
        let rule = NetworkPolicyIngressRule {
            from: None,
            ports: Some(ports.into_iter().map(policy_port).collect()),
        };
        policies.push(admitting(owner, &name, pods, rule));
    }
    policies
}

pub fn warning(policy: Policy<'_>, services: &CachedObjects) -> Option<String> {
    let left_out = Openings::of(policy, services).left_out;
    (!left_out.is_empty()).then(|| {
        format!(
            "Ports of these Services stay closed: {}. Ports are opened for {MOST_SELECTORS} different selectors, each of up to \
             {LONGEST_SELECTOR} characters and with up to {MOST_PORTS} ports. Publish fewer, or ask the site for isolateNetwork: false.",
            some_of(&left_out)
        )
    })
}

/// The published ports that are opened, and the Services that have others.
#[derive(Default)]
struct Openings<'a> {
    by_selector: BTreeMap<&'a BTreeMap<String, String>, BTreeSet<&'a Port>>,
    left_out: Vec<&'a str>,
}

impl<'a> Openings<'a> {
    fn of(policy: Policy<'_>, services: &'a CachedObjects) -> Self {
        let mut openings = Self::default();
        if policy.isolation() != Isolation::FromTenants {
            return openings;
        }
        let mut services: Vec<_> = services
            .iter()
            .filter_map(|(name, service)| Some((name, service.published()?)))
            .collect();
        // The oldest go first, so that a new Service does not close a port that is in use.
        services.sort_by_key(|(_, service)| service.created);
        for (name, service) in services {
            let by_selector = &mut openings.by_selector;
            let selector = service.selector.as_ref().filter(|selector| {
                by_selector.len() < MOST_SELECTORS || by_selector.contains_key(selector)
            });
            let Some(selector) = selector else {
                openings.left_out.push(name);
                continue;
            };
            let open = by_selector.entry(selector).or_default();
            for port in &service.ports {
                if open.len() == MOST_PORTS && !open.contains(port) {
                    openings.left_out.push(name);
                    break;
                }
                open.insert(port);
            }
        }
        openings
    }
}

fn admitting(
    owner: &Owner,
    name: &str,
    pods: LabelSelector,
    rule: NetworkPolicyIngressRule,
) -> Desired {
    let spec = NetworkPolicySpec {
        pod_selector: Some(pods),
        policy_types: Some(vec!["Ingress".into()]),
        ingress: Some(vec![rule]),
        egress: None,
    };
    let policy = NetworkPolicy {
        spec: Some(spec),
        ..Default::default()
    };
    Desired::new(owner, owner.child(Kind::NetworkPolicy, name), policy)
}

/// `None` for an entry of `allowFrom` that is neither a namespace's name nor a range.
fn peer(entry: &str) -> Option<NetworkPolicyPeer> {
    if is_dns_label(entry) {
        let name = [("kubernetes.io/metadata.name".into(), entry.into())];
        return Some(pods_of(LabelSelector {
            match_labels: Some(name.into()),
            ..Default::default()
        }));
    }
    let block = IPBlock {
        cidr: network(entry)?.trunc().to_string(),
        except: None,
    };
    Some(NetworkPolicyPeer {
        ip_block: Some(block),
        ..Default::default()
    })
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
