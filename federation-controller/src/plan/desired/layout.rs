//! The grant and the quota that one namespace should have.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::marks::Marks;
use super::spare::Spare;
use super::{allow, classes, pod_security};
use crate::api::names::{ALIAS_QUOTA, annotation, label};
use crate::api::{ResourceName, Resources};
use crate::lending::{ALL, Record};
use crate::plan::observed::{Field, Snapshot};
use crate::plan::rules::allow::{ANY, allow_aliases, device_name};
use crate::plan::rules::closing::Pending;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::suspension::{Suspension, is_suspended_by_federation};

pub const BINDING_COUNT: &str = "count/rolebindings.rbac.authorization.k8s.io";

pub struct Layout {
    pub marks: Marks,
    /// What admission is to hold the namespace to.
    pub hard: Resources,
    pub spare: Spare,
    /// The limits of the extended resources that stand for DeviceClasses.
    pub mirror: Resources,
}

impl Layout {
    /// The layout that puts a record in force.
    pub fn new(snapshot: &Snapshot, policy: Policy<'_>, record: &Record, now: Timestamp) -> Self {
        let namespace = snapshot.owned();
        let budget = policy.budget().ok().filter(|_| policy.is_for_group());
        let mut hard = with_room_for_ours(snapshot, record.hard(&budget.unwrap_or_default(), now));
        let is_in_term = record.dates.contains(now);
        let spare = record.unclosed(&policy.spare().unwrap_or_default());
        let spare = Spare::new(snapshot, &spare, is_in_term);
        let mirror = snapshot.aliases().mirror(&hard);
        let mut marks = marks_under(snapshot, policy, &hard, !record.is_outside_term(ALL, now))
            .record(record, now)
            .set(annotation::TIME_ZONE, snapshot.zone().stored());
        marks = spare.mark(marks, snapshot);
        marks = without_ended_suspensions(snapshot, marks);
        if !spare.hard.is_empty() || !mirror.is_empty() {
            uncap_quotas(&mut hard);
        }
        // A group with no account yet has no token that the federation's last revocation should kill.
        if namespace.is_none() && snapshot.cached(&snapshot.owner.account_id()).is_none() {
            let last = snapshot
                .system
                .as_ref()
                .and_then(|system| system.mark(annotation::FEDERATION_REVOCATION));
            marks = marks.set(annotation::FEDERATION_REVOCATION, last);
        }
        Self {
            marks,
            hard,
            spare,
            mirror,
        }
    }

    /// Without a policy that can be read, all stays as it is.
    pub fn frozen(snapshot: &Snapshot, record: &Record) -> Self {
        // What a term has closed is in the quota, and not in the grant.
        let mut hard = record.quota.clone();
        let closed = snapshot
            .limits()
            .map(|quota| quota.hard.only(|name| !hard.contains_key(name.as_str())));
        hard.raise_to(
            &closed
                .filter(|_| {
                    snapshot
                        .owned()
                        .is_some_and(|namespace| namespace.term().is_some())
                })
                .unwrap_or_default(),
        );
        let hard = with_room_for_ours(snapshot, hard);
        let mirror = snapshot
            .quota(ALIAS_QUOTA)
            .map(|quota| quota.hard.clone())
            .unwrap_or_default();
        Self {
            marks: Marks::default(),
            hard,
            spare: Spare::as_it_is(snapshot),
            mirror,
        }
    }
}

/// Takes off the marks of the suspensions that no longer hold.
fn without_ended_suspensions(snapshot: &Snapshot, marks: Marks) -> Marks {
    let suspension = Suspension::of(snapshot);
    let ended = [
        (label::SUSPENDED, !suspension.holds()),
        (annotation::STAY_SUSPENDED, suspension.is_lifted()),
        (
            label::GROUP_SUSPENDED,
            !is_suspended_by_federation(snapshot),
        ),
    ];
    let ended = ended.into_iter().filter(|(_, has_ended)| *has_ended);
    ended.fold(marks, |marks, (key, _)| marks.flag(key, false))
}

