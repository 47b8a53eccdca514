//! Accounts and their tokens: issuing, renewing, revoking and collecting them.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tracing::info;

use super::apply::{BY_NAME, Mine};
use super::cache::Feed;
use super::error::{Error, Result};
use super::requests::Write;
use super::session::Session;
use super::watches::PUBLIC_NAMESPACE;
use crate::api::names::annotation;
use crate::api::{Access, Reason};
use crate::plan::Finding;
use crate::plan::address::Kind;
use crate::plan::kubeconfig::{self, Claims, INVALID_LABEL, Server};
use crate::plan::marks::Marks;
use crate::plan::observed::{Part, text};
use crate::plan::ownership::foreign;
use crate::plan::policy::Policy;

/// Timers run on a clock that stops while a machine sleeps, so none is trusted for longer.
const LONGEST_TIMER: Duration = Duration::from_hours(1);

/// Refuses a group whose account or Secret would have the name of someone else's.
pub fn check_names(session: &Session) -> Result<(), Finding> {
    let (owner, cache) = (&session.owner, session.context.cache.lock());
    let (account, secret) = (owner.account_id(), owner.secret_id());
    let holders =
        [(cache.part(&account), account), (cache.part(&secret).or_else(|| cache.other_secret(&secret)), secret)];
    let taken = holders.into_iter().find(|(part, _)| part.as_ref().is_some_and(|part| !is_labelled(session, part)));
    taken.map_or(Ok(()), |(_, id)| Err(foreign(id)))
}

/// Keeps a group's account, and binds it if `members` says with what access. Gives its UID, if there is to be one.
pub async fn provide_group(
    session: &Session,
    policy: Policy<'_>,
    revision: Option<i64>,
    members: Option<Access>,
) -> Result<Option<String>> {
    let mine: Mine<'_> = &|part| is_labelled(session, part);
    if policy.access() == Access::None {
        collect(session).await?;
        return revoke_if_due(session, revision, mine).await.map(|()| None);
    }
    if let Err(taken) = check_names(session) {
        session.remove(&session.owner.members_id(), BY_NAME).await?;
        return Err(taken.into());
    }
    revoke_if_due(session, revision, mine).await?;
    let account_uid = ensure_account(session, mine).await?;
    if let Some(access) = members {
        session.ensure(&session.owner.members_binding(access), BY_NAME).await?;
    }
    Ok(Some(account_uid))
}

/// Keeps the federation's account and token. The inner result is the token's hash, once there is one.
pub async fn provide_federation(session: &Session, revision: Option<i64>) -> Result<Result<String, Finding>> {
    let (owner, desired) = (&session.owner, session.owner.token_secret());
    let mine: Mine<'_> = &|part| is_labelled(session, part) || part.token().is_some();
    revoke_if_due(session, revision, BY_NAME).await?;
    let account_uid = ensure_account(session, BY_NAME).await?;
    let other = session.context.cache.lock().other_secret(&desired.id);
    if other.is_some_and(|part| !mine(&part)) {
        return Ok(Err(foreign(&desired.id)));
    }
    let is_obsolete = |part: &Part| {
        part.token().is_none_or(|token| token.account_uid.as_ref().is_some_and(|uid| *uid != account_uid))
    };
    session.remove(&desired.id, &is_obsolete).await?;
    session.ensure(&desired, mine).await?;
    revive_tokens(session).await?;

    // SLATE's ping looks for the default account too.
    let has_default = session.part(&owner.part(Kind::ServiceAccount, "default")).is_some();
    let hash = session
        .part(&desired.id)
        .filter(|part| has_default && !is_obsolete(part))
        .and_then(|part| part.token()?.hash.clone());
    Ok(hash.ok_or_else(|| {
        Finding::new(Reason::Provisioning, format!("Waiting for kube-controller-manager to fill {}.", desired.id))
    }))
}

/// Deletes a group's account and Secret.
pub async fn collect(session: &Session) -> Result<()> {
    for id in [session.owner.secret_id(), session.owner.account_id()] {
        session.remove(&id, &|part| is_labelled(session, part)).await?;
    }
    Ok(())
}

fn is_labelled(session: &Session, part: &Part) -> bool {
    part.owner.as_ref() == Some(&session.owner)
}

