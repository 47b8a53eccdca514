//! The smallest patch of a `Cluster` under which what its tenants have would be admitted again.
//!
//! It lifts only defaults. What breaks a setting that the site wrote was refused before too, and is only named.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::allow::{Breach, parse_address};
use super::findings::Subject;
use super::objects::{Inspection, Tenant, Trait};
use super::survey::Survey;
use crate::api::{PodSecurity, ResourceList, Resources};
use crate::cli::site::Site;
use crate::plan::desired::pod_security::enforced_level;
use crate::plan::finding::some_of;
use crate::plan::rules::allow::{ANY, covers_host, device_name};
use crate::plan::rules::ownership::longest_match;
use crate::plan::rules::policy::{Isolation, Policy};
use crate::plan::rules::resource_list;

/// The most entries that the CRD takes in a list.
const LONGEST_LIST: usize = 64;
const TRAFFIC: &str = "This cannot see traffic between groups, which is now closed except for the ports of NodePorts and \
    LoadBalancers. If one group calls another, put the caller in the other's allowFrom.";

pub struct Exceptions {
    /// A merge patch, which is `{}` if none is needed.
    pub patch: Value,
    /// What the patch cannot help.
    pub notes: Vec<String>,
}

pub async fn of(
    site: &Site,
    survey: &Survey,
    inspection: &Inspection<'_>,
    federation: &str,
) -> Result<Exceptions> {
    let tenants: Vec<_> = inspection
        .tenants
        .values()
        .filter(|tenant| tenant.owner.federation == federation)
        .collect();
    let mut notes = inspection.notes.clone();
    // Under a default of `restricted`, `baseline` may be enough.
    let restricted = tenants
        .iter()
        .filter(|tenant| tenant.level == PodSecurity::Restricted);
    let restricted = restricted.filter(|tenant| {
        tenant
            .breaches
            .iter()
            .any(|(_, breach)| breach.rule == "podSecurity")
    });
    let restricted = restricted.map(|tenant| tenant.owner.name()).collect();
    let beyond_baseline = inspection
        .samples
        .violations(
            site,
            survey,
            (PodSecurity::Baseline, &restricted),
            &mut notes,
        )
        .await?;
    let beyond_baseline: BTreeSet<_> = beyond_baseline
        .iter()
        .map(|(subject, _)| subject.namespace.as_str())
        .collect();

    let mut patch = json!({});
    let mut still_refused = BTreeSet::new();
    for tenant in &tenants {
        let name = tenant.owner.name();
        let hopeless = tenant.breaches.iter().filter(|(_, breach)| {
            !breach.is_tenants_to_mend && is_sites_choice(survey, tenant, breach)
        });
        let hopeless: BTreeSet<_> = hopeless.map(|(subject, _)| subject).collect();
        let needs_privilege = tenant.level == PodSecurity::Baseline
            || beyond_baseline.contains(name)
            || tenant.traits.contains(&Trait::ProbedHost);
        let policy = policy_for(survey, tenant, &hopeless, needs_privilege);
        if !policy.is_empty() {
            patch["spec"]["groups"][name] = policy.into();
        }
        if let Some(quota) = system_quota(survey, tenant) {
            patch["spec"]["systemQuota"] = json!(ResourceList::from(&quota));
        }
        still_refused.extend(hopeless.into_iter().map(Subject::to_string));
    }
    let mut notes: Vec<_> = [TRAFFIC.into()]
        .into_iter()
        .chain(notes)
        .chain(remarks(survey, &tenants, federation))
        .chain(left_to_tenants(&tenants))
        .collect();
    if !still_refused.is_empty() {
        let objects = some_of(&Vec::from_iter(still_refused));
        notes.push(format!(
            "The patch loosens nothing that you have set, so {objects} would still be refused. check lists them all."
        ));
    }
    Ok(Exceptions { patch, notes })
}

