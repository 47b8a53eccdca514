//! A namespace that uses more than its grant: the notice, and the evictions when it ends.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::loan::{Loan, recorded};
use super::standing::policy;
use super::{diff, withdrawals};
use crate::api::names::{LIMITS, annotation};
use crate::api::{Amount, Resources};
use crate::plan::desired::marks::Marks;
use crate::plan::desired::objects;
use crate::plan::finding::some_of;
use crate::plan::observed::{Level, Notice, Notices, Occupant, Snapshot};
use crate::plan::rules::ownership::Guard;
use crate::plan::rules::reclaim::{LONGEST_GRACE, is_held_by_pods, victims};
use crate::plan::rules::usage::at;
use crate::plan::step::{Plan, Step, Task};

/// How long after the deadline a PodDisruptionBudget is honoured. It comes out of the pod's grace period.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// How often to look again while pods are being evicted.
const CHECK_WHILE_EVICTING: Duration = Duration::from_secs(3);
/// And while none can be.
const CHECK_WHILE_STUCK: Duration = Duration::from_secs(30);
/// How many pods one plan evicts.
const BATCH: usize = 100;
const NOTICE: &str = "ReclaimNotice";

/// Comes after the limits are planned, since a raise can end a notice.
pub fn take_back(plan: &mut Plan, snapshot: &Snapshot, loan: &Loan, now: Timestamp) {
    // The site may have given more hours.
    let is_unread = |(index, (level, _)): (usize, &(Level, _))| {
        *level != Level::ClusterNS && snapshot.hours.of_term(index).is_none()
    };
    let may_rise = snapshot.hours.is_pending() && snapshot.terms.iter().enumerate().any(is_unread);
    let Some(namespace) = snapshot.owned().filter(|_| !may_rise) else { return };
    let (given, hard) = (namespace.notices(), &plan.hard.clone());
    let notices = notices(snapshot, hard, loan, &given, now);
    let mark = || {
        let record = (!notices.is_empty()).then(|| json!(notices));
        diff::mark(snapshot, &Marks::default().set(annotation::NOTICE, record))
    };
    if notices.is_empty() {
        let unbind = diff::delete(snapshot, snapshot.owner.reclaimer_id(), Guard::ByName);
        plan.renew.extend(Task::each([mark(), unbind]));
        return;
    }
    let bind = bind(snapshot);
    if notices != given {
        // A tenant can have Events refused, by a quota on them, so the notice does not depend on them.
        let is_news = notices.iter().any(|(name, notice)| given.get(name) != Some(notice));
        let note = is_news.then(|| describe(snapshot.owner.name(), &notices, hard));
        let tell = note.clone().map(|note| Step::Tell { reason: NOTICE, note });
        let warn = note.filter(|_| snapshot.subject().is_some()).map(|note| Step::Warn { reason: NOTICE, note });
        plan.withdraw.extend(Task::each([tell, warn, mark(), bind]));
        return;
    }
    if let Some(next) = notices.values().map(|notice| notice.deadline).filter(|&deadline| deadline > now).min() {
        plan.look_again(next.duration_since(now).unsigned_abs().min(Duration::from_hours(1)));
    }
    match bind {
        Some(bind) => plan.withdraw.push(bind.into()),
        None => evict(plan, snapshot, &notices, hard, now),
    }
}

/// A notice starts when use is first seen above the grant, and ends only when it is seen to fit.
fn notices(snapshot: &Snapshot, hard: &Resources, loan: &Loan, given: &Notices, now: Timestamp) -> Notices {
    let Some(length) = notice_length(snapshot) else { return Notices::new() };
    let is_reclaimable =
        |name: &str| is_held_by_pods(name) && (snapshot.owner.group.is_some() || loan.ceiling.closes(name));
    let asked = policy(snapshot).zip(snapshot.group.as_ref()).map(|(policy, group)| policy.spared_devices(&group.spec));
    let notice = |(name, granted): (&String, &Amount)| {
        let spared = asked.as_ref().and_then(|asked| asked.get(name)).filter(|_| !loan.ceiling.closes(name));
        let granted = spared.map_or(granted, |spared| spared.max(granted));
        let since = given.get(name).map(|notice| notice.since);
        let since = match snapshot.quota(LIMITS).and_then(|quota| quota.used.get(name)) {
            // Rounded up, so that nobody gets less than the whole notice.
            Some(used) => (used > granted).then(|| since.unwrap_or(at(now.as_second() + 1)))?,
            None => since?,
        };
        Some((name.clone(), Notice { since, deadline: since + length }))
    };
    hard.iter().filter(|(name, _)| is_reclaimable(name)).filter_map(notice).collect()
}

