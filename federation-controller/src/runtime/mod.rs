//! What any controller needs. Nothing here knows of tenants.

pub mod admin;
pub mod batch;
pub mod client;
pub mod failure;
mod kubeconfig;
pub mod lease;
pub mod multiplex;
pub mod queue;
pub mod retry;
pub mod rewind;
pub mod store;
pub mod telemetry;
pub mod throttle;
pub mod timers;
pub mod transport;
pub mod watch;
