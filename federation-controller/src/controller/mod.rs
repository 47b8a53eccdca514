//! What runs the two controllers. Their steps are listed in `plan/cluster.rs` and `plan/group.rs`.
//!
//! ```text
//! watch → classify → queue → reconcile(snapshot → decide → plan → execute) → Done | Continue | After | Failed → worker
//! ```
//!
//! | Stage | Job |
//! |---|---|
//! | [`watches`], [`intake`] | Feed the cache, the books and the meter, and wake the owners that a change concerns |
//! | [`classify`], [`turn`] | Say how urgent an owner's work is, and when the urgent part is done |
//! | [`worker`] | Owns the queue and the timers |
//! | [`reconcile`] | The place to start reading |
//! | [`lender`], [`ledger`], [`cuts`] | Give `lending` what it decides on, and store its decisions |
//! | [`execute`] | Runs a plan's steps, in order and behind their gates |
//! | [`report`] | Writes the status |

mod activity;
mod audit;
mod classify;
mod context;
mod crds;
mod cuts;
mod devices;
mod execute;
mod gauges;
mod intake;
mod ledger;
mod lender;
mod metrics;
mod observe;
mod pod_security;
mod policies;
mod reconcile;
mod report;
mod scrape;
mod sharding;
mod terms;
mod turn;
mod watches;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::Config;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::context::Context;

pub use self::crds::{HELM_MANAGER, install_crd};
pub use self::pod_security::least_level;
use crate::api::VERSION;
use crate::api::names::CONTROLLER;
use crate::plan::observed::Settings;
use crate::runtime::admin::{self, Probe};
use crate::runtime::lease::Elector;

/// Runs until SIGTERM or SIGINT.
pub async fn run(config: Config, settings: Settings, listen: &[SocketAddr]) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind(listen).await.with_context(|| {
        format!("cannot listen on {listen:?}; choose another address with --listen")
    })?;
    info!(version = VERSION, address = %listener.local_addr()?, "starting");
    let context = Arc::new(Context::new(config, settings)?);
    let leases = context.health.probe("watch of leases");
    let scraped = context.clone();
    tokio::spawn(admin::serve(listener, context.health.clone(), move || {
        scrape::scrape(&scraped)
    }));

    let elector = Elector::new(
        &context.transport,
        &context.settings.namespace,
        CONTROLLER,
        context.settings.shards,
        context.identity.clone(),
        &context.fence.tenure,
        &*context,
    );
    let mut work = Box::pin(work(&context, &elector, leases));
    tokio::select! {
        failure = &mut work => return failure,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("stopping");
    // All else goes on while the meter records what it has, so that nothing waits for the next replica meanwhile.
    let recorded = async {
        while !context.meter.wind_down("whoever comes next", |_| true) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        _ = work => {}
        () = recorded => {}
    }
    elector.resign().await;
    Ok(())
}

async fn work(context: &Arc<Context>, elector: &Elector<'_>, leases: Probe) -> Result<()> {
    let meter = context.meter_tasks().run();
    crds::register(context).await?;
    tokio::spawn(worker::run(context.clone()));
    tokio::spawn(pod_security::run(context.clone()));
    tokio::spawn(devices::run(context.clone()));
    tokio::spawn(cuts::run(context.clone()));
    tokio::spawn(audit::run(context.clone()));
    tokio::spawn(sharding::run(context.clone()));
    context.watches.start_site().await;
    let proof = context.health.probe("dry run of the admission policies");
    tokio::spawn(policies::run(context.clone(), proof));
    let events = context.outbox.send(context.api(false), &context.fence, || {
        context.activity.depth() > 0
    });
    tokio::join!(
        elector.run(leases),
        meter,
        terms::run(&context.lender.observer, &context.wakeups),
        events
    );
    Ok(())
}
