//! What happens when an owner is deleted, absent, or has no federation.

use super::{credentials, diff, reclaim};
use crate::api::Reason;
use crate::api::names::{self, annotation, label};
use crate::lending::{Record, Use};
use crate::plan::address::Kind;
use crate::plan::desired::marks::Marks;
use crate::plan::finding::{Finding, some_of};
use crate::plan::observed::{Namespace, Snapshot};
use crate::plan::rules::deletion::Doomed;
use crate::plan::rules::ownership::Guard;
use crate::plan::step::{Plan, Step, Task};

/// How many of a deleted federation's groups one plan deletes.
const BATCH: usize = 200;

/// Deletes a group's namespace, once its pods are ready for that.
pub fn delete_group(plan: &mut Plan, snapshot: &Snapshot, namespace: &Doomed) {
    if reclaim::prepare_deletion(plan, snapshot) {
        plan.prune.extend(Task::chain([
            charge(snapshot, namespace),
            Some(Step::DeleteNamespace(namespace.clone())),
        ]));
    }
}

/// Lets the owner go. A federation first waits for its groups, which park themselves when they see that it is parked or gone.
pub fn release(
    plan: &mut Plan,
    snapshot: &Snapshot,
    first: impl IntoIterator<Item = Option<Step>>,
) {
    let open = group_namespaces(snapshot, |namespace| {
        !namespace.is(label::PARKED) && !namespace.is_terminating()
    });
    if !open.is_empty() {
        plan.report = Some(waiting_for("to be parked", open));
        return;
    }
    let has_finalizer = snapshot
        .subject()
        .is_some_and(|subject| subject.has_finalizer);
    plan.prune.extend(Task::chain(
        first
            .into_iter()
            .chain([has_finalizer.then_some(Step::RemoveFinalizer)]),
    ));
}

/// Deletes a federation's groups, and then its system namespace.
pub fn dissolve(plan: &mut Plan, snapshot: &Snapshot, namespace: &Doomed) {
    let federation = &snapshot.owner.federation;
    let groups = &snapshot.related.groups;
    let mut lingering = group_namespaces(snapshot, Namespace::is_terminating);
    lingering.extend(groups.iter().map(|group| group.meta.name.as_str()));
    if lingering.is_empty() {
        let of_groups = format!("{},{}", names::selector_of(federation), label::GROUP);
        plan.prune.push(Task(vec![vec![
            Step::ExpectNone {
                kind: Kind::ClusterNS,
                namespace: federation.clone(),
                selector: String::new(),
            },
            Step::ExpectNone {
                kind: Kind::Namespace,
                namespace: String::new(),
                selector: of_groups,
            },
            // The records of release 0.6 go with the namespace, so the meter must have imported them.
            Step::ExpectNone {
                kind: Kind::GroupUsage,
                namespace: federation.clone(),
                selector: names::unimported(),
            },
            Step::DeleteNamespace(namespace.clone()),
        ]]));
        return;
    }
    credentials::bind_controller(plan, snapshot);
    let living = groups
        .iter()
        .map(|group| &group.meta)
        .filter(|group| group.deleted.is_none())
        .take(BATCH);
    let deletions = living.map(|group| {
        Some(Step::Delete(
            Kind::ClusterNS.within(federation, &group.name),
            Guard::Uid(group.uid.clone()),
        ))
    });
    plan.prune.extend(Task::each(deletions));
    plan.report = Some(waiting_for(
        "to be deleted; kubectl describe clusterns says what holds each up",
        lingering,
    ));
}

/// A dying namespace loses its ResourceQuota first. If it uses more than its grant, a restart would forget that.
pub fn record_charge(plan: &mut Plan, snapshot: &Snapshot) {
    if let Some(namespace) = snapshot
        .owned()
        .filter(|namespace| namespace.is_terminating())
    {
        plan.limits
            .extend(charge(snapshot, &namespace).map(Task::from));
    }
}

fn charge(snapshot: &Snapshot, namespace: &Namespace) -> Option<Step> {
    let record = Record::of(namespace, None);
    let noted = Use::of(namespace, &record, None).charge(&record);
    let charge = snapshot
        .related
        .charge
        .as_ref()
        .filter(|charge| !noted.covers(charge))?;
    diff::mark(
        snapshot,
        &Marks::default().resources(annotation::CHARGE, Some(charge)),
    )
}

fn group_namespaces(snapshot: &Snapshot, test: impl Fn(&Namespace) -> bool) -> Vec<&str> {
    let passing = snapshot
        .related
        .group_namespaces
        .iter()
        .filter(|namespace| test(namespace));
    passing
        .map(|namespace| namespace.meta.name.as_str())
        .collect()
}

fn waiting_for(what: &str, mut groups: Vec<&str>) -> Finding {
    groups.sort();
    groups.dedup();
    Finding::new(
        Reason::Terminating,
        format!("Waiting for {} {what}.", some_of(&groups)),
    )
}
