//! Requests to the API server: reads, fenced writes and Events, and how they fail.

mod api;
mod error;
mod events;
mod workloads;
mod writer;

pub use self::api::{Api, Sink, Write, found};
pub use self::error::{Error, Result};
pub use self::events::{Event, Outbox};
pub use self::workloads::{Reader, fill, list_pods, webhook_selectors};
pub use self::writer::{Fence, Writer};
