//! Kueue knows nothing of grants. Unless it waits for pods, a Job that has lost its pods keeps its room in the queue for good.

use anyhow::Result;
use serde::Deserialize;

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::cli::site::{OptionalKind, Site};
use crate::object::Object;

const WORKLOADS: OptionalKind = ("kueue.x-k8s.io", "Workload");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl Status {
    fn of(&self, condition: &str) -> Option<&str> {
        let found = self.conditions.iter().find(|own| own.r#type == condition);
        found.map(|found| found.status.as_str())
    }

    /// Kueue writes the condition `PodsReady` only under `waitForPodsReady`. So its configuration need not be found and read.
    fn is_admitted_for_good(&self) -> bool {
        self.of("Admitted") == Some("True")
            && self.of("Finished") != Some("True")
            && self.of("PodsReady").is_none()
    }
}

pub async fn check(site: &Site, survey: &Survey, findings: &mut Findings) -> Result<()> {
    site.for_each_if_served(WORKLOADS, |_, workload: Object| {
        if survey.checked_owner_of(workload.namespace()).is_some()
            && workload.status::<Status>().is_admitted_for_good()
        {
            let subject = Subject {
                kind: "Workload".into(),
                namespace: workload.namespace().into(),
                name: workload.name().into(),
            };
            let message = "If its term ends or its grant is cut, it keeps its room in Kueue's ClusterQueue with no pods, \
                           and others' Jobs wait for that room. Set waitForPodsReady in Kueue's configuration.";
            findings.add("kueue", &subject, message);
        }
    })
    .await
}
