//! Plans the end of the old controller, and readies what it leaves for `helm install`.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Subject};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::steps::{Action, MigrationPlan, MigrationStep};
use super::survey::{NRP_CONTROLLER, Survey, is_helms};
use crate::api::names::{CONTROLLER, GROUP_CRD, annotation, label, role};
use crate::cli::site::resource;
use crate::controller::HELM_MANAGER;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::BindingFields;

const CRD_GROUP: &str = "apiextensions.k8s.io";

pub fn retire(survey: &Survey, plan: &mut MigrationPlan) {
    let home = &survey.controller_namespace;
    // A tenant can give any name to a Deployment of its own, so only these two places count.
    let is_old =
        |object: &&Object| !is_helms(object) && [home, "kube-system"].contains(&object.namespace());
    let deployments: Vec<_> = survey.deployments.iter().filter(is_old).collect();
    let runs_as = deployments.iter().filter_map(|deployment| {
        deployment
            .spec::<DeploymentSpec>()
            .template
            .spec?
            .service_account_name
    });
    let accounts: Vec<_> = runs_as
        .filter(|name| name != "default")
        .chain([CONTROLLER.into(), NRP_CONTROLLER.into()])
        .collect();

    // The rights go first: that stops the old controller at once, and its account's name is still known.
    let is_controller = |subject: &Subject| {
        subject.kind == "ServiceAccount"
            && [Some(home.as_str()), Some("kube-system")].contains(&subject.namespace.as_deref())
            && accounts.contains(&subject.name)
    };
    survey
        .cluster_bindings
        .iter()
        .for_each(|binding| unbind(binding, is_controller, plan));
    for deployment in deployments {
        plan.step(
            format!(
                "Stop the old controller: delete Deployment {}",
                deployment.name()
            ),
            Action::delete(resource::<Deployment>(), deployment),
        );
    }
    if let Some(account) = survey
        .accounts
        .get(home, CONTROLLER)
        .filter(|account| !is_helms(account))
    {
        plan.step(
            format!("Delete its ServiceAccount {CONTROLLER}, which kills its tokens"),
            Action::delete(Kind::ServiceAccount.resource(), account),
        );
    }
    if survey
        .roles
        .get("", CONTROLLER)
        .is_some_and(|role| !is_helms(role))
    {
        plan.leftovers.push(in_the_way("ClusterRole"));
    }
    switch_kinds(survey, plan);
    for name in [role::FEDERATION, role::GLOBAL] {
        if let Some(role) = old_role(survey, name) {
            plan.step(
                format!("Hand ClusterRole {name} to Helm"),
                Action::patch(resource::<ClusterRole>(), role, for_helm(home)),
            );
        }
    }
}

/// SLATE turns to `ClusterNS` objects as soon as it can see their CRD. So it gets its rights on them
/// first, and sees the CRD only once that is served.
fn switch_kinds(survey: &Survey, plan: &mut MigrationPlan) {
    let has_nrp_tenants = survey.nrp_clusters.iter().next().is_some();
    let is_new = has_nrp_tenants && survey.crds.get("", GROUP_CRD).is_none();
    let set_rules = |what: &str, role: &Object, rules: &[PolicyRule]| MigrationStep {
        description: format!("{what} ClusterRole {}", role.name()),
        action: Action::patch(resource::<ClusterRole>(), role, json!({"rules": rules})),
    };
    if let Some(role) = old_role(survey, role::FEDERATION).filter(|_| is_new) {
        let needed = rule(
            "slateci.io",
            "clusternss",
            &["get", "list", "watch", "create", "delete"],
        );
        if !rules_of(role).contains(&needed) {
            plan.steps.push(set_rules(
                "Add today's kinds to",
                role,
                &[rules_of(role), vec![needed]].concat(),
            ));
        }
    }
    let mut reveal = None;
    if let Some(role) = old_role(survey, role::GLOBAL).filter(|_| has_nrp_tenants) {
        let is_on_crds = |rule: &PolicyRule| {
            rule.api_groups
                .iter()
                .flatten()
                .any(|group| group == CRD_GROUP)
        };
        let (on_crds, others): (Vec<_>, Vec<_>) = rules_of(role).into_iter().partition(is_on_crds);
        if is_new && !on_crds.is_empty() {
            plan.steps
                .push(set_rules("Hide the CRDs from", role, &others));
        }
        let on_ours = PolicyRule {
            resource_names: Some(vec![GROUP_CRD.into()]),
            ..rule(CRD_GROUP, "customresourcedefinitions", &["get"])
        };
        let rules = [others, vec![on_ours]].concat();
        reveal =
            (is_new || on_crds.is_empty()).then(|| set_rules("Show today's CRD to", role, &rules));
    }
    for crd in crate::api::crds() {
        let live = survey.crds.get("", &crd.name_any());
        let is_due = live.map_or(has_nrp_tenants, |live| {
            live.annotation(annotation::VERSION).is_none()
        });
        // An interrupted run may have written the CRD, and not waited until it is served.
        if is_due || reveal.is_some() {
            plan.step(
                format!("Install today's CRD {}", crd.name_any()),
                Action::InstallCrd(crd.into()),
            );
        }
    }
    plan.steps.extend(reveal);
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(|&verb| verb.into()).collect(),
        ..PolicyRule::default()
    }
}

