//! Puts a control plane back as it was when the chart had just been installed. That takes a tenth of the work of starting one.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use crate::etcd::{self, Stored};
use crate::plane::Plane;
use crate::{eventually, text};

/// Kubernetes keeps these up to date by itself.
const ITS_OWN: [&str; 5] = [
    "apiregistration.k8s.io/",
    "flowschemas/",
    "leases/kube-system/apiserver-",
    "masterleases/",
    "peerserverleases/",
];
/// Once the last policy whose parameters are namespaces has gone, the API server sees no namespace change for such a policy again.
const WITH_PARAMETERS: &str = "validatingadmissionpolicies/federation-controller-trust";

/// A control plane's state before any test has used it.
pub struct Original {
    stored: BTreeMap<String, Stored>,
    processes: [Option<u32>; 2],
}

impl Original {
    pub fn of(plane: &Plane) -> Result<Self> {
        for made in [
            "serviceaccounts/{}/default",
            "configmaps/{}/kube-root-ca.crt",
        ] {
            let address = made.replace("{}", "federation-controller-probe");
            eventually(&address, || plane.admin.exists(&address));
        }
        Ok(Self {
            stored: etcd::contents(plane.etcd_url(), true)?,
            processes: plane.processes(),
        })
    }

    /// Writes the stored objects back, which the API server and the controller manager learn of through their watches.
    /// Says whether the plane can be used again.
    pub fn restore(&mut self, plane: &Plane) -> Result<bool> {
        if plane.processes() != self.processes {
            return Ok(false);
        }
        let now = etcd::contents(plane.etcd_url(), false)?;
        let changes = self.changes(&now);
        let touches = |part| changes.iter().any(|(key, _)| key.contains(part));
        let created = |stored: &BTreeMap<String, Stored>| {
            stored.get(WITH_PARAMETERS).map(|it| it.created.clone())
        };
        // Kubernetes empties a namespace by its name, so it could go on in the next test's.
        let namespaces = plane.admin.list("namespaces");
        let is_deleting = namespaces
            .iter()
            .any(|it| text(&it["status"]["phase"]) != "Active");
        if touches("customresourcedefinitions/")
            || created(&now) != created(&self.stored)
            || is_deleting
        {
            return Ok(false);
        }
        etcd::write(plane.etcd_url(), &changes)?;
        if touches("admissionpolic") {
            until_policies_are_loaded(plane);
        }
        self.note_revisions(plane)?;
        plane.audit_log.lock().forget()?;
        Ok(true)
    }

    /// What to write to undo all that differs in `now`.
    fn changes<'a>(&'a self, now: &'a BTreeMap<String, Stored>) -> Vec<(&'a str, Option<&'a str>)> {
        let added = now.keys().filter(|key| !self.stored.contains_key(*key));
        let altered = self
            .stored
            .iter()
            .filter(|(key, then)| now.get(*key).is_none_or(|now| now.changed != then.changed));
        added
            .map(|key| (key.as_str(), None))
            .chain(altered.map(|(key, then)| (key.as_str(), Some(then.value.as_str()))))
            .filter(|(key, _)| !ITS_OWN.iter().any(|own| key.starts_with(own)))
            .collect()
    }

    /// What was written back has new revisions, and is not to count as changed next time.
    fn note_revisions(&mut self, plane: &Plane) -> Result<()> {
        for (key, now) in etcd::contents(plane.etcd_url(), false)? {
            if let Some(then) = self.stored.get_mut(&key) {
                then.changed = now.changed;
            }
        }
        Ok(())
    }
}

/// The API server loads all its admission policies together, once a second. So when a later one refuses, the earlier are as stored.
fn until_policies_are_loaded(plane: &Plane) {
    let name = format!("marker-{:08x}", rand::random::<u32>());
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]});
    let validations = json!([{"expression": "false", "message": name}]);
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    let objects = [
        (format!("validatingadmissionpolicies/{name}"), policy),
        (format!("validatingadmissionpolicybindings/{name}"), binding),
    ];
    for (address, spec) in &objects {
        plane.admin.create(address, json!({"spec": spec}));
    }
    let template =
        json!({"metadata": {"name": name}, "template": crate::manifests::pod(json!({}))});
    eventually("the policies are loaded", || {
        let path = "/api/v1/namespaces/default/podtemplates?dryRun=All";
        let answer = plane.admin.request("POST", path, &template);
        answer.is_err_and(|refusal| refusal.message.ends_with(&name))
    });
    for (address, _) in &objects {
        plane.admin.delete(address);
    }
}
