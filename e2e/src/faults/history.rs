//! The independent watcher. It records every version of every object that the promises are about,
//! and replays them in etcd's order, so that it judges each state that the cluster was ever in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use federation_tests::actor::name;
use federation_tests::pods::now;
use federation_tests::watch::{Watching, watch};
use federation_tests::{Actor, Value, text};
use parking_lot::Mutex;

use super::booking_checks::Bookings;
use super::pod_checks::{self, Lives};

const KINDS: [&str; 9] = [
    "clusters",
    "clusternss",
    "namespaces",
    "resourcequotas",
    "limitranges",
    "rolebindings",
    "clusterrolebindings",
    "pods",
    "groupusages",
];

struct Change {
    kind: &'static str,
    event: String,
    object: Value,
    /// The second in which the watcher heard of it, which is never before it happened.
    heard: i64,
}

pub struct History {
    /// By resource version.
    changes: Arc<Mutex<BTreeMap<(u64, &'static str), Change>>>,
    watches: Vec<Watching>,
}

impl History {
    pub fn record(admin: &Actor) -> Self {
        let changes = Arc::new(Mutex::new(BTreeMap::new()));
        let record = |kind| {
            let changes = changes.clone();
            watch(admin, kind, move |event, object| {
                let version = text(&object["metadata"]["resourceVersion"])
                    .parse()
                    .unwrap_or_default();
                let mut object = object.clone();
                object["metadata"]["managedFields"] = Value::Null;
                changes.lock().insert(
                    (version, kind),
                    Change {
                        kind,
                        event: event.into(),
                        object,
                        heard: now(),
                    },
                );
            })
        };
        Self {
            watches: KINDS.into_iter().map(record).collect(),
            changes,
        }
    }

    pub fn latest_version(&self) -> u64 {
        self.changes
            .lock()
            .last_key_value()
            .map_or(0, |((version, _), _)| *version)
    }

    /// How many namespaces whose names start so have been created, and how many deleted.
    pub fn namespace_counts(&self, prefix: &str) -> [usize; 2] {
        let changes = self.changes.lock();
        let of_prefix = || {
            changes.values().filter(|change| {
                change.kind == "namespaces" && name(&change.object).starts_with(prefix)
            })
        };
        ["ADDED", "DELETED"].map(|event| of_prefix().filter(|change| change.event == event).count())
    }

    pub fn violations(&self) -> Vec<String> {
        let changes = self.changes.lock();
        let pods = changes
            .values()
            .filter(|change| change.kind == "pods")
            .map(|change| &change.object);
        let mut world = World {
            lives: Lives::of(pods),
            ..World::default()
        };
        let mut violations: Vec<_> = self
            .watches
            .iter()
            .filter_map(Watching::failure)
            .map(String::from)
            .collect();
        for ((version, _), change) in changes.iter() {
            let metadata = &change.object["metadata"];
            let place = || {
                format!(
                    "at version {version}, {} {} {}/{}",
                    change.event,
                    change.kind,
                    text(&metadata["namespace"]),
                    name(&change.object)
                )
            };
            violations.extend(
                world
                    .step(change)
                    .err()
                    .map(|broken| format!("{broken}, {}", place())),
            );
        }
        violations
    }
}

#[derive(Default)]
struct World<'a> {
    objects: BTreeMap<(&'a str, &'a str, &'a str), &'a Value>,
    /// The CPUs of each group's grant or quota, which count until its namespace is gone.
    charges: BTreeMap<&'a str, BTreeMap<&'a str, u64>>,
    /// For each group, the highest budget since its last reservation: a grant that was reserved before a cut may land after it.
    ceilings: BTreeMap<&'a str, BTreeMap<&'a str, u64>>,
    /// The UIDs of owners that are being deleted, and whose `Cluster` has allowed that at some moment since.
    doomed: BTreeSet<&'a str>,
    lives: Lives<'a>,
    /// By federation.
    bookings: BTreeMap<&'a str, Bookings<'a>>,
}

impl<'a> World<'a> {
    fn get(&self, kind: &str, namespace: &str, name: &str) -> &'a Value {
        let objects: &BTreeMap<(&str, &str, &str), &'a Value> = &self.objects;
        objects
            .get(&(kind, namespace, name))
            .copied()
            .unwrap_or(&Value::Null)
    }

