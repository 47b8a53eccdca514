//! What one group gets of its request.

use std::sync::Arc;

use super::book::Book;
use super::entry::{Entry, Order};
use super::fit::Fit;
use super::record::Record;
use super::request::{Request, Standing};
use super::schedule::Schedule;
use super::waiting::{Cause, Waiting};
use crate::api::{Amount, Resources};

/// A message names the first few holders, and says that there are more.
const HOLDERS_NAMED: usize = 4;

/// Decides a group's record anew, from what its namespace shows.
pub fn judge(book: &mut Book, group: &str) {
    let entry = &book.entries[group];
    let mut order = None;
    let (mut decided, mut waiting) = match entry.kept(&book.budget, book.now) {
        None => admit(book, entry),
        Some(kept) => {
            let mut ordered = kept.clone();
            if let Some(pending) = &entry.order {
                pending.apply(&mut ordered, &book.budget, book.now);
            }
            let (record, waiting) = raise(book, entry, ordered);
            order = entry
                .order
                .as_ref()
                .and_then(|order| outstanding(order, &kept, &record));
            (Some(record), waiting)
        }
    };
    if let Some(record) = &mut decided {
        let late = open(book, entry, record);
        waiting = waiting.or(late);
    }
    let waiting = waiting.map(Box::new);
    if decided.as_ref() == entry.decided.as_deref()
        && waiting == entry.waiting
        && order == entry.order
    {
        return;
    }
    // Which of a cut group's pods can be saved depends on all its limits, budgeted or not.
    let both = decided.as_ref().zip(entry.decided.as_deref());
    let moves_cut = both.is_some_and(|(new, old)| !new.cap.is_empty() && !has_same_grant(new, old));
    book.todo.cuts |= moves_cut;
    let decided = decided.map(|record| book.records.share(record));
    book.edit(group, |entry| {
        entry.decided = decided;
        entry.waiting = waiting;
        entry.order = order;
    });
}

/// What is left of an order. The namespace may show it by now, or a booking that was sent back may fit again, perhaps on new dates.
fn outstanding(order: &Order, kept: &Record, decided: &Record) -> Option<Box<Order>> {
    let mut left = order.clone();
    left.cap.take_if(|_| kept.cap == decided.cap);
    let lost = |name: &str| kept.granted(name).minus(&decided.granted(name));
    left.sent_back
        .retain(|name| decided.is_sent_back && lost(name).peak() > Amount::ZERO);
    (left != Order::default()).then(|| left.into())
}

/// A new group gets all that it asks for, or no namespace.
pub fn admit(book: &Book, entry: &Entry) -> (Option<Record>, Option<Waiting>) {
    let request = &entry.request;
    if !matches!(request.standing, Standing::Asks | Standing::Early(_)) {
        return (None, None);
    }
    let others = book.totals.places - i64::from(entry.has_place());
    if let Some(max) = book.budget.max_groups.filter(|&max| others >= max.into()) {
        return (None, Some(Waiting::for_all(Cause::MaxGroups(max), request)));
    }
    let nothing = empty_record(book, request);
    match obstacles(book, entry, &nothing)
        .into_iter()
        .map(|(_, cause)| cause)
        .min_by_key(Cause::rank)
    {
        Some(cause) => (None, Some(Waiting::for_all(cause, request))),
        None => (Some(granting(book, entry, nothing, &[])), None),
    }
}

/// What a group has before it has anything.
pub fn empty_record(book: &Book, request: &Request) -> Record {
    let budgeted = || book.budget.amounts.keys().cloned();
    Record {
        granted: budgeted().map(|name| (name, Schedule::default())).collect(),
        held: budgeted().filter(|name| !request.lists(name)).collect(),
        closed: request
            .closures
            .iter()
            .flat_map(|it| it.at(book.now))
            .collect(),
        dates: request.dates,
        zone: request.zone.clone().unwrap_or_default(),
        ..Record::default()
    }
}

/// New dates or windows come in one step, when all fits. On the same dates each resource comes when it fits.
fn raise(book: &Book, entry: &Entry, kept: Record) -> (Record, Option<Waiting>) {
    let request = &entry.request;
    if let Standing::Held(finding) = &request.standing {
        let asks_for_more = !has_same_grant(&granting(book, entry, kept.clone(), &[]), &kept);
        let cause = asks_for_more.then(|| Cause::Withheld(finding.clone()));
        return (kept, cause.map(|cause| Waiting::for_all(cause, request)));
    }
    if request.standing != Standing::Asks {
        return (kept, None);
    }
    let obstacles = obstacles(book, entry, &kept);
    let Some(cause) = obstacles
        .iter()
        .map(|(_, cause)| cause)
        .min_by_key(|cause| cause.rank())
        .cloned()
    else {
        let mut kept = kept;
        // A booking that was sent back counts as new when it returns.
        if std::mem::take(&mut kept.is_sent_back) {
            kept.made = None;
        }
        return (granting(book, entry, kept, &[]), None);
    };
    if !kept.has_times_of(request) && kept.is_booked() {
        let cause = if cause == Cause::Budget {
            Cause::NewDates
        } else {
            cause
        };
        return (kept, Some(Waiting::for_all(cause, request)));
    }
    let blocked: Vec<_> = obstacles.iter().map(|(name, _)| *name).collect();
    let waiting = Waiting {
        quota: request.quota.only(|name| blocked.contains(&name.as_str())),
        ..Waiting::for_all(cause, request)
    };
    (granting(book, entry, kept, &blocked), Some(waiting))
}

