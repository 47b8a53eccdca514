//! Writes the use of pods into records, and wakes the owners whose hours run low or out.

mod gauges;
mod jobs;
mod lease;
mod retention;
mod rounds;

pub use self::gauges::register;
pub use self::rounds::{finish, run};
