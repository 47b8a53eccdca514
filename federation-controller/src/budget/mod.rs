//! What each federation's groups are charged, and who may have more.
//!
//! A grant takes three steps. It is *promised* in memory, *reserved* by a conditional write that other replicas see,
//! and *charged* once its namespace shows it. All three count, and the sums are kept as entries change, so that no
//! step visits the other groups.
//!
//! | File | Job |
//! |---|---|
//! | [`book`], [`entry`], [`limits`] | Who has what, and who waits. These and the next two rows make no request |
//! | [`timeline`], [`fit`], [`shortfall`] | Whether a request fits at every moment |
//! | [`calendar`], [`cuts`] | What is free when, and who gives way to a lower budget |
//! | [`books`] | All federations' books, and what they add to a snapshot |
//! | [`ledger`] | The requests that keep a book and its `Cluster`'s status in step |

mod book;
#[cfg(test)]
mod booking_tests;
mod books;
mod calendar;
mod cuts;
mod entry;
mod fit;
mod ledger;
mod limits;
mod shortfall;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::book::{Book, RESERVATION_USE};
pub use self::books::Books;
pub use self::cuts::{GrantUse, cuts};
pub use self::entry::Holding;
pub use self::ledger::Ledger;
pub use self::limits::Limits;
pub use self::shortfall::Shortfall;
