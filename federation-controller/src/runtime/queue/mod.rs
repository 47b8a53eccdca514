//! A work queue in which lanes take turns, urgent work never waits for other work, and each key has its own backoff.

mod lane;
#[cfg(test)]
mod tests;
mod work;

pub use self::lane::Priority;
pub use self::work::{Place, Queue};
