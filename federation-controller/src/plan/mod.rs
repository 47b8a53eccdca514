//! Decisions, as pure functions of what was observed. Nothing here has a client.
//!
//! Each folder imports only those before it:
//!
//! | Stage | Holds |
//! |---|---|
//! | [`observed`] | What is remembered of each object, and the snapshot of one owner |
//! | [`rules`] | Ownership, policy, access and deletion |
//! | [`desired`] | The objects and marks that should exist |
//! | [`decide`] | `plan(snapshot, decision, now)`, which compares the two and returns [`step`]s |

pub mod address;
pub mod calendar;
pub mod decide;
pub mod desired;
pub mod finding;
pub mod observed;
pub mod owner;
pub mod rules;
pub mod step;
