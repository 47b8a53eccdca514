//! The arithmetic of hours. It is exact, and times are in seconds since 1970, since Kubernetes gives none finer.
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
mod pod;
mod record;
mod runs;
#[cfg(test)]
mod tests;
mod totals;
mod usage;

pub use self::account::{Account, WRITE_PERIOD};
pub use self::copies::{Copies, Source, derive, stamp};
pub use self::handover::{Handover, Heartbeat};
pub use self::import::{IMPORTED, Overlap, fit, imported, origin};
pub use self::pod::MeteredPod;
pub use self::record::{Latest, closed_name, oldest_kept, series_name, series_of};
pub use self::totals::Totals;
pub use self::usage::Usage;
