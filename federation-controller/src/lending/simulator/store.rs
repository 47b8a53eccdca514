//! Stands in for the API server. Objects have versions, and the checker judges each write of the controller's.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::check::{self, Grant, Recent, Season};
use super::specs::{self, Ask, Site};
use super::units::{Counts, DISK, GPU, Group, Limits, PODS, hour, resources};
use crate::api::{Reservations, Resources};
use crate::lending::{Annotations, Budget, Record};
use crate::plan::calendar::at;
use crate::plan::observed::{ActivePod, DeviceClaim, Federation, Notices, Workload};

pub struct Store {
    pub now: Timestamp,
    pub objects: Objects,
    pub pods: Vec<Pod>,
    /// The storage that each group has filled.
    pub volumes: BTreeMap<Group, i64>,
    pub recent: Recent,
    /// Set if the story runs over weeks. That has a checker of its own.
    pub season: Option<Season>,
    /// How many writes of the controller's have changed a namespace or a quota.
    pub writes: usize,
    last_version: u64,
}

/// What the controller watches. A replica's cache is another copy, which may be behind.
#[derive(Clone)]
pub struct Objects {
    pub cluster: Cluster,
    pub asks: BTreeMap<Group, Rc<Ask>>,
    pub namespaces: BTreeMap<Group, Rc<Namespace>>,
    pub quotas: BTreeMap<Group, Rc<Quota>>,
}

#[derive(Clone)]
pub struct Cluster {
    pub version: u64,
    pub spec: Rc<Spec>,
    pub reservations: Option<Rc<Reservations>>,
}

/// The spec of the `Cluster` in its three forms.
pub struct Spec {
    pub site: Site,
    pub cluster: Federation,
    pub budget: Budget,
}

#[derive(Clone)]
pub struct Namespace {
    pub version: u64,
    pub annotations: Annotations,
    /// What the annotations are read as, by the controller and by the checker.
    pub record: Record,
    pub grant: Grant,
    pub notices: Notices,
    pub is_terminating: bool,
}

#[derive(PartialEq)]
pub struct Quota {
    pub hard: Resources,
    pub used: Resources,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub group: Group,
    /// Pods are numbered from 1 in the order in which they were made, and those that start do so in that order.
    pub number: i64,
    pub holds: Counts,
    /// The GPUs that its claim lists as an alternative, and was not given.
    pub alternative: i64,
    pub is_pending: bool,
    pub is_spare: bool,
    pub priority: i64,
    pub job: Option<i64>,
}

/// A write of the controller's to one group's objects. Those to a namespace name the version that they are for.
pub enum Write {
    Create(Annotations),
    Record(u64, Annotations),
    Notices(u64, Notices),
    Quota(Resources),
}

impl Spec {
    fn of(site: Site) -> Rc<Self> {
        let cluster = site.cluster();
        Rc::new(Self {
            budget: specs::budget(&site, &cluster),
            cluster,
            site,
        })
    }
}

impl Store {
    pub fn new() -> Self {
        let site = Site {
            budget: [Some(0), None, None, None],
            ..Site::default()
        };
        Self {
            now: hour(0),
            objects: Objects {
                cluster: Cluster {
                    version: 0,
                    spec: Spec::of(site),
                    reservations: None,
                },
                asks: BTreeMap::new(),
                namespaces: BTreeMap::new(),
                quotas: BTreeMap::new(),
            },
            pods: Vec::new(),
            volumes: BTreeMap::new(),
            recent: Recent::default(),
            season: None,
            writes: 0,
            last_version: 0,
        }
    }

    pub fn next_version(&mut self) -> u64 {
        self.last_version += 1;
        self.last_version
    }

    pub fn site(&self) -> &Site {
        &self.objects.cluster.spec.site
    }

    pub fn set_site(&mut self, site: Site) {
        self.objects.cluster.spec = Spec::of(site);
        self.objects.cluster.version = self.next_version();
    }

    /// Writes the `Cluster`'s status with a new stamp, if it is still at that version.
    pub fn reserve(&mut self, version: u64, mut listing: Reservations) -> bool {
        if version != self.objects.cluster.version {
            return false;
        }
        self.objects.cluster.version = self.next_version();
        listing.stamp = self.objects.cluster.version as i64;
        let groups = listing.groups.keys().flat_map(|name| name.chars());
        self.recent.stored.extend(groups);
        self.objects.cluster.reservations = Some(listing.into());
        true
    }

