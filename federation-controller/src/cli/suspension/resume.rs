//! `resume`

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kube::ResourceExt;
use serde_json::json;

use super::{cluster_to_change, count, namespaces, parts};
use crate::api::names::{SUSPENSION_QUOTA, label};
use crate::api::{GroupPolicy, Reason, ready};
use crate::cli::output::{list, say};
use crate::cli::site::Site;
use crate::cli::target::Change;
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Group};
use crate::plan::ownership::Owner;
use crate::plan::policy::Policy;

pub async fn run(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let name = owner.name();
    let cluster = cluster_to_change(site, &owner).await?;
    match &cluster {
        Some(cluster) => lift_site_level(site, change, &owner, cluster).await?,
        None => drop(site.patch(&owner.id(), json!({"spec": {"suspended": null}})).await?),
    }
    if owner.group.is_none() {
        say(&format!("Resumed {name}, with the same tokens."))?;
        let groups = site.list(Kind::ClusterNS, name, "").await?;
        let suspended: Vec<_> =
            groups.iter().map(Group::of).filter(says_suspended).map(|group| group.meta.name).collect();
        return list("These groups have a suspension of their own:", &suspended);
    }
    let pending = async || {
        let Some(group) = site.get(&owner.id()).await?.as_ref().map(Group::of) else { return Ok(None) };
        if group.spec.suspended == Some(true) {
            bail!("the federation's own suspension of {name} still holds: it is spec.suspended of {owner}");
        }
        let is_seen = group.status.observed_generation == Some(group.meta.generation);
        if is_seen && says_suspended(&group) && cluster.is_none() {
            bail!("the site's suspension of {name} still holds, and only a site admin can lift it");
        }
        Ok((!is_seen || says_suspended(&group)).then(|| format!("{name} to have its access back")))
    };
    change.wait(site, pending).await?;
    say(&format!("Resumed {name}, with the same tokens."))
}

async fn lift_site_level(site: &Site, change: &Change, owner: &Owner, cluster: &Federation) -> Result<()> {
    let (name, federation, spec) = (owner.name(), &owner.federation, &cluster.spec);
    let named = spec.groups.as_ref().and_then(|groups| groups.get(name));
    let patch = match &owner.group {
        None => json!({"suspended": null}),
        Some(_) if spec.group_defaults.as_ref().is_some_and(|policy| policy.suspended == Some(true)) => {
            json!({"groups": {name: {"suspended": false}}})
        }
        Some(_) if named.is_none() => json!({}),
        Some(_) if named == Some(&GroupPolicy { suspended: Some(true), ..GroupPolicy::default() }) => {
            json!({"groups": {name: null}})
        }
        Some(_) => json!({"groups": {name: {"suspended": null}}}),
    };
    let cluster = Federation::of(&site.patch(&Kind::Cluster.named(federation), json!({"spec": patch})).await?);
    if cluster.spec.suspended == Some(true) {
        bail!(
            "the suspension of Cluster {federation} still holds; to lift it, run: federation-controller resume --cluster {federation}"
        );
    }
    change.wait(site, async || Ok(count("namespaces to open", unopened(site, owner, &cluster).await?))).await
}

/// How many namespaces, and groups' conditions, still show a suspension that the policy has lifted.
async fn unopened(site: &Site, owner: &Owner, cluster: &Federation) -> Result<usize> {
    let federation = &owner.federation;
    let is_free = |name: &str| {
        Policy::new(federation, &cluster.spec, Some(name).filter(|name| name != federation)).suspension().is_none()
    };
    let mut waiting: BTreeSet<_> = namespaces(site, owner)
        .await?
        .into_iter()
        .filter(|namespace| namespace.is(label::SUSPENDED))
        .map(|namespace| namespace.meta.name)
        .collect();
    waiting.extend(
        parts(site, owner, Kind::ResourceQuota)
            .await?
            .iter()
            .filter(|quota| quota.name_any() == SUSPENSION_QUOTA)
            .filter_map(ResourceExt::namespace),
    );
    if owner.group.is_none() {
        let groups = site.list(Kind::ClusterNS, federation, "").await?;
        waiting.extend(
            groups
                .iter()
                .map(Group::of)
                .filter(|group| says_suspended(group) && group.spec.suspended != Some(true))
                .map(|group| group.meta.name),
        );
        let status = site.cluster(federation).await?.status;
        waiting.extend(
            ready(&status.conditions)
                .filter(|ready| ready.reason == Reason::Suspended.to_string())
                .map(|_| federation.clone()),
        );
    }
    Ok(waiting.iter().filter(|name| is_free(name)).count())
}

fn says_suspended(group: &Group) -> bool {
    ready(&group.status.conditions).is_some_and(|ready| ready.reason == Reason::Suspended.to_string())
}
