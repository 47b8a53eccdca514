//! The independent watcher. It records every version of every object that the promises are about,
//! and replays them in etcd's order, so that it judges each state that the cluster was ever in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use federation_tests::actor::name;
use federation_tests::watch::watch;
use federation_tests::{Actor, Value, text};
use parking_lot::Mutex;

const KINDS: [&str; 7] =
    ["clusters", "clusternss", "namespaces", "resourcequotas", "limitranges", "rolebindings", "clusterrolebindings"];

struct Change {
    kind: &'static str,
    event: String,
    object: Value,
}

/// Changes by resource version.
pub struct History(Arc<Mutex<BTreeMap<(u64, &'static str), Change>>>);

impl History {
    pub fn record(admin: &Actor) -> Self {
        let changes = Arc::new(Mutex::new(BTreeMap::new()));
        for kind in KINDS {
            let changes = changes.clone();
            watch(admin, kind, move |event, object| {
                let (version, mut object) =
                    (text(&object["metadata"]["resourceVersion"]).parse().unwrap_or_default(), object.clone());
                object["metadata"]["managedFields"] = Value::Null;
                changes.lock().insert((version, kind), Change { kind, event: event.into(), object });
                true
            });
        }
        Self(changes)
    }

    pub fn latest_version(&self) -> u64 {
        self.0.lock().last_key_value().map_or(0, |((version, _), _)| *version)
    }

    /// How many namespaces whose names start so have been created, and how many deleted.
    pub fn namespace_counts(&self, prefix: &str) -> [usize; 2] {
        let changes = self.0.lock();
        let of_prefix = || {
            changes.values().filter(|change| change.kind == "namespaces" && name(&change.object).starts_with(prefix))
        };
        ["ADDED", "DELETED"].map(|event| of_prefix().filter(|change| change.event == event).count())
    }

    pub fn violations(&self) -> Vec<String> {
        let (changes, mut world, mut violations) = (self.0.lock(), World::default(), Vec::new());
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
            violations.extend(world.step(change).err().map(|broken| format!("{broken}, {}", place())));
        }
        violations
    }
}

#[derive(Default)]
struct World<'a> {
    objects: BTreeMap<(&'a str, &'a str, &'a str), &'a Value>,
    /// The CPUs of each group's quota, which count until its namespace is gone.
    charges: BTreeMap<&'a str, BTreeMap<&'a str, u64>>,
    /// The UIDs of owners that are being deleted, and whose `Cluster` has allowed that at some moment since.
    doomed: BTreeSet<&'a str>,
}

impl<'a> World<'a> {
    fn get(&self, kind: &str, namespace: &str, name: &str) -> &'a Value {
        let objects: &BTreeMap<(&str, &str, &str), &'a Value> = &self.objects;
        objects.get(&(kind, namespace, name)).copied().unwrap_or(&Value::Null)
    }

    fn step(&mut self, change: &'a Change) -> Result<(), &'static str> {
        let (object, kind) = (&change.object, change.kind);
        let (namespace, name) = (text(&object["metadata"]["namespace"]), name(object));
        let before = match change.event.as_str() {
            "ERROR" => return Err("the watcher missed events"),
            "DELETED" => self.objects.remove(&(kind, namespace, name)),
            _ => self.objects.insert((kind, namespace, name), object),
        };
        let is_home_foreign = !namespace.is_empty() && federation_of(self.get("namespaces", "", namespace)).is_none();
        let is_bystander = before.is_some_and(|before| {
            before["metadata"]["labels"]["bystander"] == "true"
                && (kind != "resourcequotas" || before["status"] == object["status"])
        });
        if is_bystander || (is_home_foreign && federation_of(object).is_some()) {
            return Err("something foreign changed");
        }
        match kind {
            "clusters" | "clusternss" => self.note_doomed(if namespace.is_empty() { name } else { namespace }),
            "namespaces" => return self.namespace_changed(change, before),
            "resourcequotas" if name == "slate" && change.event != "DELETED" => return self.quota_changed(object),
            "rolebindings"
                if change.event == "ADDED" && object["metadata"]["labels"]["slateci.io/group"].is_string() =>
            {
                let quota = self.get("resourcequotas", namespace, "slate");
                // A raise may be under way, so it is enough that admission has some list to enforce.
                if !quota["status"]["hard"].is_object() || self.get("limitranges", namespace, "slate").is_null() {
                    return Err("there was access without limits");
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn note_doomed(&mut self, federation: &'a str) {
        let cluster = self.get("clusters", "", federation);
        let spec = &cluster["spec"];
        if cluster.is_null() || spec["deletionPolicy"] == "Retain" || spec["suspended"] == true {
            return;
        }
        let groups = self
            .objects
            .range(("clusternss", federation, "")..("clusternss", federation, "~"))
            .map(|(_, group)| *group);
        let deleted = groups
            .chain([cluster])
            .filter(|owner| is_terminating(owner) && spec["groups"][name(owner)]["suspended"] != true);
        self.doomed.extend(deleted.map(|owner| text(&owner["metadata"]["uid"])).collect::<Vec<_>>());
    }

    fn namespace_changed(&mut self, change: &'a Change, before: Option<&Value>) -> Result<(), &'static str> {
        let (object, name) = (&change.object, name(&change.object));
        let Some(federation) = federation_of(object) else { return Ok(()) };
        let owner =
            if name == federation { self.get("clusters", "", name) } else { self.get("clusternss", federation, name) };
        match (change.event.as_str(), before) {
            ("DELETED", _) => drop(self.charges.entry(federation).or_default().remove(name)),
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
        Ok(())
    }

    fn quota_changed(&mut self, quota: &'a Value) -> Result<(), &'static str> {
        let namespace = text(&quota["metadata"]["namespace"]);
        let Some(federation) = federation_of(quota).filter(|federation| *federation != namespace) else {
            return Ok(());
        };
        let cpus = ["spec", "status"]
            .map(|part| text(&quota[part]["hard"]["requests.cpu"]).parse().unwrap_or(0))
            .into_iter()
            .max()
            .unwrap_or(0);
        let budget = self.get("clusters", "", federation)["spec"]["budget"]["requests.cpu"].as_u64();
        let charges = self.charges.entry(federation).or_default();
        let has_grown = charges.insert(namespace, cpus).unwrap_or(0) < cpus;
        if has_grown && budget.is_some_and(|budget| charges.values().sum::<u64>() > budget) {
            Err("the budget was exceeded")
        } else {
            Ok(())
        }
    }
}

fn federation_of(object: &Value) -> Option<&str> {
    object["metadata"]["labels"]["slateci.io/cluster"].as_str()
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
