//! What each federation's groups are charged, and who may have more.
//!
//! A grant takes three steps. It is *promised* in memory, *reserved* by a conditional write that other replicas see,
//! and *charged* once its namespace shows it. All three count, and the sums are kept as entries change, so that no
//! step visits the other groups.
//!
//! | File | Job |
//! |---|---|
//! | [`book`], [`entry`], [`shortfall`], [`cuts`] | The rules, with no request |
//! | [`books`] | All federations' books, and what they add to a snapshot |
//! | [`ledger`] | The requests that keep a book and its `Cluster`'s status in step |

mod book;
mod books;
mod cuts;
mod entry;
mod ledger;
mod shortfall;
#[cfg(test)]
mod tests;

pub use self::book::RESERVATION_USE;
pub use self::books::Books;
pub use self::cuts::{GrantUse, cuts};
pub use self::ledger::Ledger;
