//! Goes through the tenants' objects, for what would be refused or be over its limit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1 as apps, batch::v1 as batch, core::v1 as core, networking::v1 as networking,
};
use kube::core::ApiResource;

use super::allow::{Breach, NewPod, Rules};
use super::counts;
use super::fields::{NetworkPolicySpec, PodSpec, Status, WorkloadSpec, names_its_node};
use super::findings::Subject;
use super::pod_security::Samples;
use super::probes::Abilities;
use super::survey::Survey;
use super::{quota, spare};
use crate::api::names::{LIMITS, PUBLISHED_PREFIX};
use crate::api::{PodSecurity, Resources};
use crate::cli::site::{OptionalKind, Site, resource};
use crate::object::Object;
use crate::plan::desired::pod_security::enforced_level;
use crate::plan::observed::{PodResources, ServiceSpec, stands_for_requests};
use crate::plan::owner::Owner;
use crate::plan::rules::allow::allow_aliases;
use crate::plan::rules::policy::Policy;

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const OPTIONAL_KINDS: [OptionalKind; 7] = [
    ("resource.k8s.io", "ResourceClaim"),
    ("resource.k8s.io", "ResourceClaimTemplate"),
    (GATEWAY_API, "HTTPRoute"),
    (GATEWAY_API, "GRPCRoute"),
    (GATEWAY_API, "TLSRoute"),
    (GATEWAY_API, "Gateway"),
    (GATEWAY_API, "ListenerSet"),
];

/// What was found in the tenants' namespaces.
pub struct Inspection<'a> {
    pub tenants: BTreeMap<&'a str, Tenant<'a>>,
    pub samples: Samples,
    pub notes: BTreeSet<String>,
}

/// The rules of one namespace, and what it has been seen to use.
pub struct Tenant<'a> {
    pub owner: &'a Owner,
    pub policy: Policy<'a>,
    pub level: PodSecurity,
    pub hard: Resources,
    pub breaches: Vec<(Subject, Breach)>,
    /// What its objects have that bears on its exceptions, or on the notes beside them.
    pub traits: BTreeSet<Trait>,
    rules: Rules<'a>,
    default_requests: Resources,
    used: Resources,
    /// What its pods would take if each were made again, and what its workloads would if each had all of its pods.
    of_pods: Resources,
    of_workloads: Resources,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trait {
    HostPort,
    OwnNetworkPolicy,
    /// The chart's policy refuses it below the level `privileged`, where Kubernetes' own levels may not.
    ProbedHost,
    ServiceWithoutSelector,
}

pub async fn inspect<'a>(
    site: &Site,
    survey: &'a Survey,
    abilities: &'a Abilities,
) -> Result<Inspection<'a>> {
    let mut tenants = tenants(survey, abilities)
        .map(|tenant| (tenant.owner.name(), tenant))
        .collect::<BTreeMap<_, _>>();
    let mut samples = Samples::default();
    let mut visit = |kind: &ApiResource, object: Object| {
        let subject = Subject {
            kind: kind.kind.clone(),
            namespace: object.namespace().into(),
            name: object.name().into(),
        };
        if let Some(tenant) = tenants.get_mut(subject.namespace.as_str()) {
            tenant.visit(&subject, &object, &mut samples);
        }
    };
    for kind in [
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
        resource::<networking::NetworkPolicy>(),
    ] {
        site.for_each(kind.clone(), "", "", |object| visit(&kind, object))
            .await?;
    }
    for kind in OPTIONAL_KINDS {
        site.for_each_if_served(kind, &mut visit).await?;
    }
    let limited = tenants
        .values()
        .flat_map(|tenant| tenant.hard.keys().cloned());
    for (key, counts) in counts::of(site, limited.collect()).await? {
        for (namespace, count) in counts {
            if let Some(tenant) = tenants.get_mut(namespace.as_str()) {
                tenant.used.insert(key.clone(), count);
            }
        }
    }
    tenants
        .values_mut()
        .for_each(|tenant| tenant.check_quota(survey));
    let mut inspection = Inspection {
        tenants,
        samples,
        notes: BTreeSet::new(),
    };
    for level in [PodSecurity::Baseline, PodSecurity::Restricted] {
        inspection.judge(site, survey, level).await?;
    }
    Ok(inspection)
}

