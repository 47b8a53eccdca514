//! Ways to show that the controller does not do something, with no wait for silence.
//!
//! A marker is a small piece of damage that the controller has to mend. When it is mended, the controller has had its chance.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::actor::{Actor, name};
use crate::address::path;
use crate::site::{Site, Tenancy};
use crate::{eventually, text};

impl Actor {
    /// Waits until a whole reconcile of a `Cluster` or `ClusterNS` has begun and ended.
    #[track_caller]
    pub fn until_reconciled(&self, owner: &str) {
        // The first marker may be mended by a reconcile that was already under way.
        for _ in 0..2 {
            self.mark_status(owner);
            self.until_observed(owner);
        }
    }

    /// The controller writes `observedGeneration` again as the last step of a reconcile that has nothing left to do.
    #[track_caller]
    fn mark_status(&self, owner: &str) {
        let patch = json!({"status": {"observedGeneration": null}});
        self.request("PATCH", &status_path(owner), &patch)
            .expect(owner);
    }
}

fn status_path(owner: &str) -> String {
    format!("{}/status", path(owner))
}

impl Site {
    /// Waits until a reconcile writes nothing but the marker, which never happens while the controller is in a loop.
    ///
    /// `subject` is the name of a group, or of a federation with all its groups. An empty name means the whole site.
    /// Returns the controller's requests so far that name the subject, without the answers to the markers.
    #[track_caller]
    pub fn until_settled(&self, subject: &str) -> Vec<String> {
        let owners = self.owners(subject);
        assert!(!owners.is_empty(), "there is no {subject}");
        let part = format!("/{subject}");
        let requests = || {
            let mut requests = self.requests();
            requests.retain(|request| request.contains(&part));
            requests
        };
        let statuses: BTreeSet<_> = owners.iter().map(|owner| status_path(owner)).collect();
        let is_answer = |request: &str| {
            let target = request.split([' ', '?']).nth(1);
            target.is_some_and(|target| statuses.contains(target))
        };

        let mut all = requests();
        let mut seen = all.len();
        eventually("a reconcile finds nothing to do", || {
            for owner in &owners {
                self.admin.mark_status(owner);
            }
            for owner in &owners {
                self.admin.until_observed(owner);
            }
            let round = requests().split_off(seen);
            seen += round.len();
            let others = round.iter().filter(|request| !is_answer(request));
            all.extend(others.cloned());
            // Events are sent some time after the work that they tell of.
            let writes: Vec<_> = round
                .into_iter()
                .filter(|request| is_write(request) && !request.contains("/events"))
                .collect();
            if writes.len() == owners.len() {
                Ok(())
            } else {
                Err(writes)
            }
        });
        all
    }

    /// The groups come first, since a `Cluster`'s status follows theirs.
    fn owners(&self, subject: &str) -> Vec<String> {
        let list = |address: String| self.admin.list(&address);
        let (groups, clusters) = if subject.is_empty() {
            (list("clusternss".into()), list("clusters".into()))
        } else if let cluster @ Value::Object(_) = self.admin.get(&format!("clusters/{subject}")) {
            (list(format!("clusternss/{subject}")), vec![cluster])
        } else {
            let named = format!("clusternss?fieldSelector=metadata.name={subject}");
            (list(named), Vec::new())
        };
        let groups = groups.iter().map(|group| {
            let federation = text(&group["metadata"]["namespace"]);
            format!("clusternss/{federation}/{}", name(group))
        });
        let clusters = clusters.iter().map(|it| format!("clusters/{}", name(it)));
        groups.chain(clusters).collect()
    }
}

/// For an entry of [`Site::requests`].
pub fn is_write(request: &str) -> bool {
    !request.starts_with("get ") && !request.starts_with("list ")
}

impl Tenancy {
    /// Waits until the meter has looked over the federation's records. The marker is a `GroupUsage` of this namespace, which is deleted.
    #[track_caller]
    pub fn until_records_checked(&self, namespace: &str) {
        let record = self.records(namespace).pop().expect("a record");
        let address = format!("groupusages/{}/{}", self.name, name(&record));
        self.admin.delete(&address);
        self.admin.until(&address, |new| {
            new.is_object() && new["metadata"]["uid"] != record["metadata"]["uid"]
        });
    }
}

/// A clock for what is promised in seconds: the renewals of the shards' Leases.
///
/// A holder renews no more often than every 2 s, and less often when the machine is busy.
pub struct Renewals<'a> {
    admin: &'a Actor,
    /// The times that were seen, by Lease.
    seen: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Renewals<'a> {
    pub fn from_now(admin: &'a Actor) -> Self {
        let mut renewals = Self {
            admin,
            seen: BTreeMap::new(),
        };
        renewals.count();
        renewals
    }

    /// The most renewals that any one Lease has been seen to get.
    pub fn count(&mut self) -> usize {
        for lease in self.admin.list("leases/kube-system") {
            let shard = name(&lease).strip_prefix("federation-controller-");
            if shard.is_some_and(|shard| shard.parse::<u32>().is_ok()) {
                let times = self.seen.entry(name(&lease).into()).or_default();
                times.insert(text(&lease["spec"]["renewTime"]).into());
            }
        }
        let counts = self.seen.values().map(|times| times.len() - 1);
        counts.max().unwrap_or_default()
    }

    #[track_caller]
    pub fn until(mut self, count: usize) {
        eventually("the Lease has been renewed", || self.count() >= count);
    }
}
