//! All that one decision rests on, taken at one moment.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube::core::ObjectMeta;

use super::active_pod::Workload;
use super::aliases::Aliases;
use super::cached::{CachedObject, CachedObjects};
use super::credential::Server;
use super::loan::{Level, MonthUsed};
use super::meta::Meta;
use super::namespace::{Namespace, Owned};
use super::policies::Admission;
use super::quota::Quota;
use super::stored::{Federation, Group};
use crate::api::names::{SPARE_QUOTA, annotation};
use crate::api::{Hours, Login, Resources, Term, ready};
use crate::plan::address::{Id, Kind};
use crate::plan::owner::Owner;
use crate::plan::zone::Zone;

/// How the controller was started.
#[derive(Debug, Default)]
pub struct Settings {
    /// Where its account and Leases are.
    pub namespace: String,
    pub api_server_url: Option<String>,
    pub api_server_ca: Option<Authority>,
    pub site_name: Option<String>,
    /// The address at which it reaches the API server itself.
    pub own_server: String,
    pub shards: u32,
    /// Whether it has no rights on pods.
    pub no_usage: bool,
    /// By resource, the label of nodes that has its model, if that is not a usual one.
    pub model_labels: BTreeMap<String, String>,
    pub login: Option<Login>,
}

/// Whom a kubeconfig trusts, in place of the cluster's own CA.
#[derive(Clone, Debug)]
pub enum Authority {
    System,
    /// Certificates in PEM, in base64.
    Certificates(String),
}

#[derive(Clone)]
pub struct Snapshot {
    pub owner: Owner,
    pub settings: Arc<Settings>,
    pub cluster: Option<Arc<Federation>>,
    pub group: Option<Arc<Group>>,
    /// The federation's system namespace.
    pub system: Option<Owned>,
    /// The namespace that has the owner's name, whoever it belongs to.
    pub namespace: Option<Arc<Namespace>>,
    /// Those of [`Owner::child_ids`] that exist, and the NetworkPolicies of published ports.
    pub objects: Vec<(Id, Arc<CachedObject>)>,
    /// The RoleBindings in the namespace that a suspension closes, and does not delete.
    pub other_bindings: CachedObjects,
    /// The federation's other groups whose accounts those name, each with whether its namespace is terminating.
    pub bound_groups: BTreeMap<String, bool>,
    pub admission: Admission,
    pub terms: Vec<(Level, Term)>,
    pub hours: Reading,
    /// What its running pods hold of DeviceClasses. Before Kubernetes 1.35 a quota misses one way of asking for those.
    pub claimed: Resources,
    pub related: Related,
}

/// The hours that count against an owner's terms. Where there are rates, the service units are among them.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reading {
    /// Use is not metered, or there is no term.
    #[default]
    Off,
    /// Only the first so many are known. The tenant's term is the last, and so cannot hold up the site's.
    Pending(Vec<Hours>),
    Failing(String),
    Known {
        /// In the order of the terms.
        by_term: Vec<Hours>,
        /// The owner's own: a group's use, or the whole federation's.
        own: Hours,
        /// For each term, whether it counts from a time of day and has that whole day all the same.
        whole_days: Vec<bool>,
    },
}

/// What concerns more than the owner's own objects. No withdrawal of access or quota depends on it.
#[derive(Clone, Default)]
pub struct Related {
    pub credentials: Credentials,
    /// Whether no account or Secret has the name of a new group's, if those have been looked for just now.
    pub are_names_free: Option<bool>,
    pub evidence: Option<Arc<Evidence>>,
    /// The namespace's pods and claims, if they have been listed just now.
    pub workload: Option<Arc<Workload>>,
    /// The namespace's Services that publish ports. `None` until the site's have been listed.
    pub services: Option<CachedObjects>,
    /// What `kube-public` says of the API server.
    pub published: Server,
    /// If the API server has refused the stored token, the UID of the Secret that it was in then.
    pub rejected_in: Option<String>,
    /// What the book charges a group.
    pub charge: Option<Resources>,
    /// For a group that has no namespace: the ClusterRoleBindings, not ours, that name accounts.
    pub cluster_bindings: Vec<(String, Arc<CachedObject>)>,
    /// For such a group too: the length of the longest prefix by which another `Cluster` matches its name.
    pub rival_prefix: usize,
    /// For a federation: how many group namespaces a suspension has not closed.
    pub open_namespaces: usize,
    /// For a federation: what its groups are charged, and how many namespaces they have.
    pub allocated: Resources,
    pub group_count: u32,
    /// For a federation: what is free of its budget from each time on.
    pub calendar: Vec<(Timestamp, Resources)>,
    /// For a group: what the records have of this month and the last. `None` until those are known.
    pub recent_use: Option<BTreeMap<String, MonthUsed>>,
    /// For a federation: why its hours cannot be recorded, if that has lasted.
    pub meter_failure: Option<String>,
    /// For a federation: its token Secrets that Kubernetes has marked as unused.
    pub invalidated_tokens: Vec<String>,
    /// For a federation that is being deleted: its `ClusterNS` objects, and its groups' namespaces.
    pub groups: Vec<Arc<Group>>,
    pub group_namespaces: Vec<Arc<Namespace>>,
}

