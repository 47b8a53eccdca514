//! The `slateci.io/v1alpha2` API: the two kinds, and the names that the controller gives things.

mod allow;
mod cluster;
mod condition;
mod crd;
mod group;
mod kind;
pub mod names;
mod policy;
mod quantity;
mod resources;
mod schema;
mod version;

pub use allow::Allow;
pub use cluster::{Cluster, ClusterSpec, ClusterStatus, DeletionPolicy, Reservations};
pub use condition::{READY, Reason, ready};
pub use crd::crds;
pub use group::{ClusterNS, ClusterNSSpec, ClusterNSStatus};
pub use policy::{Access, GroupPolicy, PodSecurity};
pub use quantity::{Amount, Quantity};
pub use resources::{ResourceList, Resources};
pub use version::VERSION;
