//! The notices for windows that close and closures that start. Each is given so far ahead that its deadline is the closing.

use std::collections::BTreeMap;
use std::iter::successors;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::entry::Entry;
use super::record::Record;
use super::schedule::before;
use crate::api::{Quantity, Resources};
use crate::plan::calendar::at;
use crate::plan::observed::{Cut, Notice, Notices};

/// A notice can be long enough to have many closings in it, and an annotation is limited. The rest are announced when there is room.
const MOST_CUTS: usize = 256;
const MOST_CHANGES: usize = 128;

/// By resource, a cut for each closing that is within a notice from now. It covers pods that have yet to start.
///
/// `limits` says what the use has to fit at a time.
pub fn announce(
    book: &Book,
    entry: &Entry,
    record: &Record,
    given: &Notices,
    limits: impl Fn(Timestamp) -> Resources,
) -> BTreeMap<String, Vec<Cut>> {
    let mut cuts = BTreeMap::<String, Vec<Cut>>::new();
    let Some((length, last)) = book
        .budget
        .notice
        .zip(book.budget.announced_until(book.now))
    else {
        return cuts;
    };
    // The end of the term closes its last window.
    let end = record.dates.until.filter(|_| !record.open.is_empty());
    let next = |&time: &Timestamp| {
        let changes = [
            entry.next_window_change(time),
            end.filter(|&end| end > time),
        ];
        changes.into_iter().flatten().min()
    };
    let times = successors(next(&book.now), next).take_while(|&time| time <= last);
    for closing in times.take(MOST_CHANGES) {
        if cuts.values().map(Vec::len).sum::<usize>() >= MOST_CUTS {
            break;
        }
        let had = limits(before(closing));
        for (resource, &left) in limits(closing).iter() {
            if Some(closing) == record.dates.until && !record.open.is_about(resource) {
                continue;
            }
            let announced = given.get(resource).into_iter().flat_map(Notice::cuts);
            let mut own =
                Vec::from_iter(announced.filter(|it| it.closing == Some(closing)).cloned());
            let falls = had.get(resource).is_none_or(|&had| had > left);
            if !falls && (own.is_empty() || entry.usage.counted(resource) <= Some(left)) {
                continue;
            }
            let grant = Some(Quantity(Resources::show(resource, left)));
            for cut in own.iter_mut().filter(|cut| cut.amount() < Some(left)) {
                cut.grant = grant.clone();
            }
            own.dedup_by_key(|cut| cut.amount());
            if own.last().is_none_or(|cut| cut.amount() > Some(left)) {
                own.truncate(1);
                own.push(new_cut(closing, grant, length, book.now));
            }
            for cut in &mut own {
                cut.deadline = cut.deadline.max(cut.since + length);
            }
            cuts.entry(resource.clone()).or_default().extend(own);
        }
    }
    cuts
}

/// One that is given late ends late, so that nobody gets less than the whole notice.
fn new_cut(closing: Timestamp, grant: Option<Quantity>, length: Duration, now: Timestamp) -> Cut {
    let since = at(now.as_second() + 1).max(at(closing.as_second()) - length);
    Cut {
        since,
        deadline: closing.max(since + length),
        grant,
        recalled_at: None,
        closing: Some(closing),
    }
}
