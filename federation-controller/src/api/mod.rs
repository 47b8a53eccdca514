//! The `slateci.io/v1alpha2` API: its kinds, and the names that the controller gives things.

mod allow;
mod cluster;
mod condition;
mod crd;
mod group;
mod kind;
mod members;
pub mod names;
mod policy;
mod quantity;
mod resources;
mod schema;
mod term;
mod usage;
mod version;
mod view;

pub use allow::Allow;
pub use cluster::{Cluster, ClusterSpec, ClusterStatus, DeletionPolicy, Reservations};
pub use condition::{IN_TERM, READY, Reason, in_term, ready};
pub use crd::{all_crds, crds};
pub use group::{ClusterNS, ClusterNSSpec, ClusterNSStatus};
pub use members::Members;
pub use policy::{Access, GroupPolicy, PodSecurity};
pub use quantity::{Amount, Quantity};
pub use resources::{ResourceList, Resources};
pub use term::{Hours, Term};
pub use usage::{Gap, GroupUsage, GroupUsageStatus};
pub use version::VERSION;
pub use view::{ClusterView, ClusterViewStatus, Login};
