//! The level that a suspension acts at, and the namespaces that it covers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use crate::api::names::{self, SUSPENSION_QUOTA, annotation, label};
use crate::cli::rights::RoleBinding;
use crate::cli::site::{Forbidden, Site, unless};
use crate::plan::address::{Id, Kind};
use crate::plan::finding::some_of;
use crate::plan::observed::{Federation, Hold, Holders, Namespace, Quota};
use crate::plan::owner::Owner;
use crate::plan::rules::closing::Pending;
use crate::plan::rules::suspension::{Suspension, mark_on_cluster};

/// Whose suspension a command sets or lifts.
pub enum SuspensionLevel {
    Site(Box<SiteLevel>),
    /// That of the `ClusterNS`.
    Federation,
}

/// Where the site's suspension of an owner is kept. At least one of the two exists.
pub struct SiteLevel {
    pub cluster: Option<Federation>,
    pub namespace: Option<Namespace>,
}

impl SuspensionLevel {
    /// The site's if the caller may change the `Cluster`. Fails if the target does not exist.
    pub async fn of(site: &Site, owner: &Owner) -> Result<Self> {
        let cluster_id = Kind::Cluster.named(&owner.federation);
        let is_site_level = owner.group.is_none() || site.may_patch(&cluster_id).await?;
        if !is_site_level {
            let namespace = site.namespace(owner).await?;
            ensure!(
                namespace.is_none_or(|namespace| !namespace.is(label::PARKED)),
                "{} is parked; to get it back, create {owner} again",
                owner.name()
            );
            site.group(owner).await?;
            return Ok(Self::Federation);
        }
        let cluster = site.get(&cluster_id).await?.as_ref().map(Federation::of);
        let namespace = site.namespace(owner).await?;
        // A parked namespace may have no ClusterNS and no Cluster, and the site can suspend it all the same.
        match (&cluster, &namespace) {
            (None, None) => return nothing_to_change(site, owner).await,
            (Some(cluster), None)
                if owner.group.is_some() && !cluster.stays_suspended.contains_key(&owner.group) =>
            {
                site.group(owner).await?;
            }
            _ => {}
        }
        Ok(Self::Site(SiteLevel { cluster, namespace }.into()))
    }
}

async fn nothing_to_change(site: &Site, owner: &Owner) -> Result<SuspensionLevel> {
    let federation = &owner.federation;
    let left = namespaces(site, owner).await?;
    let left: Vec<_> = left.iter().map(|namespace| &namespace.meta.name).collect();
    ensure!(
        left.is_empty(),
        "there is no Cluster {federation}, and no namespace of that name; name each of its parked groups instead: {}",
        some_of(&left)
    );
    bail!("there is no Cluster {federation}; federation-controller status lists them")
}

impl SiteLevel {
    pub fn hold_to_mark(&self, owner: &Owner) -> Hold {
        let suspension = Suspension {
            owner,
            cluster: self.cluster.as_ref(),
            system: None,
            namespace: self.namespace.as_ref(),
        };
        suspension.hold_to_mark()
    }

    /// Writes a patch of the `Cluster`'s spec, and sets or clears the marks by which a suspension outlasts its field.
    /// Returns the `Cluster` as it is then.
    pub async fn write(
        &self,
        site: &Site,
        owner: &Owner,
        spec: Value,
        is_suspended: bool,
    ) -> Result<Option<Federation>> {
        let mark = is_suspended.then(|| self.hold_to_mark(owner).value());
        let mut cluster = None;
        if self.cluster.is_some() {
            let marks = json!({mark_on_cluster(owner.group.as_deref()): mark});
            let patch = json!({"metadata": {"annotations": marks}, "spec": spec});
            let id = Kind::Cluster.named(&owner.federation);
            cluster = Some(Federation::of(&site.patch(&id, patch).await?));
        }
        let is_due = |namespace: &&Namespace| namespace.mark(annotation::STAY_SUSPENDED) != mark;
        if let Some(namespace) = self.namespace.as_ref().filter(is_due) {
            let marks = json!({annotation::STAY_SUSPENDED: mark});
            let patch = json!({"metadata": {"uid": namespace.meta.uid, "annotations": marks}});
            let patched = site.patch(&owner.namespace_id(), patch).await;
            // Someone who may change only the Cluster can still suspend, since either mark is enough.
            if is_suspended && cluster.is_some() {
                unless::<Forbidden, _>(patched)?;
            } else {
                patched?;
            }
        }
        Ok(cluster)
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
                    .push((id.name.clone(), *digest, holders.clone()));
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
            bindings.map(|(name, digest, holders)| (name.as_str(), *digest, holders)),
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
