//! With no command: both controllers.

use std::net::{AddrParseError, SocketAddr};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pem::{EncodeConfig, LineEnding};
use tokio::runtime::Runtime;

use crate::api::Login;
use crate::controller;
use crate::plan::observed::{Authority, Settings};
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
    listen: Listen,
    /// The server named in groups' kubeconfigs; otherwise the one in kube-public/cluster-info, or the controller's own
    #[arg(long, value_name = "URL", value_parser = server_url)]
    api_server_url: Option<String>,
    /// A file with the CA of that server, or "system" if its certificate is a public one; otherwise the cluster's CA
    #[arg(long, value_name = "FILE", value_parser = authority)]
    api_server_ca: Option<Authority>,
    /// Names the site in kubeconfigs; otherwise the host and port of that server
    #[arg(long, value_name = "NAME", value_parser = site_name)]
    site_name: Option<String>,
    /// The OpenID Connect issuer with which people log in at this site
    #[arg(long, value_name = "URL", value_parser = issuer, requires = "oidc_client_id")]
    oidc_issuer_url: Option<String>,
    /// The public client that they log in with
    #[arg(long, value_name = "ID", requires = "oidc_issuer_url")]
    oidc_client_id: Option<String>,
    /// A scope to ask for besides openid; repeat it for more
    #[arg(
        long,
        value_name = "SCOPE",
        value_delimiter = ',',
        requires = "oidc_issuer_url"
    )]
    oidc_scope: Vec<String>,
    /// Do not look at pods: no hours are counted, and no pod is evicted
    #[arg(long)]
    no_usage: bool,
    /// The label of nodes that has the model of a device, in place of RESOURCE.product; repeat it for more
    #[arg(long, value_name = "RESOURCE=LABEL", value_parser = model_label)]
    model_label: Vec<(String, String)>,
    /// How many Leases the federations are spread over
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    shards: u32,
}

pub fn run(
    runtime: &Runtime,
    connection: &Connection,
    namespace: String,
    args: Args,
) -> Result<()> {
    let _telemetry = telemetry::init(args.verbosity, args.log_format)?;
    runtime.block_on(async {
        let config = connection.config().await?;
        let own_server = address(&config);
        let settings = Settings {
            namespace,
            api_server_url: args.api_server_url,
            api_server_ca: args.api_server_ca,
            site_name: args.site_name,
            own_server,
            shards: args.shards,
            no_usage: args.no_usage,
            model_labels: args.model_label.into_iter().collect(),
            login: args
                .oidc_issuer_url
                .zip(args.oidc_client_id)
                .map(|(issuer_url, client_id)| Login {
                    issuer_url,
                    client_id,
                    scopes: args.oidc_scope,
                }),
        };
        controller::run(config, settings, &args.listen.0).await
    })
}

/// The first of these that can be bound is.
#[derive(Clone)]
struct Listen(Vec<SocketAddr>);

/// `:8080` means every address. The IPv6 one takes IPv4 too, and a host without IPv6 has the other.
fn listen_address(text: &str) -> Result<Listen, AddrParseError> {
    let hosts: &[&str] = if text.starts_with(':') {
        &["[::]", "0.0.0.0"]
    } else {
        &[""]
    };
    hosts
        .iter()
        .map(|host| format!("{host}{text}").parse())
        .collect::<Result<_, _>>()
        .map(Listen)
}

/// Only the certificates are taken, since every tenant gets a copy: a key in the same file must not go with them.
fn authority(text: &str) -> Result<Authority> {
    if text == "system" {
        return Ok(Authority::System);
    }
    let mut blocks = pem::parse_many(std::fs::read(text)?)?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    ensure!(!blocks.is_empty(), "it has no certificate in PEM form");
    let certificates =
        pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF));
    Ok(Authority::Certificates(STANDARD.encode(certificates)))
}

fn model_label(text: &str) -> Result<(String, String)> {
    let pair = text
        .split_once('=')
        .filter(|(resource, label)| resource.contains('/') && !label.is_empty());
    let (resource, label) =
        pair.context("write a device and a label, as in example.org/fpga=example.org/board")?;
    Ok((resource.into(), label.into()))
}

fn issuer(text: &str) -> Result<String> {
    let is_https = text
        .parse::<http::Uri>()
        .is_ok_and(|url| url.scheme_str() == Some("https"));
    ensure!(
        is_https,
        "use the API server's issuer, such as https://login.example.org"
    );
    Ok(text.into())
}

fn site_name(text: &str) -> Result<String> {
    let has_only_allowed = text
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.: ".contains(c));
    ensure!(
        has_only_allowed && (1..=100).contains(&text.chars().count()),
        "use up to 100 letters, digits, spaces and the signs - _ . :"
    );
    Ok(text.into())
}