fn tenants<'a>(survey: &'a Survey, abilities: &'a Abilities) -> impl Iterator<Item = Tenant<'a>> {
    survey.tenants().map(move |(namespace, owner, policy)| {
        let hard = quota::limits(survey, namespace, owner);
        let budget = policy
            .budget()
            .ok()
            .filter(|_| policy.is_for_group())
            .unwrap_or_default();
        let mut allow = policy.allow(&survey.priorities, |name| {
            hard.contains_key(name) || budget.contains_key(name)
        });
        allow_aliases(
            &mut allow,
            &survey.inventory.clusters[&owner.federation].aliases(),
            |_| true,
        );
        Tenant {
            owner,
            policy,
            level: enforced_level(
                policy.pod_security(),
                abilities.least_level,
                Some(namespace),
            ),
            breaches: Vec::new(),
            traits: BTreeSet::new(),
            rules: Rules {
                namespace: owner.name(),
                allow,
                default_class: policy.default_priority_class(),
                survey,
                abilities,
            },
            default_requests: policy
                .default_requests(!hard.is_empty())
                .unwrap_or_default(),
            hard,
            used: Resources::default(),
            of_pods: Resources::default(),
            of_workloads: Resources::default(),
        }
    })
}

impl Inspection<'_> {
    async fn judge(&mut self, site: &Site, survey: &Survey, level: PodSecurity) -> Result<()> {
        let namespaces = self
            .tenants
            .iter()
            .filter(|(_, tenant)| tenant.level == level)
            .map(|(&name, _)| name)
            .collect();
        for (subject, words) in self
            .samples
            .violations(site, survey, (level, &namespaces), &mut self.notes)
            .await?
        {
            let message = format!(
                "It breaks the level {}: {words}. Change it, or the group's podSecurity.",
                level.as_str()
            );
            if let Some(tenant) = self.tenants.get_mut(subject.namespace.as_str()) {
                tenant
                    .breaches
                    .push((subject, Breach::new("podSecurity", message)));
            }
        }
        Ok(())
    }
}

/// The kind of what controls it.
fn controller_of(object: &Object) -> &str {
    let mut owners = object.metadata.owner_references.iter().flatten();
    owners
        .find(|owner| owner.controller == Some(true))
        .map_or("", |owner| &owner.kind)
}

