//! What is cleared away when the site's suspension ends. The namespace's labels go with its layout.

use serde_json::{Map, Value, json};

use super::diff;
use crate::api::names::SUSPENSION_QUOTA;
use crate::plan::address::Kind;
use crate::plan::observed::Snapshot;
use crate::plan::rules::ownership::Guard;
use crate::plan::rules::suspension::{Suspension, lifted_marks};
use crate::plan::step::{Step, Task};

pub fn allow_pods(snapshot: &Snapshot) -> Option<Task> {
    let quota = snapshot.owner.child(Kind::ResourceQuota, SUSPENSION_QUOTA);
    diff::delete(snapshot, quota, Guard::ByName)
        .filter(|_| !Suspension::of(snapshot).holds())
        .map(Task::from)
}

/// A mark that stayed on the `Cluster` would suspend again when the `suspended: false` is removed.
pub fn clear_marks(snapshot: &Snapshot) -> Option<Task> {
    let cluster = snapshot.cluster.as_ref()?;
    let marks: Map<_, _> = lifted_marks(cluster)
        .map(|key| (key, Value::Null))
        .collect();
    (!marks.is_empty())
        .then(|| Step::PatchOwner(json!({"metadata": {"annotations": marks}})).into())
}
