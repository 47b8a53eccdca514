//! `plan(snapshot, now)`, for both kinds. `pipeline.rs` is the place to start.

mod access;
mod credentials;
mod departure;
mod diff;
mod limits;
mod outcome;
mod pipeline;
mod sizing;
mod standing;
pub mod status;
#[cfg(test)]
mod tests;
mod withdrawals;

pub use self::pipeline::{Urgency, holding, plan, request, urgency};
pub use self::withdrawals::is_closed;
