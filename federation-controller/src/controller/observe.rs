//! Puts a snapshot together from the cache and the meter.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use crate::api::Term;
use crate::cache::SharedCache;
use crate::meter::Meter;
use crate::plan::observed::{DeviceSupport, Level, MonthUsed, Reading, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::rules::rates::Rates;

pub struct Observer {
    pub cache: Arc<SharedCache>,
    pub meter: Arc<Meter>,
}

impl Observer {
    /// Enough for a decision, and to tell what is to be taken away.
    pub fn snapshot(&self, owner: &Owner, now: Timestamp) -> Snapshot {
        let cache = self.cache.lock();
        let mut snapshot = cache.snapshot(owner);
        snapshot.terms = cache.terms(owner, now);
        drop(cache);
        snapshot.hours = self.reading(owner, &snapshot.terms);
        if let Some(namespace) = snapshot
            .owned()
            .filter(|_| snapshot.admission.devices == DeviceSupport::Served)
        {
            let started = self.meter.started_in(&namespace).unwrap_or_default();
            snapshot.claimed = started.only(|name| name.device_class().is_some());
        }
        snapshot
    }

    pub fn reading(&self, owner: &Owner, terms: &[(Level, Term)]) -> Reading {
        if terms.is_empty() {
            return Reading::Off;
        }
        let mut reading = self.meter.reading(owner, terms, &self.rates(owner));
        reading.fold(&self.cache.lock().aliases(&owner.federation));
        reading
    }

    /// There are none while they cannot be read.
    fn rates(&self, owner: &Owner) -> Rates {
        let cache = self.cache.lock();
        let cluster = cache.clusters.get("", &owner.federation);
        cluster
            .and_then(|it| Rates::of(&it.spec).ok())
            .unwrap_or_default()
    }

    pub fn recent_use(&self, group: &Owner) -> Option<BTreeMap<String, MonthUsed>> {
        self.meter
            .recent_use(group, &self.rates(group), Timestamp::now())
    }

    /// Adds what a plan needs besides.
    pub fn relate(&self, snapshot: &mut Snapshot) {
        snapshot.related = self.cache.lock().related(snapshot);
        if snapshot.owner.group.is_none() {
            snapshot.related.meter_failure = self.meter.failure(&snapshot.owner.federation);
        } else {
            snapshot.related.recent_use = self.recent_use(&snapshot.owner);
        }
    }
}
