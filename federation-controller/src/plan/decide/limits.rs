//! The namespace, its quota and its guardrails.

use super::diff;
use super::phase::policy;
use super::sizing::Sizing;
use crate::api::names::{LIMITS, PUBLISHED_PREFIX, annotation};
use crate::api::{Amount, ClusterSpec, Resources};
use crate::lending::Decision;
use crate::plan::address::Kind;
use crate::plan::desired::layout::{Layout, site_marks};
use crate::plan::desired::network::{network_policy, published_policies};
use crate::plan::desired::object::Desired;
use crate::plan::desired::objects;
use crate::plan::desired::quotas::quotas;
use crate::plan::observed::{Detail, Snapshot};
use crate::plan::rules::ownership::Guard;
use crate::plan::rules::policy::{Isolation, Policy};
use crate::plan::rules::quota::built_in_requests;
use crate::plan::step::{Creation, Plan, Step, Task};

/// Has the decision stored before the steps that rest on it. What the group gives up by itself does not wait for that.
pub fn store_and_enforce(
    plan: &mut Plan,
    snapshot: &Snapshot,
    decision: &Decision,
    sizing: &Sizing,
) {
    match sizing.next.as_ref().zip(decision.next.clone()) {
        Some((next, record)) if !sizing.cuts(snapshot) => {
            let store = Step::Reserve(record);
            if decision.is_cut {
                // The next plan finds the cut stored, and makes it.
                plan.hard = sizing.layout.hard.clone();
                plan.withdraw.push(store.into());
            } else {
                plan.hard = next.hard.clone();
                let steps = [Some(store)].into_iter().chain(writes(snapshot, next));
                plan.limits.extend(Task::chain(steps));
            }
        }
        _ => enforce(plan, snapshot, sizing),
    }
    if let Some(creation) = &mut plan.create {
        creation.reserve = decision.next.clone();
    }
}

/// Gives the namespace its marks and its quotas, and creates it if there is none.
pub fn enforce(plan: &mut Plan, snapshot: &Snapshot, sizing: &Sizing) {
    let layout = &sizing.layout;
    plan.hard = layout.hard.clone();
    if snapshot.namespace.is_none() {
        create(plan, snapshot, layout);
    } else if sizing.cuts(snapshot) {
        plan.withdraw.extend(Task::each(writes(snapshot, layout)));
    } else {
        plan.limits.extend(Task::each(writes(snapshot, layout)));
    }
}

/// The namespace is the record, so it is written before the quotas.
fn writes(snapshot: &Snapshot, layout: &Layout) -> impl Iterator<Item = Option<Step>> {
    let quotas =
        quotas(snapshot, layout).map(|(name, hard)| diff::quota(snapshot, name, &hard, None));
    [diff::mark(snapshot, &layout.marks)]
        .into_iter()
        .chain(quotas)
}

/// The LimitRange and the NetworkPolicies.
pub fn guardrails(plan: &mut Plan, snapshot: &Snapshot) {
    let Some(policy) = policy(snapshot) else {
        plan.limits.extend(close_without_policy(snapshot));
        return;
    };
    let published = published(snapshot, policy);
    let guardrails = [
        default_requests(snapshot, policy, !plan.hard.is_empty()),
        isolation(snapshot, policy, published.as_deref()),
    ];
    plan.limits
        .extend(guardrails.into_iter().flatten().map(Task::from));
    if let Some(published) = &published {
        // These limit nothing, so a quota that keeps one out must not keep anybody from being let in.
        plan.renew
            .extend(Task::each(publishing(snapshot, published)));
    }
}

