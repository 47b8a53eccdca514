//! `plan(snapshot, now)`, for both kinds. `pipeline.rs` is the place to start.

mod access;
mod closing;
mod credentials;
mod departure;
mod diff;
mod keeping;
mod limits;
mod loan;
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
mod wish;
mod withdrawals;

pub use self::credentials::old_tokens_work;
pub use self::keeping::missing_keep_marks;
pub use self::outlook::{Loss, Outlook};
pub use self::people::people_bindings;
pub use self::phase::members_access;
pub use self::pipeline::{plan, request};
pub use self::revocation::unfollowed_revocation;
pub use self::view::view;
pub use self::withdrawals::{is_closed, is_suspension_in_force};
