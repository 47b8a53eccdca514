//! The counters and histograms, and a way to make gauges.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use http::{Method, StatusCode};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::object::unreadable_count;
use crate::plan::address::Kind;
use crate::request::Error;

pub type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    reconciles: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    requests: Family<Labels, Counter>,
    evictions: Family<Labels, Counter>,
    pub time_to_ready: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            reconciles: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            }),
            requests: Family::default(),
            evictions: Family::default(),
            time_to_ready: Histogram::new(exponential_buckets(0.02, 2.0, 14)),
        };
        // A counter that first appears at 1 shows no increase.
        for kind in [Kind::Cluster, Kind::ClusterNS] {
            for result in ["success", "conflict", "error"] {
                metrics.reconciles_of(kind, result);
            }
        }
        metrics
    }
}

impl Metrics {
    pub fn request_counter(&self) -> impl Fn(&Method, Option<StatusCode>) + Clone + Send + use<> {
        let requests = self.requests.clone();
        move |method, code| {
            let code = code.map_or_else(|| "none".into(), |code| code.as_str().into());
            requests
                .get_or_create(&vec![("method", method.to_string()), ("code", code)])
                .inc();
        }
    }

    pub fn reconciled(&self, kind: Kind, error: Option<&Error>, took: Duration) {
        let result = match error {
            None => "success",
            Some(error) if error.is_conflict() || matches!(error, Error::Fenced) => "conflict",
            Some(_) => "error",
        };
        self.reconciles_of(kind, result).inc();
        self.durations
            .get_or_create(&vec![("kind", format!("{kind:?}"))])
            .observe(took.as_secs_f64());
    }

    pub fn evictions_in(&self, federation: &str) -> Counter {
        self.evictions
            .get_or_create_owned(&vec![("federation", federation.into())])
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "reconciles",
            "Reconciles, by result",
            self.reconciles.clone(),
        );
        registry.register(
            "reconcile_duration_seconds",
            "How long a reconcile took",
            self.durations.clone(),
        );
        registry.register(
            "evictions",
            "Pods that a reclaim has evicted",
            self.evictions.clone(),
        );
        registry.register(
            "api_requests",
            "Requests to the API server",
            self.requests.clone(),
        );
        registry.register(
            "unreadable",
            "Parts of objects that could not be decoded",
            ConstCounter::new(unreadable_count()),
        );
        registry.register(
            "time_to_ready_seconds",
            "From first seeing a group to its being ready",
            self.time_to_ready.clone(),
        );
    }

    fn reconciles_of(&self, kind: Kind, result: &str) -> Counter {
        self.reconciles.get_or_create_owned(&vec![
            ("kind", format!("{kind:?}")),
            ("result", result.into()),
        ])
    }
}

/// Registers a family, and gives a way to get its gauge with some labels.
pub fn gauge_family(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> impl Fn(&[(&'static str, &str)]) -> Gauge<f64, AtomicU64> + use<> {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    registry.register(name, help, family.clone());
    move |labels| {
        family.get_or_create_owned(
            &labels
                .iter()
                .map(|&(key, value)| (key, value.into()))
                .collect(),
        )
    }
}
