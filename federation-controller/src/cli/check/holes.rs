//! What a `Cluster`'s policy leaves open.

use anyhow::Result;

use super::findings::{Findings, Subject};
use super::probes::Abilities;
use super::survey::{Survey, policies};
use crate::api::{ClusterViewStatus, ResourceName, VERSION};
use crate::cli::rights::foreign_rights;
use crate::cli::site::{Site, Unserved, unless};
use crate::plan::address::Kind;
use crate::plan::finding::some_of;
use crate::plan::observed::Federation;
use crate::plan::rules::policy::Policy;

pub fn check(
    survey: &Survey,
    abilities: &Abilities,
    cluster: &Federation,
    findings: &mut Findings,
) {
    let name = &cluster.meta.name;
    let subject = Subject::cluster(&cluster.meta.name);
    let system = Policy::new(name, &cluster.spec, None);
    let mut add = |rule, is_open: bool, message: &str| {
        if is_open {
            findings.add(rule, &subject, message);
        }
    };
    let any = |test: &dyn Fn(Policy<'_>) -> bool| policies(cluster).any(test);
    add(
        "policiesMissing",
        !abilities.has_policies,
        &format!(
            "The chart's admission policies are missing, or are older than {VERSION}. Install or upgrade the chart."
        ),
    );
    add(
        "notFilledIn",
        !abilities.fills_selector
            && any(&|policy| {
                policy
                    .written_allow()
                    .nodes
                    .is_some_and(|nodes| !nodes.is_empty())
            }),
        "Nothing is seen to fill in allow.nodes, so every pod has to carry the selector. Turn on MutatingAdmissionPolicies and upgrade the chart, \
         or turn on the admission plugin PodNodeSelector, which shows here once the policy is applied.",
    );
    add(
        "notFilledIn",
        !abilities.fills_class && any(&|policy| policy.default_priority_class().is_some()),
        "Nothing fills in defaultPriorityClass, so every pod has to name it. Turn on MutatingAdmissionPolicies, and upgrade the chart.",
    );

    // A device that no quota limits is refused.
    let budget = system.budget().unwrap_or_default();
    let system_quota = system.system_quota().unwrap_or_default();
    let unbounded: Vec<_> = budget
        .keys()
        .filter(|name| !system_quota.contains_key(*name) && !ResourceName::of(name).is_device())
        .collect();
    let message = format!(
        "The budget does not cover namespace {name}, where {} has no limit. Add that to systemQuota.",
        some_of(&unbounded)
    );
    add("systemNamespace", !unbounded.is_empty(), &message);

    let is_tenants = |namespace: &str| survey.inventory.belongs_to(namespace, name);
    for right in foreign_rights(&survey.inventory.cluster_bindings, is_tenants) {
        let binding = Subject {
            kind: "ClusterRoleBinding".into(),
            namespace: String::new(),
            name: right.binding.clone(),
        };
        findings.add(
            "clusterWideRights",
            &binding,
            format!("{right}, and the federation can act as that account. Delete the binding unless you mean that."),
        );
    }
    let unnamed = survey.priorities.unnamed;
    if let Some(most) = system
        .written_allow()
        .max_priority
        .filter(|&most| most >= unnamed)
    {
        findings.notes.insert(format!(
            "Your own pods preempt those of {name} only if their priority is above {most}. A pod with no class has {unnamed}."
        ));
    }
}

/// Only the controller knows its flags. It says the same in each federation's view.
pub async fn check_server(site: &Site, survey: &Survey, findings: &mut Findings) -> Result<()> {
    let views = unless::<Unserved, _>(site.list(Kind::ClusterView, "", "").await)?;
    let mut views = views.iter().flatten();
    if let Some(warning) = views.find_map(|view| view.status::<ClusterViewStatus>().server_warning)
    {
        for name in &survey.checked {
            findings.add("apiServerUrl", &Subject::cluster(name), &warning);
        }
    }
    Ok(())
}
