//! The metrics of hours, terms and reclaiming, for the federations that this replica works.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use k8s_openapi::jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::context::Context;
use super::metrics::{Labels, gauge_family};
use crate::api::{Amount, Hours, Reason, ResourceName, in_term};
use crate::cache::Cache;
use crate::lending::term::ParsedTerm;
use crate::meter::Meter;
use crate::plan::observed::Reading;
use crate::plan::owner::Owner;
use crate::plan::rules::rates::Rates;

/// Tenants name the resources, and must not make series without end.
const MOST_RESOURCES: usize = 32;
/// Likewise the devices of one group.
const MOST_DEVICES: usize = 8;
/// Likewise the groups of one federation. Any more are counted together, with no name.
const MOST_GROUPS: usize = 100;

pub fn register(context: &Context, registry: &mut Registry) {
    let cache = context.cache.lock();
    let names = cache.clusters.iter().map(|(name, _)| name);
    let worked: Vec<_> = names
        .filter(|name| context.fence.tenure.holds(cache.shard_of(name)))
        .collect();
    usage(context, &worked, registry);
    terms(&cache, &context.meter, &worked, registry);
    ending_terms(&cache, &worked, registry);
    notices(&cache, &worked, Timestamp::now(), registry);
    devices(context, &worked, registry);
    let late = gauge_family(
        registry,
        "late_handovers",
        "The groups whose pods keep another's booking from starting",
    );
    for federation in worked {
        late(&[("federation", federation), ("holder", "")]).set(0.0);
        context.lender.read(federation, |book| {
            for holder in book.late_holders() {
                late(&[("federation", federation), ("holder", holder)]).set(1.0);
            }
        });
    }
}

/// Only the groups that are granted a device, or whose pods request one, have series.
fn devices(context: &Context, federations: &[&str], registry: &mut Registry) {
    let granted = gauge_family(
        registry,
        "devices_granted",
        "The devices in a group's quota",
    );
    let requested = gauge_family(
        registry,
        "devices_requested",
        "The devices that its pods and claims ask for",
    );
    for &federation in federations {
        context.lender.read(federation, |book| {
            for (group, quota, used) in book.quotas() {
                let has_some =
                    |name: &&String| quota.amount(name).max(used.amount(name)) > Amount::ZERO;
                let devices = quota
                    .keys()
                    .filter(|name| ResourceName::of(name).is_device());
                for name in devices.filter(has_some).take(MOST_DEVICES) {
                    let labels = [
                        ("federation", federation),
                        ("group", group),
                        ("resource", ResourceName::of(name).bare()),
                    ];
                    granted(&labels).set(quota.amount(name).approximate());
                    requested(&labels).set(used.amount(name).approximate());
                }
            }
        });
    }
}

fn usage(context: &Context, federations: &[&str], registry: &mut Registry) {
    let hours = Family::<Labels, Counter<f64, AtomicU64>>::default();
    registry.register(
        "usage_hours",
        "The hours that this process has recorded",
        hours.clone(),
    );
    let in_use = gauge_family(
        registry,
        "in_use",
        "The cores, GiB or devices that a federation's pods and volumes hold",
    );
    let failing = gauge_family(
        registry,
        "meter_failing",
        "Whether a federation's hours cannot be recorded",
    );
    for &federation in federations {
        // A counter that first appears at 1 shows no increase.
        context.metrics.evictions_in(federation);
        failing(&[("federation", federation)])
            .set(context.meter.failure(federation).is_some().into());
        let Some(figures) = context.meter.figures(federation) else {
            continue;
        };
        let mut names: Vec<_> = figures
            .held
            .keys()
            .chain(figures.written.keys())
            .map(String::as_str)
            .chain(["cpu", "memory"])
            .collect();
        names.sort_by_key(|name| (ResourceName::of(name).is_device(), name.len(), *name));
        names.dedup();
        for resource in names.into_iter().take(MOST_RESOURCES) {
            in_use(&[("federation", federation), ("resource", resource)])
                .set(ResourceName::of(resource).in_units(figures.held.amount(resource)));
            hours
                .get_or_create(&vec![
                    ("federation", federation.into()),
                    ("resource", resource.into()),
                ])
                .inc_by(of(&figures.written, resource));
        }
    }
}

