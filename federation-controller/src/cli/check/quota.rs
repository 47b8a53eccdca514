//! What a namespace's quota would be, and what would not fit in it.

use super::fields::{VolumeClaimSpec, storage_classes};
use super::survey::Survey;
use crate::api::{Amount, OF_STORAGE_CLASS, ResourceName, Resources};
use crate::lending::Budget;
use crate::object::Object;
use crate::plan::observed::{
    Aliases, DeviceClaimSpec, Namespace, PodResources, ServiceSpec, stands_for_requests,
};
use crate::plan::owner::Owner;

/// The list that the namespace would have inside its terms, if the budget had room.
pub fn limits(survey: &Survey, namespace: &Namespace, owner: &Owner) -> Resources {
    let inventory = &survey.inventory;
    let Some(cluster) = inventory.clusters.get(&owner.federation) else {
        return inventory.record(namespace).quota;
    };
    let now = survey.now;
    let request = inventory.asking(cluster, namespace, now).request;
    let budget = match owner.group {
        Some(_) => Budget::of_cluster(cluster),
        None => Budget::default(),
    };
    // A resource that is yet to be held at its use is left out, since that refuses nothing that runs.
    let record = inventory.record(namespace);
    let mut limits = record
        .lowered(&request, &Resources::default(), &budget, now)
        .quota;
    if request.standing.lists_all() {
        limits.retain(|name, _| budget.covers(name));
        limits.raise_to(&request.quota);
    }
    limits
}

/// What an object uses, as a quota names it. Kubernetes counts only what a quota lists already.
pub fn usage(kind: &str, object: &Object) -> Resources {
    let one = Amount::whole(1);
    let mut used = Resources::default();
    match kind {
        "Pod" => used = takes(object, &Resources::default(), 1),
        "PersistentVolumeClaim" => {
            let size = object
                .spec::<VolumeClaimSpec>()
                .resources
                .requests
                .amount("storage");
            let class = storage_classes(object)
                .next()
                .map(|class| format!("{class}{OF_STORAGE_CLASS}"));
            for prefix in class.into_iter().chain([String::new()]) {
                used.extend([
                    (format!("{prefix}requests.storage"), size),
                    (format!("{prefix}persistentvolumeclaims"), one),
                ]);
            }
        }
        "ResourceClaim" if !stands_for_requests(object) => {
            used = object.spec::<DeviceClaimSpec>().charge()
        }
        "Service" => {
            let spec: ServiceSpec = object.spec();
            let node_ports = spec
                .ports
                .iter()
                .filter(|port| port.node_port.is_some())
                .count();
            let counts = [
                ("services", 1),
                ("services.nodeports", node_ports),
                (
                    "services.loadbalancers",
                    (spec.type_ == "LoadBalancer").into(),
                ),
            ];
            used.extend(counts.map(|(name, count)| (name.into(), Amount::whole(count as u64))));
        }
        _ => {}
    }
    used
}

/// What so many pods of this spec take of a quota, once their containers have been given the default requests.
pub fn takes(pod: &Object, default_requests: &Resources, count: u64) -> Resources {
    let pod: PodResources = pod.spec();
    if pod.is_spare() {
        return Resources::default();
    }
    let requests = Aliases::default().fold(pod.requests(default_requests));
    let each = requests
        .iter()
        .map(|(name, &amount)| (ResourceName::of(name).in_quota(), amount));
    let limits = pod.limits().only(|name| !name.is_device());
    let limits = limits
        .iter()
        .map(|(name, &amount)| (format!("limits.{name}"), amount));
    let times = |amount: Amount| Amount::from_thousandths(amount.thousandths() * i128::from(count));
    each.chain(limits)
        .chain([("pods".into(), Amount::whole(1))])
        .map(|(name, amount)| (name, times(amount)))
        .collect()
}

/// Each resource of which more is used than the list allows, as "9 of requests.cpu (limit 4)".
pub fn excess(used: &Resources, hard: &Resources) -> Option<String> {
    let tell = |(name, &limit): (&String, &Amount)| {
        let [shown, most] = [used.amount(name), limit].map(|amount| Resources::show(name, amount));
        (used.amount(name) > limit).then(|| format!("{shown} of {name} (limit {most})"))
    };
    Some(hard.iter().filter_map(tell).collect::<Vec<_>>().join(", "))
        .filter(|text| !text.is_empty())
}

/// Why the quota would refuse such a pod even in an empty namespace.
pub fn refusal(pod: &Object, hard: &Resources) -> Option<String> {
    let lacks = |bare: &&str| {
        hard.contains_key(&format!("limits.{bare}"))
            && pod.spec::<PodResources>().has_container_without_limit(bare)
    };
    if let Some(bare) = ["cpu", "memory"].into_iter().find(lacks) {
        return Some(format!(
            "It sets no {bare} limit, which a quota on limits.{bare} demands. Set one, or put the quota on requests."
        ));
    }
    excess(&takes(pod, &Resources::default(), 1), hard)
        .map(|excess| format!("One such pod needs {excess}. Ask for less, or raise the quota."))
}
