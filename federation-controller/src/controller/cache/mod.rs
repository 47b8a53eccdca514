//! The controller's picture of the cluster, and the snapshots that are taken of it.

mod cuts;
mod feed;
mod hours;
mod meter;
mod snapshot;
mod stores;
mod triggers;

pub use self::feed::{Feed, PUBLIC_NAMESPACE};
pub use self::stores::Cache;
