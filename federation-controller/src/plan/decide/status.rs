//! A finding as the status has it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use super::sizing::recorded;
use crate::api::{ClusterNSStatus, READY, Reason, ResourceList};
use crate::plan::finding::Finding;
use crate::plan::observed::{Credentials, Group, Part, Snapshot};

/// An Event's note may have 1,024 bytes, and says the same as the condition.
const LONGEST_MESSAGE: usize = 1000;

pub fn condition(snapshot: &Snapshot, finding: &Finding, now: Timestamp) -> Condition {
    let (before, status) = (snapshot.condition(), if finding.reason == Reason::Provisioned { "True" } else { "False" });
    let mut message = finding
        .warnings
        .iter()
        .fold(format!("{}{}", finding.message, finding.aside), |text, warning| format!("{text} Warning: {warning}"));
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    let says_the_same = |before: &&Condition| !finding.aside.is_empty() && before.message.starts_with(&finding.message);
    Condition {
        type_: READY.into(),
        status: status.into(),
        reason: finding.reason.to_string(),
        message: before.filter(says_the_same).map_or(message, |before| before.message.clone()),
        observed_generation: snapshot.subject().map(|subject| subject.generation),
        last_transition_time: before
            .filter(|before| before.status == status)
            .map_or(Time(now), |before| before.last_transition_time.clone()),
    }
}

pub fn of_group(snapshot: &Snapshot, group: &Group, condition: Condition) -> ClusterNSStatus {
    let (secret, namespace) = (snapshot.owner.secret_id(), snapshot.owned());
    let mut status = ClusterNSStatus {
        observed_generation: condition.observed_generation,
        conditions: vec![condition],
        quota: namespace.as_ref().map(|_| ResourceList::from(&recorded(snapshot).total())),
        ..group.status.clone()
    };
    if snapshot.around.credentials == Credentials::Known {
        let credential = namespace.and(snapshot.part(&secret)).and_then(Part::credential);
        status.credential_expiry = credential.map(|credential| Time(credential.claims.expires));
        status.kubeconfig_secret = credential.map(|_| secret.name);
    }
    status
}
