//! Reads the site in a number of requests that does not follow the number of groups.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::DynamicObject;

use super::hours;
use super::report::{FederationReport, GroupReport, Report, Shard, State};
use super::term::Loan;
use crate::api::names::{self, LIMITS, annotation, label};
use crate::api::{Amount, ClusterViewStatus, Reason, Resources};
use crate::cli::rights::{self, ForeignRight, foreign_rights};
use crate::cli::site::{Forbidden, Site, resource, unless};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Group, Namespace, Quota, pod_requests};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::{grant, resource_list};

/// `None` if the caller may not list the groups of any federation.
pub async fn report(site: &Site, only: Option<&str>) -> Result<Option<Report>> {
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
    // A federation's token sees its own system namespace, which its kubeconfig names.
    let only = only.or(groups.is_none().then(|| site.client.default_namespace()));
    let groups = match groups {
        Some(groups) => Some(groups),
        None => unless::<Forbidden, _>(site.list(Kind::ClusterNS, only.unwrap_or_default(), "").await)?,
    };
    let Some(groups) = groups else { return Ok(None) };
    let view = match only.filter(|_| clusters.is_none()) {
        Some(federation) => unless::<Forbidden, _>(site.view(federation).await)?.flatten(),
        None => None,
    };
    let hidden = [
        (holders.is_none(), "whether a controller is running"),
        (clusters.is_none(), if view.is_some() { "the Cluster's condition" } else { "the Cluster and its budget" }),
        (quotas.is_none(), "what is used"),
        (bindings.is_none(), "cluster-wide rights"),
    ];
    let mut seen = Seen {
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
        role_bindings: Vec::new(),
    };
    if seen.may_have_bindings_left() {
        seen.role_bindings = visible(Kind::RoleBinding, "").await?.unwrap_or_default();
    }
    let mut federations = Vec::new();
    for name in seen.federations().into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let is_tenants = |namespace: &str| seen.owner(namespace).is_some_and(|owner| owner.federation == name);
        let mut federation = seen.federation(name, foreign_rights(bindings.as_deref().unwrap_or_default(), is_tenants));
        if let Some(view) = &view {
            complete_from(view, &mut federation);
        }
        count_system_pods(site, &mut federation).await?;
        hours::count(site, &mut federation).await?;
        federations.push(federation);
    }
    ensure!(only.is_none() || !federations.is_empty(), "there is no Cluster {}", only.unwrap_or_default());
    Ok(Some(Report {
        controller_running: holders.as_ref().map(|holders| holders.values().any(Option::is_some)),
        shards: holders.map(|holders| seen.shards(holders)).unwrap_or_default(),
        federations,
        hidden: hidden.into_iter().filter_map(|(is_hidden, what)| is_hidden.then_some(what)).collect(),
        ..Report::default()
    }))
}

/// The view stands in for a `Cluster` that the caller may not read.
fn complete_from(view: &ClusterViewStatus, federation: &mut FederationReport) {
    federation.budget = view.budget.clone().unwrap_or_default();
    federation.free = view.free.clone().unwrap_or_default();
    federation.max_groups = view.max_groups;
    federation.granted.0.extend(view.allocated.clone().unwrap_or_default().0);
}

/// Where no `systemQuota` counts a lent device, only the pods show who has it.
async fn count_system_pods(site: &Site, federation: &mut FederationReport) -> Result<()> {
    let mut used = federation.system_used.as_ref().map(Resources::from).unwrap_or_default();
    if federation.devices().iter().all(|device| used.contains_key(*device)) {
        return Ok(());
    }
    let live = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
    let Some(pods) = unless::<Forbidden, _>(site.list_of(&resource::<Pod>(), &federation.name, &live).await)? else {
        return Ok(());
    };
    let mut requests = Resources::default();
    pods.iter().for_each(|pod| requests.add(&pod_requests(&pod.data["spec"])));
    for name in federation.budget.0.keys().map(String::as_str).chain(federation.devices()) {
        if let Some(bare) = name.strip_prefix("requests.").filter(|bare| *bare != "storage") {
            used.entry(name.into()).or_insert(requests.amount(bare));
        }
    }
    federation.system_used = Some((&used).into());
    Ok(())
}

struct Seen {
    clusters: Option<BTreeMap<String, Federation>>,
    groups: Vec<Group>,
    namespaces: BTreeMap<String, Namespace>,
    quotas: Option<BTreeMap<String, Quota>>,
    role_bindings: Vec<DynamicObject>,
}

fn is_shut(namespace: &Namespace) -> bool {
    namespace.is(label::PARKED) || namespace.is(label::SUSPENDED) || namespace.is_terminating()
}

impl Seen {
    /// Most sites have none, and are spared the longest list.
    fn may_have_bindings_left(&self) -> bool {
        let groups = self.groups.iter().map(|group| &group.status.conditions);
        let clusters = self.clusters.iter().flat_map(BTreeMap::values).map(|cluster| &cluster.status.conditions);
        self.namespaces.values().any(is_shut)
            || groups.chain(clusters).any(|conditions| State::of(conditions).reason == Reason::NameTaken.to_string())
    }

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
        let is_own = |namespace: &str| self.owner(namespace).is_some_and(|owner| owner.federation == name);
        let absent = || {
            State::not_ready(
                Reason::NoFederation,
                "There is no Cluster of this name. Creating one takes its parked namespaces back.",
            )
        };
        let budget =
            cluster.and_then(|cluster| resource_list::parse(cluster.spec.budget.as_ref()?).ok()).unwrap_or_default();
        let free: Resources =
            budget.iter().map(|(name, &most)| (name, most - granted.amount(name).min(most))).collect();
        FederationReport {
            name: name.into(),
            state: self
                .clusters
                .as_ref()
                .map(|_| cluster.map_or_else(absent, |cluster| State::of(&cluster.status.conditions))),
            shard: cluster.and_then(|cluster| cluster.status.shard),
            max_groups: cluster.and_then(|cluster| cluster.spec.max_groups),
            budget: (&budget).into(),
            free: (&free).into(),
            granted: (&granted).into(),
            used: self.quotas.as_ref().map(|_| (&used).into()),
            system_used: self.quota(name).map(|quota| (&quota.used).into()),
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
            remaining_bindings: rights::not_ours(&self.role_bindings, |namespace| {
                is_own(namespace) && is_shut(&self.namespaces[namespace])
            }),
            stranded_bindings: rights::stranded(&self.role_bindings, name, is_own),
            loan: self.namespaces.get(name).filter(|_| is_own(name)).map(Loan::of).unwrap_or_default(),
        }
    }

    fn group(&self, group: &Group) -> GroupReport {
        let name = &group.meta.name;
        let is_own = self.owner(name) == Some(&Owner::group(&group.meta.namespace, name));
        let state = State::of(&group.status.conditions);
        let namespace = self.namespaces.get(name).filter(|_| is_own);
        let mut held = namespace.and_then(|namespace| namespace.resources(annotation::HELD)).unwrap_or_default();
        held.retain(|_, amount| *amount > Amount::ZERO);
        GroupReport {
            name: name.clone(),
            refused: !is_own && !state.ready && state.reason != Reason::Provisioning.to_string(),
            held: (&held).into(),
            state,
            granted: group.status.quota.clone().unwrap_or_default(),
            used: self.quota(name).filter(|_| is_own).map(|quota| (&quota.used).into()),
            credential_expiry: group.status.credential_expiry.clone(),
            loan: namespace.map(Loan::of).unwrap_or_default().without_federations_term(),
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