    fn all(&self, kind: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects
            .range((kind, namespace, "")..(kind, namespace, "~"))
            .map(|(_, object)| *object)
    }

    fn step(&mut self, change: &'a Change) -> Result<(), &'static str> {
        let object = &change.object;
        let kind = change.kind;
        let namespace = text(&object["metadata"]["namespace"]);
        let name = name(object);
        let before = match change.event.as_str() {
            "DELETED" => self.objects.remove(&(kind, namespace, name)),
            _ => self.objects.insert((kind, namespace, name), object),
        };
        let is_home_foreign =
            !namespace.is_empty() && federation_of(self.get("namespaces", "", namespace)).is_none();
        let is_bystander = before.is_some_and(|before| {
            before["metadata"]["labels"]["bystander"] == "true"
                && (kind != "resourcequotas" || before["status"] == object["status"])
        });
        if is_bystander || (is_home_foreign && federation_of(object).is_some()) {
            return Err("something foreign changed");
        }
        let of_bookings = self.check_bookings(change, before);
        self.check_by_kind(change, before).and(of_bookings)
    }

    fn check_bookings(
        &mut self,
        change: &'a Change,
        before: Option<&Value>,
    ) -> Result<(), &'static str> {
        let object = &change.object;
        let is_gone = change.event == "DELETED";
        let federation = match change.kind {
            "clusters" => name(object),
            "clusternss" => text(&object["metadata"]["namespace"]),
            _ => federation_of(object).unwrap_or_default(),
        };
        let bookings = self.bookings.entry(federation).or_default();
        match change.kind {
            "clusters" => bookings.cluster_changed(object, before, change.heard),
            "clusternss" => bookings.owner_changed(object, is_gone),
            "namespaces" if object["metadata"]["labels"]["slateci.io/group"].is_string() => {
                return bookings.namespace_changed(object, is_gone, change.heard);
            }
            _ => {}
        }
        Ok(())
    }

