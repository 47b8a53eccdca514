//! `revoke`
//!
//! A token dies when its account is deleted. Where the controller can act on `credentialsRevision`, the command raises that
//! and waits. The accounts that are out of the controller's reach, such as a parked group's, it deletes itself.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use serde_json::json;

use super::output::{say, spinner};
use super::site::Site;
use super::target::{Change, count};
use crate::api::names::{self, annotation, label};
use crate::api::{Reason, ready};
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::decide::unapplied_revocation;
use crate::plan::observed::{CachedObject, Federation, Group, Meta, Namespace};
use crate::plan::owner::Owner;

/// The API server remembers a token that it has accepted for ten seconds.
const TOKEN_CACHE: Duration = Duration::from_millis(10_500);
/// With one of these reasons, an owner may get no token until someone has removed the cause.
const OBSTACLES: [Reason; 5] = [
    Reason::ApiError,
    Reason::NameNotAllowed,
    Reason::NameTaken,
    Reason::NoFederation,
    Reason::Terminating,
];

/// What matters here of a `Cluster` or a `ClusterNS`.
struct Subject {
    revision: i64,
    /// Whether the controller would see a change of its spec. One that is being deleted can go before that.
    is_watched: bool,
    /// The message of its condition, if that says why it gets no token.
    obstacle: Option<String>,
}

impl Subject {
    async fn read(site: &Site, owner: &Owner) -> Result<Option<Self>> {
        let Some(object) = site.get(&owner.id()).await? else {
            return Ok(None);
        };
        let (revision, unreadable, conditions) = if owner.group.is_some() {
            let group = Group::of(&object);
            let revision = group.spec.credentials_revision;
            (revision, group.unreadable, group.status.conditions)
        } else {
            let cluster = Federation::of(&object);
            let revision = cluster.spec.credentials_revision;
            (revision, cluster.unreadable, cluster.status.conditions)
        };
        let obstacle = ready(&conditions)
            .filter(|ready| ready.observed_generation == object.metadata.generation)
            .filter(|ready| OBSTACLES.iter().any(|reason| reason.is_in(Some(ready))));
        Ok(Some(Self {
            revision: revision.unwrap_or_default(),
            is_watched: unreadable.is_none() && object.metadata.deletion_timestamp.is_none(),
            obstacle: obstacle.map(|ready| ready.message.clone()),
        }))
    }
}

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let subject = Subject::read(site, &owner).await?;
    let namespace = site.namespace(&owner).await?;
    let has_home = site
        .namespace(&Owner::system(&owner.federation))
        .await?
        .is_some();
    let accounts = accounts(site, &owner, namespace.is_some()).await?;
    ensure!(
        subject.is_some() || namespace.is_some() || !accounts.is_empty(),
        "there is no {owner}; federation-controller status lists what there is"
    );

    let watched = subject.filter(|subject| subject.is_watched && has_home);
    if let Some((subject, namespace)) = watched.zip(namespace.as_ref()) {
        let revision = (subject.revision.max(namespace.revision()))
            .checked_add(1)
            .context("credentialsRevision is as high as it can go")?;
        raise_revision(site, change, &owner, revision).await?;
        delete_those_left(site, &owner, &accounts).await?;
    } else {
        delete_those_left(site, &owner, &accounts).await?;
        // Only the site can write the record, from which the status is made if the owner comes back.
        if namespace.is_some() && site.may_patch(&owner.namespace_id()).await? {
            let record = json!({annotation::REVOKED_AT: format!("{:.0}", Timestamp::now())});
            let patch = json!({"metadata": {"annotations": record}});
            site.patch(&owner.namespace_id(), patch).await?;
        }
    }
    let spinner = spinner("Waiting for the API server to forget the old token");
    tokio::time::sleep(TOKEN_CACHE).await;
    drop(spinner);
    say(&outcome(site, &owner).await?)
}

/// The accounts whose tokens are to die: the owner's, and for a federation its groups' too.
async fn accounts(site: &Site, owner: &Owner, has_namespace: bool) -> Result<Vec<Object>> {
    let id = owner.account_id();
    let mut accounts = Vec::from_iter(site.get(&id).await?);
    // In a system namespace of ours, the federation's account is ours even if the federation has taken its labels off.
    let is_ours = |account: &Object| {
        Owner::of(&account.metadata).as_ref() == Some(owner)
            || (owner.group.is_none() && has_namespace)
    };
    ensure!(
        accounts.iter().all(is_ours),
        "the controller did not make {id}, or its labels were taken off, so nothing is revoked. To kill its tokens, run: \
         kubectl delete serviceaccount {} -n {}",
        id.name,
        id.namespace
    );
    if owner.group.is_none() {
        site.for_each(
            Kind::ServiceAccount,
            &id.namespace,
            &of_groups(owner),
            |account| {
                accounts.push(account);
            },
        )
        .await?;
    }
    Ok(accounts)
}

