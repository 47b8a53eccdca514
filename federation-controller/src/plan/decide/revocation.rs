//! When a token is revoked, and how that is recorded.

use k8s_openapi::jiff::Timestamp;

use super::diff;
use crate::api::names::annotation;
use crate::plan::desired::marks::Marks;
use crate::plan::observed::{Credentials, Namespace, Snapshot};
use crate::plan::rules::ownership::Guard;
use crate::plan::step::{Step, Task};

/// Only deleting an account kills its tokens. The revision is recorded before the account is made
/// again, so that a crash at any point neither skips a revocation nor kills the new token.
pub fn revocation(snapshot: &Snapshot, now: Timestamp) -> Option<Task> {
    // The account is in the system namespace, so that must be ours.
    let system = snapshot.system.as_ref()?;
    let Some(namespace) = snapshot.owned() else {
        return without_namespace(snapshot, system).map(Task::from);
    };
    let Some(record) = due_revocation(snapshot, &namespace) else {
        return lowered_revision(snapshot, &namespace).map(Task::from);
    };
    let record = record.set(annotation::REVOKED_AT, Some(format!("{now:.0}")));
    let delete = Step::Delete(snapshot.owner.account_id(), account_guard(snapshot));
    Task::chain([Some(delete), diff::mark(snapshot, &record)])
}

/// A group's account can outlive its namespace, which has the record of past revocations. Without that record any
/// revocation counts as new. This happens only once, because no account is made while there is no namespace.
fn without_namespace(snapshot: &Snapshot, system: &Namespace) -> Option<Step> {
    let is_asked = asked_revision(snapshot).is_some_and(|revision| revision > 0)
        || system.mark(annotation::FEDERATION_REVOCATION).is_some();
    diff::delete(snapshot, snapshot.owner.account_id(), Guard::Labelled).filter(|_| is_asked)
}

/// The record follows a group's revision down, so that the next raise revokes whatever its number.
/// A `Cluster` keeps its highest, or Helm's rollbacks and retries would kill the token that SLATE holds.
fn lowered_revision(snapshot: &Snapshot, namespace: &Namespace) -> Option<Step> {
    let group = snapshot
        .group
        .as_ref()
        .filter(|group| group.unreadable.is_none())?;
    let revision = group.spec.credentials_revision.unwrap_or_default();
    if revision >= namespace.revision() {
        return None;
    }
    diff::mark(snapshot, &Marks::default().revision(revision))
}

/// When the owner's tokens were last revoked.
pub fn revoked_at(snapshot: &Snapshot, now: Timestamp) -> Option<Timestamp> {
    let namespace = snapshot.owned();
    let recorded = namespace
        .as_ref()
        .and_then(|namespace| namespace.revoked_at());
    let Some(status) = snapshot.group.as_ref().map(|group| &group.status) else {
        return recorded;
    };
    // With no namespace, only the status can record that the account has gone.
    let is_just_revoked = namespace.is_none()
        && status.credentials_valid_until.is_some()
        && snapshot.related.credentials == Credentials::Known
        && snapshot.cached(&snapshot.owner.account_id()).is_none();
    if is_just_revoked {
        return Some(now);
    }
    recorded.max(status.credentials_revoked_at.as_ref().map(|time| time.0))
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
            .and_then(|system| unapplied_revocation(system, namespace))
            .map(Into::into),
    };
    let marks = Marks::default().revision(revision.unwrap_or(namespace.revision()));
    match of_federation {
        Some(stamp) => Some(marks.set(annotation::FEDERATION_REVOCATION, Some(stamp))),
        None => revision.map(|_| marks),
    }
}

/// The federation's last revocation, unless it has been applied to the group's token.
pub fn unapplied_revocation<'a>(system: &'a Namespace, group: &Namespace) -> Option<&'a str> {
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
