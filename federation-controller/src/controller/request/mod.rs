//! Requests to the API server: reads, fenced writes and Events, and how they fail.

mod api;
mod error;
mod events;
mod writer;

pub use self::api::{Api, Write, found};
pub use self::error::{Error, Result};
pub use self::events::{Notice, Outbox};
pub use self::writer::Writer;