/// A note for each cause that the patch makes no exception for.
fn left_to_tenants(tenants: &[&Tenant<'_>]) -> Vec<String> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (subject, breach) in tenants.iter().flat_map(|tenant| &tenant.breaches) {
        if breach.is_tenants_to_mend {
            by_cause
                .entry(&breach.message)
                .or_default()
                .push(subject.to_string());
        }
    }
    by_cause
        .into_iter()
        .map(|(cause, objects)| {
            let objects = some_of(&objects);
            format!(
                "The patch makes no exception for {objects}, which the tenant must change. {cause}"
            )
        })
        .collect()
}

fn is_sites_choice(survey: &Survey, tenant: &Tenant<'_>, breach: &Breach) -> bool {
    match breach.rule.strip_prefix("allow.") {
        Some(key) => !json!(tenant.policy.written_allow())[key].is_null(),
        None if breach.rule == "podSecurity" => {
            let by_label = enforced_level(
                None,
                PodSecurity::Baseline,
                survey.inventory.namespaces.get(tenant.owner.name()),
            );
            tenant.policy.pod_security().is_some() || by_label == PodSecurity::Restricted
        }
        None => breach.rule == "spare",
    }
}

fn policy_for(
    survey: &Survey,
    tenant: &Tenant<'_>,
    hopeless: &BTreeSet<&Subject>,
    needs_privilege: bool,
) -> Map<String, Value> {
    let mut policy = Map::new();
    let mut lacking = BTreeMap::<_, BTreeSet<_>>::new();
    for (_, breach) in tenant
        .breaches
        .iter()
        .filter(|(subject, _)| !hopeless.contains(subject))
    {
        if let Some(key) = breach.rule.strip_prefix("allow.") {
            lacking
                .entry(key)
                .or_default()
                .extend(breach.lacking.iter().map(String::as_str));
        } else if breach.rule == "podSecurity" {
            let level = if needs_privilege {
                PodSecurity::Privileged
            } else {
                PodSecurity::Baseline
            };
            policy.insert("podSecurity".into(), json!(level));
        }
    }
    if needs_privilege && policy.contains_key("podSecurity") {
        lacking.remove("volumeTypes");
    }
    // A figure is a smaller exception than a device that needs no quota.
    let figures = device_figures(survey, tenant);
    lacking
        .entry("devices")
        .or_default()
        .retain(|device| figures.keys().all(|name| device_name(name) != *device));
    if !figures.is_empty() {
        policy.insert("quota".into(), json!(ResourceList::from(&figures)));
    }
    let allow: Map<_, _> = lacking
        .into_iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(key, values)| (key.into(), setting(key, values)))
        .collect();
    if !allow.is_empty() {
        policy.insert("allow".into(), allow.into());
    }
    policy
}

/// What the federation has written into a group's `ClusterNS` of the devices that it needs more of than the site now gives.
fn device_figures(survey: &Survey, tenant: &Tenant<'_>) -> Resources {
    let Some(group) = survey.inventory.groups.get(tenant.owner) else {
        return Resources::default();
    };
    let mut asked = tenant.policy.spared_devices(&group.spec);
    let demand = tenant.demand();
    asked.retain(|name, asked| demand.amount(name).min(*asked) > tenant.hard.amount(name));
    asked
}

/// A list replaces the built-in one, so that is written out with it.
fn system_quota(survey: &Survey, tenant: &Tenant<'_>) -> Option<Resources> {
    let written = survey.inventory.clusters[&tenant.owner.federation]
        .spec
        .system_quota
        .as_ref();
    let chosen: BTreeSet<_> = resource_list::names(written).collect();
    let mut raised = tenant.demand();
    raised.retain(|name, needed| {
        !chosen.contains(name) && tenant.hard.get(name).is_some_and(|limit| *needed > *limit)
    });
    if tenant.owner.group.is_some() || raised.is_empty() {
        return None;
    }
    if written.is_none() {
        raised.raise_to(
            &Policy::new("", &Default::default(), None)
                .system_quota()
                .ok()?,
        );
    }
    Some(raised)
}