/// Tenants cannot make quotas, so a cap on those could only keep the controller's own out.
fn uncap_quotas(hard: &mut Resources) {
    hard.retain(|name, _| !["resourcequotas", "count/resourcequotas"].contains(&name.as_str()));
}

/// Full counts would keep out a suspension's quota, and the bindings by which the controller evicts pods and closes other bindings.
fn with_room_for_ours(snapshot: &Snapshot, mut hard: Resources) -> Resources {
    if Suspension::of(snapshot).holds() {
        uncap_quotas(&mut hard);
    }
    let needs_binding = snapshot.owned().is_some_and(|namespace| {
        namespace.mark(annotation::NOTICE).is_some() || namespace.is_changing_hands()
    });
    if needs_binding || Pending::of(snapshot).is_some_and(|pending| !pending.is_settled()) {
        hard.remove(BINDING_COUNT);
    }
    hard
}

/// What the policy puts on a namespace besides its limits. A site may refuse any write of one that lacks its labels.
pub fn site_marks(snapshot: &Snapshot, policy: Policy<'_>, hard: &Resources) -> Marks {
    marks_under(snapshot, policy, hard, true)
}

fn marks_under(
    snapshot: &Snapshot,
    policy: Policy<'_>,
    hard: &Resources,
    is_in_term: bool,
) -> Marks {
    let current = snapshot.namespace.as_deref();
    let admission = &snapshot.admission;
    let mut allow = policy.allow(&admission.priorities, |name| {
        hard.contains_key(name) && is_limited(snapshot, name)
    });
    if !is_in_term {
        // A device that needs no quota would be open to the pods of `outsideTerm`, and to claims.
        let limited = hard
            .keys()
            .filter(|name| ResourceName::of(name).is_device())
            .map(|name| device_name(name));
        allow.devices = Some(
            limited
                .filter(|name| {
                    allow
                        .devices
                        .as_ref()
                        .is_none_or(|allowed| allowed.contains(name))
                })
                .collect(),
        );
    }
    let aliases = snapshot.aliases();
    allow_aliases(&mut allow, &aliases, |name| {
        snapshot
            .quota(ALIAS_QUOTA)
            .is_some_and(|quota| quota.counts(name))
    });
    let selector = allow::selector(&allow).filter(|selector| !selector.is_empty());
    let mut annotations = policy.namespace_annotations();
    annotations.extend(
        selector
            .iter()
            .flat_map(|selector| allow::SELECTOR_ANNOTATIONS.map(|key| (key, selector.as_str()))),
    );
    let marks = allow::mark(Marks::default(), &allow, policy.default_priority_class());
    let marks = classes::mark(marks, &allow, admission, policy.is_for_group())
        .flag(
            annotation::ALLOW_DEFAULT_PRIORITY,
            policy.written_allow().max_priority.is_none(),
        )
        .set(
            annotation::DEVICE_ALIASES,
            (!aliases.is_empty()).then(|| json!(aliases)),
        )
        .of_site(Field::Labels, &policy.namespace_labels(), current)
        .of_site(Field::Annotations, &annotations, current);
    pod_security::mark(
        marks,
        policy.pod_security(),
        admission.least_level.known(),
        current,
    )
}

/// Limits come before access, so a device is newly allowed only when admission counts it. Nobody enters a new namespace before that.
fn is_limited(snapshot: &Snapshot, device: &str) -> bool {
    let Some(namespace) = &snapshot.namespace else {
        return true;
    };
    let allowed = namespace.mark(annotation::ALLOW_DEVICES).unwrap_or(ANY);
    allowed
        .split(',')
        .any(|entry| entry == ANY || entry == device_name(device))
        || snapshot
            .limits()
            .is_some_and(|quota| quota.enforced().contains_key(device))
}
