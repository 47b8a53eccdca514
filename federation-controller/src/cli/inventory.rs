//! What the site has, read once for whichever command needs it.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::site::{Forbidden, Site, Unserved, unless};
use crate::api::names;
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::plan::observed::{Binding, Federation, Group, Namespace, Quota};
use crate::plan::owner::Owner;
use crate::plan::zone::Zone;

const AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Inventory {
    pub clusters: BTreeMap<String, Federation>,
    pub groups: BTreeMap<Owner, Group>,
    /// The site's own too.
    pub namespaces: BTreeMap<String, Namespace>,
    /// By namespace, what enforces its grant, and what limits its spare pods.
    pub quotas: BTreeMap<String, Quota>,
    pub spare_quotas: BTreeMap<String, Quota>,
    pub cluster_bindings: BTreeMap<String, Binding>,
    /// Set if only this group and its federation's system namespace were read.
    pub only: Option<Owner>,
    /// The kinds that the caller may not list across the cluster, or that the site does not serve.
    unlisted: BTreeMap<Kind, anyhow::Error>,
}

impl Inventory {
    /// Reads as much as the caller may.
    pub async fn take(site: &Site) -> Result<Self> {
        Self::take_only(site, None).await
    }

    /// With a group, it reads the same however many others there are.
    pub async fn take_only(site: &Site, only: Option<&Owner>) -> Result<Self> {
        let mut inventory = Self {
            only: only.cloned(),
            ..Self::default()
        };
        let Self {
            clusters,
            groups,
            namespaces,
            cluster_bindings,
            ..
        } = &mut inventory;
        let mut quotas = BTreeMap::new();
        let quota = |quota: Object| {
            if names::QUOTAS.contains(&quota.name()) {
                quotas.insert(Id::of(Kind::ResourceQuota, &quota), Quota::of(&quota));
            }
        };
        let listed = tokio::try_join!(
            read(site, Kind::Cluster, only, |cluster| {
                clusters.insert(cluster.name().into(), Federation::of(&cluster));
            }),
            read(site, Kind::ClusterNS, only, |group| add_group(
                groups, &group
            )),
            read(site, Kind::Namespace, only, |namespace| {
                namespaces.insert(namespace.name().into(), Namespace::of(&namespace));
            }),
            read(site, Kind::ResourceQuota, only, quota),
            read(site, Kind::ClusterRoleBinding, only, |binding| {
                cluster_bindings.insert(binding.name().into(), Binding::of(&binding));
            }),
        )?;
        inventory.unlisted = <[_; 5]>::from(listed).into_iter().flatten().collect();
        for (name, namespace) in &inventory.namespaces {
            let find = |quota: &str| quotas.get(&Kind::ResourceQuota.within(name, quota));
            inventory.quotas.extend(
                Quota::of_grant(namespace, find).map(|quota| (name.clone(), quota.into_owned())),
            );
            inventory
                .spare_quotas
                .extend(find(names::SPARE_QUOTA).map(|quota| (name.clone(), quota.clone())));
        }
        for cluster in std::mem::take(&mut inventory.clusters).into_values() {
            inventory.add_cluster(cluster);
        }
        Ok(inventory)
    }

    /// Its devices go by the names that the controller has recorded.
    pub fn add_cluster(&mut self, cluster: Federation) {
        let aliases = self
            .namespaces
            .get(&cluster.meta.name)
            .map(Namespace::aliases)
            .unwrap_or_default();
        self.clusters
            .insert(cluster.meta.name.clone(), cluster.respelt(aliases));
    }

    /// Fails if something could not be listed.
    pub fn complete(self) -> Result<Self> {
        self.but_for::<Forbidden>()?.but_for::<Unserved>()
    }