/// The resources of which the group cannot have what it asks for, each with the cause.
fn obstacles<'a>(book: &Book, entry: &'a Entry, kept: &Record) -> Vec<(&'a str, Cause)> {
    let request = &*entry.request;
    let mut found = Vec::new();
    for (name, finding) in &request.withheld {
        let would_rise = kept.granted.contains_key(name)
            && if request.lists(name) {
                request
                    .schedule(name, book.now)
                    .exceeds(&kept.granted(name), book.now)
            } else {
                !kept.held.contains(name)
            };
        if would_rise {
            found.push((name.as_str(), Cause::Withheld(finding.clone())));
        }
    }
    for name in request.resources() {
        let Some(fit) = Fit::new(book, entry, name) else {
            continue;
        };
        let need = fit.need(request, kept);
        let is_counted = fit.is_counted() && kept.granted.contains_key(name);
        if fit.shortfall(&need).is_some() {
            found.push((name, Cause::Budget));
        } else if !need.is_zero() && !is_counted {
            found.push((name, Cause::Uncounted(name.clone())));
        }
    }
    found
}

fn has_same_grant(one: &Record, other: &Record) -> bool {
    one.granted == other.granted && one.open == other.open
}

/// The record with the request's dates and windows, and with all of its resources but the blocked ones.
fn granting(book: &Book, entry: &Entry, kept: Record, blocked: &[&str]) -> Record {
    let request = &entry.request;
    let mut record = kept.clone();
    record.dates = request.dates;
    record.open = request.open.clone();
    record.zone = request.zone.clone().unwrap_or_default();
    let outside_term = request.outside_term.clone().filter(|_| request.has_terms);
    record.outside_term = outside_term.unwrap_or_default();
    for (name, amount) in record.outside_term.iter_mut() {
        if blocked.contains(&name.as_str()) {
            *amount = kept.outside_term.amount(name);
        }
    }
    record
        .granted
        .retain(|name, _| kept.held.contains(name) || blocked.contains(&name.as_str()));
    for name in request
        .resources()
        .filter(|name| !blocked.contains(&name.as_str()))
    {
        record
            .granted
            .insert(name.clone(), request.dated(name, book.now));
        // The quota rises in the next step.
        record.quota.entry(name.clone()).or_default();
    }
    // A group that had its hardware before it had dates has the oldest booking, and a raise does not change that.
    let has_no_age = |record: &Arc<Record>| record.made.is_none() && !record.is_sent_back;
    let is_oldest = kept.is_booked() && entry.recorded.as_ref().is_some_and(has_no_age);
    if !has_same_grant(&record, &kept) && !is_oldest {
        let promised = entry.decided.as_ref().filter(|record| !record.is_sent_back);
        record.made = kept
            .made
            .or(promised.and_then(|record| record.made))
            .or(Some(book.now));
    }
    record.tidy(&book.budget, book.now);
    record
}

/// Raises the quota to what is allowed, as far as the others' use leaves room. Says what still waits for their pods to go.
fn open(book: &Book, entry: &Entry, record: &mut Record) -> Option<Waiting> {
    if book.budget.is_unknown {
        return None;
    }
    let mut late = Resources::default();
    for (name, had) in record.quota.clone().iter() {
        let allowed = record.in_force(name, book.now);
        let is_withheld = entry.recorded.is_some() && entry.request.withheld.contains_key(name);
        if *had == allowed || is_withheld {
            continue;
        }
        let room =
            Fit::new(book, entry, name).map(|fit| fit.room_now(entry.usage.used.amount(name)));
        let opened = room.map_or(allowed, |room| room.clamp(*had, allowed));
        record.quota.insert(name.clone(), opened);
        if opened < allowed {
            late.insert(name.clone(), allowed);
        }
    }
    let resource = late.keys().next()?;
    let holds_it = |group: &&String| {
        let other = &book.entries[*group];
        let figures = other.figures(resource, &book.budget);
        !std::ptr::eq(other, entry) && figures.charge > figures.cut.allowed
    };
    let holders = book.index.overusing.iter().filter(holds_it);
    Some(Waiting {
        cause: Cause::Late(holders.take(HOLDERS_NAMED).cloned().collect()),
        quota: late,
        dates: record.dates,
    })
}
