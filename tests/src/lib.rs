//! A private, real Kubernetes control plane with the chart installed and the controller running.
//!
//! The tests, the demo and the benchmark all stand on this. It shares no code with the product.

pub mod actor;
pub mod address;
pub mod admission;
mod audit;
pub mod closed;
mod commands;
pub mod controller;
pub mod docs;
mod etcd;
pub mod https;
pub mod loans;
pub mod manifests;
pub mod plane;
pub mod pods;
pub mod process;
pub mod programs;
pub mod release;
mod reset;
pub mod sharing;
pub mod site;
pub mod wait;
pub mod watch;

use std::path::Path;

pub use actor::Actor;
pub use controller::Controller;
pub use plane::{Options, Plane};
pub use serde_json::{Value, json};
pub use site::{Site, Tenancy};
pub use wait::eventually;

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the crate is in the workspace")
}

/// A JSON string's text, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}

/// Readies TLS, and starts an HTTP client that goes straight to this machine's own servers.
/// Like the controller's it speaks HTTP/1.1: one HTTP/2 connection carries only 100 watches.
pub fn http() -> reqwest::blocking::ClientBuilder {
    use_ring();
    reqwest::blocking::Client::builder()
        .http1_only()
        .no_gzip()
        .no_proxy()
        .tls_certs_only([])
}

fn use_ring() {
    #[expect(
        deprecated,
        reason = "ring is the provider that the product is built with"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