/// A namespace from before 0.7 whose `Cluster` is gone gets the defaults that it lacks, since its pods can still write there.
fn close_without_policy(snapshot: &Snapshot) -> Option<Task> {
    let namespace = snapshot
        .owned()
        .filter(|namespace| namespace.mark(annotation::ALLOW_DEVICES).is_none())?;
    let owner = &snapshot.owner;
    let spec = ClusterSpec::default();
    let policy = Policy::new(&owner.federation, &spec, owner.group.as_deref());
    // The marks say that it is done, so they wait for all that it takes.
    snapshot.admission.least_level.known()?;
    let published = published(snapshot, policy)?;
    let has_isolation = snapshot
        .cached(&owner.child(Kind::NetworkPolicy, LIMITS))
        .is_some();
    let marks = site_marks(snapshot, policy, &Resources::default())
        .flag(annotation::ALLOW_DEFAULT_PRIORITY, false);
    let mut steps = Vec::new();
    if !has_isolation {
        steps.extend(publishing(snapshot, &published));
        steps.push(isolation(snapshot, policy, Some(&published)));
    }
    steps.push(diff::mark(snapshot, &marks.absent_from(&namespace)));
    Task::chain(steps)
}

/// The policy of all the namespace's pods.
fn isolation(
    snapshot: &Snapshot,
    policy: Policy<'_>,
    published: Option<&[Desired]>,
) -> Option<Step> {
    let id = snapshot.owner.child(Kind::NetworkPolicy, LIMITS);
    if policy.isolation() == Isolation::None {
        return diff::delete(snapshot, id, Guard::ByName);
    }
    let published = published?;
    // Release 0.7 opened published ports in this policy. They stay there until the selected pods have policies of their own.
    let is_relied_on = snapshot
        .cached(&id)
        .is_some_and(|stored| stored.detail == Detail::OpenPorts)
        && !published.iter().all(|own| diff::is_current(snapshot, own));
    if is_relied_on {
        return None;
    }
    diff::apply(
        snapshot,
        network_policy(&snapshot.owner, policy),
        Guard::ByName,
    )
}

/// Opens the ports that Services publish, and then closes those that none does any more.
fn publishing(snapshot: &Snapshot, wanted: &[Desired]) -> Vec<Option<Step>> {
    let stored = snapshot.objects.iter().map(|(id, _)| id);
    let deletions: Vec<_> = stored
        .filter(|id| id.kind == Kind::NetworkPolicy && id.name.starts_with(PUBLISHED_PREFIX))
        .filter(|id| !wanted.iter().any(|desired| desired.id == **id))
        .map(|id| diff::delete(snapshot, id.clone(), Guard::ByName))
        .collect();
    let openings = wanted
        .iter()
        .map(|desired| diff::apply(snapshot, desired.clone(), Guard::ByName));
    openings.chain(deletions).collect()
}

/// `None` until the Services are known. Any change before that could close a port that is published.
fn published(snapshot: &Snapshot, policy: Policy<'_>) -> Option<Vec<Desired>> {
    let services = snapshot.related.services.as_ref()?;
    Some(published_policies(&snapshot.owner, policy, services))
}

/// Only in a namespace that is just made is the use known, and so there is no wait for it to be counted.
fn create(plan: &mut Plan, snapshot: &Snapshot, layout: &Layout) {
    plan.create = layout
        .marks
        .changes(&snapshot.owner, None)
        .map(|metadata| Creation {
            reserve: None,
            metadata,
        });
    for (name, hard) in quotas(snapshot, layout) {
        // The quota counts itself.
        let used = hard
            .keys()
            .map(|name| (name, Amount::whole(name.ends_with("resourcequotas").into())))
            .collect();
        plan.limits
            .extend(diff::quota(snapshot, name, &hard, Some(used)).map(Task::from));
    }
}

fn default_requests(snapshot: &Snapshot, policy: Policy<'_>, has_quota: bool) -> Option<Step> {
    let id = snapshot.owner.child(Kind::LimitRange, LIMITS);
    let requests = match policy.default_requests(has_quota) {
        Ok(requests) => requests,
        // While the policy's list is invalid, the last good LimitRange stays.
        Err(_) if snapshot.cached(&id).is_some() => return None,
        Err(_) if has_quota => built_in_requests(),
        Err(_) => Resources::default(),
    };
    if requests.is_empty() {
        return diff::delete(snapshot, id, Guard::ByName);
    }
    diff::apply(
        snapshot,
        objects::limit_range(&snapshot.owner, &requests),
        Guard::ByName,
    )
}
