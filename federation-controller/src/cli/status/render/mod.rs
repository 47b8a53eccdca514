//! The report for people, in 80 columns.

mod federation;
mod figures;
mod loan;
mod member;
mod site;

pub use self::site::{overview, shards};
