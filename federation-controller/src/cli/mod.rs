//! The program: both controllers, or one of the admin's commands.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::controller::{self, Settings};
use crate::runtime::client::{Connection, server_url};
use crate::runtime::describe;
use crate::runtime::telemetry::{self, LogFormat};

/// Lends part of a Kubernetes cluster to a federation such as SLATE.
///
/// With no command it runs both controllers.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    /// Where the controller's account and Leases are
    #[arg(long, global = true, value_name = "NS", default_value = "kube-system")]
    controller_namespace: String,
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

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    #[expect(deprecated, reason = "ring is kube's provider, and needs no more than a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let cli = match Cli::try_parse_from(std::env::args_os().map(with_two_dashes)) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // As with kubectl, every failure is 1.
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", describe(&*error));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _telemetry = telemetry::init(cli.verbosity, cli.log_format)?;
    let settings =
        Settings { namespace: cli.controller_namespace, api_server_url: cli.api_server_url, shards: cli.shards };
    runtime.block_on(async { controller::run(cli.connection.config().await?, settings, cli.listen).await })
}

/// Programs in Go take `-kubeconfig` for `--kubeconfig`.
fn with_two_dashes(argument: OsString) -> OsString {
    let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
    if name.is_some_and(|name| Cli::command().get_arguments().any(|known| known.get_long() == Some(name))) {
        return [OsString::from("-"), argument].into_iter().collect();
    }
    argument
}

/// Also takes `:8080`, for every address.
fn listen_address(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    if text.starts_with(':') { format!("0.0.0.0{text}").parse() } else { text.parse() }
}
