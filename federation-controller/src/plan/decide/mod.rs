//! `plan(snapshot, decision, now)`, for both kinds. `pipeline.rs` is the place to start.

mod access;
mod asking;
mod closing;
mod credentials;
mod departure;
mod diff;
mod in_term;
mod keeping;
mod limits;
mod outcome;
mod outlook;
mod people;
mod phase;
mod pipeline;
mod reclaim;
mod resumption;
mod revocation;
mod sizing;
pub mod status;
#[cfg(test)]
mod tests;
mod view;
mod waiting;
mod withdrawals;

pub use self::asking::news;
pub use self::credentials::old_tokens_work;
pub use self::keeping::missing_keep_marks;
pub use self::outlook::{Loss, loss};
pub use self::people::people_bindings;
pub use self::phase::members_access;
pub use self::pipeline::plan;
pub use self::revocation::unfollowed_revocation;
pub use self::view::view;
pub use self::withdrawals::is_closed;
