//! Shares numbered Leases among replicas.
//!
//! No two clocks are compared: a Lease has expired when this replica has seen no renewal of it for
//! its whole duration, and its holder stops well before that by its own clock.

mod elector;
mod tenure;

pub use self::elector::{Elector, Work};
pub use self::tenure::{DURATION, Tenure, index, selector};
