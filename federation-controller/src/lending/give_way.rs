//! Which bookings go back to waiting when the budget no longer holds them all.

use super::book::Book;
use super::dates::Dates;
use super::schedule::Schedule;
use crate::api::Amount;

/// Only bookings that have not started give way, and the oldest have the first right to stay.
///
/// Sending some of them back does not change the rest, so it does not matter when, or by which replica, each is.
pub fn send_back(book: &mut Book) {
    let mut losses = Vec::new();
    for (resource, sum) in &book.sums {
        let limit = book.budget.amounts.amount(resource);
        if !sum.is_overbooked(Dates::since(book.now), limit, book.now) {
            continue;
        }
        let mut staying = sum.all.decided.clone();
        let mut bookings = Vec::new();
        for (group, entry) in &book.entries {
            let Some(record) = entry
                .decided
                .as_ref()
                .filter(|record| !record.has_started(book.now))
            else {
                continue;
            };
            let whole = entry.figures(resource, &book.budget).decided;
            let booked = whole.minus(&whole.min(&Schedule::constant(whole.at(book.now))));
            if let Some(span) = booked.span() {
                staying.add(&Schedule::default().minus(&booked));
                bookings.push((record.made, group, span, booked));
            }
        }
        bookings.sort_by_key(|&(made, group, ..)| (made, group));
        for (_, group, span, booked) in bookings {
            let together = |others, own| {
                if own > Amount::ZERO {
                    others + own
                } else {
                    own
                }
            };
            if staying.only(span).combine(&booked, together).peak() > limit {
                losses.push((group.clone(), resource.clone()));
            } else {
                staying.add(&booked);
            }
        }
    }
    for (group, resource) in losses {
        book.edit(&group, |entry| {
            entry
                .order
                .get_or_insert_default()
                .sent_back
                .insert(resource);
        });
        book.todo.groups.insert(group);
    }
}
