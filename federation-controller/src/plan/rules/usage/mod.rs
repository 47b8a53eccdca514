//! Hours of use. The arithmetic is exact, and takes its time as an argument.
//!
//! A record says until when it is complete, and is written on the condition of its version. So whoever writes next
//! counts from there, and nothing is counted twice.

mod account;
mod calendar;
mod gaps;
mod tab;
mod tally;
#[cfg(test)]
mod tests;
mod totals;

pub use self::account::{Account, Handover, Job};
pub use self::calendar::{Month, at, day_of, midnight};
pub use self::tab::Mark;
pub use self::tally::{Usage, in_units};
pub use self::totals::{Listing, Query};