async fn ensure_account(session: &Session, mine: Mine<'_>) -> Result<String> {
    let account = session.owner.account();
    let written = session.ensure(&account, mine).await?.and_then(|account| account.metadata.uid);
    written.or_else(|| session.part(&account.id).map(|part| part.uid.clone())).ok_or(Error::Stale)
}

/// Only deleting an account kills its tokens. The revision is recorded before the account is made
/// again, so that a crash at any point neither skips a revocation nor kills the new token.
async fn revoke_if_due(session: &Session, revision: Option<i64>, mine: Mine<'_>) -> Result<()> {
    let namespace = session.scene().owned().ok_or(Error::Stale)?;
    let Some(revision) = revision.filter(|&revision| revision > namespace.revision()) else { return Ok(()) };
    session.hunt(&session.owner.account_id(), mine).await?;
    session.mark(&Marks::default().revision(revision), Some(&namespace)).await?;
    info!(revision, "revoked the account's tokens");
    Ok(())
}

/// Undoes Kubernetes' clean-up of unused tokens, for an earlier controller's token too: SLATE may hold that one.
async fn revive_tokens(session: &Session) -> Result<()> {
    let federation = &session.owner.federation;
    let marked: Vec<_> = {
        let cache = session.context.cache.lock();
        let secrets = Feed::in_system(federation).into_iter().flat_map(|feed| cache.parts_in(&feed));
        secrets
            .filter(|(_, part)| part.token().is_some_and(|token| token.marked_invalid))
            .map(|(name, _)| Kind::Secret.within(federation, name))
            .collect()
    };
    for id in marked {
        session.write(&id, Write::Patch(json!({"metadata": {"labels": {INVALID_LABEL: null}}}))).await?;
    }
    Ok(())
}

/// Keeps a group's kubeconfig. It is the last step of a pass.
pub async fn renew_if_due(session: &Session, account_uid: &str, ttl: Duration) -> Result<()> {
    let (owner, server, now) = (&session.owner, server(session)?, Timestamp::now());
    let expected = owner.kubeconfig_secret(&kubeconfig::render(owner, &server, ""), json!({}));
    let current = session.part(&expected.id).filter(|part| expected.matches(part) && !part.terminating);
    if let Some(credential) =
        current.as_deref().and_then(Part::credential).filter(|credential| credential.serves(account_uid, ttl, now))
    {
        session.revisit_after(credential.renew_at.duration_since(now).unsigned_abs().min(LONGEST_TIMER));
        return Ok(());
    }
    let answer = session.write_conditional(&owner.account_id(), Write::Token(ttl.as_secs())).await?;
    let token = text(&answer.data["status"]["token"]);
    let claims = Claims::of(token).ok_or_else(|| {
        Finding::new(Reason::ApiError, "The API server issued a token that is not a JWT with an expiry.")
    })?;
    // A token has only what its account is bound to, so all there is to verify is that the account is the same.
    (claims.account_uid == account_uid).then_some(()).ok_or(Error::Stale)?;
    session.set_verified();
    let annotations = json!({
        annotation::RENEW_AT: format!("{:.0}", now + claims.renew_after(rand::random())),
        annotation::TTL: ttl.as_secs().to_string(),
        annotation::TOKEN_HASH: kubeconfig::hash(token),
    });
    // The write wakes this group again, and that pass sets the timer.
    session
        .put(&owner.kubeconfig_secret(&kubeconfig::render(owner, &server, token), annotations), &|part| {
            is_labelled(session, part)
        })
        .await
        .map(drop)
}

fn server(session: &Session) -> Result<Server, Finding> {
    let (context, cache) = (&session.context, session.context.cache.lock());
    let [info, root] = ["cluster-info", "kube-root-ca.crt"]
        .map(|name| cache.public.get(PUBLIC_NAMESPACE, name).map(|server| (**server).clone()).unwrap_or_default());
    let url = context.settings.api_server_url.clone().or(info.url).unwrap_or_else(|| context.own_server.clone());
    let missing = || {
        Finding::new(
            Reason::Provisioning,
            "Waiting for kube-controller-manager to publish the CA in kube-public/kube-root-ca.crt.",
        )
    };
    Ok(Server { url: Some(url), ca: Some(info.ca.or(root.ca).ok_or_else(missing)?) })
}
