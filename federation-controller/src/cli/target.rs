//! Which group or federation a command is about, and waiting for a change to it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use k8s_openapi::jiff::SignedDuration;

use super::output::spinner;
use super::site::{Forbidden, Site, unless};
use crate::api::names::is_dns_label;
use crate::plan::address::Kind;
use crate::plan::owner::Owner;

#[derive(clap::Args)]
pub struct Change {
    /// The group
    #[arg(required_unless_present = "cluster", conflicts_with = "cluster")]
    group: Option<String>,
    /// The whole federation instead
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The group's system namespace, if several federations ask for its name
    #[arg(short, long, value_name = "NS", conflicts_with = "cluster")]
    namespace: Option<String>,
    /// How long to wait for the change to be in force
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: SignedDuration,
}

impl Change {
    pub async fn owner(&self, site: &Site) -> Result<Owner> {
        match (&self.group, &self.cluster) {
            (Some(group), _) => find_group(site, group, self.namespace.as_deref()).await,
            (None, cluster) => Ok(Owner::system(valid(
                cluster.as_deref().unwrap_or_default(),
            )?)),
        }
    }

    /// Waits until `pending` has nothing more to name.
    pub async fn wait(
        &self,
        site: &Site,
        owner: &Owner,
        pending: impl AsyncFn() -> Result<Option<String>>,
    ) -> Result<()> {
        let started = Instant::now();
        let spinner = spinner("Waiting for the controller");
        while let Some(what) = pending().await? {
            // A moment without a holder is a handover.
            if started.elapsed() > Duration::from_secs(3)
                && site.is_controller_running().await? == Some(false)
            {
                bail!("the change is stored but not in force, because no controller is running");
            }
            if started.elapsed() > self.timeout.unsigned_abs() {
                let cause = site
                    .failure(owner)
                    .await?
                    .unwrap_or_else(|| "See federation-controller status".into());
                bail!("the change is stored but not in force: still waiting for {what}. {cause}");
            }
            spinner.set_message(format!("Waiting for {what}"));
            tokio::time::sleep(
                (started.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(2)),
            )
            .await;
        }
        Ok(())
    }
}

/// What a wait is for, unless there is none of it.
pub fn count(what: &str, count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} {what}"))
}

pub fn valid(name: &str) -> Result<&str> {
    Some(name)
        .filter(|name| is_dns_label(name))
        .with_context(|| {
            format!(
                "{name:?} is not a valid name: names have lower-case letters, digits and dashes"
            )
        })
}

/// The namespace says whose a group is. One that has none yet is found by its `ClusterNS`.
pub async fn find_group(site: &Site, group: &str, federation: Option<&str>) -> Result<Owner> {
    let group = valid(group)?;
    if let Some(federation) = federation {
        return Ok(Owner::group(valid(federation)?, group));
    }
    let namespace =
        unless::<Forbidden, _>(site.get(&Kind::Namespace.named(group)).await)?.flatten();
    match namespace.and_then(|namespace| Owner::of(&namespace.metadata)) {
        Some(owner) if owner.group.is_some() => return Ok(owner),
        Some(_) => {
            bail!("{group} is a federation, not a group; name it as --cluster {group}")
        }
        None => {}
    }
    match &asking_for(site, group).await?[..] {
        [] => bail!("there is no group {group}; federation-controller status lists them"),
        [federation] => Ok(Owner::group(federation, group)),
        several => bail!(
            "{group} is asked for in {}; choose one with --namespace",
            several.join(" and ")
        ),
    }
}

/// The federations that have a `ClusterNS` of this name, as far as the caller may see.
pub async fn asking_for(site: &Site, group: &str) -> Result<Vec<String>> {
    let found = match unless::<Forbidden, _>(site.list_named(Kind::ClusterNS, "", group).await)? {
        Some(found) => found,
        None => {
            site.list_named(Kind::ClusterNS, site.client.default_namespace(), group)
                .await?
        }
    };
    Ok(found.iter().map(|it| it.namespace().into()).collect())
}
