//! Accounts and their tokens: issuing, renewing and collecting them.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::diff;
use super::revocation::{account_guard, due_revocation};
use super::withdrawals::check_credential_names;
use crate::api::names::{CONTROLLER_BINDING, annotation};
use crate::api::{Access, Reason};
use crate::plan::address::Kind;
use crate::plan::desired::site::site;
use crate::plan::desired::{kubeconfig, objects};
use crate::plan::finding::Finding;
use crate::plan::observed::{CachedObject, Credentials, Group, INVALID_LABEL, Snapshot};
use crate::plan::rules::ownership::{Guard, foreign};
use crate::plan::rules::policy::Policy;
use crate::plan::step::{Plan, Step, Task, Watch};

/// Timers run on a clock that stops while a machine sleeps, so none is trusted for longer.
const LONGEST_TIMER: Duration = Duration::from_hours(1);
/// How often to look whether the watches in a system namespace are failing.
const WATCH_CHECK: Duration = Duration::from_secs(10);
/// A token's expiry is by the API server's clock, which may be this far ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

/// Where an owner's credential stands.
pub enum TokenState {
    /// It is too early to say.
    Unknown,
    Waiting(Finding),
    /// It is stored, or none is wanted. A federation's comes with its hash.
    Ready(Option<String>),
}

/// The watches in a system namespace start when the controller's binding is there, or is known not to come.
pub fn watch(snapshot: &Snapshot) -> Watch {
    if snapshot.cluster.is_none()
        || snapshot
            .system
            .as_ref()
            .is_none_or(|system| system.is_terminating())
    {
        return Watch::Stop;
    }
    let is_bound = snapshot
        .cached(&snapshot.owner.child(Kind::RoleBinding, CONTROLLER_BINDING))
        .is_some();
    let has_failed = Reason::ApiError.is_in(snapshot.condition());
    if is_bound || has_failed {
        Watch::Start
    } else {
        Watch::Leave
    }
}

/// Listing a federation's accounts and Secrets takes the longer the more groups it has, so a new group looks up its own.
pub fn await_names(plan: &mut Plan, snapshot: &Snapshot) {
    match (
        &snapshot.related.credentials,
        snapshot.related.are_names_free,
    ) {
        (Credentials::Known, _) => {}
        (Credentials::Pending, None) => plan.renew.push(Step::LookUpNames.into()),
        _ => await_watch(plan, snapshot),
    }
}

fn await_watch(plan: &mut Plan, snapshot: &Snapshot) {
    plan.look_again(WATCH_CHECK);
    if let Credentials::Failing(problem) = &snapshot.related.credentials {
        let message = format!(
            "The {problem}. Check the Cluster's condition, the chart's roles and --controller-namespace."
        );
        plan.report = Some(Finding::new(Reason::ApiError, message));
    }
}

/// Gives the controller its rights on the accounts and Secrets of a system namespace.
pub fn bind_controller(plan: &mut Plan, snapshot: &Snapshot) {
    let binding = objects::controller_binding(&snapshot.owner, &snapshot.settings.namespace);
    plan.renew
        .extend(diff::apply(snapshot, binding, Guard::ByName).map(Task::from));
}

/// The federation's account, and the token that it keeps until that is revoked.
pub fn of_federation(plan: &mut Plan, snapshot: &Snapshot) -> TokenState {
    if !can_issue(plan, snapshot) {
        return TokenState::Unknown;
    }
    match account(plan, snapshot) {
        Some(account) => lasting_token(plan, snapshot, account),
        None => TokenState::Unknown,
    }
}

