//! Notices. Each announces a step down: by its deadline the use of a resource has to fit a lower grant.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::budget::{Budget, LEAD};
use super::closings;
use super::entry::Entry;
use super::record::Record;
use crate::api::{Amount, Quantity, ResourceName, Resources};
use crate::plan::calendar::at;
use crate::plan::observed::{Cut, Namespace, Notice, Notices};

/// A tenant can cut its own quota without end. Beyond this many, a cut gives way to the next, which is due later.
const MOST_CUTS: usize = 8;

/// Finds the near ends whose hardware is handed over to a booking. Returns the groups for which that is news.
pub(super) fn review_handovers(book: &mut Book) -> BTreeSet<String> {
    let mut handovers = BTreeSet::new();
    if let Some(notice) = book.budget.notice {
        for (resource, sum) in &book.sums {
            let limit = book.budget.amounts.amount(resource);
            let near = sum
                .falls
                .range(book.now..=book.now + notice + LEAD)
                .map(|(&end, _)| end);
            let handed_over = near.filter(|&end| sum.is_handed_over(end, limit, notice));
            handovers.extend(handed_over.map(|end| (end, resource.clone())));
        }
    }
    let mut groups = BTreeSet::new();
    for (end, _) in handovers.symmetric_difference(&book.handovers) {
        let from_then = book.index.ends.range((*end, String::new())..);
        let ending = from_then.take_while(|(own, _)| own == end);
        groups.extend(ending.map(|(_, group)| group.clone()));
    }
    book.handovers = handovers;
    groups
}

/// What the use of each resource has to fit, if pods are not to go.
pub(super) fn limits(entry: &Entry, record: &Record, budget: &Budget, now: Timestamp) -> Resources {
    let request = &entry.request;
    let is_closed = |name: &str| {
        record.is_outside_term(name, now) || record.is_closed(name) || request.is_spent(name, now)
    };
    let mut limits = record.hard(&budget.amounts, now);
    limits.retain(|name, _| {
        let is_uncounted = budget.covers(name) && !record.granted.contains_key(name);
        ResourceName::of(name).is_held_by_pods()
            && !is_uncounted
            && (!request.is_system || is_closed(name))
    });
    for (name, limit) in limits.iter_mut() {
        *limit = record.in_force(name, now).max(*limit);
        if !is_closed(name) {
            *limit = request.tolerated.amount(name).max(*limit);
        }
    }
    let is_in_term = record.dates.contains(now);
    let used = &entry.usage.used_besides;
    let mut spare = used.only(|name| name.of_spare_pods().is_some()).zeroed();
    spare.add(&if is_in_term {
        record.unclosed(&request.spare)
    } else {
        request.spare.zeroed()
    });
    // Turning `spare` off only keeps new spare pods out.
    spare.retain(|name, _| !request.spare.is_empty() || !is_in_term || record.is_closed(name));
    limits.append(&mut spare);
    limits
}

/// The notices that a namespace should have, given those that it has.
///
/// `coming` are its limits once its decision is stored. Where those are lower, an early notice goes on.
pub(super) fn notices(
    book: &Book,
    entry: &Entry,
    limits: &Resources,
    coming: &Resources,
    given: &Notices,
) -> Notices {
    let Some(length) = book.budget.notice else {
        return Notices::new();
    };
    let charge = entry.recorded_charge().unwrap_or_default();
    let present = |(resource, &limit): (&String, &Amount)| {
        let mut cuts: Vec<_> = given
            .get(resource)
            .into_iter()
            .flat_map(Notice::cuts)
            .filter(|cut| cut.closing <= Some(book.now))
            .cloned()
            .collect();
        let mut step = StepDown {
            resource,
            to: limit,
            coming: coming.get(resource).copied().unwrap_or(limit),
            used: entry.usage.counted(resource),
            admitted: charge.amount(resource),
            // Rounded up, so that nobody gets less than the whole notice.
            since: at(book.now.as_second() + 1),
        };
        if let Some((end, held, left)) = handover(book, entry, resource, limit) {
            // One that was given for an earlier end holds only for what is used beyond the present limit.
            cuts.retain_mut(|cut| {
                if cut.amount() >= Some(limit) || cut.deadline.as_second() >= end.as_second() {
                    return true;
                }
                cut.grant = Some(Quantity(Resources::show(resource, limit)));
                step.used > Some(limit)
            });
            step.to = left;
            // It is for pods that have yet to start too.
            step.used = step.used.max(Some(held));
            step.since = step.since.max(at(end.as_second()) - length);
        }
        (resource.clone(), step.announce(cuts, &book.budget, length))
    };
    let mut cuts: BTreeMap<_, _> = limits.iter().map(present).collect();
    if let Some(record) = &entry.decided {
        let limits_at = |time| {
            let then = record.lowered(&entry.request, &entry.usage.used, &book.budget, time);
            self::limits(entry, &then, &book.budget, time)
        };
        for (resource, ahead) in closings::announce(book, entry, record, given, limits_at) {
            cuts.entry(resource).or_default().extend(ahead);
        }
    }
    let notice = |(resource, mut earlier): (String, Vec<Cut>)| {
        let latest = earlier.pop()?;
        Some((resource, Notice { latest, earlier }))
    };
    cuts.into_iter().filter_map(notice).collect()
}