fn terms(cache: &Cache, meter: &Meter, federations: &[&str], registry: &mut Registry) {
    let mut gauges = |name, help| gauge_family(registry, name, help);
    let objects = gauges(
        "terms",
        "Clusters and groups under a term, by the reason of InTerm",
    );
    let given = gauges("term_hours", "The hours of a federation's term");
    let used = gauges("term_hours_used", "The hours that count against it");
    let end = gauges(
        "term_end_timestamp_seconds",
        "When a federation's term ends",
    );
    let count = |kind, federation: &str, conditions: &[_]| {
        if let Some(condition) = in_term(conditions) {
            let is_odd = |c: char| !c.is_ascii_alphabetic();
            objects(&[
                ("kind", kind),
                ("federation", federation),
                ("reason", &condition.reason.replace(is_odd, "")),
            ])
            .inc();
        }
    };
    for (federation, cluster) in cache
        .clusters
        .iter()
        .filter(|(name, _)| federations.contains(name))
    {
        count("Cluster", federation, &cluster.status.conditions);
        let Some(term) = &cluster.spec.term else {
            continue;
        };
        let limits = ParsedTerm::of(term, &cache.snapshot(&Owner::system(federation)).zone());
        if let Some(until) = limits.dates.until {
            end(&[("federation", federation)]).set(until.as_second() as f64);
        }
        let owner = Owner::system(federation);
        let mut reading = meter.reading(
            &owner,
            &cache.terms(&owner, Timestamp::now()),
            &Rates::of(&cluster.spec).unwrap_or_default(),
        );
        reading.fold(&cluster.aliases());
        for (resource, &hours) in &limits.hours {
            let labels = [("federation", federation), ("resource", resource)];
            given(&labels).set(hours);
            if let Reading::Known { own, .. } = &reading {
                used(&labels).set(of(own, resource));
            }
        }
    }
    for (_, group) in cache
        .groups
        .iter()
        .filter(|(_, group)| federations.contains(&group.meta.namespace.as_str()))
    {
        count("ClusterNS", &group.meta.namespace, &group.status.conditions);
    }
}

/// Only the groups whose terms are near their ends have a series.
fn ending_terms(cache: &Cache, federations: &[&str], registry: &mut Registry) {
    let gauge = gauge_family(
        registry,
        "ending_terms",
        "Clusters and groups whose term ends soon, or whose hours are low",
    );
    let series = |kind, federation: &str, group: &str, reason: Option<Reason>| {
        gauge(&[
            ("kind", kind),
            ("federation", federation),
            ("group", group),
            (
                "reason",
                &reason.map(|it| it.to_string()).unwrap_or_default(),
            ),
        ])
    };
    let ending = |conditions: &[_]| {
        let reasons = [Reason::EndingSoon, Reason::HoursLow];
        reasons.into_iter().find(|it| it.is_in(in_term(conditions)))
    };
    let mut of_clusters = BTreeMap::new();
    for (federation, cluster) in cache.clusters.iter() {
        if federations.contains(&federation) {
            let reason = ending(&cluster.status.conditions);
            series("Cluster", federation, "", reason).set(reason.is_some().into());
            of_clusters.insert(federation, reason);
        }
    }
    let mut counts = BTreeMap::<&str, usize>::new();
    for (_, group) in cache.groups.iter() {
        let federation = group.meta.namespace.as_str();
        let reason = ending(&group.status.conditions);
        // The `Cluster`'s term binds every group, and its own series tells of that.
        let is_its_own = of_clusters.get(federation).is_some_and(|&it| it != reason);
        if reason.is_some() && is_its_own {
            let count = counts.entry(federation).or_default();
            *count += 1;
            let name = Some(group.meta.name.as_str()).filter(|_| *count <= MOST_GROUPS);
            series("ClusterNS", federation, name.unwrap_or_default(), reason).inc();
        }
    }
}

fn notices(cache: &Cache, federations: &[&str], now: Timestamp, registry: &mut Registry) {
    let given = gauge_family(
        registry,
        "notices",
        "Namespaces that have been told to fit their grants",
    );
    let overdue = gauge_family(
        registry,
        "overdue_notices",
        "Those of them whose notice has ended",
    );
    for &federation in federations {
        given(&[("federation", federation)]).set(0.0);
        overdue(&[("federation", federation)]).set(0.0);
    }
    for (_, namespace) in cache.namespaces.iter() {
        let Some(deadline) = namespace
            .notices()
            .values()
            .map(|notice| notice.first_deadline())
            .min()
        else {
            continue;
        };
        let Some(owner) = namespace
            .owner
            .as_ref()
            .filter(|owner| federations.contains(&owner.federation.as_str()))
        else {
            continue;
        };
        let labels = [("federation", owner.federation.as_str())];
        given(&labels).inc();
        overdue(&labels).inc_by((deadline <= now).into());
    }
}

fn of(hours: &Hours, resource: &str) -> f64 {
    hours.get(resource).copied().unwrap_or_default()
}
