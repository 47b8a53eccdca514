//! The level that a suspension acts at, and the namespaces that it covers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DynamicObject;

use crate::api::names::{self, SUSPENSION_QUOTA, label};
use crate::cli::site::Site;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Federation, Holders, Namespace, Part, Quota, abridged};
use crate::plan::owner::Owner;
use crate::plan::rules::closing::Pending;

/// The `Cluster`, if the command is to act at the site's level. Fails if the target does not exist.
pub async fn cluster_to_change(site: &Site, owner: &Owner) -> Result<Option<Federation>> {
    let is_site_level = owner.group.is_none() || site.may_patch(&Kind::Cluster.named(&owner.federation)).await?;
    // A parked namespace has no ClusterNS, and the site can suspend it all the same.
    if owner.group.is_some() {
        let namespace = site.namespace(owner).await?;
        let is_parked = namespace.as_ref().is_some_and(|namespace| namespace.is(label::PARKED));
        ensure!(is_site_level || !is_parked, "{} is parked; to get it back, create {owner} again", owner.name());
        if !is_site_level || namespace.is_none() {
            site.group(owner).await?;
        }
    }
    if is_site_level { site.cluster(&owner.federation).await.map(Some) } else { Ok(None) }
}

/// The namespaces that a site suspension of an owner covers, and what shows whether it is in force.
pub struct Scope {
    pub namespaces: Vec<Namespace>,
    pub suspension_quotas: BTreeMap<String, Quota>,
    pub bindings: Vec<DynamicObject>,
    binding_names: BTreeSet<(String, String)>,
    /// By namespace, the name, digest and holders of each binding that a suspension closes.
    other_bindings: BTreeMap<String, Vec<(String, u64, Holders)>>,
}

impl Scope {
    pub async fn read(site: &Site, owner: &Owner) -> Result<Self> {
        let (place, quota) = (owner.group.as_deref().unwrap_or_default(), Kind::ResourceQuota.resource());
        let by_name = ListParams::default().fields(&format!("metadata.name={SUSPENSION_QUOTA}"));
        let (namespaces, quotas, bindings) = tokio::try_join!(
            namespaces(site, owner),
            site.list_of(&quota, place, &by_name),
            site.list(Kind::RoleBinding, place, "")
        )?;
        let namespace_of = |object: &DynamicObject| object.namespace().unwrap_or_default();
        let mut other_bindings = BTreeMap::<_, Vec<_>>::new();
        for binding in &bindings {
            if let Some(holders) = Holders::of(binding, &site.controller_namespace) {
                let entry = (abridged(&binding.name_any()), Part::of(Kind::RoleBinding, binding).digest, holders);
                other_bindings.entry(namespace_of(binding)).or_default().push(entry);
            }
        }
        Ok(Self {
            other_bindings,
            namespaces,
            suspension_quotas: quotas.iter().map(|quota| (namespace_of(quota), Quota::of(&quota.data))).collect(),
            binding_names: bindings.iter().map(|binding| (namespace_of(binding), binding.name_any())).collect(),
            bindings,
        })
    }

    pub fn has_binding(&self, id: &Id) -> bool {
        self.binding_names.contains(&(id.namespace.clone(), id.name.clone()))
    }

    pub fn pending(&self, namespace: &Namespace) -> Pending<'_> {
        let bindings = self.other_bindings.get(&namespace.meta.name).into_iter().flatten();
        Pending::new(namespace, bindings.map(|(name, digest, holders)| (name.as_str(), *digest, *holders)))
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.namespaces.iter().map(|namespace| namespace.meta.name.clone()).collect()
    }
}

async fn namespaces(site: &Site, owner: &Owner) -> Result<Vec<Namespace>> {
    if owner.group.is_some() {
        return Ok(site.namespace(owner).await?.into_iter().collect());
    }
    let labelled = site.list(Kind::Namespace, "", &names::selector_of(&owner.federation)).await?;
    let is_own =
        |namespace: &Namespace| namespace.owner.as_ref().is_some_and(|owner| owner.name() == namespace.meta.name);
    Ok(labelled.iter().map(Namespace::of).filter(is_own).collect())
}