/// Whether the accounts and Secrets of the system namespace are known.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Credentials {
    #[default]
    Pending,
    /// Their watch has kept failing, for this cause.
    Failing(String),
    Known,
}

/// What the API server said just now, before a deletion. A cache must never be the source of this.
pub struct Evidence {
    pub cluster: Option<Federation>,
    pub system: Option<Owned>,
    pub crds: [Option<ObjectMeta>; 2],
}

impl Reading {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending(_))
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Self::Known { .. })
    }

    pub fn fold(&mut self, aliases: &Aliases) {
        match self {
            Self::Pending(by_term) => by_term
                .iter_mut()
                .for_each(|hours| aliases.fold_hours(hours)),
            Self::Known { by_term, own, .. } => by_term
                .iter_mut()
                .chain([own])
                .for_each(|hours| aliases.fold_hours(hours)),
            Self::Off | Self::Failing(_) => {}
        }
    }

    pub fn has_whole_day(&self, index: usize) -> bool {
        matches!(self, Self::Known { whole_days, .. } if whole_days.get(index) == Some(&true))
    }

    /// What counts against the term at this place.
    pub fn of_term(&self, index: usize) -> Option<&Hours> {
        match self {
            Self::Pending(by_term) | Self::Known { by_term, .. } => by_term.get(index),
            Self::Off | Self::Failing(_) => None,
        }
    }
}

impl Snapshot {
    /// The owner's `Cluster` or `ClusterNS`.
    pub fn subject(&self) -> Option<&Meta> {
        match self.owner.group {
            Some(_) => self.group.as_ref().map(|group| &group.meta),
            None => self.cluster.as_ref().map(|cluster| &cluster.meta),
        }
    }

    pub fn conditions(&self) -> &[Condition] {
        match self.owner.group {
            Some(_) => self
                .group
                .as_ref()
                .map_or(&[], |group| &group.status.conditions),
            None => self
                .cluster
                .as_ref()
                .map_or(&[], |cluster| &cluster.status.conditions),
        }
    }

    /// Its `Ready` condition.
    pub fn condition(&self) -> Option<&Condition> {
        ready(self.conditions())
    }

    /// The namespace, if it is the owner's.
    pub fn owned(&self) -> Option<Owned> {
        Owned::prove(&self.owner, self.namespace.as_ref())
    }

    pub fn cached(&self, id: &Id) -> Option<&CachedObject> {
        self.objects
            .iter()
            .find(|(own, _)| own == id)
            .map(|(_, cached)| &**cached)
    }

    /// The `Cluster`'s zone. While that cannot be read, the last good one holds.
    pub fn zone(&self) -> Zone {
        let cluster = self.cluster.as_ref().filter(|it| it.unreadable.is_none());
        let written = cluster.and_then(|cluster| Zone::of(&cluster.spec).ok());
        let recorded = || Some(self.owned().or_else(|| self.system.clone())?.zone());
        written.or_else(recorded).unwrap_or_default()
    }

    pub fn aliases(&self) -> Aliases {
        self.cluster
            .as_ref()
            .map(|cluster| cluster.aliases())
            .unwrap_or_default()
    }

    /// What enforces the grant.
    pub fn limits(&self) -> Option<Cow<'_, Quota>> {
        Quota::of_grant(self.namespace.as_ref()?, |name| self.quota(name))
    }

    /// The same, with what limits spare pods.
    pub fn limits_with_spare(&self) -> Quota {
        let spare = self
            .quota(SPARE_QUOTA)
            .map(Quota::as_spare)
            .unwrap_or_default();
        self.limits().unwrap_or_default().joined(&spare)
    }

    /// A workload that keeps what the namespace's quotas limit, and has no pods yet.
    pub fn empty_workload(&self) -> Workload {
        let granted = self
            .namespace
            .as_ref()
            .and_then(|namespace| namespace.resources(annotation::QUOTA));
        let mut limited = self.limits_with_spare().hard;
        limited.raise_to(&granted.unwrap_or_default());
        Workload::new(limited.keys(), self.aliases())
    }

    /// A ResourceQuota in the owner's namespace.
    pub fn quota(&self, name: &str) -> Option<&Quota> {
        self.owned()?;
        self.objects
            .iter()
            .find(|(id, _)| id.kind == Kind::ResourceQuota && id.name == name)?
            .1
            .quota()
    }
}
