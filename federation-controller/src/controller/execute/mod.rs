//! Runs plans. It knows their order and their gates, and nothing of tenants' policy.

mod accounts;
mod bindings;
mod executor;
mod fresh;
mod objects;
mod pods;
mod quota;
mod records;
mod steps;

pub use self::executor::Executor;
pub use self::fresh::{Fresh, Shared};
pub use self::objects::apply;
pub use self::records::Records;
pub use self::steps::Gathered;