/// Has the controller revoke, and waits for that and for the new token.
async fn raise_revision(site: &Site, change: &Change, owner: &Owner, revision: i64) -> Result<()> {
    let had_secret = site.get(&owner.secret_id()).await?.is_some();
    let account = async || {
        let account = site.get(&owner.account_id()).await?;
        anyhow::Ok(account.and_then(|account| account.metadata.uid))
    };
    let old_account = account().await?;
    let raised = json!({"spec": {"credentialsRevision": revision}});
    site.patch(&owner.id(), raised).await?;
    let pending = async || {
        let subject = Subject::read(site, owner).await?;
        let Some((subject, namespace)) = subject.zip(site.namespace(owner).await?) else {
            return Ok(None);
        };
        let is_recorded = namespace.revision() >= revision;
        if !is_recorded && (old_account.is_none() || account().await? == old_account) {
            return Ok(Some("the old account to be deleted".into()));
        }
        if let Some(groups) = count(
            "groups' tokens to be revoked",
            unrevoked_groups(site, owner, revision).await?,
        ) {
            return Ok(Some(groups));
        }
        let is_served = had_secret
            && subject.obstacle.is_none()
            && !namespace.is(label::PARKED)
            && !namespace.is_terminating();
        Ok((is_served && !has_new_token(site, owner).await?).then(|| "the new token".into()))
    };
    change.wait(site, owner, pending).await
}

/// Deletes each of these accounts that still exists. One that was made anew under the same name stays.
async fn delete_those_left(site: &Site, owner: &Owner, accounts: &[Object]) -> Result<()> {
    let mut left = BTreeSet::new();
    let note = |account: Object| {
        left.insert(account.uid().to_owned());
    };
    if owner.group.is_some() {
        site.get(&owner.account_id())
            .await?
            .into_iter()
            .for_each(note);
    } else {
        site.for_each(Kind::ServiceAccount, &owner.federation, "", note)
            .await?;
    }
    for account in accounts {
        if left.contains(account.uid()) {
            delete(site, account).await?;
        }
    }
    Ok(())
}

async fn delete(site: &Site, account: &Object) -> Result<()> {
    let id = Id::of(Kind::ServiceAccount, account);
    let params = DeleteParams::default().preconditions(Preconditions {
        uid: account.metadata.uid.clone(),
        resource_version: None,
    });
    let api = site.api(&id.kind.resource(), &id.namespace);
    match api.delete(&id.name, &params).await {
        Ok(_) => {}
        // The controller has deleted or replaced it meanwhile.
        Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => return Ok(()),
        Err(error) => return Err(site.explain(&format!("delete {id}"), error)),
    }
    // Its tokens work for as long as a tenant's finalizer keeps it.
    let held = site.get(&id).await?;
    if held.is_some_and(|held| held.uid() == account.uid()) {
        let patch = json!({"metadata": {"uid": account.uid(), "finalizers": null}});
        site.patch(&id, patch).await?;
    }
    Ok(())
}

async fn outcome(site: &Site, owner: &Owner) -> Result<String> {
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
    if has_new_token(site, owner).await? {
        return Ok(format!("{dead} {next}"));
    }
    let cause = match Subject::read(site, owner).await? {
        Some(subject) => subject.obstacle.unwrap_or_default(),
        None => format!("One is made if {owner} is created again."),
    };
    Ok(format!("{dead} There is no new one yet. {cause}"))
}

/// A label selector for the namespaces and accounts of a federation's groups.
fn of_groups(owner: &Owner) -> String {
    format!("{},{}", names::selector_of(&owner.federation), label::GROUP)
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
    let groups = site.list(Kind::Namespace, "", &of_groups(owner)).await?;
    let is_unrevoked = |group: &Namespace| {
        system.revision() < revision || unapplied_revocation(&system, group).is_some()
    };
    Ok(groups
        .iter()
        .map(Namespace::of)
        .filter(is_unrevoked)
        .count())
}

async fn has_new_token(site: &Site, owner: &Owner) -> Result<bool> {
    let account = owner.account_id();
    let secret = owner.secret_id();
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
