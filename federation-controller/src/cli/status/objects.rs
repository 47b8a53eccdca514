//! Works the parts of a report out from the objects that were read.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::lending::LendingReport;
use super::report::{FederationReport, GroupReport, Shard, SpareReport, State};
use super::workloads::Troubles;
use crate::api::names::{annotation, label};
use crate::api::{Amount, Reason, Resources, ready};
use crate::cli::inventory::Inventory;
use crate::cli::rights::{self, RoleBinding};
use crate::lending::{Budget, Use};
use crate::plan::address::Kind;
use crate::plan::observed::{Federation, Group, Namespace};
use crate::plan::owner::Owner;
use crate::plan::rules::policy::Policy;
use crate::plan::rules::resource_list;

pub struct Objects {
    pub inventory: Inventory,
    pub role_bindings: Vec<RoleBinding>,
    pub now: Timestamp,
}

fn is_shut(namespace: &Namespace) -> bool {
    namespace.is(label::PARKED) || namespace.is(label::SUSPENDED) || namespace.is_terminating()
}

impl Objects {
    /// Most sites have none, and are spared the longest list.
    pub fn may_have_bindings_left(&self) -> bool {
        let Inventory {
            groups,
            clusters,
            namespaces,
            ..
        } = &self.inventory;
        let groups = groups.values().map(|group| &group.status.conditions);
        let mut conditions =
            groups.chain(clusters.values().map(|cluster| &cluster.status.conditions));
        namespaces
            .values()
            .any(|namespace| namespace.owner.is_some() && is_shut(namespace))
            || conditions.any(|conditions| Reason::NameTaken.is_in(ready(conditions)))
    }

    /// Every name that a `Cluster`, a `ClusterNS` or a namespace of ours takes for a federation's.
    pub fn federations(&self) -> BTreeSet<&str> {
        let Inventory {
            groups,
            clusters,
            namespaces,
            ..
        } = &self.inventory;
        let owners = namespaces
            .values()
            .filter_map(|namespace| namespace.owner.as_ref())
            .chain(groups.keys());
        clusters
            .keys()
            .chain(owners.map(|owner| &owner.federation))
            .map(String::as_str)
            .collect()
    }

    pub fn federation(&self, name: &str) -> FederationReport {
        let inventory = &self.inventory;
        let cluster = inventory.clusters.get(name);
        let namespaces = || inventory.namespaces_of(name);
        let mut granted = Resources::default();
        let mut used = Resources::default();
        let mut unused = Resources::default();
        let mut spare_used = Resources::default();
        for namespace in namespaces().filter(|namespace| namespace.meta.name != name) {
            let quota = inventory.quotas.get(&namespace.meta.name);
            let record = inventory.record(namespace);
            granted.add(&Use::of(namespace, &record, quota).charge(&record));
            if let Some(quota) = quota {
                used.add(&quota.used);
                unused.add(&quota.hard.less(&quota.used));
            }
            if let Some(spare) = inventory.spare_quotas.get(&namespace.meta.name) {
                spare_used.add(&spare.used);
            }
        }
        let is_own = |namespace: &str| inventory.belongs_to(namespace, name);
        let absent = || {
            State::not_ready(
                Reason::NoFederation,
                "There is no Cluster of this name. Creating one takes its parked namespaces back.",
            )
        };
        let budget = cluster
            .and_then(|cluster| resource_list::parse(cluster.spec.budget.as_ref()?).ok())
            .unwrap_or_default();
        let mut free = budget.clone();
        let book = cluster.map(|it| inventory.book(name, &Budget::of_cluster(it), self.now));
        let calendar = book.map(|book| book.calendar()).unwrap_or_default();
        for (_, then) in &calendar {
            free.lower_to(then);
        }
        let mut report = FederationReport {
            name: name.into(),
            state: inventory.has(Kind::Cluster).then(|| {
                cluster.map_or_else(absent, |cluster| State::of(&cluster.status.conditions))
            }),
            is_known: cluster.is_some(),
            is_excerpt: false,
            shard: cluster.and_then(|cluster| cluster.status.shard),
            max_groups: cluster.and_then(|cluster| cluster.spec.max_groups),
            budget: (&budget).into(),
            free: (&free).into(),
            booked: Default::default(),
            booked_from: None,
            time_zone: inventory
                .namespaces
                .get(name)
                .map(|it| it.zone())
                .unwrap_or_default(),
            granted: (&granted).into(),
            used: inventory.has(Kind::ResourceQuota).then(|| used.into()),
            unused: inventory.has(Kind::ResourceQuota).then(|| unused.into()),
            spare_used: (!spare_used.is_empty()).then(|| spare_used.into()),
            system_used: self
                .inventory
                .quotas
                .get(name)
                .map(|quota| (&quota.used).into()),
            warnings: cluster
                .and_then(|cluster| Policy::new(name, &cluster.spec, None).review().ok())
                .unwrap_or_default(),
            groups: inventory
                .groups_of(name)
                .map(|group| self.group(group))
                .collect(),
            parked: namespaces()
                .filter(|namespace| namespace.is(label::PARKED))
                .map(|namespace| namespace.meta.name.clone())
                .collect(),
            foreign_rights: rights::foreign_rights(&inventory.cluster_bindings, is_own),
            remaining_bindings: rights::not_ours(&self.role_bindings, |namespace| {
                is_own(namespace) && is_shut(&self.inventory.namespaces[namespace])
            }),
            stranded_bindings: rights::stranded(&self.role_bindings, name, is_own),
            lending: self
                .inventory
                .namespaces
                .get(name)
                .filter(|_| is_own(name))
                .map(|namespace| LendingReport::of(namespace, self.now))
                .unwrap_or_default(),
        };
        report.note_bookings(&calendar);
        report
    }

