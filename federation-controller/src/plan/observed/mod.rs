//! What the controller remembers of an object: only the little that a decision needs, and a bounded amount.

mod admitted;
mod binding;
mod credential;
mod holders;
mod intent;
mod json;
mod loan;
mod meta;
mod namespace;
mod occupant;
mod part;
mod pod;
mod policies;
mod quota;
mod service;
mod sighting;
mod snapshot;
mod stored;

pub use self::admitted::{Admitted, Override};
pub use self::binding::{Accounts, Binding};
pub use self::credential::{
    ACCOUNT_ANNOTATION, Claims, INVALID_LABEL, Server, TOKEN_LINE, hash, split_kubeconfig, stored_token,
};
pub use self::holders::{CLOSED_PREFIX, Holders, RBAC, Shut, switched_subjects};
pub use self::intent::Intent;
pub use self::json::{abridged, items, resources, text};
pub use self::loan::{Level, Notice, Notices, TermEntry, TermRecord};
pub use self::meta::Meta;
pub use self::namespace::{AUDIT, ENFORCE, Field, Namespace, Owned, WARN};
pub use self::occupant::{Occupant, webhook_services};
pub use self::part::{Detail, Part, Parts, digest};
pub use self::pod::{containers, pod_requests};
pub use self::policies::{Admission, LeastLevel, Priorities, PriorityClass, is_in_force};
pub use self::quota::Quota;
pub use self::service::{MOST_PORTS, Port, Target};
pub use self::sighting::{Progress, Sighting, is_metered};
pub use self::snapshot::{Allowance, Authority, Credentials, Evidence, Reading, Settings, Snapshot, Surroundings};
pub use self::stored::{Federation, Group};
