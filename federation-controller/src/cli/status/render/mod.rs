//! The report for people, in 80 columns.

mod federation;
mod figures;
mod group;
mod lending;
mod member;
mod site;
mod workloads;

pub use self::site::{overview, shards};
