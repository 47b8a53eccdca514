//! What the condition of an owner at work says, and the outputs that tell SLATE that all works.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::access::global_binding_guard;
use super::credentials::TokenState;
use super::in_term::InTerm;
use super::phase::Tenancy;
use super::waiting;
use super::withdrawals::is_suspension_in_force;
use crate::api::Reason;
use crate::api::names::{LIMITS, annotation};
use crate::lending::Decision;
use crate::object::abridged;
use crate::plan::address::{Id, Kind};
use crate::plan::desired::{network, site, spare};
use crate::plan::finding::{Finding, quoted, some_of};
use crate::plan::observed::{CachedObject, Group, Snapshot};
use crate::plan::rules::quota::limits_warning;
use crate::plan::rules::suspension::Suspension;
use crate::plan::step::{LOOSENED_RETRY, Plan, Step, Task};

/// The last step of every plan. It says when time alone brings a change, and drops a report that is not worth making.
pub fn finish(plan: &mut Plan, snapshot: &Snapshot, decision: &Decision, now: Timestamp) {
    InTerm::decided(snapshot, decision, now).conclude(plan, snapshot, now);
    let hint_ends = (!decision.hint.free.is_empty()).then(|| now + waiting::HINT_LIFE);
    for change in decision.next_change.into_iter().chain(hint_ends) {
        plan.look_again(change.duration_since(now).unsigned_abs());
    }
    plan.report
        .take_if(|finding| finding.is_momentary && snapshot.condition().is_some());
}

/// Reports the first thing that is wrong. If nothing is, `hand_over` gets the token's hash, and returns the warnings.
pub fn conclude(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    refusal: Option<Finding>,
    token: TokenState,
    hand_over: impl FnOnce(&mut Plan, Option<String>) -> Result<Vec<String>, Finding>,
) {
    if let Some(suspension) = Suspension::of(snapshot).finding() {
        plan.report = Some(progress(snapshot, suspension));
        return;
    }
    if let Err(refusal) = tenancy.check_enforced(snapshot) {
        plan.report = Some(refusal);
        return;
    }
    let verdict = match token {
        TokenState::Unknown => return,
        TokenState::Waiting(finding) if finding.reason == Reason::NameTaken => Err(finding),
        TokenState::Waiting(finding) => check_limits(plan, snapshot, refusal).and(Err(finding)),
        TokenState::Ready(hash) => {
            check_limits(plan, snapshot, refusal).and_then(|()| hand_over(plan, hash))
        }
    };
    plan.report = Some(verdict.map_or_else(
        |refusal| refusal,
        |warnings| {
            let of_spare = spare::warning(snapshot, &tenancy.cluster.spec, tenancy.policy);
            Finding::ready(snapshot.owner.name(), warnings.into_iter().chain(of_spare))
        },
    ));
}

/// A suspension is reported as such only when it is in force everywhere.
fn progress(snapshot: &Snapshot, suspension: Finding) -> Finding {
    let name = snapshot.owner.name();
    let message = match snapshot.related.open_namespaces
        + usize::from(!is_suspension_in_force(snapshot))
    {
        0 => return suspension,
        _ if snapshot.owner.group.is_some() => {
            format!("The site has suspended {name}, and its namespace is being closed.")
        }
        1 => {
            format!("The site has suspended Cluster {name}, and 1 namespace is still to be closed.")
        }
        open => format!(
            "The site has suspended Cluster {name}, and {open} namespaces are still to be closed."
        ),
    };
    Finding::new(Reason::Provisioning, message)
}

fn check_limits(
    plan: &mut Plan,
    snapshot: &Snapshot,
    refusal: Option<Finding>,
) -> Result<(), Finding> {
    let id = snapshot.owner.child(Kind::ResourceQuota, LIMITS);
    let loosened = snapshot
        .limits()
        .map(|quota| quota.laxer_than(&plan.hard))
        .unwrap_or_default();
    if !loosened.is_empty() {
        let message = format!(
            "The site's admission loosens {id}, so that it does not limit {} as it should. No access is given until a site admin exempts that quota from the webhook or policy.",
            some_of(&loosened)
        );
        plan.look_again(LOOSENED_RETRY);
        return Err(Finding::new(Reason::ApiError, message));
    }
    if let Some(refusal) = refusal {
        return Err(refusal);
    }
    if !plan.is_enforced(snapshot) {
        return Err(Finding::new(
            Reason::Provisioning,
            format!("Waiting for kube-controller-manager to count {id}."),
        ));
    }
    Ok(())
}

