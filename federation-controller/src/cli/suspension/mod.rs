//! What `suspend` and `resume` share: the level that they act at, and the namespaces that it covers.

pub mod resume;
pub mod suspend;

use anyhow::Result;
use kube::core::DynamicObject;

use super::site::Site;
use crate::api::names::{self, label};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Namespace};
use crate::plan::ownership::Owner;

/// The `Cluster`, if the command is to act at the site's level. Fails if the target does not exist.
async fn cluster_to_change(site: &Site, owner: &Owner) -> Result<Option<Federation>> {
    let is_site_level = owner.group.is_none() || site.may_patch(&Kind::Cluster.named(&owner.federation)).await?;
    // A parked namespace has no ClusterNS, and the site can suspend it all the same.
    if owner.group.is_some() && !(is_site_level && site.namespace(owner).await?.is_some()) {
        site.group(owner).await?;
    }
    if is_site_level { site.cluster(&owner.federation).await.map(Some) } else { Ok(None) }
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