    fn check_by_kind(
        &mut self,
        change: &'a Change,
        before: Option<&'a Value>,
    ) -> Result<(), &'static str> {
        let object = &change.object;
        let kind = change.kind;
        let namespace = text(&object["metadata"]["namespace"]);
        let name = name(object);
        match kind {
            "clusters" => {
                self.note_reservations(object, before);
                self.note_doomed(name);
            }
            "clusternss" => self.note_doomed(namespace),
            "namespaces" => return self.namespace_changed(change, before),
            "resourcequotas" if name == "slate" && change.event != "DELETED" => {
                return self.charge(namespace);
            }
            // Those are the controller's own.
            "rolebindings" if ["slate:reclaimer", "slate:closer"].contains(&name) => {}
            "rolebindings"
                if change.event == "ADDED"
                    && object["metadata"]["labels"]["slateci.io/group"].is_string() =>
            {
                return self.access_given(namespace);
            }
            "pods" => return self.pod_changed(change, before),
            "groupusages" if change.event != "DELETED" => {
                return self
                    .lives
                    .check_hours(object, self.all(kind, namespace), change.heard);
            }
            _ => {}
        }
        Ok(())
    }

    fn cluster_of(&self, namespace: &Value) -> &'a Value {
        self.get("clusters", "", federation_of(namespace).unwrap_or_default())
    }

    fn access_given(&self, group: &str) -> Result<(), &'static str> {
        let namespace = self.get("namespaces", "", group);
        let quota = self.get("resourcequotas", group, "slate");
        // A raise may be under way, so it is enough that admission has some list to enforce.
        if !quota["status"]["hard"].is_object() || self.get("limitranges", group, "slate").is_null()
        {
            return Err("there was access without limits");
        }
        if namespace["metadata"]["labels"]["slateci.io/allow"] != "true" {
            return Err("there was access before allow was recorded");
        }
        Ok(())
    }

    /// No journey deletes a pod, so one that goes from a namespace that stays has been evicted.
    fn pod_changed(
        &self,
        change: &'a Change,
        before: Option<&'a Value>,
    ) -> Result<(), &'static str> {
        let Some(pod) = before.filter(|before| !is_terminating(before)) else {
            return Ok(());
        };
        let group = text(&pod["metadata"]["namespace"]);
        let namespace = self.get("namespaces", "", group);
        let is_going = change.event == "DELETED" || is_terminating(&change.object);
        if !is_going || is_terminating(namespace) {
            return Ok(());
        }
        let others = self
            .all("pods", group)
            .filter(|other| !is_terminating(other));
        let quota = self.get("resourcequotas", group, "slate");
        pod_checks::check_eviction(
            self.cluster_of(namespace),
            namespace,
            quota,
            others.chain([pod]),
            change.heard,
        )
    }

    fn note_reservations(&mut self, cluster: &'a Value, before: Option<&Value>) {
        let budget = cluster["spec"]["budget"]["requests.cpu"]
            .as_u64()
            .unwrap_or_default();
        let ceilings = self.ceilings.entry(name(cluster)).or_default();
        ceilings
            .values_mut()
            .for_each(|ceiling| *ceiling = budget.max(*ceiling));
        for (group, reserved) in cluster["status"]["reservations"]["groups"]
            .as_object()
            .into_iter()
            .flatten()
        {
            if before
                .is_none_or(|before| before["status"]["reservations"]["groups"][group] != *reserved)
            {
                ceilings.insert(group, budget);
            }
        }
    }

    fn note_doomed(&mut self, federation: &'a str) {
        let cluster = self.get("clusters", "", federation);
        let spec = &cluster["spec"];
        if cluster.is_null() || spec["deletionPolicy"] == "Retain" || spec["suspended"] == true {
            return;
        }
        let deleted = self
            .all("clusternss", federation)
            .chain([cluster])
            .filter(|owner| {
                is_terminating(owner) && spec["groups"][name(owner)]["suspended"] != true
            });
        self.doomed.extend(
            deleted
                .map(|owner| text(&owner["metadata"]["uid"]))
                .collect::<Vec<_>>(),
        );
    }

    fn namespace_changed(
        &mut self,
        change: &'a Change,
        before: Option<&Value>,
    ) -> Result<(), &'static str> {
        let object = &change.object;
        let name = name(&change.object);
        let Some(federation) = federation_of(object) else {
            return Ok(());
        };
        let owner = if name == federation {
            self.get("clusters", "", name)
        } else {
            self.get("clusternss", federation, name)
        };
        match (change.event.as_str(), before) {
            ("DELETED", _) => {
                self.charges.entry(federation).or_default().remove(name);
            }
            // An owner that was deleted just after its finalizer was added may be gone already.
            (_, None) if !owner.is_null() && !owner["metadata"]["finalizers"].is_array() => {
                return Err("a namespace was made for an owner with no finalizer");
            }
            (_, Some(before))
                if is_terminating(object)
                    && !is_terminating(before)
                    && !self.doomed.contains(text(&owner["metadata"]["uid"])) =>
            {
                return Err("a namespace was deleted unasked");
            }
            _ => {}
        }
        self.charge(name)
    }

    fn charge(&mut self, group: &'a str) -> Result<(), &'static str> {
        let namespace = self.get("namespaces", "", group);
        let quota = self.get("resourcequotas", group, "slate");
        let Some(federation) = federation_of(namespace).filter(|federation| *federation != group)
        else {
            return Ok(());
        };
        let grant: Value = serde_json::from_str(text(
            &namespace["metadata"]["annotations"]["slateci.io/quota"],
        ))
        .unwrap_or_default();
        let lists = [&grant, &quota["spec"]["hard"], &quota["status"]["hard"]];
        let cpus = lists
            .map(|list| text(&list["requests.cpu"]).parse().unwrap_or(0))
            .into_iter()
            .max()
            .unwrap_or(0);
        let ceiling = self
            .ceilings
            .entry(federation)
            .or_default()
            .get(group)
            .copied();
        let budget = self.get("clusters", "", federation)["spec"]["budget"]["requests.cpu"]
            .as_u64()
            .max(ceiling);
        let charges = self.charges.entry(federation).or_default();
        let has_grown = charges.insert(group, cpus).unwrap_or(0) < cpus;
        if has_grown && budget.is_some_and(|budget| charges.values().sum::<u64>() > budget) {
            return Err("the budget was exceeded");
        }
        Ok(())
    }
}

fn federation_of(object: &Value) -> Option<&str> {
    object["metadata"]["labels"]["slateci.io/cluster"].as_str()
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
