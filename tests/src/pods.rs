//! Pods that run with no kubelet: the admin binds them, and writes what a kubelet would.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::actor::Actor;
use crate::address::path;
use crate::manifests::with;
use crate::site::Tenancy;
use crate::{eventually, text};

/// The Node that such pods are bound to. Kubernetes deletes the pods of a node that does not exist.
pub const NODE: &str = "pretend";

/// This second, as a count since 1970.
pub fn now() -> i64 {
    Timestamp::now().as_second()
}

pub fn time(second: i64) -> String {
    Timestamp::from_second(second).expect("a time").to_string()
}

pub fn second(time: &Value) -> i64 {
    text(time).parse::<Timestamp>().expect("a time").as_second()
}

/// Waits until this second is over.
#[track_caller]
pub fn until_past(second: i64) {
    eventually("time has passed", || now() > second);
}

/// For a test that needs the controller to know of a date before that comes. No fixed lead is enough on a busy machine.
///
/// `arrange` gets a lead in seconds. It sets a date so far ahead, waits for the controller's answer, and returns the date.
/// If the date has come by then, the case has not been set up, and `arrange` gets twice the lead.
#[track_caller]
pub fn date_ahead(mut arrange: impl FnMut(i64) -> i64) -> i64 {
    [3, 6, 12, 24, 48]
        .into_iter()
        .find_map(|lead| Some(arrange(lead)).filter(|&date| now() < date))
        .expect("an answer before the date")
}

impl Actor {
    /// Creates a pod at an address such as `pods/atlas/job`, and starts it. Returns the second of its start.
    ///
    /// Nothing stops it, so after a deletion with a grace period it stays until [`Self::remove_pod`].
    #[track_caller]
    pub fn run_pod(&self, address: &str, pod: Value) -> i64 {
        // A quota refuses pods until Kubernetes has counted each of its resources.
        eventually("the pod is admitted", || {
            self.try_create(address, pod.clone())
        });
        self.start_pod(address)
    }

    /// Starts a pod that exists.
    #[track_caller]
    pub fn start_pod(&self, address: &str) -> i64 {
        let _ = self.try_create(&format!("nodes/{NODE}"), json!({}));
        let binding = json!({"metadata": {"name": address.rsplit('/').next()}, "target": {"kind": "Node", "name": NODE}});
        self.request("POST", &format!("{}/binding", path(address)), &binding)
            .expect(address);
        self.report_start(address)
    }

    /// Starts a pod once the scheduler has bound it.
    #[track_caller]
    pub fn start_when_bound(&self, address: &str) -> i64 {
        self.until(address, |pod| pod["spec"]["nodeName"].is_string());
        self.report_start(address)
    }

    fn report_start(&self, address: &str) -> i64 {
        let start = now();
        self.set_pod_status(
            address,
            json!({"phase": "Running", "startTime": time(start)}),
        );
        start
    }

    /// Has the pod succeed, and returns the second of its end.
    #[track_caller]
    pub fn finish_pod(&self, address: &str) -> i64 {
        let end = now();
        let state = json!({"terminated": {"exitCode": 0, "finishedAt": time(end)}});
        let container = json!({"name": "main", "image": "pause", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        self.set_pod_status(
            address,
            json!({"phase": "Succeeded", "containerStatuses": [container]}),
        );
        end
    }

    /// Takes the pod away at once, as a kubelet does when it has stopped it.
    pub fn remove_pod(&self, address: &str) {
        let _ = self.try_delete(&format!("{address}?gracePeriodSeconds=0"));
    }

    /// Creates a claim at an address such as `atlas/data`, and a volume for it. Returns when Kubernetes has bound them.
    #[track_caller]
    pub fn bind_volume(&self, place: &str, class: &str, size: &str) {
        let name = place.replace('/', "-");
        let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"]});
        let volume =
            json!({"capacity": {"storage": size}, "hostPath": {"path": format!("/tmp/{name}")}});
        let claim = json!({"volumeName": name, "resources": {"requests": {"storage": size}}});
        self.create(
            &format!("persistentvolumes/{name}"),
            json!({"spec": with(volume, spec.clone())}),
        );
        let address = format!("persistentvolumeclaims/{place}");
        let claim = json!({"spec": with(claim, spec)});
        eventually("the claim is admitted", || {
            self.try_create(&address, claim.clone())
        });
        self.until(&address, |claim| claim["status"]["phase"] == "Bound");
    }

    #[track_caller]
    pub fn until_heartbeat(&self) {
        self.until("leases/kube-system/federation-controller-meter", |lease| {
            lease["metadata"]["annotations"]["slateci.io/shard-0"].is_string()
        });
    }

    #[track_caller]
    pub fn set_pod_status(&self, address: &str, status: Value) {
        self.request(
            "PATCH",
            &format!("{}/status", path(address)),
            &json!({"status": status}),
        )
        .expect(address);
    }
}

impl Tenancy {
    /// A namespace's `GroupUsage` records.
    pub fn records(&self, namespace: &str) -> Vec<Value> {
        let mut records = self.admin.list(&format!("groupusages/{}", self.name));
        records.retain(|record| record["status"]["group"] == namespace);
        records
    }

    /// The hours of one resource or kind in them.
    pub fn hours(&self, namespace: &str, resource: &str) -> f64 {
        let field = if resource.contains('@') {
            "hoursByKind"
        } else {
            "hours"
        };
        let of_month = |record: &Value| -> f64 {
            let days = record["status"][field].as_object().into_iter().flatten();
            days.filter_map(|(_, hours)| hours[resource].as_f64()).sum()
        };
        self.records(namespace).iter().map(of_month).sum()
    }
}
