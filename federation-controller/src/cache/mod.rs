//! The controller's picture of the cluster, and the snapshots that are taken of it.

mod binders;
mod feed;
mod shared;
mod snapshot;
mod stores;
#[cfg(test)]
mod tests;
mod triggers;

pub use self::feed::{Feed, PUBLIC_NAMESPACE};
pub use self::shared::SharedCache;
pub use self::stores::Cache;
pub use self::triggers::Effects;
