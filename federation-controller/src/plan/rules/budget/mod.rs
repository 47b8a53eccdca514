//! One federation's account book: what its groups are charged, and who may have more.
//!
//! A grant takes three steps. It is *promised* in memory, *reserved* by a conditional write that
//! other replicas see, and *charged* once its namespace shows it. All three count, and the sums
//! are kept as entries change, so that no step visits the other groups.

mod book;
mod entry;
mod shortfall;
#[cfg(test)]
mod tests;

pub use self::book::{Book, Limits, RESERVATION_LIFE, RESERVATION_USE};
pub use self::entry::Holding;
