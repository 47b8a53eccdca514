//! The decisions that are stored on the `Cluster`, until their namespaces show them.
//!
//! A decision that concerns other groups is stored before it is acted on, and only if no other replica has stored one
//! meanwhile. A replica that finds another's counts them all, since any of them may yet be acted on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::annotations::Annotations;
use super::book::Book;
use super::entry::{Entry, Reservation};
use super::record::Record;
use super::windows::Open;
use crate::api::Reservations;

/// How long a reservation is honoured if it never shows. It is longer than the time in
/// which its maker may start the write, plus the time that the write can take.
const RESERVATION_LIFE: Duration = Duration::from_secs(30);
/// How long after making a reservation a replica may act on it.
pub const RESERVATION_USE: Duration = Duration::from_secs(10);

/// The `Cluster`'s status lists them, so their number is bounded.
const MOST_RESERVATIONS: usize = 1000;
/// A large cut is stored in batches of this many, before its groups ask for that.
const BATCH: usize = 250;

/// Decisions that are about to be stored, each with the version of the namespace that it is for.
#[derive(Debug, Default)]
pub struct Draft(BTreeMap<String, (Option<String>, Arc<Record>)>);

impl Book {
    /// Has a group judged once more, and its decision put in the next draft.
    pub fn claim(&mut self, group: &str) {
        self.claims.insert(group.into());
        self.todo.groups.insert(group.into());
    }

    /// Whether that has been stored since, and is still this one.
    pub fn is_stored(&mut self, group: &str, record: &Record) -> bool {
        let is_in_draft = !self.claims.remove(group);
        let entry = self.entries.get(group).filter(|_| is_in_draft);
        entry.is_some_and(|entry| {
            let stored = entry.reservation.as_ref().map(|stored| &stored.record);
            entry.decided.as_deref() == Some(record)
                && stored.is_some_and(|stored| *stored == merged(Some(stored), record))
        })
    }

    /// The decisions that have been claimed, and the next batch of a cut.
    pub fn draft(&self) -> Draft {
        let listed = self.index.reserved.len();
        let claimed = self
            .claims
            .iter()
            .take(MOST_RESERVATIONS.saturating_sub(listed));
        let cut = self
            .index
            .ordered
            .iter()
            .filter(|group| self.is_cut_unstored(&self.entries[*group]));
        let decision = |group: &String| {
            let entry = self.entries.get(group)?;
            Some((
                group.clone(),
                (entry.version.clone(), entry.decided.clone()?),
            ))
        };
        let groups = claimed.chain(cut.take(BATCH.saturating_sub(listed)));
        Draft(groups.filter_map(decision).collect())
    }

    fn is_cut_unstored(&self, entry: &Entry) -> bool {
        let Some((recorded, decided)) = entry.recorded.as_ref().zip(entry.decided.as_ref()) else {
            return false;
        };
        entry.reservation.is_none() && decided.is_cut_below(recorded, self.now)
    }

    /// What the `Cluster` should list: all that is reserved, and the draft. The stamp is for the writer to set.
    pub fn listing(&self, draft: &Draft) -> Reservations {
        let mut listing = Reservations::default();
        for group in self.index.reserved.iter().chain(draft.0.keys()) {
            let reservation = self
                .entries
                .get(group)
                .and_then(|entry| entry.reservation.as_ref());
            let stored = reservation.map(|stored| &stored.record);
            let drafted = draft.0.get(group).map(|(_, record)| merged(stored, record));
            let Some(mut record) = drafted.or_else(|| stored.cloned()) else {
                continue;
            };
            // The other names are the tenant's to choose, and so must not reach the status.
            record.granted.retain(|name, _| self.budget.covers(name));
            record.quota.retain(|name, _| self.budget.covers(name));
            record
                .outside_term
                .retain(|name, _| self.budget.covers(name));
            record.held.clear();
            // Windows could make the list too long for the status. Without them a successor counts on too much, for 30 s.
            record.open = Open::default();
            record.closed.clear();
            let written = record.write(self.now);
            listing.groups.insert(group.clone(), written.quota.into());
            listing
                .bookings
                .extend(written.booking.map(|text| (group.clone(), text)));
            listing
                .granted
                .extend(written.granted.map(|text| (group.clone(), text)));
        }
        listing
    }

    /// The draft has been stored. A decision that has been overtaken meanwhile is never acted on.
    pub fn reserve(&mut self, draft: Draft, at: Instant) {
        for (group, (version, record)) in draft.0 {
            let entry = self.entries.get(&group);
            if entry.is_some_and(|entry| {
                entry.version == version && entry.decided.as_ref() == Some(&record)
            }) {
                self.claims.remove(&group);
                self.edit(&group, |entry| entry.reserve(&record, at));
            }
        }
    }

    /// Takes over from another replica. The book must have its namespaces as they were after the `Cluster` was read.
    pub fn inherit(&mut self, listing: &Reservations, at: Instant) {
        for (group, quota) in &listing.groups {
            let record = Record::read(&Annotations {
                quota: quota.into(),
                booking: listing.bookings.get(group).cloned(),
                granted: listing.granted.get(group).cloned(),
                ..Annotations::default()
            });
            let entry = self.entries.get(group);
            let has_landed = entry
                .and_then(|entry| entry.recorded.as_ref())
                .filter(|shown| shown.open.is_empty())
                .is_some_and(|shown| {
                    let both = merged(Some(shown), &record);
                    (&both.granted, &both.quota, &both.cap)
                        == (&shown.granted, &shown.quota, &shown.cap)
                });
            if !has_landed {
                self.edit(group, |entry| entry.reserve(&record, at));
            }
        }
        self.forget_unstored();
    }

    pub fn has_reservations(&self) -> bool {
        !self.index.reserved.is_empty()
    }

    /// The groups whose reservations nobody can act on any more. Their namespaces are to be read before they are released.
    pub fn expired(&self, now: Instant) -> Vec<String> {
        let is_old = |group: &&String| {
            let reservation = self.entries[*group].reservation.as_ref();
            reservation.is_some_and(|stored| now.duration_since(stored.at) >= RESERVATION_LIFE)
        };
        self.index.reserved.iter().filter(is_old).cloned().collect()
    }

    pub fn release(&mut self, group: &str) {
        self.edit(group, |entry| entry.reservation = None);
    }
}

impl Entry {
    fn reserve(&mut self, record: &Record, at: Instant) {
        let earlier = self.reservation.as_ref().map(|stored| &stored.record);
        let record = merged(earlier, record);
        self.reservation = Some(Reservation { record, at }.into());
    }
}

/// The later record, with the larger grant of the two at each moment.
fn merged(earlier: Option<&Record>, later: &Record) -> Record {
    let mut both = later.clone();
    if let Some(earlier) = earlier {
        both.quota.raise_to(&earlier.quota);
        for (name, granted) in &earlier.granted {
            let most = both.granted.entry(name.clone()).or_default();
            *most = granted.max(most);
        }
        if both.open != earlier.open {
            both.open = Open::default();
        }
        both.outside_term.raise_to(&earlier.outside_term);
    }
    both
}
