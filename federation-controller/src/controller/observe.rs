//! Puts a snapshot together from the cache, the books and the meter.

use crate::api::Term;
use crate::budget::Books;
use crate::cache::SharedCache;
use crate::meter::Meter;
use crate::plan::observed::{DeviceSupport, Level, Reading, Snapshot};
use crate::plan::owner::Owner;

#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub cache: &'a SharedCache,
    pub books: &'a Books,
    pub meter: &'a Meter,
}

impl Observer<'_> {
    /// Enough to tell what is to be taken away.
    pub fn snapshot(self, owner: &Owner) -> Snapshot {
        let mut snapshot = self.cache.lock().snapshot(owner);
        snapshot.hours = self.reading(owner, &snapshot.terms);
        snapshot.demands = self.books.demands_on(&snapshot);
        if let Some(namespace) = snapshot
            .owned()
            .filter(|_| snapshot.admission.devices == DeviceSupport::Served)
        {
            let started = self.meter.started_in(&namespace).unwrap_or_default();
            snapshot.claimed = started.only(|name| name.device_class().is_some());
        }
        snapshot
    }

    pub fn reading(self, owner: &Owner, terms: &[(Level, Term)]) -> Reading {
        let mut reading = self.meter.reading(owner, terms);
        reading.fold(&self.cache.lock().aliases(&owner.federation));
        reading
    }

    /// With all that a plan needs and no reconcile has to read for itself.
    pub fn full_snapshot(self, owner: &Owner) -> Snapshot {
        let mut snapshot = self.snapshot(owner);
        snapshot.related = self.cache.lock().related(&snapshot);
        self.books.describe(&mut snapshot);
        if owner.group.is_none() {
            snapshot.related.meter_failure = self.meter.failure(&owner.federation);
        }
        snapshot
    }

    /// A reclaim's cuts spare the pods that run, so they wait until those are known, unless the meter fails.
    pub fn recut(self, federation: &str) {
        if self.meter.knows_pods() || self.meter.failure(federation).is_some() {
            self.books
                .recut(&self.cache.lock(), federation, |namespace| {
                    self.meter.started_in(namespace)
                });
        }
    }
}
