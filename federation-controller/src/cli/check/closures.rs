//! The groups and bookings that a new closure would pause.

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::api::{Amount, ResourceName, Window};
use crate::lending::{ALL, Dates, ParsedWindow, Record, Schedule, term};
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::Federation;
use crate::plan::owner::Owner;

pub fn check(survey: &Survey, cluster: &Federation, findings: &mut Findings) {
    let inventory = &survey.inventory;
    let federation = &cluster.meta.name;
    let zone = inventory.zone(cluster);
    for namespace in inventory.group_namespaces_of(federation) {
        let owner = Owner::group(federation, &namespace.meta.name);
        let stored = closures(&owner, survey.stored.get(federation));
        let new = closures(&owner, Some(cluster))
            .into_iter()
            .filter(|it| !stored.contains(it));
        for closure in new.filter_map(|window| ParsedWindow::of(&window, &zone).ok()) {
            let record = inventory.record(namespace);
            let Some(paused) = first_pause(&closure, &record, Dates::since(survey.now)) else {
                continue;
            };
            let loan = match record.dates.from {
                Some(_) => format!("its booking{}", record.dates.spelt(&zone)),
                None => "its loan".into(),
            };
            let named = closure.resources.iter().filter(|_| !closure.is_about(ALL));
            let named = Vec::from_iter(named.map(|name| ResourceName::of(name).bare()));
            let part = if named.is_empty() {
                String::new()
            } else {
                format!("{} of ", some_of(&named))
            };
            let reason = closure
                .reason
                .as_deref()
                .map(|it| format!(" {}", quoted(it)));
            let message = format!(
                "The new closure{} pauses {part}{loan}, first{}. The group keeps its place in the budget.",
                reason.unwrap_or_default(),
                paused.spelt(&zone)
            );
            findings.add(
                "closure",
                &Subject::group(federation, owner.name()),
                message,
            );
        }
    }
}

fn closures(owner: &Owner, cluster: Option<&Federation>) -> Vec<Window> {
    let terms = term::terms(owner, cluster, None).into_iter();
    terms
        .filter_map(|(_, term)| term.closed)
        .flatten()
        .collect()
}

/// The first stretch within the dates in which the closure takes something that the group would have.
fn first_pause(closure: &ParsedWindow, record: &Record, dates: Dates) -> Option<Dates> {
    let unlimited = Schedule::during(record.dates, Amount::whole(1), Amount::ZERO);
    let has = |name: &String| match record.granted.contains_key(name) {
        true => record.granted(name),
        false => record.open.shape(name, unlimited.clone(), Amount::ZERO),
    };
    let any = closure
        .resources
        .iter()
        .map(has)
        .reduce(|all, more| all.max(&more))?;
    let paused = any.min(&closure.times);
    paused.occurrences(dates.start()).next()
}
