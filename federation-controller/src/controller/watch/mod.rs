//! Feeds the cache, and queues the owners that a change concerns.

mod feeds;
mod informer;

pub use self::feeds::Watches;
pub use self::informer::Informer;
