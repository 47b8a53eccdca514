//! The one function that decides who has what.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::book::{Book, News};
use super::budget::Budget;
use super::cuts::{self, Pods};
use super::record::Record;
use super::waiting::Waiting;
use super::{give_way, grant, notice};

/// What each group that has been judged had before.
type Before = BTreeMap<String, (Option<Arc<Record>>, Option<Box<Waiting>>)>;

/// Brings the last decision up to date with the budget, with the groups that have changed, and with the time.
///
/// Returns the groups whose answer has changed. [`Book::decision`] has each group's answer.
pub fn allocate(
    book: &mut Book,
    budget: &Budget,
    news: impl IntoIterator<Item = News>,
    pods: &Pods,
    now: Timestamp,
) -> BTreeSet<String> {
    // 1. Take in what has changed.
    book.advance(now);
    book.set_budget(budget);
    for news in news {
        book.take_in(news);
    }
    let mut before = Before::new();

    // 2. Each group gives up what it no longer asks for, and gets what fits.
    judge(book, &mut before);

    // 3. Where the budget has fallen below the bookings, the newest go back to waiting.
    if std::mem::take(&mut book.todo.bookings) {
        reconsider(book, &mut before);
        give_way::send_back(book);
        judge(book, &mut before);
    }

    // 4. Where it is below the present grants, those are cut. Where there is room again, the cuts are eased.
    // A cut of one resource can free another, which a second round gives back.
    for _ in 0..2 {
        if !cuts::are_due(book, pods) {
            break;
        }
        book.todo.cuts = false;
        if !cuts::uneven(book).is_empty() {
            reconsider(book, &mut before);
        }
        cuts::share(book, pods);
        judge(book, &mut before);
    }
    book.todo.cuts = false;

    // 5. A group whose hardware is booked from its end gets its notice early.
    let mut changed = if std::mem::take(&mut book.todo.handovers) || !before.is_empty() {
        notice::review_handovers(book)
    } else {
        BTreeSet::new()
    };

    changed.extend(
        before
            .into_iter()
            .filter_map(|(group, (decided, waiting))| {
                let entry = book.entries.get(&group)?;
                (entry.decided != decided || entry.waiting != waiting).then_some(group)
            }),
    );
    changed
}

/// The book of a namespace that shares its budget with no other.
pub fn decide_alone(budget: &Budget, news: News, now: Timestamp) -> Book {
    let mut book = Book::default();
    allocate(&mut book, budget, [news], &Pods::Unavailable, now);
    book
}

/// Judges again the grants that no namespace shows yet, so that nobody loses anything for the sake of those.
fn reconsider(book: &mut Book, before: &mut Before) {
    let unrecorded = book
        .entries
        .iter()
        .filter(|(_, entry)| entry.decided != entry.recorded);
    book.todo
        .groups
        .extend(unrecorded.map(|(group, _)| group.clone()));
    judge(book, before);
}

/// Judges the groups that have changed, and all that wait if there is more room than there was.
///
/// Bookings that a lower budget sent back come first, and then the oldest request. What was cut needs no place in
/// this queue: it is still granted, so nobody else can get it.
fn judge(book: &mut Book, before: &mut Before) {
    let mut queue = BTreeSet::new();
    loop {
        let mut due = std::mem::take(&mut book.todo.groups);
        if std::mem::take(&mut book.todo.waiting) {
            due.extend(book.index.waiting.iter().cloned());
        }
        for group in due {
            let Some(entry) = book.entries.get(&group) else {
                continue;
            };
            let sent_back = entry
                .decided
                .iter()
                .chain(&entry.recorded)
                .find(|it| it.is_sent_back);
            let made = sent_back.and_then(|record| record.made);
            queue.insert((sent_back.is_none(), made, entry.turn, group));
        }
        let Some((.., group)) = queue.pop_first() else {
            return;
        };
        if let Some(entry) = book.entries.get(&group) {
            let had = (entry.decided.clone(), entry.waiting.clone());
            before.entry(group.clone()).or_insert(had);
            grant::judge(book, &group);
        }
    }
}
