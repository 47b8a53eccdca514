//! The two controllers: watch, decide, apply the difference, report.

mod apply;
mod cache;
mod cluster;
mod context;
mod crds;
mod credentials;
mod error;
mod events;
mod finalize;
mod group;
mod ledger;
mod metrics;
mod namespace;
mod report;
mod requests;
mod session;
mod sharding;
mod triggers;
mod watches;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use kube::{Api, Config};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::context::Context;
pub use self::context::Settings;
pub use self::crds::{HELM_MANAGER, install_crd};
use crate::api::VERSION;
use crate::api::names::CONTROLLER;
use crate::runtime::admin;
use crate::runtime::lease::Elector;

/// Runs until SIGTERM or SIGINT.
pub async fn run(config: Config, settings: Settings, listen: SocketAddr) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; choose another address with --listen"))?;
    info!(version = VERSION, address = %listener.local_addr()?, "starting");
    let context = Arc::new(Context::new(config, settings)?);
    let leases_probe = context.health.probe("watch of leases");
    let scraped = context.clone();
    tokio::spawn(admin::serve(listener, context.health.clone(), move || metrics::scrape(&scraped)));

    let is_busy =
        |shard| context.queue.busy_lanes().iter().any(|federation| context.cache.lock().shard_of(federation) == shard);
    let leases = Api::namespaced(context.client.clone(), &context.settings.namespace);
    let elector =
        Elector::new(leases, CONTROLLER, context.settings.shards, context.identity.clone(), &context.tenure, &is_busy);
    let work = async {
        crds::register(&context).await?;
        tokio::spawn(worker::run(context.clone()));
        tokio::spawn(events::send(context.clone()));
        tokio::spawn(sharding::run(context.clone()));
        watches::start_site(&context).await;
        elector.run(leases_probe).await;
        anyhow::Ok(())
    };
    tokio::select! {
        failure = work => return failure,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    info!("stopping");
    elector.resign().await;
    Ok(())
}