    /// Fails if something could not be listed for this cause.
    pub fn but_for<E: std::error::Error + Send + Sync + 'static>(mut self) -> Result<Self> {
        let first = self
            .unlisted
            .extract_if(.., |_, error| error.is::<E>())
            .next();
        first.map_or(Ok(self), |(_, error)| Err(error))
    }

    pub fn has(&self, kind: Kind) -> bool {
        !self.unlisted.contains_key(&kind)
    }

    /// Adds what a federation's own token can read. Says whether the caller may list its groups.
    pub async fn add_federations_own(&mut self, site: &Site, federation: &str) -> Result<bool> {
        if self.only.is_some() {
            return Ok(self.has(Kind::ClusterNS));
        }
        if !self.has(Kind::ClusterNS) {
            let listed = site
                .for_each(Kind::ClusterNS, federation, "", |group| {
                    add_group(&mut self.groups, &group)
                })
                .await;
            if unless::<Forbidden, _>(listed)?.is_none() {
                return Ok(false);
            }
        }
        if !self.has(Kind::Namespace) {
            let names = self.groups.keys().map(Owner::name).chain([federation]);
            let get =
                async |name| unless::<Forbidden, _>(site.get(&Kind::Namespace.named(name)).await);
            let found: Vec<_> = stream::iter(names)
                .map(get)
                .buffered(AT_ONCE)
                .try_collect()
                .await?;
            self.namespaces.extend(
                found
                    .iter()
                    .flatten()
                    .flatten()
                    .map(|found| (found.name().into(), Namespace::of(found))),
            );
        }
        Ok(true)
    }

    pub fn owner_of(&self, namespace: &str) -> Option<&Owner> {
        self.namespaces
            .get(namespace)?
            .owner
            .as_ref()
            .filter(|owner| owner.name() == namespace)
    }

    pub fn belongs_to(&self, namespace: &str, federation: &str) -> bool {
        self.owner_of(namespace)
            .is_some_and(|owner| owner.federation == federation)
    }

    /// The system namespace among them.
    pub fn namespaces_of<'a>(&'a self, federation: &'a str) -> impl Iterator<Item = &'a Namespace> {
        self.namespaces
            .values()
            .filter(move |namespace| self.belongs_to(&namespace.meta.name, federation))
    }

    /// While the `Cluster`'s zone cannot be read, the last good one holds.
    pub fn zone(&self, cluster: &Federation) -> Zone {
        let recorded = || self.namespaces.get(&cluster.meta.name).map(Namespace::zone);
        Zone::of(&cluster.spec)
            .ok()
            .or_else(recorded)
            .unwrap_or_default()
    }

    pub fn groups_of<'a>(&'a self, federation: &'a str) -> impl Iterator<Item = &'a Group> {
        self.groups
            .values()
            .filter(move |group| group.meta.namespace == federation)
    }
}

fn add_group(groups: &mut BTreeMap<Owner, Group>, group: &Object) {
    groups.insert(
        Owner::group(group.namespace(), group.name()),
        Group::of(group),
    );
}

/// Returns why the kind cannot be read, if that is for lack of rights or of the CRD.
async fn read(
    site: &Site,
    kind: Kind,
    only: Option<&Owner>,
    mut handle: impl FnMut(Object),
) -> Result<Option<(Kind, anyhow::Error)>> {
    let ours = names::selector();
    let mut all = async || match (kind, only) {
        (Kind::ClusterNS, Some(owner)) => {
            let group = site.get(&owner.id()).await?;
            group.into_iter().for_each(&mut handle);
            Ok(())
        }
        (Kind::Namespace, Some(owner)) => {
            let [own, system] = [owner.name(), &owner.federation].map(|name| kind.named(name));
            let found = tokio::try_join!(site.get(&own), site.get(&system))?;
            <[_; 2]>::from(found)
                .into_iter()
                .flatten()
                .for_each(&mut handle);
            Ok(())
        }
        (Kind::ResourceQuota, Some(owner)) => {
            site.for_each(kind, owner.name(), &ours, &mut handle)
                .await?;
            site.for_each(kind, &owner.federation, &ours, &mut handle)
                .await
        }
        (Kind::ResourceQuota, None) => site.for_each(kind, "", &ours, &mut handle).await,
        _ => site.for_each(kind, "", "", &mut handle).await,
    };
    match all().await {
        Err(error) if error.is::<Forbidden>() || error.is::<Unserved>() => Ok(Some((kind, error))),
        listed => listed.map(|()| None),
    }
}
