//! What holds for a namespace, given what the site and the federation wrote.

pub mod allow;
pub mod budget;
pub mod closing;
pub mod deletion;
pub mod grant;
pub mod ownership;
pub mod policy;
pub mod quota;
pub mod reclaim;
pub mod resource_list;
pub mod shards;
pub mod term;
pub mod usage;
pub mod verdict;