/// The group's account and kubeconfig, unless it is to have none.
pub fn of_group(
    plan: &mut Plan,
    snapshot: &Snapshot,
    policy: Policy<'_>,
    group: &Group,
    now: Timestamp,
) -> TokenState {
    if !can_issue(plan, snapshot) {
        return TokenState::Unknown;
    }
    if policy.access(&group.spec) == Access::None {
        plan.renew.extend(Task::each(collection(snapshot)));
        return TokenState::Ready(None);
    }
    if let Err(taken) = check_credential_names(snapshot) {
        return TokenState::Waiting(taken);
    }
    match account(plan, snapshot) {
        Some(account) => kubeconfig(plan, snapshot, account, policy.credential_ttl(), now),
        None => TokenState::Unknown,
    }
}

/// A token waits until the accounts are known, the namespace exists, and any revocation is done.
fn can_issue(plan: &mut Plan, snapshot: &Snapshot) -> bool {
    if snapshot.related.credentials != Credentials::Known {
        await_watch(plan, snapshot);
        return false;
    }
    snapshot
        .owned()
        .is_some_and(|namespace| due_revocation(snapshot, &namespace).is_none())
}

/// Has the owner's account made or repaired, and returns it if it exists.
fn account<'a>(plan: &mut Plan, snapshot: &'a Snapshot) -> Option<&'a CachedObject> {
    let desired = objects::account(&snapshot.owner);
    let stored = snapshot.cached(&desired.id);
    plan.renew
        .extend(diff::apply(snapshot, desired, account_guard(snapshot)).map(Task::from));
    stored.filter(|account| !account.terminating)
}

/// Deletes a group's Secret and account.
pub fn collection(snapshot: &Snapshot) -> [Option<Step>; 2] {
    [snapshot.owner.secret_id(), snapshot.owner.account_id()]
        .map(|id| diff::delete(snapshot, id, Guard::Labelled))
}

fn kubeconfig(
    plan: &mut Plan,
    snapshot: &Snapshot,
    account: &CachedObject,
    ttl: Duration,
    now: Timestamp,
) -> TokenState {
    let owner = &snapshot.owner;
    let Some(site) = site(&snapshot.settings, &snapshot.related.published) else {
        let message = "Waiting for kube-controller-manager to publish the CA in kube-public/kube-root-ca.crt.";
        return TokenState::Waiting(Finding::new(Reason::Provisioning, message));
    };
    let expected = kubeconfig::secret(owner, &site, "");
    let is_rejected = snapshot.related.rejected_in.is_some();
    let stored = snapshot
        .cached(&expected.id)
        .filter(|cached| !cached.terminating && !is_rejected)
        .and_then(CachedObject::credential);
    let Some(credential) = stored.filter(|credential| credential.serves(&account.uid, ttl, now))
    else {
        let note = format!(
            "The API server no longer accepts the token of {}, so its kubeconfig is replaced. Hand out the new one.",
            owner.name()
        );
        let issue = Step::IssueKubeconfig {
            account_uid: account.uid.clone(),
            ttl,
            site,
        };
        plan.renew.extend(Task::chain([
            note_long_lived_token(snapshot, account, now + ttl).filter(|_| !is_rejected),
            Some(issue),
            is_rejected.then_some(Step::Warn {
                reason: "TokenChanged",
                note,
            }),
        ]));
        return TokenState::Unknown;
    };
    if !diff::is_current(snapshot, &expected) {
        plan.renew.push(Step::RewriteKubeconfig(site).into());
    }
    plan.look_again(
        credential
            .renew_at
            .duration_since(now)
            .unsigned_abs()
            .min(LONGEST_TIMER),
    );
    TokenState::Ready(None)
}

/// A token goes on working when it is replaced. If it will outlive its successor, the account keeps its expiry, because
/// the account lasts exactly as long as its tokens can work.
fn note_long_lived_token(
    snapshot: &Snapshot,
    account: &CachedObject,
    next_expiry: Timestamp,
) -> Option<Step> {
    let expiry = match snapshot.cached(&snapshot.owner.secret_id()) {
        Some(_) => stored_expiry(snapshot, account)?,
        None => {
            snapshot
                .group
                .as_ref()?
                .status
                .credential_expiry
                .as_ref()?
                .0
        }
    };
    let patch = json!({"metadata": {"uid": account.uid, "annotations": {annotation::OLD_TOKENS_UNTIL: expiry}}});
    (expiry > next_expiry + CLOCK_SKEW && Some(expiry) > account.old_tokens_until())
        .then(|| Step::Patch(snapshot.owner.account_id(), patch))
}

