//! The two controllers, for `Cluster` and `ClusterNS`. `reconcile.rs` is the place to start.
//!
//! | Stage | Job |
//! |---|---|
//! | [`cache`] | What is known of the cluster, and snapshots of it |
//! | [`watch`] | Feeds the cache, and queues the owners that a change concerns |
//! | [`request`] | Reads and fenced writes, whose answers also go into the cache |
//! | [`execute`] | Runs a plan's steps, in order and behind their gates |
//! | [`report`] | Writes the status |
//! | [`meter`] | Beside all that, records the use of pods |

mod audit;
mod cache;
mod context;
mod crds;
mod execute;
mod meter;
mod metrics;
mod pod_security;
mod reconcile;
mod report;
mod request;
mod scrape;
mod sharding;
mod watch;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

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
use crate::runtime::admin;
use crate::runtime::lease::Elector;

/// Runs until SIGTERM or SIGINT.
pub async fn run(config: Config, settings: Settings, listen: &[SocketAddr]) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen:?}; choose another address with --listen"))?;
    info!(version = VERSION, address = %listener.local_addr()?, "starting");
    let context = Arc::new(Context::new(config, settings)?);
    let leases_probe = context.health.probe("watch of leases");
    let pods_probe = (!context.settings.no_usage).then(|| context.health.probe("watch of pods"));
    let scraped = context.clone();
    tokio::spawn(admin::serve(listener, context.health.clone(), move || scrape::scrape(&scraped)));

    let (informer, settings) = (&context.informer, &context.settings);
    let is_busy =
        |shard| informer.queue.running().iter().any(|owner| informer.cache.lock().shard_of(&owner.federation) == shard);
    let identity = context.identity.clone();
    let elector = Elector::new(
        &context.transport,
        &settings.namespace,
        CONTROLLER,
        settings.shards,
        identity,
        &informer.tenure,
        &is_busy,
    );
    let work = async {
        crds::register(&context).await?;
        tokio::spawn(worker::run(context.clone()));
        tokio::spawn(pod_security::run(context.clone()));
        tokio::spawn(audit::run(context.clone()));
        tokio::spawn(sharding::run(context.clone()));
        context.watches.start_site().await;
        if let Some(probe) = pods_probe {
            tokio::spawn(meter::run(context.clone(), probe));
        }
        tokio::join!(elector.run(leases_probe), informer.run_sweeps(), context.outbox.send(context.api(false)));
        anyhow::Ok(())
    };
    tokio::select! {
        failure = work => return failure,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("stopping");
    meter::finish(&context).await;
    elector.resign().await;
    Ok(())
}