/// Tells SLATE that the group works, and returns the warnings.
pub fn of_group(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    group: &Group,
) -> Result<Vec<String>, Finding> {
    let name = snapshot.owner.name();
    let organization = tenancy.cluster.spec.organization();
    if group.spec.suspended == Some(true) {
        let message = format!(
            "The federation has suspended {name}, so its kubeconfig, its members and its own accounts have no access. To undo that, run: federation-controller resume {name}"
        );
        return Err(Finding::new(Reason::Suspended, message));
    }
    let is_told = group.spec.namespace.as_deref() == Some(name)
        && group.spec.organization == Some(abridged(organization));
    if !is_told && !plan.has_tasks() {
        let asked = group.spec.namespace.as_deref();
        let other = asked.filter(|&asked| !asked.is_empty() && asked != name);
        let ignored = other.map(|other| Step::Warn {
            reason: "PolicyWarning",
            note: format!(
                "spec.Namespace is an output, so {} is ignored. The namespace has the name of the ClusterNS, and neither can be renamed.",
                quoted(other)
            ),
        });
        let outputs = json!({"spec": {"Namespace": name, "Organization": organization}});
        plan.grant
            .extend(Task::chain([Some(Step::PatchOwner(outputs)), ignored]));
    }
    let warnings = [
        limits_warning(&plan.hard),
        snapshot
            .related
            .services
            .as_ref()
            .and_then(|services| network::warning(tenancy.policy, services)),
    ];
    Ok(warnings.into_iter().flatten().collect())
}

/// Likewise for a federation, whose token has this hash.
pub fn of_cluster(
    plan: &mut Plan,
    snapshot: &Snapshot,
    tenancy: &Tenancy<'_>,
    hash: &str,
) -> Result<Vec<String>, Finding> {
    let name = snapshot.owner.name();
    let cluster = tenancy.cluster;
    let spec = &tenancy.cluster.spec;
    global_binding_guard(snapshot, tenancy)?;
    let mut warnings = tenancy.policy.review()?;
    warnings.extend(site::warning(
        &snapshot.settings,
        &snapshot.related.published,
    ));
    let is_told = spec.namespace.as_deref() == Some(name)
        && spec.organization.as_deref() == Some(spec.organization())
        && cluster.token_hash.as_deref() == Some(hash);
    if !is_told && !plan.has_tasks() {
        let note = format!(
            "The token of {name} has changed, and its portal still has the old one. Give it the output of federation-controller kubeconfig --cluster {name}, or for SLATE run: slate cluster update --reconfigure"
        );
        let has_changed = cluster
            .token_hash
            .as_deref()
            .is_some_and(|before| before != hash);
        let outputs = json!({"Namespace": name, "Organization": spec.organization()});
        let patch =
            json!({"metadata": {"annotations": {annotation::TOKEN_HASH: hash}}, "spec": outputs});
        plan.grant.extend(Task::chain([
            has_changed.then_some(Step::Warn {
                reason: "TokenChanged",
                note,
            }),
            has_changed.then(|| acknowledgement(snapshot.owner.secret_id())),
            Some(Step::PatchOwner(patch)),
        ]));
    }
    let secret = snapshot.owner.secret_id();
    if snapshot
        .cached(&secret)
        .and_then(CachedObject::token)
        .is_some_and(|token| token.is_recreated)
        && !plan.has_tasks()
    {
        let note = format!(
            "{secret} was deleted, and has come back with the very same token. To kill that token, run: federation-controller revoke --cluster {name}"
        );
        plan.grant.extend(Task::chain([
            Some(Step::Warn {
                reason: "TokenRestored",
                note,
            }),
            Some(acknowledgement(secret)),
        ]));
    }
    if spec.reclaim_after.is_some() && snapshot.settings.no_usage {
        let message = format!(
            "Cluster {name} sets reclaimAfter, and the site has turned usage off, so grants are cut but no pod is evicted. A site admin can \
             install the chart with usage.enabled, or remove reclaimAfter."
        );
        return Err(Finding::new(Reason::NotEnforced, message));
    }
    let shards = snapshot.settings.shards;
    if let Some(pin) = spec.shard.filter(|&pin| pin >= shards) {
        warnings.push(format!(
            "spec.shard is ignored: there is no shard {pin} among {shards}."
        ));
    }
    Ok(warnings)
}

/// Records that the admin has been told of a token Secret that was made anew.
fn acknowledgement(secret: Id) -> Step {
    Step::Patch(
        secret,
        json!({"metadata": {"annotations": {annotation::RECREATED: null}}}),
    )
}
