//! A namespace that uses more than its grant: the notice, and the evictions when it ends.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::phase::notice_length;
use super::{closing, diff, withdrawals};
use crate::api::Resources;
use crate::api::names::annotation;
use crate::lending::Decision;
use crate::lending::notice::{are_early, overdue};
use crate::lending::victims::{Choice, LONGEST_GRACE, victims};
use crate::plan::desired::marks::Marks;
use crate::plan::desired::objects;
use crate::plan::finding::some_of;
use crate::plan::observed::{ActivePod, Cut, Level, Notice, Notices, Snapshot};
use crate::plan::rules::ownership::Guard;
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

/// Records the notices that are decided, and evicts pods when they have ended.
pub fn take_back(plan: &mut Plan, snapshot: &Snapshot, decision: &Decision, now: Timestamp) {
    // The site may have given more hours.
    let is_unread = |(index, (level, _)): (usize, &(Level, _))| {
        *level != Level::ClusterNS && snapshot.hours.of_term(index).is_none()
    };
    let may_rise = snapshot.hours.is_pending() && snapshot.terms.iter().enumerate().any(is_unread);
    let Some(namespace) = snapshot.owned().filter(|_| !may_rise) else {
        return;
    };
    let given = namespace.notices();
    let notices = &decision.notices;
    let mark = || {
        let record = (!notices.is_empty()).then(|| json!(notices));
        diff::mark(snapshot, &Marks::default().set(annotation::NOTICE, record))
    };
    if notices.is_empty() {
        let unbind = diff::delete(snapshot, snapshot.owner.reclaimer_id(), Guard::ByName);
        plan.renew.extend(Task::each([mark(), unbind]));
        return;
    }
    // A group that runs nothing gets the notice of each closing too, for the pods that it may start.
    let is_idle = decision.is_idle
        && notices
            .values()
            .flat_map(Notice::cuts)
            .all(|cut| cut.closing.is_some());
    let bind = bind(snapshot).filter(|_| !is_idle);
    if *notices != given {
        // A tenant can have Events refused, by a quota on them, so the notice does not depend on them.
        let is_news = notices.iter().any(|(name, notice)| {
            given
                .get(name)
                .is_none_or(|given| given.latest.deadline != notice.latest.deadline)
        });
        let note = (is_news && !is_idle).then(|| describe(snapshot, notices, now));
        let tell = note.clone().map(|note| Step::Tell {
            reason: NOTICE,
            note,
        });
        let warn = note
            .filter(|_| snapshot.subject().is_some())
            .map(|note| Step::Warn {
                reason: NOTICE,
                note,
            });
        plan.withdraw.extend(Task::each([tell, warn, mark(), bind]));
        return;
    }
    let deadlines = notices
        .values()
        .flat_map(|notice| notice.cuts())
        .map(|cut| cut.deadline);
    if let Some(next) = deadlines.filter(|&deadline| deadline > now).min() {
        plan.look_again(
            next.duration_since(now)
                .unsigned_abs()
                .min(Duration::from_hours(1)),
        );
    }
    match bind {
        Some(bind) => plan.withdraw.push(bind.into()),
        None if is_idle => {}
        None if decision.is_provisional => plan.look_again(CHECK_WHILE_EVICTING),
        None => evict(plan, snapshot, notices, &decision.limits, now),
    }
}

