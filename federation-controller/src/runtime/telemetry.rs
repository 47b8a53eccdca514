//! Logs, and traces if an OTLP endpoint is set.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use opentelemetry::Key;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum LogFormat {
    Text,
    Json,
}

/// Flushes traces when dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = &self.0 {
            let _ = provider.shutdown_with_timeout(std::time::Duration::from_secs(1));
        }
    }
}

pub fn init(verbosity: u8, format: LogFormat) -> Result<Telemetry> {
    const CRATE: &str = env!("CARGO_CRATE_NAME");
    let level = match verbosity {
        0..=3 => "info",
        4..=5 => "debug",
        _ => "trace",
    };
    let directives = std::env::var("RUST_LOG")
        .ok()
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| format!("error,{CRATE}={level}"));
    // The client logs whole response bodies, tokens included, when it cannot decode them.
    let filter = EnvFilter::try_new(format!("{directives},kube_client::client=off"))
        .context("RUST_LOG is not valid")?;
    // The layer would tell stderr that stderr is closed or full, and that panics.
    let layer = fmt::layer().with_writer(stderr).log_internal_errors(false);
    let logs = match format {
        LogFormat::Text => layer
            .with_target(false)
            .with_ansi(stderr().is_terminal())
            .boxed(),
        LogFormat::Json => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let unsupported = wants_traces().then(unsupported_setting).flatten();
    let provider = (wants_traces() && unsupported.is_none())
        .then(traces)
        .transpose()?;
    let traces = provider.as_ref().map(|provider| {
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer(CRATE))
            .with_filter(Targets::new().with_target(CRATE, Level::DEBUG))
    });
    tracing_subscriber::registry()
        .with(logs.with_filter(filter))
        .with(traces)
        .init();
    // An operator may put these variables in every pod, and that must not stop the controller.
    if let Some(setting) = unsupported {
        tracing::warn!(
            "{setting} is not supported, so no traces are sent: use http/protobuf, with no compression"
        );
    }
    Ok(Telemetry(provider))
}

/// The exporter reads the other standard variables itself.
fn wants_traces() -> bool {
    let has_endpoint = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    ]
    .into_iter()
    .any(|name| !variable(name).is_empty());
    has_endpoint
        && variable("OTEL_SDK_DISABLED") != "true"
        && variable("OTEL_TRACES_EXPORTER") != "none"
}

fn unsupported_setting() -> Option<String> {
    [("PROTOCOL", "http/protobuf"), ("COMPRESSION", "none")]
        .into_iter()
        .find_map(|(setting, supported)| {
            let names = [
                format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"),
                format!("OTEL_EXPORTER_OTLP_{setting}"),
            ];
            let name = names.into_iter().find(|name| !variable(name).is_empty())?;
            (variable(&name) != supported).then(|| format!("{name}={:?}", variable(&name)))
        })
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default().to_lowercase()
}

fn traces() -> Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .build()
        .context("cannot use the OTEL_EXPORTER_OTLP variables")?;
    // The SDK finds a name in OTEL_SERVICE_NAME or OTEL_RESOURCE_ATTRIBUTES, and otherwise makes one up.
    let given = Resource::builder()
        .build()
        .get(&Key::from_static_str("service.name"))
        .map(|name| name.to_string());
    let service = given
        .filter(|name| !name.starts_with("unknown_service"))
        .unwrap_or_else(|| env!("CARGO_PKG_NAME").into());
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(Resource::builder().with_service_name(service).build())
        .build())
}
