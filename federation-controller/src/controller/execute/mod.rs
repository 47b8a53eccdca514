//! Runs plans. It knows their order and their gates, and nothing of tenants' policy.

mod executor;
mod fresh;
mod ledger;
mod objects;
mod records;
mod steps;

pub use self::executor::Executor;
pub use self::fresh::{Fresh, Shared};
