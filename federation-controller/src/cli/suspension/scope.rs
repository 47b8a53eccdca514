//! The level that a suspension acts at, and the namespaces that it covers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use crate::api::names::{self, SUSPENSION_QUOTA, label};
use crate::cli::rights::RoleBinding;
use crate::cli::site::Site;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Federation, Holders, Namespace, Quota};
use crate::plan::owner::Owner;
use crate::plan::rules::closing::Pending;

/// The `Cluster`, if the command is to act at the site's level. Fails if the target does not exist.
pub async fn cluster_to_change(site: &Site, owner: &Owner) -> Result<Option<Federation>> {
    let is_site_level = owner.group.is_none()
        || site
            .may_patch(&Kind::Cluster.named(&owner.federation))
            .await?;
    // A parked namespace has no ClusterNS, and the site can suspend it all the same.
    if owner.group.is_some() {
        let namespace = site.namespace(owner).await?;
        let is_parked = namespace
            .as_ref()
            .is_some_and(|namespace| namespace.is(label::PARKED));
        ensure!(
            is_site_level || !is_parked,
            "{} is parked; to get it back, create {owner} again",
            owner.name()
        );
        if !is_site_level || namespace.is_none() {
            site.group(owner).await?;
        }
    }
    if is_site_level {
        site.cluster(&owner.federation).await.map(Some)
    } else {
        Ok(None)
    }
}

/// The namespaces that a site suspension of an owner covers, and what shows whether it is in force.
pub struct Scope {
    pub namespaces: Vec<Namespace>,
    pub suspension_quotas: BTreeMap<String, Quota>,
    pub bindings: Vec<RoleBinding>,
    binding_ids: BTreeSet<Id>,
    /// By namespace, the name, digest and holders of each binding that a suspension closes.
    other_bindings: BTreeMap<String, Vec<(String, u64, Holders)>>,
}

impl Scope {
    pub async fn read(site: &Site, owner: &Owner) -> Result<Self> {
        let place = owner.group.as_deref().unwrap_or_default();
        let (namespaces, quotas, bindings) = tokio::try_join!(
            namespaces(site, owner),
            site.list_named(Kind::ResourceQuota, place, SUSPENSION_QUOTA),
            RoleBinding::list(site, place),
        )?;
        let mut other_bindings = BTreeMap::<_, Vec<_>>::new();
        for RoleBinding {
            id,
            digest,
            holders,
            ..
        } in &bindings
        {
            if let Some(holders) = holders {
                other_bindings
                    .entry(id.namespace.clone())
                    .or_default()
                    .push((id.name.clone(), *digest, *holders));
            }
        }
        Ok(Self {
            other_bindings,
            namespaces,
            suspension_quotas: quotas
                .iter()
                .map(|quota| (quota.namespace().into(), Quota::of(quota)))
                .collect(),
            binding_ids: bindings.iter().map(|binding| binding.id.clone()).collect(),
            bindings,
        })
    }

    pub fn has_binding(&self, id: &Id) -> bool {
        self.binding_ids.contains(id)
    }

    pub fn pending(&self, namespace: &Namespace) -> Pending<'_> {
        let bindings = self
            .other_bindings
            .get(&namespace.meta.name)
            .into_iter()
            .flatten();
        Pending::new(
            namespace,
            bindings.map(|(name, digest, holders)| (name.as_str(), *digest, *holders)),
        )
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.namespaces
            .iter()
            .map(|namespace| namespace.meta.name.clone())
            .collect()
    }
}

async fn namespaces(site: &Site, owner: &Owner) -> Result<Vec<Namespace>> {
    if owner.group.is_some() {
        return Ok(site.namespace(owner).await?.into_iter().collect());
    }
    let labelled = site
        .list(Kind::Namespace, "", &names::selector_of(&owner.federation))
        .await?;
    let is_own = |namespace: &Namespace| {
        namespace
            .owner
            .as_ref()
            .is_some_and(|owner| owner.name() == namespace.meta.name)
    };
    Ok(labelled.iter().map(Namespace::of).filter(is_own).collect())
}
