//! What the controller will do under a budget, worked out with its own rules.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::survey::{Survey, Tenant};
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::preview::decided;
use crate::lending::victims::victims;
use crate::lending::{Book, Dates, Pods, Record, decide_alone};
use crate::plan::observed::{self, ActivePod, DeviceClaim, Notice, Notices, Workload};
use crate::plan::zone::Zone;

#[derive(Default)]
pub struct Forecast<'a> {
    pub cuts: Vec<Cut<'a>>,
    /// The groups whose bookings go back to waiting.
    pub sent_back: Vec<(&'a str, Dates, Zone)>,
    /// The notices that run already, and go on.
    pub notices: Vec<Running<'a>>,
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

pub struct Running<'a> {
    pub namespace: &'a str,
    pub resource: String,
    /// The deadline that the namespace shows, and the one that it is going to show.
    pub shown: Timestamp,
    pub decided: Timestamp,
}

pub struct Held<'a> {
    pub tenant: &'a Tenant,
    pub pod: &'a ActivePod,
    /// What the pod has of the resources of which its namespace has too much.
    pub amounts: Resources,
}

impl<'a> Forecast<'a> {
    pub fn of_all(survey: &'a Survey, now: Timestamp) -> Self {
        Self::of(survey, |_| true, now)
    }

    /// With only the pods that go for these resources.
    pub fn new<'r>(
        survey: &'a Survey,
        resources: impl Iterator<Item = &'r String>,
        now: Timestamp,
    ) -> Self {
        let resources: BTreeSet<_> = resources.collect();
        Self::of(survey, |resource| resources.contains(resource), now)
    }

    fn of(survey: &'a Survey, matters: impl Fn(&String) -> bool, now: Timestamp) -> Self {
        let budget = &survey.budget.amounts;
        let (groups, systems): (Vec<_>, Vec<_>) =
            survey.tenants.iter().partition(|tenant| tenant.is_group());
        let pods = match survey.budget.notice {
            Some(_) => Pods::Listed(
                groups
                    .iter()
                    .map(|group| (group.name().into(), group.workload.clone()))
                    .collect(),
            ),
            None => Pods::Unavailable,
        };
        let book = decided(
            &survey.budget,
            groups.iter().map(|group| group.counted(budget)),
            &pods,
            now,
        );
        let limits = |book: &Book, tenant: &Tenant| {
            let mut limits = book.final_limits(tenant.name()).unwrap_or_default();
            limits.retain(|resource, _| matters(resource));
            limits
        };
        let mut forecast = Self::default();
        for group in groups {
            let used = use_of(group, &group.workload);
            forecast.used.add(&used);
            if group.namespace.is_terminating() {
                forecast
                    .stopping
                    .extend(held(group, &group.workload.pods, &budget.zeroed()));
                continue;
            }
            forecast.note_losses(&book, group, &used, now);
            forecast.note_notices(&book, group);
            if !is_settled(group, budget) {
                forecast.unsettled.push(group.name());
            }
            let staying = forecast.choose_pods(group, limits(&book, group), now);
            forecast.remaining.add(&use_of(group, &staying));
        }
        for system in systems {
            let book = decide_alone(
                &survey.budget.for_system_namespace(),
                system.news.clone(),
                now,
            );
            forecast.note_notices(&book, system);
            let staying = forecast.choose_pods(system, limits(&book, system), now);
            forecast.outside_budget = staying.needed();
        }
        forecast
    }

    fn note_losses(&mut self, book: &Book, group: &'a Tenant, used: &Resources, now: Timestamp) {
        let name = group.name();
        let recorded = Record::of(&group.namespace, group.quota.as_ref());
        let decision = book.decision(name, &Notices::new());
        let caps = decision
            .record()
            .into_iter()
            .flat_map(|record| record.cap.iter().map(move |cap| (record, cap)));
        for (record, (resource, &to)) in caps {
            let granted = record.granted_at(resource, now);
            let from = recorded
                .cap
                .get(resource)
                .map_or(granted, |&cap| cap.min(granted));
            if to < from {
                self.cuts.push(Cut {
                    group: name,
                    resource: resource.clone(),
                    used: used.amount(resource),
                    from,
                    to,
                });
            }
        }
        if book.sends_back(name) {
            self.sent_back.push((name, recorded.dates, recorded.zone));
        }
    }

    fn note_notices(&mut self, book: &Book, tenant: &'a Tenant) {
        let given = tenant.namespace.notices();
        for (resource, notice) in book.decision(tenant.name(), &given).notices {
            for shown in given.get(&resource).into_iter().flat_map(Notice::cuts) {
                // A recall does not bring a closing forward.
                let is_same =
                    |cut: &&observed::Cut| cut.since == shown.since && cut.closing.is_none();
                if let Some(decided) = notice.cuts().find(is_same) {
                    self.notices.push(Running {
                        namespace: tenant.name(),
                        resource: resource.clone(),
                        shown: shown.deadline,
                        decided: decided.deadline,
                    });
                }
            }
        }
    }

    /// Returns the pods and claims that stay.
    fn choose_pods(
        &mut self,
        tenant: &'a Tenant,
        mut granted: Resources,
        now: Timestamp,
    ) -> Workload {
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
        let stopping = held(tenant, stopping, &granted);
        let evicted = held(tenant, choice.evicted, &granted);
        let mut staying = tenant.workload.clone();
        let going = stopping.iter().chain(&evicted);
        let going: BTreeSet<_> = going.map(|held| &held.pod.uid).collect();
        staying.pods.retain(|pod| !going.contains(&pod.uid));
        for claim in &choice.claims {
            staying.claims.remove(&claim.name);
        }
        self.claims
            .extend(choice.claims.into_iter().map(|claim| (tenant, claim)));
        self.stopping.extend(stopping);
        self.evicted.extend(evicted);
        self.spared.extend(held(tenant, choice.spared, &granted));
        staying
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

/// A claim that a pod has counts for the devices that it was given, and not for the classes that it only listed.
fn use_of(group: &Tenant, workload: &Workload) -> Resources {
    let mut used = group
        .quota
        .as_ref()
        .map(|quota| quota.used.clone())
        .unwrap_or_default();
    used.retain(|resource, _| !ResourceName::of(resource).is_held_by_pods());
    used.add(&workload.needed());
    used
}

fn is_settled(group: &Tenant, budget: &Resources) -> bool {
    let Some(quota) = &group.quota else {
        return false;
    };
    let mut granted = Record::of(&group.namespace, Some(quota)).quota;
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
