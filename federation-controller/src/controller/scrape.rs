//! The page of metrics. No series is about a single group, unless it holds up a booking.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use prometheus_client::registry::Registry;

use super::context::Context;
use super::gauges;
use super::metrics::gauge_family;
use crate::api::names::group_of_secret;
use crate::api::{Reason, VERSION, ready};
use crate::cache::Feed;
use crate::plan::address::Kind;
use crate::plan::observed::Meta;

/// Gauges are read off the cache now.
pub fn scrape(context: &Context) -> String {
    let mut registry = Registry::with_prefix("federation_controller");
    context.metrics.register(&mut registry);
    process_gauges(context, &mut registry);
    tenant_gauges(context, &mut registry);
    gauges::register(context, &mut registry);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("writing to a string cannot fail");
    text
}

fn process_gauges(context: &Context, registry: &mut Registry) {
    let mut gauges = |name, help| gauge_family(registry, name, help);
    gauges("build_info", "The release that is running")(&[("version", VERSION)]).set(1.0);
    gauges("queue_depth", "Objects that wait for a reconcile")(&[])
        .set(context.activity.depth() as f64);
    gauges(
        "unready_watches",
        "Watches that are failing or have not synced",
    )(&[])
    .set(context.health.problems().len() as f64);
    let held = gauges("shard_held", "Whether this replica holds a shard");
    for shard in 0..context.settings.shards {
        held(&[("shard", &shard.to_string())]).set(context.fence.tenure.holds(shard).into());
    }
}

/// Only for the federations that this replica works.
fn tenant_gauges(context: &Context, registry: &mut Registry) {
    let mut gauges = |name, help| gauge_family(registry, name, help);
    let objects = gauges(
        "objects",
        "Clusters and groups, by the reason of their condition",
    );
    let parked = gauges("parked_groups", "Parked group namespaces");
    let budget = gauges("budget", "A federation's budget");
    let allocated = gauges(
        "allocated",
        "What a federation's groups are charged of each budgeted resource, CPU and memory",
    );
    let expiry = gauges(
        "credential_expiry_timestamp_seconds",
        "When the first of a federation's group tokens expires",
    );
    let life = gauges("credential_life_seconds", "The whole life of that token");
    let deletion = gauges(
        "oldest_deletion_age_seconds",
        "How long the oldest unfinished deletion has taken",
    )(&[]);

    let cache = context.cache.lock();
    let is_worked = |federation: &str| context.fence.tenure.holds(cache.shard_of(federation));
    let count = |kind, federation: &str, meta: &Meta, conditions: &[Condition]| {
        // A ClusterNS can stand in any group's namespace, which must not become a label.
        let federation = if cache.clusters.get("", federation).is_some() {
            federation
        } else {
            ""
        };
        let reason = ready(conditions).map_or_else(
            || Reason::Provisioning.to_string(),
            |ready| ready.reason.replace(|c: char| !c.is_ascii_alphabetic(), ""),
        );
        objects(&[
            ("kind", kind),
            ("federation", federation),
            ("reason", &reason),
        ])
        .inc();
        let age = meta.deleted.map_or(0.0, |since| {
            Timestamp::now().duration_since(since).as_secs_f64()
        });
        deletion.set(age.max(deletion.get()));
    };
    for (federation, cluster) in cache.clusters.iter().filter(|(name, _)| is_worked(name)) {
        count(
            "Cluster",
            federation,
            &cluster.meta,
            &cluster.status.conditions,
        );
        let secrets = cache.objects_in(&Feed::System(Kind::Secret, federation.into()));
        // A parked group's token is left to expire.
        let is_served = |secret| {
            group_of_secret(secret)
                .and_then(|group| cache.groups.get(federation, group))
                .is_some_and(|group| group.status.kubeconfig_secret.is_some())
        };
        let tokens = secrets
            .filter(|(name, _)| is_served(name))
            .filter_map(|(_, secret)| Some(&secret.credential()?.claims));
        if let Some(first) = tokens.min_by_key(|claims| claims.expires) {
            expiry(&[("federation", federation)]).set(first.expires.as_second() as f64);
            life(&[("federation", federation)])
                .set(first.expires.duration_since(first.issued).as_secs_f64());
        }
        context.lender.read(federation, |book| {
            parked(&[("federation", federation)]).set(book.counts().1.into());
            let limits = &book.budget().amounts;
            for resource in limits
                .keys()
                .map(String::as_str)
                .chain(["requests.cpu", "requests.memory"])
            {
                let labels = [("federation", federation), ("resource", resource)];
                allocated(&labels).set(book.allocated().amount(resource).approximate());
                if let Some(amount) = limits.get(resource) {
                    budget(&labels).set(amount.approximate());
                }
            }
        });
    }
    for (_, group) in cache
        .groups
        .iter()
        .filter(|(_, group)| is_worked(&group.meta.namespace))
    {
        count(
            "ClusterNS",
            &group.meta.namespace,
            &group.meta,
            &group.status.conditions,
        );
    }
}