/// When the token in the group's Secret expires, if it is one of this account.
fn stored_expiry(snapshot: &Snapshot, account: &CachedObject) -> Option<Timestamp> {
    let secret = snapshot.cached(&snapshot.owner.secret_id())?;
    let claims = &secret.credential()?.claims;
    (claims.account_uid == account.uid).then_some(claims.expires)
}

/// Until when any token that a group was given works.
pub fn valid_until(snapshot: &Snapshot) -> Option<Timestamp> {
    let account = snapshot.cached(&snapshot.owner.account_id())?;
    stored_expiry(snapshot, account).max(account.old_tokens_until())
}

/// What a group's condition says while an old token is going to outlive the current one.
pub fn old_tokens_sentence(snapshot: &Snapshot) -> Option<String> {
    let account = snapshot.cached(&snapshot.owner.account_id())?;
    let until = account.old_tokens_until()?;
    (until > stored_expiry(snapshot, account)?)
        .then(|| old_tokens_work(snapshot.owner.name(), until))
}

pub fn old_tokens_work(group: &str, until: Timestamp) -> String {
    format!(
        "Kubeconfigs from before credentialTTL was lowered work until {until}. To end them now, run: federation-controller revoke {group}"
    )
}

fn lasting_token(plan: &mut Plan, snapshot: &Snapshot, account: &CachedObject) -> TokenState {
    let owner = &snapshot.owner;
    let rejected_in = snapshot.related.rejected_in.as_ref();
    let had_token = snapshot
        .cluster
        .as_ref()
        .is_some_and(|cluster| cluster.token_hash.is_some());
    let desired = objects::token_secret(
        owner,
        had_token && snapshot.cached(&owner.secret_id()).is_none(),
    );
    // This undoes Kubernetes' clean-up of unused tokens, for an earlier controller's too: SLATE may hold that one.
    let revive = |name: &String| {
        Some(Step::Patch(
            owner.child(Kind::Secret, name),
            json!({"metadata": {"labels": {INVALID_LABEL: null}}}),
        ))
    };
    plan.renew.extend(Task::each(
        snapshot.related.invalidated_tokens.iter().map(revive),
    ));

    let id = desired.id.clone();
    let stored = snapshot.cached(&desired.id);
    if stored.is_some_and(|cached| !Guard::FederationToken.admits(owner, cached)) {
        return TokenState::Waiting(foreign(id));
    }
    let token = stored.and_then(CachedObject::token).filter(|token| {
        token
            .account_uid
            .as_ref()
            .is_none_or(|uid| *uid == account.uid)
    });
    let step = match stored {
        Some(obsolete) if token.is_none() || rejected_in == Some(&obsolete.uid) => {
            Some(Step::Delete(id.clone(), Guard::Uid(obsolete.uid.clone())))
        }
        _ => diff::apply(snapshot, desired, Guard::FederationToken),
    };
    plan.renew.extend(step.map(Task::from));

    if rejected_in.is_some() {
        let message = format!(
            "The API server refuses the token in {id}. Check that it accepts the key with which kube-controller-manager signs. It is being retried."
        );
        return TokenState::Waiting(Finding::new(Reason::ApiError, message));
    }

    // SLATE's ping looks for the default account too.
    let has_default = snapshot
        .cached(&owner.child(Kind::ServiceAccount, "default"))
        .is_some();
    match token
        .and_then(|token| token.hash.clone())
        .filter(|_| has_default)
    {
        Some(hash) => TokenState::Ready(Some(hash)),
        None => TokenState::Waiting(Finding::new(
            Reason::Provisioning,
            format!("Waiting for kube-controller-manager to fill {id}."),
        )),
    }
}