fn setting(key: &str, values: BTreeSet<&str>) -> Value {
    let entries = match key {
        "maxPriority" => {
            return json!(
                values
                    .iter()
                    .filter_map(|value| value.parse::<i32>().ok())
                    .max()
            );
        }
        "crossNamespaceAffinity" => return true.into(),
        "hosts" => fewest_hosts(values),
        "externalIPs"
            if values
                .iter()
                .any(|address| parse_address(address).is_none()) =>
        {
            [ANY].into()
        }
        _ => values,
    };
    if entries.contains(ANY) || entries.len() > LONGEST_LIST {
        json!([ANY])
    } else {
        json!(entries)
    }
}

/// An entry covers its subdomains. While there are too many, the longest gives way to its domain.
fn fewest_hosts(hosts: BTreeSet<&str>) -> BTreeSet<&str> {
    let mut entries: BTreeSet<_> = hosts
        .iter()
        .map(|host| host.trim_start_matches("*."))
        .collect();
    loop {
        let all = entries.clone();
        entries.retain(|host| {
            !all.iter()
                .any(|other| other != host && covers_host(other, host))
        });
        let longest = entries.iter().max_by_key(|host| host.split('.').count());
        match longest
            .and_then(|host| host.split_once('.'))
            .filter(|_| entries.len() > LONGEST_LIST)
        {
            Some((_, domain)) => entries.insert(domain),
            None => return entries,
        };
    }
}

/// What changes for tenants without a refusal of anything that they have.
fn remarks(survey: &Survey, tenants: &[&Tenant<'_>], federation: &str) -> Vec<String> {
    let having = |sought: Trait| -> Vec<_> {
        let is_affected = |tenant: &Tenant<'_>| {
            sought == Trait::ServiceWithoutSelector
                || tenant.policy.isolation() == Isolation::FromTenants
        };
        let found = tenants
            .iter()
            .filter(|tenant| tenant.traits.contains(&sought) && is_affected(tenant));
        found.map(|tenant| tenant.owner.name()).collect()
    };
    let prefixes = Policy::new(
        federation,
        &survey.inventory.clusters[federation].spec,
        None,
    )
    .prefixes();
    let groups = survey
        .inventory
        .groups
        .keys()
        .filter(|owner| owner.federation == federation)
        .map(|owner| owner.name());
    let remarks = [
        (
            "A hostPort cannot be reached from outside unless its group has isolateNetwork: false. These have one",
            having(Trait::HostPort),
        ),
        (
            "NetworkPolicies add up, so the default one lets the site and the group's own pods past a stricter one, unless the group has \
             isolateNetwork: false. These have their own",
            having(Trait::OwnNetworkPolicy),
        ),
        (
            "No tenant can write Endpoints, and there is no exception. These have a Service with no selector",
            having(Trait::ServiceWithoutSelector),
        ),
        (
            "A group keeps its namespace, but until you set namespacePrefix no new one can have a name like these",
            groups
                .filter(|name| longest_match(name, &prefixes).is_none())
                .collect(),
        ),
    ];
    let concerning = remarks.into_iter().filter(|(_, names)| !names.is_empty());
    concerning
        .map(|(remark, names)| format!("{remark}: {}.", names.join(", ")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_as_few_as_cover_all_and_fit_in_the_list() {
        assert_eq!(
            setting("hosts", ["*.a.org", "x.a.org", "ba.org"].into()),
            json!(["a.org", "ba.org"])
        );
        let many: Vec<_> = (0..100)
            .map(|index| format!("{index}.apps.a.org"))
            .chain(["b.org".into()])
            .collect();
        assert_eq!(
            setting("hosts", many.iter().map(String::as_str).collect()),
            json!(["apps.a.org", "b.org"])
        );
        assert_eq!(setting("hosts", ["a.org", ANY].into()), json!([ANY]));
    }
}
