//! The `slateci.io/v1alpha2` API: its kinds, and the names that the controller gives things.

mod allow;
mod cluster;
mod condition;
mod crd;
mod group;
pub(crate) mod keep;
mod kind;
mod members;
pub(crate) mod names;
mod policy;
mod quantity;
mod record;
mod resource_name;
mod resources;
mod schema;
mod term;
mod usage;
pub(crate) mod version;
mod view;

pub use allow::Allow;
pub use cluster::{Cluster, ClusterSpec, ClusterStatus, DeletionPolicy, RateLists, Reservations};
pub(crate) use condition::{IN_TERM, METERED, READY, Reason, in_term, ready};
pub use crd::crds;
pub use group::{
    BookingStatus, ClusterNS, ClusterNSSpec, ClusterNSStatus, NoticeStatus, WaitingCause,
    WaitingStatus,
};
pub use members::Members;
pub use policy::{Access, GroupPolicy, PodSecurity};
pub use quantity::Quantity;
pub(crate) use quantity::{Amount, decimal};
pub(crate) use record::{Series, UsageRecord, UsageRecordSpec};
pub(crate) use resource_name::{
    CLAIMED_DEVICES, DEVICE_CLASS_DOMAIN, OF_STORAGE_CLASS, ResourceClass, ResourceName, STORAGE,
};
pub use resources::ResourceList;
pub(crate) use resources::Resources;
pub(crate) use term::UNITS;
pub use term::{Hours, Renewal, Term, Window};
pub use usage::{Gap, GroupUsage, GroupUsageStatus};
pub(crate) use version::VERSION;
pub use view::{CalendarStep, ClusterView, ClusterViewStatus, Login};
