//! What any controller needs. Nothing here knows of tenants.

pub mod admin;
pub mod batch;
pub mod client;
pub mod lean;
pub mod lease;
pub mod queue;
pub mod retry;
pub mod store;
pub mod telemetry;
pub mod watch;

/// An error and its causes on one line, without the repeats that wrapped errors bring.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut line = String::new();
    for error in chain {
        let (text, is_last) = match error.downcast_ref() {
            Some(kube::Error::Api(status)) => (status.message.trim().to_owned(), true),
            // These only say that there is a cause.
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => continue,
            _ => (error.to_string(), false),
        };
        if !line.contains(&text) {
            line = if line.is_empty() { text } else { format!("{line}: {text}") };
        }
        if is_last {
            break;
        }
    }
    line
}
