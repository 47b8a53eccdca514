//! `suspend` and `resume`

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::json;

use super::output::{list, say};
use super::rights;
use super::site::Site;
use super::target::Change;
use crate::api::names::{self, MEMBERS_BINDING, SUSPENSION_QUOTA, label};
use crate::api::{GroupPolicy, Reason, ready};
use crate::plan::objects::Kind;
use crate::plan::observed::{Federation, Group, Namespace, Quota};
use crate::plan::ownership::Owner;
use crate::plan::policy::Policy;

pub async fn suspend(site: &Site, change: &Change) -> Result<()> {
    let owner = change.owner(site).await?;
    let (name, federation) = (owner.name(), &owner.federation);
    let is_site_level = cluster_to_change(site, &owner).await?.is_some();
    if is_site_level {
        let spec = if owner.group.is_some() {
            json!({"groups": {name: {"suspended": true}}})
        } else {
            json!({"suspended": true})
        };
        site.patch(&Kind::Cluster.named(federation), json!({"spec": spec})).await?;
        change.wait(site, async || Ok(count("namespaces to close", unclosed(site, &owner).await?))).await?;
        let extent = if owner.group.is_some() { "its namespace" } else { "any of its namespaces" };
        say(&format!(
            "Suspended {name} at the site's level, in Cluster {federation}. Tenants cannot enter {extent}, and no new pod can start there. Running pods and data stay."
        ))?;
    } else {
        site.patch(&owner.id(), json!({"spec": {"suspended": true}})).await?;
        let members = owner.part(Kind::RoleBinding, MEMBERS_BINDING);
        change
            .wait(site, async || {
                Ok((is_open(site, &owner).await? && site.get(&members).await?.is_some())
                    .then(|| format!("{members} to go")))
            })
            .await?;
        say(&format!(
            "Suspended {name} at the level of its ClusterNS, since these credentials may not change Cluster {federation}. Its kubeconfig has no access; all else goes on."
        ))?;
    }

    let stopped =
        namespaces(site, &owner).await?.into_iter().map(|namespace| namespace.meta.name).collect::<BTreeSet<_>>();
    let effect = if is_site_level {
        "can still read (and write, where the chart's admission policies are absent)"
    } else {
        "keep their access"
    };
    list(
        &format!("The controller did not make these bindings. Their subjects {effect}:"),
        &rights::other_bindings(site, &owner, &stopped).await?,
    )?;
    if is_site_level {
        list(
            "These webhooks are served from a suspended namespace, where a lost pod cannot be replaced:",
            &rights::webhooks(site, &stopped).await?,
        )?;
    }
    Ok(())
}

pub async fn resume(site: &Site, change: &Change) -> Result<()> {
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

/// The `Cluster`, if the command is to act at the site's level. Fails if the target does not exist.
async fn cluster_to_change(site: &Site, owner: &Owner) -> Result<Option<Federation>> {
    let is_site_level = owner.group.is_none() || site.may_patch(&Kind::Cluster.named(&owner.federation)).await?;
    // A parked namespace has no ClusterNS, and the site can suspend it all the same.
    if owner.group.is_some() && !(is_site_level && site.namespace(owner).await?.is_some()) {
        site.group(owner).await?;
    }
    if is_site_level { site.cluster(&owner.federation).await.map(Some) } else { Ok(None) }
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

/// How many namespaces do not refuse pods yet. That is the last step of a suspension.
async fn unclosed(site: &Site, owner: &Owner) -> Result<usize> {
    let quotas = parts(site, owner, Kind::ResourceQuota).await?;
    let closed: BTreeSet<_> = quotas
        .iter()
        .filter(|quota| quota.name_any() == SUSPENSION_QUOTA && Quota::of(&quota.data).lagging.is_none())
        .filter_map(ResourceExt::namespace)
        .collect();
    Ok(namespaces(site, owner).await?.iter().filter(|namespace| !closed.contains(&namespace.meta.name)).count())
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

/// Whether the federation can look into the group's namespace.
async fn is_open(site: &Site, owner: &Owner) -> Result<bool> {
    Ok(site.namespace(owner).await?.is_some_and(|namespace| !namespace.is(label::SUSPENDED)))
}

/// The living namespaces that a suspension of the owner covers.
async fn namespaces(site: &Site, owner: &Owner) -> Result<Vec<Namespace>> {
    Ok(parts(site, owner, Kind::Namespace)
        .await?
        .iter()
        .map(Namespace::of)
        .filter(|namespace| !namespace.is_terminating())
        .collect())
}

async fn parts(site: &Site, owner: &Owner, kind: Kind) -> Result<Vec<DynamicObject>> {
    let of_group = owner.group.as_ref().map(|group| format!(",{}={group}", label::GROUP)).unwrap_or_default();
    site.list(kind, "", &format!("{}{of_group}", names::selector_of(&owner.federation))).await
}

fn count(what: &str, count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} {what}"))
}
