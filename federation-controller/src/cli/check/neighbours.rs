//! The names for which two federations can both ask.

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::Federation;
use crate::plan::rules::policy::Policy;

pub fn check(survey: &Survey, cluster: &Federation, findings: &mut Findings) {
    let name = &cluster.meta.name;
    // An empty prefix is never a default. The site wrote it to allow any name.
    for prefix in prefixes(cluster).iter().filter(|prefix| !prefix.is_empty()) {
        let all = survey.inventory.clusters.iter();
        let others: Vec<_> = all
            .filter(|(other, cluster)| *other != name && prefixes(cluster).contains(prefix))
            .map(|(other, _)| other)
            .collect();
        if !others.is_empty() {
            let message = format!(
                "Names that start with {} go to whichever asks first, this Cluster or {}. Give each of them that is not SLATE's a \
                 namespacePrefix of its own, such as its name and a dash.",
                quoted(prefix),
                some_of(&others)
            );
            findings.add("sharedPrefix", &Subject::cluster(name), message);
        }
    }
}

fn prefixes(cluster: &Federation) -> Vec<String> {
    Policy::new(&cluster.meta.name, &cluster.spec, None).prefixes()
}
