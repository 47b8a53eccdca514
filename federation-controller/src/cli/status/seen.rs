//! Works the parts of a report out from the objects that were read.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::DynamicObject;

use super::report::{FederationReport, GroupReport, Shard, State};
use super::term::Loan;
use crate::api::names::{annotation, label};
use crate::api::{Amount, Reason, Resources};
use crate::cli::rights::{self, ForeignRight};
use crate::plan::observed::{Federation, Group, Namespace, Quota};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::{grant, resource_list};

/// A list is `None` if the caller may not read it.
pub struct Seen {
    pub clusters: Option<BTreeMap<String, Federation>>,
    pub groups: Vec<Group>,
    pub namespaces: BTreeMap<String, Namespace>,
    pub quotas: Option<BTreeMap<String, Quota>>,
    pub role_bindings: Vec<DynamicObject>,
}

fn is_shut(namespace: &Namespace) -> bool {
    namespace.is(label::PARKED) || namespace.is(label::SUSPENDED) || namespace.is_terminating()
}

impl Seen {
    /// Most sites have none, and are spared the longest list.
    pub fn may_have_bindings_left(&self) -> bool {
        let groups = self.groups.iter().map(|group| &group.status.conditions);
        let clusters = self.clusters.iter().flat_map(BTreeMap::values).map(|cluster| &cluster.status.conditions);
        self.namespaces.values().any(is_shut)
            || groups.chain(clusters).any(|conditions| State::of(conditions).reason == Reason::NameTaken.to_string())
    }

    /// Every name that a `Cluster`, a `ClusterNS` or a namespace of ours takes for a federation's.
    pub fn federations(&self) -> BTreeSet<&str> {
        let clusters = self.clusters.iter().flat_map(BTreeMap::keys);
        let owners = self.namespaces.values().filter_map(|namespace| Some(&namespace.owner.as_ref()?.federation));
        clusters
            .chain(owners)
            .chain(self.groups.iter().map(|group| &group.meta.namespace))
            .map(String::as_str)
            .collect()
    }

    pub fn owner(&self, namespace: &str) -> Option<&Owner> {
        self.namespaces.get(namespace)?.owner.as_ref()
    }

    fn quota(&self, namespace: &str) -> Option<&Quota> {
        self.quotas.as_ref()?.get(namespace)
    }

    pub fn federation(&self, name: &str, foreign_rights: Vec<ForeignRight>) -> FederationReport {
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
            is_known: cluster.is_some(),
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
    pub fn shards(&self, mut holders: BTreeMap<u32, Option<String>>) -> Vec<Shard> {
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