fn rules_of(role: &Object) -> Vec<PolicyRule> {
    role.decode::<ClusterRole>().rules.unwrap_or_default()
}

fn old_role<'a>(survey: &'a Survey, name: &str) -> Option<&'a Object> {
    survey
        .roles
        .get("", name)
        .filter(|role| !is_helms(role) || has_other_manager(role))
}

fn unbind(binding: &Object, is_controller: impl Fn(&Subject) -> bool, plan: &mut MigrationPlan) {
    let name = binding.name();
    let resource = Kind::ClusterRoleBinding.resource();
    let BindingFields { role_ref, subjects } = binding.decode();
    let (own, others): (Vec<_>, Vec<_>) = subjects.iter().partition(is_controller);
    let makes_admin = role_ref.name == "cluster-admin" && !own.is_empty();
    if makes_admin && others.is_empty() {
        return plan.step(
            format!(
                "Delete ClusterRoleBinding {name}, which makes the old controller cluster-admin"
            ),
            Action::delete(resource, binding),
        );
    }
    if makes_admin {
        let patch = json!({"metadata": {"resourceVersion": binding.version()}, "subjects": others});
        plan.step(
            format!("Take the old controller out of ClusterRoleBinding {name}, whose other subjects stay"),
            Action::patch(resource, binding, patch),
        );
    }
    if name == CONTROLLER && !is_helms(binding) {
        plan.leftovers.push(in_the_way("ClusterRoleBinding"));
    }
}

/// As when a site went back to the Go controller, whose installer applied its rules over the chart's.
fn has_other_manager(role: &Object) -> bool {
    let role: ClusterRole = role.decode();
    let mut others = role
        .managed_fields()
        .iter()
        .filter(|entry| entry.manager.as_deref() != Some(HELM_MANAGER));
    others.any(|entry| {
        entry
            .fields_v1
            .as_ref()
            .is_some_and(|fields| fields.0["f:rules"].is_object())
    })
}

/// Helm 3 takes an object over if it has these marks. Helm 4 also wants to be the only manager of its fields.
fn for_helm(namespace: &str) -> Value {
    let managed = json!({"manager": HELM_MANAGER, "operation": "Apply", "apiVersion": "rbac.authorization.k8s.io/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:rules": {}}});
    let annotations = json!({"meta.helm.sh/release-name": CONTROLLER, "meta.helm.sh/release-namespace": namespace});
    json!({"metadata": {"labels": {label::MANAGED_BY: "Helm"}, "annotations": annotations, "managedFields": [managed]}})
}

fn in_the_way(kind: &str) -> String {
    format!(
        "{kind} {CONTROLLER} has a name that the chart needs. Copy it to another name and delete it before helm install."
    )
}
