//! What the controller remembers of an object: only the little that a decision needs, and a bounded amount.

mod active_pod;
mod admitted;
mod aliases;
mod binding;
mod cached;
mod classes;
mod credential;
mod device_claim;
mod digest;
mod hold;
mod holders;
mod intent;
mod loan;
mod meta;
mod namespace;
mod pod;
mod policies;
mod quota;
mod service;
mod snapshot;
mod stored;
mod webhooks;
mod writes;

pub use self::active_pod::{ActivePod, Workload};
pub use self::admitted::{Admitted, Override};
pub use self::aliases::{Aliases, DeviceClass};
pub use self::binding::{Accounts, Binding, BindingFields};
pub use self::cached::{CachedObject, CachedObjects, Detail};
pub use self::classes::{Class, Classes, Usable, class_toleration};
pub use self::credential::{
    ACCOUNT_ANNOTATION, INVALID_LABEL, SecretFields, Server, TOKEN_LINE, TokenClaims, hash,
};
pub use self::device_claim::{Allocation, DeviceClaim, DeviceClaimSpec, stands_for_requests};
pub use self::digest::digest;
pub use self::hold::Hold;
pub use self::holders::{
    CLOSED_PREFIX, Closing, Holders, MOST_BOUND, RBAC, Shut, switched_subjects,
};
pub use self::intent::Intent;
pub use self::loan::{
    Cut, Level, MonthUsed, Notice, Notices, Recall, Recalls, RecentUse, TermEntry, TermRecord,
    Used, WindowState,
};
pub use self::meta::Meta;
pub use self::namespace::{AUDIT, ENFORCE, Field, Namespace, Owned, WARN};
pub use self::pod::{Pod, PodResources, Requirements};
pub use self::policies::{
    Admission, DeviceSupport, LeastLevel, Priorities, PriorityClass, Unproven, is_in_force,
};
pub use self::quota::{Quota, scope_of};
pub use self::service::{LONGEST_SELECTOR, MOST_PORTS, Port, ServiceSpec, Target};
pub use self::snapshot::{Authority, Credentials, Evidence, Reading, Related, Settings, Snapshot};
pub use self::stored::{Federation, Group};
pub use self::webhooks::{Selector, Webhook};
pub use self::writes::Writes;
