//! What a `Cluster`'s policy leaves open.

use kube::ResourceExt;

use super::findings::{Findings, Subject};
use super::probes::Abilities;
use super::survey::{Survey, policies};
use crate::api::Resources;
use crate::cli::rights::foreign_rights;
use crate::plan::finding::some_of;
use crate::plan::observed::Federation;
use crate::plan::rules::policy::{Enforce, Policy};
use crate::plan::rules::resource_list::DEVICE_CLASS;

pub fn check(survey: &Survey, abilities: &Abilities, cluster: &Federation, findings: &mut Findings) {
    let (name, subject) = (&cluster.meta.name, Subject::cluster(&cluster.meta.name));
    let system = Policy::new(name, &cluster.spec, None);
    let mut add = |rule, is_open: bool, message: &str| {
        if is_open {
            findings.add(rule, &subject, message);
        }
    };
    let any = |test: &dyn Fn(Policy<'_>) -> bool| policies(cluster).any(test);
    let max_priority = system.allow().and_then(|allow| allow.max_priority);
    add(
        "noMaxPriority",
        max_priority.is_none(),
        "A tenant can name system-cluster-critical, and so evict your own pods. Set groupDefaults.allow.maxPriority; your pods preempt a tenant's only if theirs is above it.",
    );
    add(
        "noNamespacePrefix",
        cluster.spec.namespace_prefix.as_deref().is_none_or(str::is_empty),
        "The federation can take any free name, such as one that the API server exempts from pod security. Set namespacePrefix.",
    );
    add(
        "noPodSecurity",
        system.enforce() == Enforce::Nothing && !abilities.defaults_to_restricted,
        "No level is set, so unless the API server has a default, a tenant can run privileged pods and be root on a node. Set groupDefaults.podSecurity.",
    );
    add(
        "serverDefault",
        abilities.defaults_to_restricted && any(&|policy| policy.enforce() == Enforce::AtLeastBaseline),
        "The API server enforces restricted by default, and access: Edit lowers that to baseline. Set groupDefaults.podSecurity: restricted.",
    );
    add(
        "policiesMissing",
        !abilities.enforces_allow,
        "The chart's admission policies are missing, so nothing enforces allow. Install it with admissionPolicies.enabled, on Kubernetes 1.30 or later.",
    );
    add(
        "notFilledIn",
        !abilities.fills_selector
            && any(&|policy| policy.allow().and_then(|allow| allow.nodes).is_some_and(|nodes| !nodes.is_empty())),
        "Nothing is seen to fill in allow.nodes, so every pod has to carry the selector. Turn on MutatingAdmissionPolicies and upgrade the chart, \
         or turn on the admission plugin PodNodeSelector, which shows here once the policy is applied.",
    );
    add(
        "notFilledIn",
        !abilities.fills_class && any(&|policy| policy.default_priority_class().is_some()),
        "Nothing fills in defaultPriorityClass, so every pod has to name it. Turn on MutatingAdmissionPolicies, and upgrade the chart.",
    );

    let (budget, system_quota) = (system.budget().unwrap_or_default(), system.system_quota().unwrap_or_default());
    let unbounded: Vec<_> = budget.keys().filter(|resource| !system_quota.contains_key(*resource)).collect();
    let message = format!(
        "The budget does not cover namespace {name}, where {} has no limit. Add that to systemQuota.",
        some_of(&unbounded)
    );
    add("systemNamespace", !unbounded.is_empty(), &message);
    for key in open_device_classes(survey, &budget) {
        add(
            "deviceClass",
            true,
            &format!(
                "A pod can claim devices of a class without using the budget. Add {key} to the budget and to systemQuota."
            ),
        );
    }

    let is_tenants = |namespace: &str| {
        survey
            .namespaces
            .get(namespace)
            .and_then(|namespace| namespace.owner.as_ref())
            .is_some_and(|owner| owner.federation == *name)
    };
    for right in foreign_rights(&survey.cluster_bindings, is_tenants) {
        let binding =
            Subject { kind: "ClusterRoleBinding".into(), namespace: String::new(), name: right.binding.clone() };
        findings.add(
            "clusterWideRights",
            &binding,
            format!("{right}, and the federation can act as that account. Delete the binding unless you mean that."),
        );
    }
    if let Some(most) = max_priority.filter(|&most| i64::from(most) >= survey.priorities.unnamed) {
        findings.notes.insert(format!(
            "Your own pods preempt those of {name} only if their priority is above {most}. A pod with no class has {}.",
            survey.priorities.unnamed
        ));
    }
}

/// The quota keys that count every way to ask for a device, for the classes that a budgeted device may belong to.
fn open_device_classes(survey: &Survey, budget: &Resources) -> Vec<String> {
    let devices: Vec<_> =
        budget.keys().filter_map(|key| key.strip_prefix("requests.")).filter(|name| name.contains('/')).collect();
    let is_open = |class: &&kube::core::DynamicObject| {
        // A class that does not say which resource it stands for may still be the same hardware.
        let (stands_for, implicit) =
            (class.data["spec"]["extendedResourceName"].as_str(), format!("{DEVICE_CLASS}/{}", class.name_any()));
        devices.iter().any(|&device| stands_for.is_none_or(|name| name == device) || device == implicit)
    };
    let keys = survey
        .device_classes
        .iter()
        .filter(is_open)
        .map(|class| format!("{}.deviceclass.resource.k8s.io/devices", class.name_any()));
    keys.filter(|key| !budget.contains_key(key)).collect()
}
