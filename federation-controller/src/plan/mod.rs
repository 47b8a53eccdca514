//! Decisions, as pure functions of what was observed. Nothing here has a client.
//!
//! **Start with [`cluster`] and [`group`].** Each lists the steps of one controller. They draw on these folders, of which
//! each imports only those before it:
//!
//! | Stage | Holds |
//! |---|---|
//! | [`observed`] | What is remembered of each object, and the snapshot of one owner |
//! | [`rules`] | Ownership, policy, access and deletion |
//! | [`desired`] | The objects and marks that should exist |
//! | [`decide`] | The steps of the controllers, which compare the two and add [`step`]s to a plan |

pub mod address;
pub mod calendar;
mod cluster;
pub mod decide;
pub mod desired;
pub mod finding;
mod group;
pub mod observed;
pub mod owner;
pub mod rules;
pub mod step;
pub mod zone;

use k8s_openapi::jiff::Timestamp;

use self::observed::Snapshot;
use self::step::Plan;
use crate::lending::Decision;

/// What to do next for one owner. A plan goes as far as the snapshot shows, and is made again when its tasks have run.
pub fn plan(snapshot: &Snapshot, decision: &Decision, now: Timestamp) -> Plan {
    match snapshot.owner.group {
        Some(_) => group::plan(snapshot, decision, now),
        None => cluster::plan(snapshot, decision, now),
    }
}
