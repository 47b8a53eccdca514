//! The arithmetic of hours. It is exact, and goes by whole seconds.
//!
//! Each namespace has a *series* of `UsageRecord`s, named after its UID so that a restored one never meets a new one.
//! The latest says until when it is complete, and is written on the condition of its version. So whoever writes next
//! counts from there, and nothing is counted twice. It also has the totals of the earlier months, which are closed.

mod account;
mod claims;
mod copies;
mod gaps;
mod handover;
mod import;
mod models;
mod pod;
mod record;
mod runs;
mod second;
#[cfg(test)]
mod tests;
mod totals;
mod usage;
mod volume;

pub use self::account::{Account, Began, WRITE_PERIOD};
pub use self::copies::{Copies, Source, derive, stamp};
pub use self::handover::{Handover, Heartbeat};
pub use self::import::{IMPORTED, Overlap, fit, imported, origin};
pub use self::models::{ModelLabels, Nodes};
pub use self::pod::Metered;
pub use self::record::{Latest, closed_name, oldest_kept, series_name, series_of};
pub use self::second::Second;
pub use self::totals::{Counted, Totals};
pub use self::usage::{Usage, in_hours};
