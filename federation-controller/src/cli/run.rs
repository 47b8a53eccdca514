//! With no command: both controllers.

use std::net::{AddrParseError, SocketAddr};

use anyhow::Result;
use tokio::runtime::Runtime;

use crate::controller;
use crate::plan::observed::Settings;
use crate::runtime::client::{Connection, address, server_url};
use crate::runtime::telemetry::{self, LogFormat};

#[derive(clap::Args)]
#[command(next_help_heading = "Controller options")]
pub struct Args {
    /// Log detail: 4 adds each write, 6 everything. RUST_LOG also works
    #[arg(short, long = "v", value_name = "N", default_value_t = 0)]
    verbosity: u8,
    /// The form of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = listen_address)]
    listen: SocketAddr,
    /// The server named in groups' kubeconfigs; otherwise the one in kube-public/cluster-info, or the controller's own
    #[arg(long, value_name = "URL", value_parser = server_url)]
    api_server_url: Option<String>,
    /// How many Leases the federations are spread over
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    shards: u32,
}

pub fn run(runtime: &Runtime, connection: &Connection, namespace: String, args: Args) -> Result<()> {
    let _telemetry = telemetry::init(args.verbosity, args.log_format)?;
    runtime.block_on(async {
        let config = connection.config().await?;
        let own_server = address(&config);
        let settings = Settings { namespace, api_server_url: args.api_server_url, own_server, shards: args.shards };
        controller::run(config, settings, args.listen).await
    })
}

/// Also takes `:8080`, for every IPv4 address.
fn listen_address(text: &str) -> Result<SocketAddr, AddrParseError> {
    if text.starts_with(':') { format!("0.0.0.0{text}").parse() } else { text.parse() }
}
