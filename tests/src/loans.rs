//! What tests of lending write, and what they look at.

use serde_json::{Value, json};

use crate::actor::{Actor, condition};
use crate::manifests::{brief, pod};
use crate::site::Tenancy;
use crate::{eventually, text};

/// As a pod or a budget names it.
pub const GPU: &str = "nvidia.com/gpu";
/// As a quota, a status and an annotation name it.
pub const GPUS: &str = "requests.nvidia.com/gpu";

/// A `Cluster` spec with a budget of GPUs, which the site can take back after this notice.
pub fn lending(gpus: u64, notice: &str) -> Value {
    json!({"budget": {GPU: gpus}, "reclaimAfter": notice})
}

pub fn gpus(count: u64) -> Value {
    json!({"quota": {GPU: count}})
}

pub fn booking(gpus: u64, from: &str, until: &str) -> Value {
    json!({"quota": {GPU: gpus}, "term": {"from": from, "until": until}})
}

/// A pod that is gone as soon as it is evicted.
pub fn gpu_pod(gpus: u64) -> Value {
    brief(pod(json!({GPU: gpus})))
}

/// The JSON in an object's annotation `slateci.io/KEY`, or null.
pub fn recorded(object: &Value, key: &str) -> Value {
    let annotation = &object["metadata"]["annotations"][format!("slateci.io/{key}")];
    serde_json::from_str(text(annotation)).unwrap_or_default()
}

impl Tenancy {
    /// Writes what `reclaim --after 0s` does. The command itself would wait for a kubelet to stop the pods.
    pub fn end_notices_now(&self, resource: &str) {
        let soon = crate::pods::time(crate::pods::now() + 1);
        let recall = json!({resource: {"asOf": soon, "deadline": soon}});
        let metadata = json!({"annotations": {"slateci.io/recall": recall.to_string()}});
        let patch = json!({"metadata": metadata, "spec": {"reclaimAfter": "0s"}});
        self.admin.patch(&self.cluster(), patch);
    }

    #[track_caller]
    pub fn status(&self, group: &str) -> Value {
        self.admin.get(&self.address(group))["status"].take()
    }

    /// Waits until the group's status passes a test, and returns the status.
    #[track_caller]
    pub fn until_status(&self, group: &str, test: impl Fn(&Value) -> bool) -> Value {
        let address = self.address(group);
        self.admin.until(&address, |group| test(&group["status"]))["status"].take()
    }

    /// Waits for a reason of the group's `InTerm`, and returns its message.
    #[track_caller]
    pub fn until_term(&self, group: &str, reason: &str) -> String {
        let has_it = |group: &Value| condition(group, "InTerm")["reason"] == reason;
        let group = self.admin.until(&self.address(group), has_it);
        text(&condition(&group, "InTerm")["message"]).into()
    }

    /// The JSON in one annotation of the group's namespace.
    #[track_caller]
    pub fn recorded(&self, group: &str, key: &str) -> Value {
        recorded(&self.admin.get(&format!("namespaces/{group}")), key)
    }

    /// Waits until the group has been told to come down to this grant, and returns the notice.
    #[track_caller]
    pub fn until_notice(&self, group: &str, resource: &str, grant: &str) -> Value {
        eventually(&format!("{group} has a notice for {grant}"), || {
            let notice = self.recorded(group, "notice")[resource].take();
            if notice["grant"] == grant {
                Ok(notice)
            } else {
                Err(notice)
            }
        })
    }

    /// Waits until admission holds the group to so many GPUs.
    #[track_caller]
    pub fn until_gpus(&self, group: &str, count: &str) {
        self.admin
            .until(&format!("resourcequotas/{group}/slate"), |quota| {
                quota["spec"]["hard"][GPUS] == count && quota["status"]["hard"][GPUS] == count
            });
    }
}

impl Actor {
    /// The names of a namespace's pods that are not being deleted.
    #[track_caller]
    pub fn staying_pods(&self, namespace: &str) -> Vec<String> {
        let pods = self.list(&format!("pods/{namespace}"));
        pods.iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .map(|pod| crate::actor::name(pod).into())
            .collect()
    }
}
