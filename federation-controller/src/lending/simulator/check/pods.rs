//! Which pods go, and when.

use anyhow::{Result, ensure};
use k8s_openapi::jiff::Timestamp;

use super::facts::{Asked, Facts};
use crate::lending::simulator::store::{Namespace, Pod, Store};
use crate::lending::simulator::units::{
    Group, Limits, NAMES, OF_PODS, Resource, count, hour_of, hours,
};
use crate::plan::observed::Cut;

/// A group's pods that stay within the limits, and those that go.
pub fn divide(pods: &[Pod], group: Group, mut room: Limits) -> (Vec<&Pod>, Vec<&Pod>) {
    let mut own = Vec::from_iter(pods.iter().filter(|pod| pod.group == group));
    let age = |pod: &Pod| (pod.is_pending, pod.number);
    let age_of_job = |pod: &Pod| {
        let is_fellow = |it: &&Pod| it.group == group && it.job.is_some() && it.job == pod.job;
        pods.iter().filter(is_fellow).chain([pod]).map(age).min()
    };
    own.sort_by_key(|pod| {
        let rank = (pod.is_spare, pod.is_pending, -pod.priority);
        (rank, age_of_job(pod), age(pod))
    });
    own.into_iter().partition(|pod| {
        let left = std::array::from_fn(|it| Some(room[it]? - pod.holds[it]));
        let fits = OF_PODS.iter().all(|&it| left[it].is_none_or(|it| it >= 0));
        if fits {
            room = left;
        }
        fits
    })
}

pub fn total(pods: &[&Pod], resource: Resource) -> i64 {
    pods.iter().map(|pod| pod.holds[resource]).sum()
}

/// The lowest grants whose notices have ended.
pub fn due(namespace: &Namespace, now: Timestamp) -> Limits {
    std::array::from_fn(|resource| {
        let cuts = namespace.notices.get(NAMES[resource])?.cuts();
        let ended = cuts.filter(|cut| cut.deadline <= now);
        let lowest = ended.filter_map(|cut| cut.amount()).min();
        lowest.map(|amount| count(resource, amount))
    })
}

pub fn eviction(store: &Store, group: Group, is_named: impl Fn(&Pod) -> bool) -> Result<()> {
    let namespace = &store.objects.namespaces[&group];
    let named = Vec::from_iter(store.pods.iter().filter(|pod| is_named(pod)));
    let announced = due(namespace, store.now);
    // A grant that has opened since the notice undoes that much of it.
    let allowed = |resource| namespace.grant.allowed(resource, hour_of(store.now));
    let eased = std::array::from_fn(|it| announced[it].and(announced[it].max(allowed(it))));
    let is_eased = divide(&store.pods, group, eased).1.len() == named.len();
    let due = if is_eased { eased } else { announced };
    let (_, going) = divide(&store.pods, group, due);
    ensure!(!going.is_empty(), "a pod went before its notice had ended");
    ensure!(
        named.len() == going.len() && named.iter().all(|pod| going.contains(pod)),
        "the wrong pods went"
    );
    for resource in OF_PODS {
        // A stored cut or a lower request may not show in the record yet, if the quota is that low already.
        let now = hour_of(store.now);
        let asked = Asked::of(&store.objects, group, now).asked(resource);
        let is_lowered = store.recent.has_new_budget
            || store.recent.stored.contains(&group)
            || asked.is_some_and(|asked| due[resource] >= Some(asked[now]));
        let is_being_cut = is_lowered && due[resource] >= namespace.grant.quota[resource];
        let allowed = namespace.grant.allowed(resource, now);
        ensure!(
            due[resource].is_none() || due[resource] >= allowed || is_being_cut,
            "a pod went that fits its grant"
        );
        let notice = namespace.notices.get(NAMES[resource]);
        let cuts = notice.iter().flat_map(|notice| notice.cuts());
        for cut in cuts.filter(|cut| cut.deadline <= store.now) {
            let length = store.site().notice();
            ensure!(
                length.is_some_and(|length| cut.since + hours(length) <= store.now),
                "a pod went before its notice had ended"
            );
        }
    }
    Ok(())
}

/// A new recall brings the running notices of its resources forward.
pub fn recall(before: &Facts, store: &Store) -> Result<()> {
    for (name, recall) in &store.site().recalls {
        let last = before.site().recalls.get(name);
        let is_new = last.is_none_or(|last| last.as_of != recall.as_of);
        let namespaces = store.objects.namespaces.values();
        let staying = namespaces.filter(|namespace| !namespace.is_terminating);
        let mut cuts = staying
            .flat_map(|it| it.notices.get(name))
            .flat_map(|it| it.cuts());
        let is_late = |cut: &Cut| cut.since <= recall.as_of && cut.deadline > recall.deadline;
        ensure!(!is_new || !cuts.any(is_late), "a recall left a deadline");
    }
    Ok(())
}
