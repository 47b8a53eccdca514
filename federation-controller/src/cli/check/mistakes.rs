//! What a `Cluster`'s policy says and is unlikely to mean.

use std::collections::BTreeSet;

use super::findings::{Findings, Subject};
use super::spare;
use super::survey::{Survey, policies};
use crate::api::names::is_dns_label;
use crate::api::{Amount, ResourceName, Resources};
use crate::lending::Budget;
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::Federation;
use crate::plan::owner::Owner;
use crate::plan::rules::allow::{ANY, device_name};
use crate::plan::rules::policy::Policy;

pub fn check(survey: &Survey, cluster: &Federation, findings: &mut Findings) {
    let name = &cluster.meta.name;
    let subject = Subject::cluster(&cluster.meta.name);
    let mut add = |rule, message: String| findings.add(rule, &subject, message);
    if let Err(invalid) = Policy::new(name, &cluster.spec, None).review() {
        add("invalid", invalid.message);
    }
    check_resources(survey, cluster, &mut add);
    for policy in policies(cluster) {
        check_names(survey, policy, &mut add);
        spare::useless(survey, policy)
            .into_iter()
            .for_each(|message| add("unusableSpare", message));
    }
    let allowed: Vec<_> = policies(cluster)
        .flat_map(|policy| policy.written_allow().devices)
        .flatten()
        .map(|entry| device_name(&entry))
        .collect();
    let allowed = allowed
        .iter()
        .filter_map(|name| ResourceName::of(name).device_class())
        .filter(|class| *class != ANY);
    for class in cluster.device_classes().map(String::as_str).chain(allowed) {
        if survey
            .device_classes
            .iter()
            .all(|known| known.name != class)
        {
            add("unknownClass", no_such("DeviceClass", class));
        }
    }
    let exists = |group: &str| {
        let owner = Owner::group(name, group);
        group == name
            || survey.inventory.groups.contains_key(&owner)
            || survey
                .inventory
                .namespaces
                .get(group)
                .is_some_and(|namespace| namespace.owner.as_ref() == Some(&owner))
    };
    for (group, _) in cluster
        .spec
        .groups
        .iter()
        .flatten()
        .filter(|(group, _)| !exists(group))
    {
        add(
            "unknownGroup",
            format!(
                "There is a policy for {}, and no such group. Correct the name, unless the group is yet to come.",
                quoted(group)
            ),
        );
    }
}

pub fn lent_nodes<'a>(survey: &'a Survey, cluster: &Federation) -> BTreeSet<&'a str> {
    let selectors: BTreeSet<_> = policies(cluster)
        .map(|policy| policy.written_allow().nodes.unwrap_or_default())
        .collect();
    selectors
        .iter()
        .flat_map(|selector| survey.nodes_with(selector))
        .collect()
}

fn budget(cluster: &Federation) -> Resources {
    Policy::new(&cluster.meta.name, &cluster.spec, None)
        .budget()
        .unwrap_or_default()
}

