//! What holds for a namespace, given what the site and the federation wrote.

pub mod allow;
pub mod closing;
pub mod deletion;
pub mod entry;
pub mod ownership;
pub mod policy;
pub mod quota;
pub mod rates;
pub mod resource_list;
pub mod shards;
pub mod suspension;