fn evict(
    plan: &mut Plan,
    snapshot: &Snapshot,
    notices: &Notices,
    limits: &Resources,
    now: Timestamp,
) {
    let due = overdue(notices, limits, now);
    if due.is_empty() {
        return;
    }
    plan.look_again(CHECK_WHILE_STUCK);
    // Until the cut is in force, a pod that is evicted would only be replaced.
    if !snapshot.limits_with_spare().enforces(&due) {
        return;
    }
    let Some(workload) = &snapshot.related.workload else {
        plan.withdraw.push(Step::ListPods.into());
        return;
    };
    let firmly_due = overdue(notices, limits, now - PATIENCE);
    let forced = victims(workload, &firmly_due, now).evicted;
    let Choice {
        evicted, claims, ..
    } = victims(workload, &due, now);
    let unused = claims.into_iter().filter(|claim| !workload.is_used(claim));
    let deletions = unused.map(|claim| Step::DeleteClaim {
        name: claim.name.clone(),
        version: claim.version.clone(),
    });
    let steps = deletions.chain(
        evicted
            .into_iter()
            .map(|pod| eviction(pod, forced.contains(&pod))),
    );
    if let Some(evictions) = Task::each(steps.take(BATCH).map(Some)) {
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
    let steps = match (
        withdrawals::refuse_pods(snapshot),
        &snapshot.related.workload,
    ) {
        (Some(close), _) => vec![close],
        (None, None) => vec![Step::ListPods],
        (None, Some(workload)) => workload
            .pods
            .iter()
            .filter(|pod| pod.grace > LONGEST_GRACE)
            .take(BATCH)
            .map(|pod| eviction(pod, true))
            .collect(),
    };
    let bind = matches!(steps.first(), Some(Step::Evict { .. }))
        .then(|| bind(snapshot))
        .flatten();
    let room = bind
        .as_ref()
        .and_then(|_| closing::make_room_for_binding(snapshot));
    let is_ready = steps.is_empty();
    plan.prune.extend(Task::chain(
        [room, bind].into_iter().chain(steps.into_iter().map(Some)),
    ));
    is_ready
}

/// Whether there is a notice to give, or one that has ended.
pub fn is_due(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> bool {
    let notices = &decision.notices;
    let is_new = || {
        snapshot
            .owned()
            .is_some_and(|namespace| namespace.notices() != *notices)
    };
    !notices.is_empty() && (is_new() || !overdue(notices, &decision.limits, now).is_empty())
}

fn bind(snapshot: &Snapshot) -> Option<Step> {
    diff::apply(
        snapshot,
        objects::reclaimer_binding(&snapshot.owner, &snapshot.settings.namespace),
        Guard::ByName,
    )
}

fn eviction(pod: &ActivePod, force: bool) -> Step {
    let grace = pod.grace.min(if force {
        LONGEST_GRACE - PATIENCE.as_secs()
    } else {
        LONGEST_GRACE
    });
    Step::Evict {
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        grace,
        force,
    }
}

fn describe(snapshot: &Snapshot, notices: &Notices, now: Timestamp) -> String {
    let without_closings = |(name, notice): (&String, &Notice)| {
        let mut earlier = Vec::from_iter(notice.cuts().filter(|it| it.closing.is_none()).cloned());
        let latest = earlier.pop()?;
        Some((name.clone(), Notice { latest, earlier }))
    };
    let cuts: Notices = notices.iter().filter_map(without_closings).collect();
    let of_cuts = (!cuts.is_empty()).then(|| describe_cuts(snapshot, &cuts, now));
    Vec::from_iter(
        of_cuts
            .into_iter()
            .chain(describe_closing(snapshot, notices)),
    )
    .join(" ")
}

/// Tells of the first closing, if there is one.
fn describe_closing(snapshot: &Snapshot, notices: &Notices) -> Option<String> {
    let cuts = notices
        .iter()
        .flat_map(|(name, notice)| notice.cuts().map(move |cut| (name, cut)));
    let closing = cuts.clone().filter_map(|(_, cut)| cut.closing).min()?;
    let cuts = cuts.filter(|(_, cut)| cut.closing == Some(closing));
    let grant = |(name, cut): (&String, &Cut)| Some(format!("{} {name}", cut.grant.as_ref()?.0));
    let zone = snapshot.zone();
    Some(format!(
        "The loan to {} closes on {}, and leaves it {}. From {} pods are evicted until it fits.",
        snapshot.owner.name(),
        zone.spell(closing),
        some_of(&Vec::from_iter(cuts.clone().filter_map(grant))),
        zone.as_time(cuts.map(|(_, cut)| cut.deadline).min()?)
    ))
}

fn describe_cuts(snapshot: &Snapshot, notices: &Notices, now: Timestamp) -> String {
    let is_early = snapshot
        .owned()
        .is_some_and(|namespace| are_early(notices, &namespace, now));
    let cause = if is_early {
        "has hardware that is booked from the end of its term, when it keeps a"
    } else {
        "uses more than its"
    };
    let grants = notices
        .iter()
        .filter_map(|(name, notice)| Some(format!("{} {name}", notice.latest.grant.as_ref()?.0)));
    let deadline = notices
        .values()
        .map(|notice| notice.latest.deadline)
        .min()
        .unwrap_or_default();
    let earlier = notices
        .values()
        .map(|notice| notice.first_deadline())
        .min()
        .filter(|&first| first < deadline);
    format!(
        "{} {cause} grant of {}. From {deadline} pods are evicted until it fits.{}",
        snapshot.owner.name(),
        some_of(&grants.collect::<Vec<_>>()),
        earlier
            .map(|first| format!(" What an earlier cut took goes from {first}."))
            .unwrap_or_default()
    )
}

/// What the condition says of the notice that the namespace has been given.
pub fn sentence(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Option<String> {
    let notices = Some(snapshot.owned()?.notices()).filter(|notices| !notices.is_empty())?;
    let notice = describe(snapshot, &notices, now);
    let choice =
        |workload| victims(workload, &overdue(&notices, &decision.limits, now), now).spared;
    let spared: Vec<_> = snapshot
        .related
        .workload
        .as_deref()
        .into_iter()
        .flat_map(choice)
        .map(|pod| &pod.name)
        .collect();
    if spared.is_empty() {
        return Some(notice);
    }
    Some(format!(
        "{notice} Pods that serve a webhook of the site are not evicted: {}.",
        some_of(&spared)
    ))
}
