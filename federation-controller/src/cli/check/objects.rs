//! Goes through the tenants' objects, for what would be refused or be over its limit.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch, core::v1 as core, networking::v1 as networking};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::allow::{Breach, PodSpec, Rules};
use super::findings::{Findings, Subject};
use super::probes::Abilities;
use super::survey::Survey;
use super::{pod_security, quota};
use crate::api::Resources;
use crate::api::names::LIMITS;
use crate::cli::site::{Site, resource};
use crate::plan::desired::pod_security::enforced_level;
use crate::plan::observed::{containers, items, text};

/// The rules of one namespace, and what it has been seen to use.
struct Tenant<'a> {
    rules: Rules<'a>,
    level: Option<&'a str>,
    hard: Resources,
    used: Resources,
}

pub async fn check(site: &Site, survey: &Survey, abilities: &Abilities, findings: &mut Findings) -> Result<()> {
    let mut tenants = BTreeMap::new();
    for (namespace, owner, policy) in survey.tenants() {
        let rules = Rules {
            allow: policy.allow().unwrap_or_default(),
            default_class: policy.default_priority_class(),
            survey,
            abilities,
        };
        let (level, hard) =
            (enforced_level(policy.enforce(), Some(namespace)), quota::limits(survey, namespace, owner, policy));
        tenants.insert(owner.name(), Tenant { rules, level, hard, used: Resources::default() });
    }
    let kinds = [
        resource::<core::Pod>(),
        resource::<apps::Deployment>(),
        resource::<apps::StatefulSet>(),
        resource::<apps::DaemonSet>(),
        resource::<apps::ReplicaSet>(),
        resource::<core::ReplicationController>(),
        resource::<batch::Job>(),
        resource::<batch::CronJob>(),
        resource::<core::PersistentVolumeClaim>(),
        resource::<core::Service>(),
        resource::<networking::Ingress>(),
    ];
    for kind in &kinds {
        site.for_each(kind, |object| {
            let subject = Subject {
                kind: kind.kind.clone(),
                namespace: object.namespace().unwrap_or_default(),
                name: object.name_any(),
            };
            let Some(tenant) = tenants.get_mut(subject.namespace.as_str()) else { return };
            let object = json!(object);
            if !is_over(&object) {
                tenant.used.add(&quota::usage(&kind.kind, &object));
                tenant
                    .breaches(&kind.kind, &object)
                    .into_iter()
                    .for_each(|(rule, message)| findings.add(rule, &subject, message));
            }
            if survey.checked.contains(&subject.namespace) && kind.kind == "Deployment" && is_slates_ingress(&object) {
                findings.add("slateIngress", &subject, SLATE_INGRESS);
            }
        })
        .await?;
    }
    for (namespace, mut tenant) in tenants {
        survey.quotas.get(namespace).inspect(|quota| tenant.used.raise_to(&quota.used));
        if let Some(excess) = quota::excess(&tenant.used, &tenant.hard) {
            let subject = Subject { kind: "ResourceQuota".into(), namespace: namespace.into(), name: LIMITS.into() };
            findings.add("quota", &subject, format!("It uses {excess}. That stays, but no more of it can start. Raise the quota, or have the group shrink."));
        }
    }
    Ok(())
}

const SLATE_INGRESS: &str = "This is ingress-nginx as SLATE installs it. Whoever can write an Ingress can get its token, which reads every \
    Secret in the cluster. Delete it with its ClusterRoleBindings and webhook, and register with --no-ingress.";

fn is_slates_ingress(deployment: &Value) -> bool {
    let is_nginx = |container: &Value| {
        ["ingress-nginx", "nginx-ingress"].iter().any(|name| text(&container["image"]).contains(name))
    };
    containers(&deployment["spec"]["template"]["spec"]).any(is_nginx)
}

/// A pod or a Job that has ended is never made again.
fn is_over(object: &Value) -> bool {
    let has_ended =
        |condition: &Value| ["Complete", "Failed"].contains(&text(&condition["type"])) && condition["status"] == "True";
    ["Succeeded", "Failed"].contains(&text(&object["status"]["phase"]))
        || items(&object["status"]["conditions"]).any(has_ended)
}

fn controller_of(object: &Value) -> &str {
    items(&object["metadata"]["ownerReferences"])
        .find(|owner| owner["controller"] == true)
        .map_or("", |owner| text(&owner["kind"]))
}

impl Tenant<'_> {
    fn breaches(&self, kind: &str, object: &Value) -> Vec<Breach> {
        let spec = &object["spec"];
        match kind {
            "PersistentVolumeClaim" => self.rules.claim(object).into_iter().collect(),
            "Service" => self.rules.service(object).into_iter().collect(),
            "Ingress" => self.rules.ingress(object),
            "Pod" => {
                // Binding a pod to a node leaves no such trace.
                let names_its_node = items(&object["metadata"]["managedFields"])
                    .any(|entry| entry["fieldsV1"]["f:spec"]["f:nodeName"].is_object());
                self.pod(object, names_its_node, controller_of(object) == "DaemonSet")
            }
            // Its owner has the same template, or has since been given another.
            _ if ["Deployment", "CronJob"].contains(&controller_of(object)) => Vec::new(),
            _ => {
                let template =
                    if kind == "CronJob" { &spec["jobTemplate"]["spec"]["template"] } else { &spec["template"] };
                let mut breaches =
                    self.pod(template, !text(&template["spec"]["nodeName"]).is_empty(), kind == "DaemonSet");
                breaches.extend(self.rules.claim_templates(items(&spec["volumeClaimTemplates"])));
                breaches
            }
        }
    }

    fn pod(&self, pod: &Value, names_its_node: bool, is_daemon: bool) -> Vec<Breach> {
        let mut breaches = self.rules.pod(&PodSpec { spec: &pod["spec"], names_its_node, is_daemon });
        let level = self.level.unwrap_or_default();
        let forbidden = pod_security::breaches(level, pod);
        if !forbidden.is_empty() {
            breaches.push((
                "podSecurity",
                format!(
                    "It has {}, which the level {level} forbids. Change it, or the group's podSecurity.",
                    forbidden.join(", ")
                ),
            ));
        }
        breaches.extend(quota::refusal(pod, &self.hard).map(|message| ("quota", message)));
        breaches
    }
}
