//! Terms that cannot be read, or that are over as soon as they are applied.

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::api::Term;
use crate::lending::term::{ParsedTerm, unpriced};
use crate::plan::finding::quoted;
use crate::plan::observed::Federation;
use crate::plan::rules::policy::Policy;

pub fn check(survey: &Survey, cluster: &Federation, findings: &mut Findings) {
    let subject = Subject::cluster(&cluster.meta.name);
    let zone = survey.inventory.zone(cluster);
    let policy = Policy::new(&cluster.meta.name, &cluster.spec, None);
    let stored = survey
        .stored
        .get(&cluster.meta.name)
        .map(terms)
        .unwrap_or_default();
    for (field, term) in terms(cluster) {
        let limits = ParsedTerm::of(term, &zone);
        let unpriced = unpriced(term, policy, survey.now);
        for mistake in limits.mistakes.iter().chain(&unpriced) {
            findings.add("invalid", &subject, format!("In {field}, {mistake}."));
        }
        // A loan that has run its course is no mistake.
        let is_new = !stored
            .iter()
            .any(|(other, had)| *other == field && had.until == term.until);
        if let Some(end) = limits
            .dates
            .until
            .filter(|&end| is_new && end <= survey.now)
        {
            let message = format!(
                "Its {field} ended with {}, so no pod under it could start. Correct the date, unless you mean to end the loan.",
                zone.as_until(end)
            );
            findings.add("termEnded", &subject, message);
        }
    }
}

/// Each with the field in which it is written.
fn terms(cluster: &Federation) -> Vec<(String, &Term)> {
    let spec = &cluster.spec;
    let named = spec
        .groups
        .iter()
        .flatten()
        .map(|(name, policy)| (format!("groups[{}].term", quoted(name)), &policy.term));
    let defaults = spec
        .group_defaults
        .iter()
        .map(|policy| ("groupDefaults.term".to_owned(), &policy.term));
    let all = [("term".to_owned(), &spec.term)]
        .into_iter()
        .chain(defaults)
        .chain(named);
    all.filter_map(|(field, term)| Some((field, term.as_ref()?)))
        .collect()
}
