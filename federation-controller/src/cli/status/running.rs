//! Adds what only the pods show: how fast hours are being used, and what a notice would evict.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use super::evictions;
use super::lending::LendingReport;
use super::term::TermsReport;
use crate::api::{ResourceName, Resources};
use crate::cli::site::{Forbidden, Site, unless};
use crate::cli::workloads;
use crate::plan::observed::{Level, Namespace, Workload};

/// The pods of the namespaces that have metered hours or a notice.
pub struct Running {
    workloads: BTreeMap<String, Workload>,
    sees_webhooks: bool,
}

impl Running {
    pub async fn read(site: &Site, namespaces: &[&Namespace]) -> Result<Self> {
        let empty: BTreeMap<_, _> = namespaces
            .iter()
            .filter_map(|namespace| Some((namespace.meta.name.clone(), empty_workload(namespace)?)))
            .collect();
        let mut selectors = None;
        if namespaces.iter().any(|it| !it.notices().is_empty()) {
            let found = workloads::webhook_selectors(site, |name| empty.contains_key(name)).await;
            selectors = unless::<Forbidden, _>(found)?;
        }
        Ok(Self {
            sees_webhooks: selectors.is_some(),
            workloads: workloads::fill(site, empty, &selectors.unwrap_or_default()).await?,
        })
    }

    /// Completes a namespace's report, but for the hours of the whole federation.
    pub fn complete(&self, report: &mut LendingReport, namespace: &Namespace, now: Timestamp) {
        let Some(workload) = self.workloads.get(&namespace.meta.name) else {
            return;
        };
        if !report.notices.is_empty() {
            report.evictions = Some(evictions::foresee(namespace, workload, now));
            report.evictions_may_differ = !self.sees_webhooks;
        }
        let terms = report.term.iter_mut().flat_map(|term| &mut term.limits);
        for term in terms.filter(|term| term.of != Level::Cluster) {
            term.go_by_present_rate(&metered(workload), now);
        }
    }

    /// Those hours, which all of these namespaces use. If one could not be read, the rate is not known.
    pub fn complete_federation(
        &self,
        report: &mut LendingReport,
        namespaces: &[&Namespace],
        now: Timestamp,
    ) {
        let each = namespaces
            .iter()
            .map(|namespace| self.workloads.get(&namespace.meta.name).map(metered));
        let Some(each) = each.collect::<Option<Vec<_>>>() else {
            return;
        };
        let terms = report.term.iter_mut().flat_map(|term| &mut term.limits);
        for term in terms.filter(|term| term.of == Level::Cluster) {
            term.go_by_present_rate(&each.iter().sum(), now);
        }
    }
}

/// `None` if nothing in the namespace's report depends on its pods.
fn empty_workload(namespace: &Namespace) -> Option<Workload> {
    let term = namespace
        .term()
        .map(|term| TermsReport::of(term, namespace.zone()));
    let mut resources: Vec<_> = term
        .iter()
        .flat_map(TermsReport::metered)
        .map(|name| ResourceName::of(name).in_quota())
        .chain(namespace.notices().into_keys())
        .collect();
    if resources.is_empty() {
        return None;
    }
    // With this, what spare pods hold is counted apart.
    resources.push(ResourceName::of("pods").as_spare());
    Some(Workload::new(&resources, namespace.aliases()))
}

/// What counts against a term at this moment.
fn metered(workload: &Workload) -> Resources {
    let mut started = workload.started();
    started.pods.retain(|pod| !pod.is_spare);
    started.needed()
}
