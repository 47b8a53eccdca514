//! Marks a `Cluster` so that Helm, Argo CD and Flux never delete it, and its tenants' data with it.
//!
//! The chart has the marks too, but Helm looks for its own on the stored object, and does not always write it there.

use serde_json::{Value, json};

use crate::plan::observed::Snapshot;
use crate::plan::step::{Step, Task};

/// The annotations that the owner lacks, if it is a `Cluster`.
pub fn missing_keep_marks(snapshot: &Snapshot) -> Option<Value> {
    let cluster = snapshot.cluster.as_ref()?;
    let is_due = snapshot.owner.group.is_none()
        && cluster.meta.deleted.is_none()
        && !cluster.missing_keep_marks.is_empty();
    is_due.then(|| cluster.missing_keep_marks.iter().cloned().collect())
}

/// SLATE waits only a second for a new `Cluster`, so that one gets its marks in the write of its finalizer.
pub fn mark(snapshot: &Snapshot, gets_finalizer: bool) -> Option<Task> {
    if gets_finalizer && !snapshot.subject()?.has_finalizer {
        return None;
    }
    let patch = json!({"metadata": {"annotations": missing_keep_marks(snapshot)?}});
    Some(Step::PatchOwner(patch).into())
}
