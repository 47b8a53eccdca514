//! The meter's requests. Each federation's run a few at a time, and hold up no other federation's.

mod copies;
mod import;
mod jobs;
pub mod lease;
mod records;
pub mod retention;
mod session;

pub use self::jobs::run_jobs;
