//! `revoke`

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::output::{say, spinner};
use super::site::Site;
use super::target::{Change, count};
use crate::api::names::{self, label};
use crate::plan::address::Kind;
use crate::plan::decide::unfollowed_revocation;
use crate::plan::observed::{CachedObject, Meta, Namespace};
use crate::plan::owner::Owner;

/// The API server remembers a token that it has accepted for ten seconds.
const TOKEN_CACHE: Duration = Duration::from_millis(10_500);

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let asked = match owner.group {
        Some(_) => site.group(&owner).await?.spec.credentials_revision,
        None => {
            site.cluster(&owner.federation)
                .await?
                .spec
                .credentials_revision
        }
    };
    let namespace = site
        .namespace(&owner)
        .await?
        .with_context(|| format!("{owner} has no namespace, and so no token to revoke"))?;
    let revision = asked
        .unwrap_or_default()
        .max(namespace.revision())
        .checked_add(1)
        .context("credentialsRevision is as high as it can go")?;
    let account = async || {
        anyhow::Ok(
            site.get(&owner.account_id())
                .await?
                .and_then(|account| account.metadata.uid),
        )
    };
    let (old_account, had_secret) = (
        account().await?,
        site.get(&owner.secret_id()).await?.is_some(),
    );
    site.patch(
        &owner.id(),
        json!({"spec": {"credentialsRevision": revision}}),
    )
    .await?;

    let is_replaced = async || anyhow::Ok(!had_secret || has_new_token(site, &owner).await?);
    let pending = async || {
        let is_recorded = site
            .namespace(&owner)
            .await?
            .is_none_or(|namespace| namespace.revision() >= revision);
        if !is_recorded && (old_account.is_none() || account().await? == old_account) {
            return Ok(Some("the old account to be deleted".into()));
        }
        if let Some(groups) = count(
            "groups' tokens to be revoked",
            unrevoked_groups(site, &owner, revision).await?,
        ) {
            return Ok(Some(groups));
        }
        let is_served = site
            .namespace(&owner)
            .await?
            .is_some_and(|namespace| !namespace.is(label::PARKED) && !namespace.is_terminating());
        Ok(
            (is_served && !is_replaced().await? && site.failure(&owner).await?.is_none())
                .then(|| "the new token".into()),
        )
    };
    change.wait(site, &owner, pending).await?;
    let spinner = spinner("Waiting for the API server to forget the old token");
    tokio::time::sleep(TOKEN_CACHE).await;
    drop(spinner);

    let name = owner.name();
    let (dead, next) = match owner.group {
        Some(_) => (
            format!("Every old copy of the kubeconfig of {name} is dead."),
            format!("For the new one, run: federation-controller kubeconfig {name}"),
        ),
        None => (
            format!(
                "The old token of {name} is dead, and so are its groups' old kubeconfigs. Only a suspension stops accounts that it made."
            ),
            format!(
                "For the new one, run: federation-controller kubeconfig --cluster {name}. If the federation is SLATE, run: slate cluster update --reconfigure"
            ),
        ),
    };
    if is_replaced().await? {
        return say(&format!("{dead} {next}"));
    }
    say(&format!(
        "{dead} There is no new one yet. {}",
        site.failure(&owner).await?.unwrap_or_default()
    ))
}

/// How many of a federation's groups have yet to follow its revocation.
async fn unrevoked_groups(site: &Site, owner: &Owner, revision: i64) -> Result<usize> {
    let Some(system) = site
        .namespace(owner)
        .await?
        .filter(|_| owner.group.is_none())
    else {
        return Ok(0);
    };
    let selector = format!("{},{}", names::selector_of(&owner.federation), label::GROUP);
    let groups = site.list(Kind::Namespace, "", &selector).await?;
    let is_unrevoked = |group: &Namespace| {
        system.revision() < revision || unfollowed_revocation(&system, group).is_some()
    };
    Ok(groups
        .iter()
        .map(Namespace::of)
        .filter(is_unrevoked)
        .count())
}

async fn has_new_token(site: &Site, owner: &Owner) -> Result<bool> {
    let (account, secret) = (owner.account_id(), owner.secret_id());
    let (Some(account), Some(stored)) = tokio::try_join!(site.get(&account), site.get(&secret))?
    else {
        return Ok(false);
    };
    let cached = CachedObject::of(secret.kind, &stored);
    let filled = cached
        .token()
        .filter(|token| token.hash.is_some())
        .and_then(|token| token.account_uid.as_ref());
    Ok(filled.or(cached
        .credential()
        .map(|credential| &credential.claims.account_uid))
        == Some(&Meta::of(&account.metadata).uid))
}
