//! The steps that the two controllers share. `plan/cluster.rs` and `plan/group.rs` put them in order.

pub(super) mod access;
pub(super) mod arrival;
mod asking;
pub(super) mod closing;
pub(super) mod credentials;
pub(super) mod departure;
mod diff;
pub(super) mod handover;
mod in_term;
pub(super) mod keeping;
pub(super) mod limits;
mod loss;
pub(super) mod lowered;
pub(super) mod outcome;
pub(super) mod people;
pub(super) mod phase;
pub mod recent_use;
pub(super) mod reclaim;
pub(super) mod resumption;
pub(super) mod revocation;
pub(super) mod sign;
pub(super) mod sizing;
pub mod status;
#[cfg(test)]
mod tests;
mod view;
pub(super) mod waiting;
pub(super) mod withdrawals;

pub use self::asking::news;
pub use self::credentials::old_tokens_work;
pub use self::keeping::missing_keep_marks;
pub use self::loss::{Loss, loss};
pub use self::people::people_bindings;
pub use self::phase::members_access;
pub use self::revocation::unapplied_revocation;
pub use self::view::view;
pub use self::withdrawals::is_closed;
