//! What holds for a namespace, given what the site and the federation wrote.

pub mod allow;
pub mod ceiling;
pub mod closing;
pub mod deletion;
pub mod entry;
pub mod grant;
pub mod notice;
pub mod ownership;
pub mod policy;
pub mod quota;
pub mod resource_list;
pub mod shards;
pub mod suspension;
pub mod term;
pub mod verdict;
pub mod victims;
