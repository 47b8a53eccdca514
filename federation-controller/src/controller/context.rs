//! The parts of a running controller. Only the tasks at the top see all of them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use http::{Method, Response};
use kube::client::Body;
use kube::{Client, Config};
use parking_lot::Mutex;

use super::cache::Cache;
use super::execute::Shared;
use super::metrics::Metrics;
use super::request::{Api, Outbox};
use super::watch::{Informer, Watches};
use crate::plan::observed::Settings;
use crate::runtime::admin::Health;
use crate::runtime::client::{self, REQUEST_TIMEOUT};
use crate::runtime::multiplex;
use crate::runtime::throttle::Throttle;
use crate::runtime::transport::Transport;

pub struct Context {
    pub settings: Arc<Settings>,
    /// This process's name on its Leases.
    pub identity: String,
    /// For the Leases and the cluster-wide watches, each with a connection of its own.
    pub transport: Arc<Transport>,
    /// For what grows with the site: the reconciles' requests, and the watches in system namespaces.
    multiplexed: Arc<Transport>,
    /// A client with no credentials of its own, for trying tokens.
    pub anonymous: Client,
    pub informer: Arc<Informer>,
    pub watches: Watches,
    pub health: Health,
    pub metrics: Metrics,
    pub outbox: Outbox,
    /// By federation.
    pub shared: Mutex<HashMap<String, Arc<Shared>>>,
}

impl Context {
    pub fn new(mut config: Config, settings: Settings) -> Result<Self> {
        // Each object has its own backoff, and a retry hidden in the client could outlast the Lease.
        config.default_retry = false;
        let (settings, metrics, health) = (Arc::new(settings), Metrics::default(), Health::default());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "replica".into());
        let identity = format!("{host}_{:08x}", rand::random::<u32>());

        let mut nameless = config.clone();
        (nameless.auth_info, nameless.headers) = Default::default();
        let anonymous = client::connect(nameless, REQUEST_TIMEOUT)?;
        let throttle = Arc::new(Throttle::default());
        let (count, observer) = (metrics.request_counter(), throttle.clone());
        let observe = move |method: &Method, response: Option<&Response<Body>>| {
            count(method, response.map(|response| response.status()));
            response.inspect(|response| observer.observe(response));
        };
        let [transport, multiplexed] = [client::open(config.clone())?, multiplex::client(&config)?].map(|client| {
            Arc::new(Transport::new(client::supervise(client, REQUEST_TIMEOUT, observe.clone()), throttle.clone()))
        });
        let cache = Cache { settings: settings.clone(), ..Cache::default() };
        let informer = Arc::new(Informer::new(cache, metrics.time_to_ready.clone()));
        Ok(Self {
            watches: Watches::new(transport.clone(), multiplexed.clone(), informer.clone(), health.clone()),
            outbox: Outbox::new(identity.clone()),
            shared: Mutex::default(),
            settings,
            identity,
            transport,
            multiplexed,
            anonymous,
            informer,
            health,
            metrics,
        })
    }

    pub fn shared_by(&self, federation: &str) -> Arc<Shared> {
        self.shared.lock().entry(federation.into()).or_default().clone()
    }

    pub fn api(&self, is_urgent: bool) -> Api<'_> {
        Api { transport: &self.multiplexed, informer: &self.informer, is_urgent }
    }
}
