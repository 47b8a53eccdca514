//! Reads the site in a fixed number of requests. These types are the `-o json` format.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use serde::Serialize;

use crate::api::names::{self, LIMITS, label};
use crate::api::{Reason, ResourceList, Resources, ready};
use crate::cli::rights::{ForeignRight, foreign_rights};
use crate::cli::site::{Forbidden, Site, unless};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Group, Namespace, Quota};
use crate::plan::ownership::Owner;
use crate::plan::policy::Policy;
use crate::plan::{grant, quota};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// `None` if the caller may not read Leases.
    pub controller_running: Option<bool>,
    pub shards: Vec<Shard>,
    pub federations: Vec<FederationReport>,
    /// What the caller's rights keep out of the report.
    pub hidden: Vec<&'static str>,
}

#[derive(Serialize)]
pub struct Shard {
    pub shard: u32,
    pub holder: Option<String>,
    pub federations: Vec<String>,
    pub groups: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FederationReport {
    pub name: String,
    /// `None` if the caller may not read the `Cluster`.
    #[serde(flatten)]
    pub state: Option<State>,
    pub shard: Option<u32>,
    pub max_groups: Option<u32>,
    pub budget: ResourceList,
    pub granted: ResourceList,
    pub used: Option<ResourceList>,
    pub warnings: Vec<String>,
    pub groups: Vec<GroupReport>,
    pub parked: Vec<String>,
    pub foreign_rights: Vec<ForeignRight>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupReport {
    pub name: String,
    #[serde(flatten)]
    pub state: State,
    pub granted: ResourceList,
    pub used: Option<ResourceList>,
    pub credential_expiry: Option<Time>,
}

#[derive(Serialize)]
pub struct State {
    pub ready: bool,
    pub reason: String,
    pub message: String,
}

impl State {
    fn of(conditions: &[Condition]) -> Self {
        match ready(conditions) {
            Some(ready) => {
                Self { ready: ready.status == "True", reason: ready.reason.clone(), message: ready.message.clone() }
            }
            None => Self::not_ready(Reason::Provisioning, "It is waiting for the controller."),
        }
    }

    fn not_ready(reason: Reason, message: &str) -> Self {
        Self { ready: false, reason: reason.to_string(), message: message.into() }
    }
}

pub async fn report(site: &Site, only: Option<&str>) -> Result<Report> {
    let (ours, visible) =
        (names::selector(), async |kind, selector| unless::<Forbidden, _>(site.list(kind, "", selector).await));
    let (clusters, groups, namespaces, quotas, bindings, holders) = tokio::try_join!(
        visible(Kind::Cluster, ""),
        visible(Kind::ClusterNS, ""),
        visible(Kind::Namespace, &ours),
        visible(Kind::ResourceQuota, &ours),
        visible(Kind::ClusterRoleBinding, ""),
        async { unless::<Forbidden, _>(site.holders().await) },
    )?;
    let hidden = [
        (holders.is_none(), "whether a controller is running"),
        (clusters.is_none(), "the Cluster and its budget"),
        (quotas.is_none(), "what is used"),
        (bindings.is_none(), "cluster-wide rights"),
    ];
    // A federation's token sees its own system namespace, which its kubeconfig names.
    let only = only.or(groups.is_none().then(|| site.client.default_namespace()));
    let groups = match groups {
        Some(groups) => groups,
        None => site.list(Kind::ClusterNS, only.unwrap_or_default(), "").await?,
    };
    let seen = Seen {
        clusters: clusters
            .map(|clusters| clusters.iter().map(|cluster| (cluster.name_any(), Federation::of(cluster))).collect()),
        groups: groups.iter().map(Group::of).collect(),
        namespaces: namespaces
            .iter()
            .flatten()
            .map(|namespace| (namespace.name_any(), Namespace::of(namespace)))
            .collect(),
        quotas: quotas.map(|quotas| {
            quotas
                .iter()
                .filter(|quota| quota.name_any() == LIMITS)
                .filter_map(|quota| Some((quota.namespace()?, Quota::of(&quota.data))))
                .collect()
        }),
    };
    let mut federations = Vec::new();
    for name in seen.federations().into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let is_tenants = |namespace: &str| seen.owner(namespace).is_some_and(|owner| owner.federation == name);
        federations.push(seen.federation(name, foreign_rights(bindings.as_deref().unwrap_or_default(), is_tenants)));
    }
    ensure!(only.is_none() || !federations.is_empty(), "there is no Cluster {}", only.unwrap_or_default());
    Ok(Report {
        controller_running: holders.as_ref().map(|holders| holders.values().any(Option::is_some)),
        shards: holders.map(|holders| seen.shards(holders)).unwrap_or_default(),
        federations,
        hidden: hidden.into_iter().filter_map(|(is_hidden, what)| is_hidden.then_some(what)).collect(),
    })
}

struct Seen {
    clusters: Option<BTreeMap<String, Federation>>,
    groups: Vec<Group>,
    namespaces: BTreeMap<String, Namespace>,
    quotas: Option<BTreeMap<String, Quota>>,
}

impl Seen {
    /// Every name that a `Cluster`, a `ClusterNS` or a namespace of ours takes for a federation's.
    fn federations(&self) -> BTreeSet<&str> {
        let clusters = self.clusters.iter().flat_map(BTreeMap::keys);
        let owners = self.namespaces.values().filter_map(|namespace| Some(&namespace.owner.as_ref()?.federation));
        clusters
            .chain(owners)
            .chain(self.groups.iter().map(|group| &group.meta.namespace))
            .map(String::as_str)
            .collect()
    }