    /// Says whether the write's condition held.
    pub fn write(&mut self, group: Group, write: Write) -> Result<bool> {
        let before = self.objects.namespaces.get(&group).cloned();
        let is_at = |version| before.as_ref().is_some_and(|it| it.version == version);
        match write {
            Write::Create(annotations) if before.is_none() => self.annotate(group, annotations),
            Write::Record(version, annotations) if is_at(version) => {
                self.annotate(group, annotations);
            }
            Write::Notices(version, notices) if is_at(version) => {
                self.edit_namespace(group, |namespace| namespace.notices = notices);
            }
            Write::Quota(hard) if before.is_some() => self.set_quota(group, hard),
            _ => return Ok(false),
        }
        self.writes += 1;
        match &self.season {
            Some(season) => season.write(self, group, before.as_deref())?,
            None => check::write(self, group, before.as_deref())?,
        }
        Ok(true)
    }

    fn annotate(&mut self, group: Group, annotations: Annotations) {
        let record = Record::read(&annotations);
        let before = self.objects.namespaces.remove(&group);
        let namespace = Namespace {
            version: self.next_version(),
            grant: Grant::of(&record),
            record,
            annotations,
            notices: before.map(|it| it.notices.clone()).unwrap_or_default(),
            is_terminating: false,
        };
        self.objects.namespaces.insert(group, namespace.into());
    }

    pub fn edit_namespace(&mut self, group: Group, edit: impl FnOnce(&mut Namespace)) {
        let version = self.next_version();
        if let Some(stored) = self.objects.namespaces.get_mut(&group) {
            let namespace = Rc::make_mut(stored);
            namespace.version = version;
            edit(namespace);
        }
    }

    pub fn delete_namespace(&mut self, group: Group) {
        self.objects.namespaces.remove(&group);
        self.objects.quotas.remove(&group);
        self.pods.retain(|pod| pod.group != group);
        self.volumes.remove(&group);
    }

    /// Kubernetes counts only what a quota lists.
    fn set_quota(&mut self, group: Group, hard: Resources) {
        let all = resources(self.used(group).map(Some));
        let used = hard.keys().map(|name| (name, all.amount(name))).collect();
        let quota = Quota { hard, used };
        if self.objects.quotas.get(&group).map(Rc::as_ref) != Some(&quota) {
            self.objects.quotas.insert(group, quota.into());
        }
    }

    pub fn recount(&mut self, group: Group) {
        if let Some(quota) = self.objects.quotas.get(&group) {
            self.set_quota(group, quota.hard.clone());
        }
    }

    pub fn pods_of(&self, group: Group) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.group == group)
    }

    pub fn used(&self, group: Group) -> Counts {
        let mut used = Counts::default();
        used[DISK] = self.volumes.get(&group).copied().unwrap_or_default();
        for pod in self.pods_of(group) {
            used = std::array::from_fn(|resource| used[resource] + pod.holds[resource]);
            used[GPU] += pod.alternative;
        }
        used
    }

    pub fn hard(&self, group: Group) -> Limits {
        let quota = self.objects.quotas.get(&group);
        quota.map_or_else(Limits::default, |quota| super::units::limits(&quota.hard))
    }

    /// Whether the group's quota admits so much more. Nobody is let in before there is one.
    pub fn admits(&self, group: Group, more: Counts) -> bool {
        let used = self.used(group);
        let hard = self.hard(group);
        let fits = |resource: usize| {
            more[resource] == 0
                || hard[resource].is_none_or(|hard| used[resource] + more[resource] <= hard)
        };
        let namespace = self.objects.namespaces.get(&group);
        namespace.is_some_and(|namespace| !namespace.is_terminating)
            && hard[GPU].is_some()
            && (0..=PODS).all(fits)
    }

    /// The group's pods, as the controller lists them.
    pub fn workload(&self, group: Group) -> Workload {
        let mut workload = Workload::of_pods(self.pods_of(group).map(Pod::active).collect());
        let claims = workload.pods.iter().flat_map(|pod| &pod.claims);
        workload.claims = claims
            .map(|claim| (claim.name.clone(), claim.clone()))
            .collect();
        workload
    }

    pub fn evict(&mut self, group: Group, names: &[String]) -> Result<()> {
        let is_named = |pod: &Pod| pod.group == group && names.contains(&pod.number.to_string());
        match &self.season {
            Some(season) => season.eviction(self, group, is_named)?,
            None => check::eviction(self, group, is_named)?,
        }
        self.pods.retain(|pod| !is_named(pod));
        self.recount(group);
        Ok(())
    }
}

impl Pod {
    fn active(&self) -> ActivePod {
        let claim = || DeviceClaim {
            name: self.number.to_string(),
            charge: resources([Some(self.alternative), None, None, None]),
            allocated: Some(Resources::default()),
            ..DeviceClaim::default()
        };
        ActivePod {
            name: self.number.to_string(),
            created: at(self.number),
            started: (!self.is_pending).then(|| at(self.number)),
            holds: resources(self.holds.map(Some)),
            claims: Vec::from_iter((self.alternative > 0).then(|| Arc::new(claim()))),
            is_spare: self.is_spare,
            priority: self.priority as i32,
            owner: self.job.map(|job| format!("job {job}")),
            ..ActivePod::default()
        }
    }
}
