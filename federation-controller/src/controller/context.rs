//! The parts of a running controller. Only the tasks at the top see all of them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use http::{Method, Response};
use kube::client::Body;
use kube::{Client, Config};
use parking_lot::Mutex;

use super::activity::Activity;
use super::execute::Shared;
use super::intake::{Intake, Signals};
use super::lender::Lender;
use super::metrics::Metrics;
use super::observe::Observer;
use super::watches::Watches;
use crate::cache::{Cache, SharedCache};
use crate::meter::{self, Meter};
use crate::plan::observed::Settings;
use crate::request::{Api, Fence, Outbox};
use crate::runtime::admin::Health;
use crate::runtime::client::{self, REQUEST_TIMEOUT};
use crate::runtime::lease::Work;
use crate::runtime::multiplex;
use crate::runtime::rewind::Rewinds;
use crate::runtime::throttle::Throttle;
use crate::runtime::transport::Transport;
use crate::wakeups::Wakeups;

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
    pub cache: Arc<SharedCache>,
    pub lender: Arc<Lender>,
    pub meter: Arc<Meter>,
    pub fence: Arc<Fence>,
    pub wakeups: Arc<Wakeups>,
    pub intake: Arc<Intake>,
    pub activity: Activity,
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
        let settings = Arc::new(settings);
        let metrics = Metrics::default();
        let health = Health::default();
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "replica".into());
        let identity = format!("{host}_{:08x}", rand::random::<u32>());

        let mut nameless = config.clone();
        (nameless.auth_info, nameless.headers) = Default::default();
        let anonymous = client::connect(nameless, REQUEST_TIMEOUT)?;
        let throttle = Arc::new(Throttle::default());
        let rewinds = Arc::new(Rewinds::default());
        let count = metrics.request_counter();
        let observer = throttle.clone();
        let observe = move |method: &Method, response: Option<&Response<Body>>| {
            count(method, response.map(|response| response.status()));
            if let Some(response) = response {
                observer.observe(response);
            }
        };
        let [transport, multiplexed] = [client::open(config.clone())?, multiplex::client(&config)?]
            .map(|client| {
                Arc::new(Transport::new(
                    client::supervise(client, REQUEST_TIMEOUT, observe.clone()),
                    throttle.clone(),
                    rewinds.clone(),
                ))
            });
        let cache = Arc::new(SharedCache::new(Cache {
            settings: settings.clone(),
            ..Cache::default()
        }));
        let wakeups = Arc::new(Wakeups::default());
        let meter = Arc::new(Meter::new(settings.no_usage));
        let observer = Observer {
            cache: cache.clone(),
            meter: meter.clone(),
        };
        let intake = Arc::new(Intake {
            lender: Arc::new(Lender::new(observer, wakeups.clone())),
            meter,
            fence: Arc::new(Fence::new(cache.clone())),
            cache: cache.clone(),
            wakeups: wakeups.clone(),
            time_to_ready: metrics.time_to_ready.clone(),
            signals: Signals::default(),
        });
        Ok(Self {
            watches: Watches::new(
                transport.clone(),
                multiplexed.clone(),
                cache.clone(),
                intake.clone(),
                health.clone(),
            ),
            lender: intake.lender.clone(),
            meter: intake.meter.clone(),
            fence: intake.fence.clone(),
            activity: Activity::default(),
            outbox: Outbox::new(identity.clone()),
            shared: Mutex::default(),
            settings,
            identity,
            transport,
            multiplexed,
            anonymous,
            cache,
            wakeups,
            intake,
            health,
            metrics,
        })
    }

    pub fn shared_by(&self, federation: &str) -> Arc<Shared> {
        self.shared
            .lock()
            .entry(federation.into())
            .or_insert_with(|| Arc::new(Shared::new(self.lender.clone())))
            .clone()
    }

    pub fn api(&self, is_urgent: bool) -> Api<'_> {
        Api {
            transport: &self.multiplexed,
            cache: &self.cache,
            sink: &*self.intake,
            is_urgent,
        }
    }

    pub fn meter_tasks(&self) -> meter::Tasks<'_> {
        meter::Tasks {
            meter: &self.meter,
            api: self.api(false),
            fence: &self.fence,
            transport: &self.transport,
            health: &self.health,
            wakeups: &self.wakeups,
        }
    }
}

impl Work for Context {
    fn is_ready(&self) -> bool {
        self.meter.knows_pods()
    }

    fn wind_down(&self, shard: u32, successor: &str) -> bool {
        let cache = self.cache.lock();
        self.meter
            .wind_down(successor, |federation| cache.shard_of(federation) == shard)
    }

    fn is_running(&self, shard: u32) -> bool {
        self.activity
            .runs_in(|federation| self.cache.lock().shard_of(federation) == shard)
    }
}
