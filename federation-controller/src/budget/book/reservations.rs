//! The promises that are written on the `Cluster`, so that another replica counts them too.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Book;
use crate::plan::observed::Share;

/// The `Cluster`'s status lists them, so their number is bounded.
const MOST_RESERVATIONS: usize = 1000;

impl Book {
    /// The claimed promises that still fit, to be reserved in one write. The youngest yield first.
    pub fn draft(&mut self) -> BTreeMap<String, Share> {
        let promise =
            |group: &String| Some((group.clone(), self.entries.get(group)?.promise.clone()?));
        let mut claims: Vec<_> = self.claimed.iter().filter_map(promise).collect();
        claims.sort_by_key(|(_, request)| std::cmp::Reverse(request.turn));
        claims.retain(|(group, request)| self.decide(group, (**request).clone()).is_ok());
        let room = MOST_RESERVATIONS.saturating_sub(self.reserved_at.len());
        claims
            .into_iter()
            .rev()
            .take(room)
            .map(|(group, request)| (group, request.raise))
            .collect()
    }

    /// Records reservations that the `Cluster` holds as of `at`, whoever made them.
    pub fn reserve(&mut self, reservations: &BTreeMap<String, Share>, at: Instant) {
        for (group, raise) in reservations {
            self.claimed.remove(group);
            self.reserved_at.insert(group.clone(), at);
            self.edit(group, |entry| {
                entry
                    .promise
                    .take_if(|request| raise.covers(&request.raise));
                entry
                    .reservation
                    .get_or_insert_with(|| raise.clone().into())
                    .raise_to(raise);
            });
        }
    }

    pub fn covers(&self, group: &str, raise: &Share) -> bool {
        let entry = self
            .entries
            .get(group)
            .filter(|_| !self.waiting.contains_key(group));
        entry
            .and_then(|entry| entry.reservation.as_ref())
            .is_some_and(|reserved| reserved.covers(raise))
    }

    pub fn reservations(&self) -> BTreeMap<String, Share> {
        self.reserved_at
            .keys()
            .filter_map(|group| {
                Some((
                    group.clone(),
                    *self.entries.get(group)?.reservation.clone()?,
                ))
            })
            .collect()
    }

    /// The groups whose reservations are at least `age` old.
    pub fn reserved_for(&self, age: Duration, now: Instant) -> Vec<String> {
        self.reserved_at
            .iter()
            .filter(|(_, at)| now.duration_since(**at) >= age)
            .map(|(group, _)| group.clone())
            .collect()
    }

    pub fn release(&mut self, group: &str) {
        self.edit(group, |entry| entry.reservation = None);
    }
}
