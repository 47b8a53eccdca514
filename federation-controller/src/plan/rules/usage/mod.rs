//! Hours of use. The arithmetic is exact, and takes its time as an argument.

mod calendar;
mod tally;

pub use self::calendar::{Month, midnight};
pub use self::tally::{Usage, in_units};