/// If a booking needs the group's hardware from its near end: that end, what it may hold until then, and what the end leaves.
fn handover(
    book: &Book,
    entry: &Entry,
    resource: &str,
    limit: Amount,
) -> Option<(Timestamp, Amount, Amount)> {
    let record = entry.decided.as_ref()?;
    let end = record.dates.until.filter(|&end| end > book.now)?;
    let is_handed_over = book.handovers.contains(&(end, resource.into()));
    // A loan that is shorter than a notice gets its notice before it starts.
    let held = if record.has_started(book.now) {
        limit
    } else {
        record.granted(resource).just_before(end)
    };
    let left = record.granted_at(resource, end);
    (is_handed_over && left < held).then_some((end, held, left))
}

struct StepDown<'a> {
    resource: &'a str,
    to: Amount,
    coming: Amount,
    /// `None` until Kubernetes has counted it.
    used: Option<Amount>,
    /// What the quota may still let in. A closing's notice stays until that is shut too.
    admitted: Amount,
    /// When its notice would start, if it is new.
    since: Timestamp,
}

impl StepDown<'_> {
    /// A notice starts when use is first seen above a grant, and ends only when it is seen to fit that grant.
    /// Each cut has a notice of its own, so a later cut hurries nobody.
    fn announce(&self, mut cuts: Vec<Cut>, budget: &Budget, length: Duration) -> Vec<Cut> {
        let quantity = |amount| Some(Quantity(Resources::show(self.resource, amount)));
        for cut in &mut cuts {
            cut.grant = quantity(grant_of(cut, self.to.min(self.coming)));
        }
        cuts.dedup_by(|later, first| {
            let is_same = later.amount() == first.amount();
            if is_same && later.closing.is_some() && later.deadline < first.deadline {
                std::mem::swap(later, first);
            }
            is_same
        });
        if self.used.is_some() && cuts.last().is_none_or(|cut| cut.amount() > Some(self.to)) {
            cuts.truncate(MOST_CUTS - 1);
            cuts.push(Cut {
                since: self.since,
                deadline: self.since + length,
                grant: quantity(self.to),
                recalled_at: None,
                closing: None,
            });
        }
        let is_open = |cut: &Cut| {
            cut.closing.is_some() && cut.amount() < Some(self.admitted) && self.to < self.admitted
        };
        cuts.retain(|cut| self.used.is_none() || self.used > cut.amount() || is_open(cut));
        let recall = budget.recalls.get(self.resource);
        for cut in &mut cuts {
            // Only `reclaim --after` brings a deadline forward, and only once. A longer `reclaimAfter` postpones it.
            let recall = recall.filter(|recall| {
                cut.since <= recall.as_of && cut.recalled_at != Some(recall.as_of)
            });
            if let Some(recall) = recall {
                cut.deadline = cut.deadline.min(recall.deadline);
                cut.recalled_at = Some(recall.as_of);
            }
            cut.deadline = cut.deadline.max(cut.since + length);
        }
        cuts
    }
}

/// By resource, the lowest grant whose notice has ended.
pub fn overdue(notices: &Notices, limits: &Resources, now: Timestamp) -> Resources {
    let lowest = |(name, notice): (&String, &Notice)| {
        let limit = *limits.get(name)?;
        let ended = notice.cuts().filter(|cut| cut.deadline <= now);
        Some((name.clone(), ended.map(|cut| grant_of(cut, limit)).min()?))
    };
    notices.iter().filter_map(lowest).collect()
}

/// A raise since the cut undoes that much of it.
fn grant_of(cut: &Cut, granted: Amount) -> Amount {
    cut.amount().unwrap_or(granted).max(granted)
}

/// Whether these notices tell of the end of the namespace's booking, which is yet to come.
pub fn are_early(notices: &Notices, namespace: &Namespace, now: Timestamp) -> bool {
    let Some(booking) = namespace
        .booking()
        .filter(|booking| now < booking.dates.end())
    else {
        return false;
    };
    notices.iter().any(|(name, notice)| {
        let left = notice
            .cuts()
            .filter(|cut| cut.closing.is_none())
            .last()
            .and_then(Cut::amount);
        left.is_some_and(|left| left < booking.quota.amount(name))
    })
}
