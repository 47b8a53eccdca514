//! What the controller will do under a budget, worked out with its own rules.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::survey::{Survey, Tenant};
use crate::api::{Amount, ResourceName, Resources};
use crate::budget::{GrantUse, cuts};
use crate::plan::observed::{ActivePod, DeviceClaim};
use crate::plan::rules::grant::Grant;
use crate::plan::rules::victims::victims;

#[derive(Default)]
pub struct Forecast<'a> {
    pub cuts: Vec<Cut<'a>>,
    pub evicted: Vec<Held<'a>>,
    /// Claims that are deleted when no pod uses them, each with its namespace.
    pub claims: Vec<(&'a Tenant, &'a DeviceClaim)>,
    /// Pods that serve a webhook.
    pub spared: Vec<Held<'a>>,
    /// Pods that are on their way out, and until then hold more than their namespace may have.
    pub stopping: Vec<Held<'a>>,
    /// Namespaces whose quota does not yet count, or does not yet enforce, all that the budget covers.
    pub unsettled: Vec<&'a str>,
    /// What the groups use now.
    pub used: Resources,
    /// What they use when all those pods have gone.
    pub remaining: Resources,
    /// What the system namespace's pods then hold.
    pub outside_budget: Resources,
}

pub struct Cut<'a> {
    pub group: &'a str,
    pub resource: String,
    pub used: Amount,
    pub from: Amount,
    pub to: Amount,
}

pub struct Held<'a> {
    pub tenant: &'a Tenant,
    pub pod: &'a ActivePod,
    /// What the pod has of the resources of which its namespace has too much.
    pub amounts: Resources,
}

impl<'a> Forecast<'a> {
    pub fn new(survey: &'a Survey, budget: &Resources, now: Timestamp) -> Self {
        let groups = || survey.tenants.iter().filter(|tenant| tenant.is_group());
        let uses: BTreeMap<_, _> = groups()
            .filter_map(|group| Some((group.name().to_owned(), grant_use(group, budget)?)))
            .collect();
        let mut cuts = cuts(budget, &uses);
        let mut forecast = Self::default();
        for group in groups() {
            let (name, used) = (group.name(), use_of(group));
            forecast.used.add(&used);
            let Some(grant_use) = uses.get(name) else {
                // Its namespace is being deleted, with all that is in it.
                let nothing = budget
                    .keys()
                    .map(|resource| (resource, Amount::ZERO))
                    .collect();
                forecast
                    .stopping
                    .extend(held(group, &group.workload.pods, &nothing));
                continue;
            };
            let mut granted = grant_use.granted.clone();
            for (resource, &to) in cuts.remove(name).unwrap_or_default().iter() {
                let (used, from) = (used.amount(resource), granted.amount(resource));
                forecast.cuts.push(Cut {
                    group: name,
                    resource: resource.clone(),
                    used,
                    from,
                    to,
                });
                granted.insert(resource.clone(), to);
            }
            if !is_settled(group, budget) {
                forecast.unsettled.push(name);
            }
            let freed = forecast.choose_pods(group, granted, now);
            forecast.remaining.add(&used.less(&freed));
        }
        let Some(system) = survey.tenants.iter().find(|tenant| !tenant.is_group()) else {
            return forecast;
        };
        forecast.outside_budget = system.workload.held();
        if survey.is_term_over() {
            let mut granted = Grant::recorded(&system.namespace, system.quota.as_ref()).total();
            granted.retain(|_, amount| *amount == Amount::ZERO);
            let freed = forecast.choose_pods(system, granted, now);
            forecast.outside_budget = forecast.outside_budget.less(&freed);
        }
        forecast
    }

    /// Returns what the pods that go will free.
    fn choose_pods(
        &mut self,
        tenant: &'a Tenant,
        mut granted: Resources,
        now: Timestamp,
    ) -> Resources {
        let in_use = tenant.workload.held();
        granted.retain(|resource, amount| {
            ResourceName::of(resource).is_held_by_pods() && in_use.amount(resource) > *amount
        });
        let choice = victims(&tenant.workload, &granted, now);
        let is_chosen = |pod: &ActivePod| {
            choice
                .evicted
                .iter()
                .chain(&choice.spared)
                .any(|one| one.uid == pod.uid)
        };
        let stopping = tenant
            .workload
            .pods
            .iter()
            .filter(|pod| pod.leaves_at.is_some() && !is_chosen(pod));
        let (stopping, evicted) = (
            held(tenant, stopping, &granted),
            held(tenant, choice.evicted, &granted),
        );
        let mut freed = Resources::default();
        stopping
            .iter()
            .chain(&evicted)
            .for_each(|held| freed.add(&held.pod.holds));
        choice
            .claims
            .iter()
            .for_each(|claim| freed.add(&claim.charge));
        self.claims
            .extend(choice.claims.into_iter().map(|claim| (tenant, claim)));
        self.stopping.extend(stopping);
        self.evicted.extend(evicted);
        self.spared.extend(held(tenant, choice.spared, &granted));
        freed
    }

    /// The resources among `amounts` that will stay above them, with what stays in use.
    pub fn out_of_reach(&self, amounts: &Resources) -> Resources {
        let remaining = amounts
            .keys()
            .map(|resource| (resource, self.remaining.amount(resource)));
        remaining
            .filter(|&(resource, amount)| amount > amounts.amount(resource))
            .collect()
    }
}

/// As it will be once Kubernetes has counted what the budget covers, and the group is held at that use.
fn grant_use(group: &Tenant, budget: &Resources) -> Option<GrantUse> {
    let (mut grant_use, in_use) = (
        GrantUse::of(
            &group.namespace,
            group.quota.as_ref(),
            Some(group.started()),
        )?,
        group.workload.held(),
    );
    for resource in budget
        .keys()
        .filter(|resource| ResourceName::of(resource).is_held_by_pods())
    {
        let used = *grant_use
            .used
            .entry(resource.clone())
            .or_insert(in_use.amount(resource));
        grant_use.granted.entry(resource.clone()).or_insert(used);
    }
    Some(grant_use)
}

fn use_of(group: &Tenant) -> Resources {
    let mut used = group
        .quota
        .as_ref()
        .map(|quota| quota.used.clone())
        .unwrap_or_default();
    used.retain(|resource, _| !ResourceName::of(resource).is_held_by_pods());
    used.add(&group.workload.held());
    used
}

fn is_settled(group: &Tenant, budget: &Resources) -> bool {
    let Some(quota) = &group.quota else {
        return false;
    };
    let mut granted = Grant::recorded(&group.namespace, Some(quota)).total();
    granted.retain(|resource, _| budget.contains_key(resource));
    let is_counted = |resource| granted.contains_key(resource) && quota.used.contains_key(resource);
    budget.keys().all(is_counted) && quota.enforces(&granted)
}

fn held<'a>(
    tenant: &'a Tenant,
    pods: impl IntoIterator<Item = &'a ActivePod>,
    exceeded: &Resources,
) -> Vec<Held<'a>> {
    let of_pod = |pod: &'a ActivePod| {
        let mut amounts = pod.with_claims();
        amounts
            .retain(|resource, amount| exceeded.contains_key(resource) && *amount > Amount::ZERO);
        (!amounts.is_empty()).then_some(Held {
            tenant,
            pod,
            amounts,
        })
    };
    pods.into_iter().filter_map(of_pod).collect()
}