    fn group(&self, group: &Group) -> GroupReport {
        let name = &group.meta.name;
        let is_own =
            self.inventory.owner_of(name) == Some(&Owner::group(&group.meta.namespace, name));
        let state = State::of(&group.status.conditions);
        let namespace = self.inventory.namespaces.get(name).filter(|_| is_own);
        let mut held = namespace
            .and_then(|namespace| namespace.resources(annotation::HELD))
            .unwrap_or_default();
        held.retain(|_, amount| *amount > Amount::ZERO);
        GroupReport {
            name: name.clone(),
            refused: !is_own && !state.ready && state.reason != Reason::Provisioning.to_string(),
            held: (&held).into(),
            state,
            granted: group.status.quota.clone().unwrap_or_default(),
            used: self
                .inventory
                .quotas
                .get(name)
                .filter(|_| is_own)
                .map(|quota| (&quota.used).into()),
            spare: match self.inventory.spare_quotas.get(name).filter(|_| is_own) {
                Some(quota) => SpareReport::of(quota),
                None => SpareReport {
                    spare: group.status.spare.clone(),
                    spare_used: None,
                },
            },
            troubles: Troubles::default(),
            credential_expiry: group.status.credential_expiry.clone(),
            credentials_valid_until: group.status.credentials_valid_until.clone(),
            credentials_revoked_at: group.status.credentials_revoked_at.clone(),
            lending: namespace
                .map(|namespace| LendingReport::of(namespace, self.now))
                .unwrap_or_default()
                .without_federations_term(),
        }
    }

    /// A Lease that has no holder and no federation is left over from a larger `--shards`.
    pub fn shards(&self, mut holders: BTreeMap<u32, Option<String>>) -> Vec<Shard> {
        let place = |cluster: &Federation| cluster.status.shard.unwrap_or_default();
        let clusters = || self.inventory.clusters.values();
        holders.retain(|_, holder| holder.is_some());
        for shard in clusters().map(place).chain([0]) {
            holders.entry(shard).or_default();
        }
        let shard = |(shard, holder)| {
            let federations: Vec<_> = clusters()
                .filter(|cluster| place(cluster) == shard)
                .map(|cluster| cluster.meta.name.clone())
                .collect();
            let groups = match self.inventory.only {
                Some(_) => clusters()
                    .filter(|cluster| place(cluster) == shard)
                    .map(|cluster| cluster.status.groups.unwrap_or_default() as usize)
                    .sum(),
                None => self
                    .inventory
                    .groups
                    .values()
                    .filter(|group| federations.contains(&group.meta.namespace))
                    .count(),
            };
            Shard {
                shard,
                holder,
                groups,
                federations,
            }
        };
        holders.into_iter().map(shard).collect()
    }
}