fn check_resources(
    survey: &Survey,
    cluster: &Federation,
    add: &mut impl FnMut(&'static str, String),
) {
    let nodes = lent_nodes(survey, cluster);
    let own_budget = budget(cluster);
    let mut capacity = Resources::default();
    nodes
        .iter()
        .for_each(|&node| capacity.add(&survey.nodes[node].1));
    // What nodes have, under the name that a quota gives it.
    let on_nodes = |key: &str| {
        let name = ResourceName::of(key);
        (name.is_of_nodes() && survey.backer_of(name.bare()).is_none())
            .then(|| capacity.amount(name.bare()))
    };
    let mut named = own_budget.clone();
    policies(cluster).for_each(|policy| {
        named.raise_to(&policy.quota(&Default::default(), true).unwrap_or_default())
    });
    for (key, _) in named.iter().filter(|(_, amount)| **amount > Amount::ZERO) {
        if on_nodes(key) == Some(Amount::ZERO) {
            add(
                "unknownResource",
                format!(
                    "No allowed node has {}. Check its spelling, and allow.nodes.",
                    ResourceName::of(key).bare()
                ),
            );
        }
        let class = ResourceName::of(key).storage_class();
        if let Some(class) = class.filter(|class| !survey.storage_classes.contains(*class)) {
            add("unknownClass", no_such("StorageClass", class));
        }
    }

    // Federations that are kept to these nodes, or to some of them, draw on the same hardware.
    let sharing: Vec<_> = survey
        .inventory
        .clusters
        .values()
        .filter(|other| lent_nodes(survey, other).is_subset(&nodes))
        .collect();
    let mut granted = Resources::default();
    let groups = survey
        .tenants()
        .filter(|(_, owner, _)| owner.federation == cluster.meta.name && owner.group.is_some());
    for (namespace, ..) in groups {
        granted.add(&survey.inventory.record(namespace).quota);
    }
    for (key, &own) in own_budget.iter() {
        let lenders: Vec<_> = sharing
            .iter()
            .filter(|other| budget(other).amount(key) > Amount::ZERO)
            .collect();
        let lent = lenders
            .iter()
            .fold(Amount::ZERO, |sum, other| sum + budget(other).amount(key));
        let show = |amount| Resources::show(key, amount);
        if let Some(has) =
            on_nodes(key).filter(|&has| own > Amount::ZERO && has > Amount::ZERO && lent > has)
        {
            let names: Vec<_> = lenders.iter().map(|other| &other.meta.name).collect();
            add(
                "overcommitted",
                format!(
                    "The budgets of {} come to {} of {key}, and the allowed nodes have {}. Lower them, or lend more nodes.",
                    some_of(&names),
                    show(lent),
                    show(has)
                ),
            );
        }
        if granted.amount(key) > own {
            add(
                "budget",
                format!(
                    "Its groups have been granted {} of {key}, over the budget of {}. {}",
                    show(granted.amount(key)),
                    show(own),
                    outcome_of_excess(cluster, key)
                ),
            );
        }
    }
}

/// What the controller does about grants that are above the budget.
fn outcome_of_excess(cluster: &Federation, resource: &str) -> &'static str {
    let budget = Budget::of_cluster(cluster);
    if budget.evicts(resource) {
        "Their grants are cut at once, and reclaim --dry-run shows which pods would go."
    } else if budget.cuts {
        "Their grants are cut at once, and what they use already stays."
    } else {
        "They keep that, and get no more, until you cut their quotas."
    }
}

fn check_names(survey: &Survey, policy: Policy<'_>, add: &mut impl FnMut(&'static str, String)) {
    let allow = policy.written_allow();
    if let Some(selector) = allow
        .nodes
        .as_ref()
        .filter(|selector| survey.nodes_with(selector).next().is_none())
    {
        let pairs: Vec<_> = selector
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        add(
            "noSuchNode",
            format!(
                "No node has {}, so no pod can run. Label the nodes that you lend, or correct allow.nodes.",
                pairs.join(", ")
            ),
        );
    }
    for (kind, listed, known) in [
        (
            "StorageClass",
            &allow.storage_classes,
            &survey.storage_classes,
        ),
        (
            "IngressClass",
            &allow.ingress_classes,
            &survey.ingress_classes,
        ),
    ] {
        listed
            .iter()
            .flatten()
            // Such as "*", or a class that only an Ingress's annotation names.
            .filter(|class| class.split('.').all(is_dns_label) && !known.contains(*class))
            .for_each(|class| add("unknownClass", no_such(kind, class)));
    }
    let Some(class) = policy.default_priority_class() else {
        return;
    };
    match (survey.priorities.classes.get(class), allow.max_priority) {
        (None, _) => add("unknownClass", no_such("PriorityClass", class)),
        (Some(&value), Some(most)) if value > most => {
            add(
                "invalid",
                format!(
                    "The defaultPriorityClass {class} has the priority {value}, above the maxPriority of {most}, so its pods are refused. Change one of them."
                ),
            );
        }
        _ => {}
    }
}

fn no_such(kind: &str, name: &str) -> String {
    format!("There is no {kind} {name}. Create it, or correct the name.")
}