fn evict(plan: &mut Plan, snapshot: &Snapshot, notices: &Notices, hard: &Resources, now: Timestamp) {
    let due = overdue(notices, hard, now);
    if due.is_empty() {
        return;
    }
    plan.look_again(CHECK_WHILE_STUCK);
    // Until the cut is in force, a pod that is evicted would only be replaced.
    if snapshot.quota(LIMITS).is_none_or(|quota| !quota.enforces(&due)) {
        return;
    }
    let Some(pods) = &snapshot.around.pods else {
        plan.withdraw.push(Step::ListPods.into());
        return;
    };
    let step = |pod: &Occupant| {
        let held = notices.iter().filter(|(name, _)| due.contains_key(*name) && pod.holds.contains_key(*name));
        Some(eviction(pod, held.map(|(_, notice)| notice.deadline).all(|deadline| now >= deadline + PATIENCE)))
    };
    if let Some(evictions) = Task::each(victims(pods, &due, now).evicted.into_iter().take(BATCH).map(step)) {
        plan.withdraw.push(evictions);
        plan.look_again(CHECK_WHILE_EVICTING);
    }
}

/// Says whether a namespace may be deleted yet. Nothing can be evicted from one that is terminating, so under `reclaimAfter`
/// it is first closed to new pods, and those with a long grace period are given a short one.
pub fn prepare_deletion(plan: &mut Plan, snapshot: &Snapshot) -> bool {
    if notice_length(snapshot).is_none() {
        return true;
    }
    let steps = match (withdrawals::refuse_pods(snapshot), &snapshot.around.pods) {
        (Some(close), _) => vec![close],
        (None, None) => vec![Step::ListPods],
        (None, Some(pods)) => {
            pods.iter().filter(|pod| pod.grace > LONGEST_GRACE).take(BATCH).map(|pod| eviction(pod, true)).collect()
        }
    };
    let bind = matches!(steps.first(), Some(Step::Evict { .. })).then(|| bind(snapshot)).flatten();
    let is_ready = steps.is_empty();
    plan.prune.extend(Task::chain([bind].into_iter().chain(steps.into_iter().map(Some))));
    is_ready
}

fn notice_length(snapshot: &Snapshot) -> Option<Duration> {
    policy(snapshot)?.reclaim_after().filter(|_| !snapshot.settings.no_usage)
}

fn bind(snapshot: &Snapshot) -> Option<Step> {
    diff::apply(snapshot, objects::reclaimer_binding(&snapshot.owner, &snapshot.settings.namespace), Guard::ByName)
}

fn eviction(pod: &Occupant, force: bool) -> Step {
    let grace = pod.grace.min(if force { LONGEST_GRACE - PATIENCE.as_secs() } else { LONGEST_GRACE });
    Step::Evict { name: pod.name.clone(), uid: pod.uid.clone(), grace, force }
}

/// The grants of the resources whose notices have ended.
fn overdue(notices: &Notices, hard: &Resources, now: Timestamp) -> Resources {
    let ended = notices.iter().filter(|(_, notice)| notice.deadline <= now);
    ended.filter_map(|(name, _)| Some((name, *hard.get(name)?))).collect()
}

fn describe(namespace: &str, notices: &Notices, hard: &Resources) -> String {
    let grants: Vec<_> =
        notices.keys().map(|name| format!("{} {name}", Resources::show(name, hard.amount(name)))).collect();
    let deadline = notices.values().map(|notice| notice.deadline).min().unwrap_or_default();
    format!(
        "{namespace} uses more than its grant of {}. From {deadline} pods are evicted until it fits, the newest first.",
        some_of(&grants)
    )
}

/// What the condition says of the notice that the namespace has been given.
pub fn sentence(snapshot: &Snapshot, now: Timestamp) -> Option<String> {
    let notices = Some(snapshot.owned()?.notices()).filter(|notices| !notices.is_empty())?;
    let granted = recorded(snapshot).total();
    let notice = describe(snapshot.owner.name(), &notices, &granted);
    let pods = snapshot.around.pods.as_deref().map_or(&[][..], Vec::as_slice);
    let spared: Vec<_> =
        victims(pods, &overdue(&notices, &granted, now), now).spared.iter().map(|pod| &pod.name).collect();
    if spared.is_empty() {
        return Some(notice);
    }
    Some(format!("{notice} Pods that serve a webhook of the site are not evicted: {}.", some_of(&spared)))
}
