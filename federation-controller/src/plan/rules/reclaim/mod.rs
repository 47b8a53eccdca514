//! Taking hardware back: which grants are cut, and which pods go.

mod cuts;
#[cfg(test)]
mod tests;
mod victims;

pub use self::cuts::{Stake, cuts, is_held_by_pods};
pub use self::victims::{LONGEST_GRACE, victims};
