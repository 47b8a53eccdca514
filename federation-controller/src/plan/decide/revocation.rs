//! When a token is revoked, and how that is recorded.

use super::diff;
use crate::api::names::annotation;
use crate::plan::desired::marks::Marks;
use crate::plan::observed::{Namespace, Owned, Snapshot};
use crate::plan::rules::ownership::Guard;
use crate::plan::step::{Step, Task};

/// Only deleting an account kills its tokens. The revision is recorded before the account is made
/// again, so that a crash at any point neither skips a revocation nor kills the new token.
pub fn revocation(snapshot: &Snapshot, namespace: &Owned) -> Option<Task> {
    let record = due_revocation(snapshot, namespace)?;
    // The account is in the system namespace, so that must be ours too.
    snapshot.system.as_ref()?;
    let delete = Step::Delete(snapshot.owner.account_id(), account_guard(snapshot));
    Task::chain([Some(delete), diff::mark(snapshot, &record)])
}

pub fn asked_revision(snapshot: &Snapshot) -> Option<i64> {
    match snapshot.owner.group {
        Some(_) => snapshot.group.as_ref()?.spec.credentials_revision,
        None => snapshot.cluster.as_ref()?.spec.credentials_revision,
    }
}

/// If the owner's token is to be revoked, the marks that record it. The federation could read its groups' tokens, so theirs follow its own.
pub fn due_revocation(snapshot: &Snapshot, namespace: &Namespace) -> Option<Marks> {
    let revision = asked_revision(snapshot).filter(|&revision| revision > namespace.revision());
    let of_federation = match snapshot.owner.group {
        // A system namespace that is made anew may count from 1 again.
        None => {
            revision.map(|revision| format!("{revision}.{}", namespace.meta.created.as_second()))
        }
        Some(_) => snapshot
            .system
            .as_ref()
            .and_then(|system| unfollowed_revocation(system, namespace))
            .map(Into::into),
    };
    let marks = Marks::default().revision(revision.unwrap_or(namespace.revision()));
    match of_federation {
        Some(stamp) => Some(marks.set(annotation::FEDERATION_REVOCATION, Some(stamp))),
        None => revision.map(|_| marks),
    }
}

/// The federation's last revocation, unless the group has followed it.
pub fn unfollowed_revocation<'a>(system: &'a Namespace, group: &Namespace) -> Option<&'a str> {
    system
        .mark(annotation::FEDERATION_REVOCATION)
        .filter(|&last| group.mark(annotation::FEDERATION_REVOCATION) != Some(last))
}

/// The federation's account has a fixed name. A group's has one that someone else's could have.
pub fn account_guard(snapshot: &Snapshot) -> Guard {
    if snapshot.owner.group.is_some() {
        Guard::Labelled
    } else {
        Guard::ByName
    }
}