impl Tenant<'_> {
    /// The quota in which all that it has could be made again.
    pub fn demand(&self) -> Resources {
        let mut demand = self.used.clone();
        demand.raise_to(&self.of_pods);
        demand.raise_to(&self.of_workloads);
        demand
    }

    fn visit(&mut self, subject: &Subject, object: &Object, samples: &mut Samples) {
        let kind = subject.kind.as_str();
        if object.status::<Status>().is_over() {
            return;
        }
        self.used.add(&quota::usage(kind, object));
        let breaches = match kind {
            "PersistentVolumeClaim" => self.rules.claim(object),
            "Service" => {
                let spec: ServiceSpec = object.spec();
                let needs_endpoints = spec.selector.is_none() && spec.type_ != "ExternalName";
                self.traits
                    .extend(needs_endpoints.then_some(Trait::ServiceWithoutSelector));
                Vec::from_iter(self.rules.service(object))
            }
            "NetworkPolicy" => {
                let isolates = subject.name != LIMITS
                    && !subject.name.starts_with(PUBLISHED_PREFIX)
                    && object
                        .spec::<NetworkPolicySpec>()
                        .policy_types
                        .iter()
                        .any(|way| way == "Ingress");
                self.traits
                    .extend(isolates.then_some(Trait::OwnNetworkPolicy));
                Vec::new()
            }
            "Ingress" => self.rules.ingress(object),
            "HTTPRoute" | "GRPCRoute" | "TLSRoute" => Vec::from_iter(self.rules.route(object)),
            "Gateway" | "ListenerSet" => self.rules.gateway(object),
            // Its pod was judged for the extended resource that it stands for.
            "ResourceClaim" if stands_for_requests(object) => Vec::new(),
            "ResourceClaim" | "ResourceClaimTemplate" => self.rules.resource_claim(object),
            "Pod" => {
                samples.add(subject, object);
                self.pod(object)
            }
            // Its owner has the same template, or has since been given another.
            _ if ["Deployment", "CronJob"].contains(&controller_of(object)) => Vec::new(),
            _ => self.workload(
                subject,
                object
                    .spec::<WorkloadSpec>()
                    .job_template
                    .as_ref()
                    .unwrap_or(object),
                samples,
            ),
        };
        self.breaches
            .extend(breaches.into_iter().map(|breach| (subject.clone(), breach)));
    }

    fn pod(&mut self, pod: &Object) -> Vec<Breach> {
        let takes = quota::takes(pod, &self.default_requests, 1);
        self.of_pods.add(&takes);
        if controller_of(pod).is_empty() {
            self.of_workloads.add(&takes);
        }
        let is_daemon = controller_of(pod) == "DaemonSet";
        self.new_pod(&NewPod {
            object: pod,
            names_its_node: names_its_node(pod),
            is_daemon,
            is_template: false,
        })
    }

    fn workload(
        &mut self,
        subject: &Subject,
        workload: &Object,
        samples: &mut Samples,
    ) -> Vec<Breach> {
        let spec: WorkloadSpec = workload.spec();
        let Some(template) = &spec.template else {
            return Vec::new();
        };
        samples.add(subject, template);
        let count = spec
            .replicas
            .or(spec.parallelism)
            .or(workload.status::<Status>().desired_number_scheduled)
            .unwrap_or(1);
        self.of_workloads
            .add(&quota::takes(template, &self.default_requests, count));
        let mut breaches = self.new_pod(&NewPod {
            object: template,
            names_its_node: !template.spec::<PodSpec>().node_name.is_empty(),
            is_daemon: subject.kind == "DaemonSet",
            is_template: true,
        });
        breaches.extend(
            self.rules
                .claim_templates(spec.volume_claim_templates.iter()),
        );
        breaches
    }

    fn new_pod(&mut self, pod: &NewPod<'_>) -> Vec<Breach> {
        let spec: PodSpec = pod.object.spec();
        self.traits
            .extend(spec.has_host_port().then_some(Trait::HostPort));
        let mut breaches = self.rules.pod(pod);
        if self.level != PodSecurity::Privileged && spec.probes_a_host() {
            self.traits.insert(Trait::ProbedHost);
            let message =
                "A probe or hook names a host. Remove host, or change the group's podSecurity.";
            breaches.push(Breach::new("podSecurity", message));
        }
        let resources: PodResources = pod.object.spec();
        if resources.is_spare() {
            breaches.extend(
                spare::refusal(self.rules.survey, self.policy, &resources)
                    .map(|message| Breach::new("spare", message)),
            );
        }
        breaches.extend(
            quota::refusal(pod.object, &self.hard).map(|message| Breach::new("quota", message)),
        );
        breaches
    }

    fn check_quota(&mut self, survey: &Survey) {
        let namespace = self.owner.name();
        if let Some(quota) = survey.inventory.quotas.get(namespace) {
            self.used.raise_to(&quota.used);
        }
        if let Some(excess) = quota::excess(&self.used, &self.hard) {
            let subject = Subject {
                kind: "ResourceQuota".into(),
                namespace: namespace.into(),
                name: LIMITS.into(),
            };
            let message = format!(
                "It uses {excess}. That stays, but no more of it can start. Raise the quota, or have the group shrink."
            );
            self.breaches.push((subject, Breach::new("quota", message)));
        }
    }
}