    fn owner(&self, namespace: &str) -> Option<&Owner> {
        self.namespaces.get(namespace)?.owner.as_ref()
    }

    fn quota(&self, namespace: &str) -> Option<&Quota> {
        self.quotas.as_ref()?.get(namespace)
    }

    fn federation(&self, name: &str, foreign_rights: Vec<ForeignRight>) -> FederationReport {
        let cluster = self.clusters.as_ref().and_then(|clusters| clusters.get(name));
        let namespaces = || {
            self.namespaces
                .values()
                .filter(|namespace| namespace.owner.as_ref().is_some_and(|owner| owner.federation == name))
        };
        let (mut granted, mut used) = (Resources::default(), Resources::default());
        for namespace in namespaces().filter(|namespace| namespace.meta.name != name) {
            let quota = self.quota(&namespace.meta.name);
            granted.add(&grant::charge(namespace, quota));
            quota.inspect(|quota| used.add(&quota.used));
        }
        let absent = || {
            State::not_ready(
                Reason::NoFederation,
                "There is no Cluster of this name. Creating one takes its parked namespaces back.",
            )
        };
        FederationReport {
            name: name.into(),
            state: self
                .clusters
                .as_ref()
                .map(|_| cluster.map_or_else(absent, |cluster| State::of(&cluster.status.conditions))),
            shard: cluster.and_then(|cluster| cluster.status.shard),
            max_groups: cluster.and_then(|cluster| cluster.spec.max_groups),
            budget: (&cluster.and_then(|cluster| quota::parse(cluster.spec.budget.as_ref()?).ok()).unwrap_or_default())
                .into(),
            granted: (&granted).into(),
            used: self.quotas.as_ref().map(|_| (&used).into()),
            warnings: cluster
                .and_then(|cluster| Policy::new(name, &cluster.spec, None).review().ok())
                .unwrap_or_default(),
            groups: self
                .groups
                .iter()
                .filter(|group| group.meta.namespace == name)
                .map(|group| self.group(group))
                .collect(),
            parked: namespaces()
                .filter(|namespace| namespace.is(label::PARKED))
                .map(|namespace| namespace.meta.name.clone())
                .collect(),
            foreign_rights,
        }
    }

    fn group(&self, group: &Group) -> GroupReport {
        let name = &group.meta.name;
        let is_own = self.owner(name) == Some(&Owner::group(&group.meta.namespace, name));
        GroupReport {
            name: name.clone(),
            state: State::of(&group.status.conditions),
            granted: group.status.quota.clone().unwrap_or_default(),
            used: self.quota(name).filter(|_| is_own).map(|quota| (&quota.used).into()),
            credential_expiry: group.status.credential_expiry.clone(),
        }
    }

    /// A Lease that has no holder and no federation is left over from a larger `--shards`.
    fn shards(&self, mut holders: BTreeMap<u32, Option<String>>) -> Vec<Shard> {
        let place = |cluster: &Federation| cluster.status.shard.unwrap_or_default();
        let clusters = || self.clusters.iter().flat_map(BTreeMap::values);
        holders.retain(|_, holder| holder.is_some());
        clusters().map(place).chain([0]).for_each(|shard| _ = holders.entry(shard).or_default());
        let shard = |(shard, holder)| {
            let federations: Vec<_> =
                clusters().filter(|cluster| place(cluster) == shard).map(|cluster| cluster.meta.name.clone()).collect();
            Shard {
                shard,
                holder,
                groups: self.groups.iter().filter(|group| federations.contains(&group.meta.namespace)).count(),
                federations,
            }
        };
        holders.into_iter().map(shard).collect()
    }
}
