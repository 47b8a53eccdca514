//! `suspend`

use std::collections::BTreeSet;

use anyhow::Result;
use kube::ResourceExt;
use serde_json::json;

use super::{cluster_to_change, count, namespaces, parts};
use crate::api::names::{SUSPENSION_QUOTA, label};
use crate::cli::output::{list, say};
use crate::cli::rights;
use crate::cli::site::Site;
use crate::cli::target::Change;
use crate::plan::address::Kind;
use crate::plan::observed::Quota;
use crate::plan::ownership::Owner;

pub async fn run(site: &Site, change: &Change) -> Result<()> {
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
        let members = owner.members_id();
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

/// Whether the federation can look into the group's namespace.
async fn is_open(site: &Site, owner: &Owner) -> Result<bool> {
    Ok(site.namespace(owner).await?.is_some_and(|namespace| !namespace.is(label::SUSPENDED)))
}
