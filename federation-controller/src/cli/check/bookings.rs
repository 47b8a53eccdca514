//! The bookings that a `Cluster`'s budget or terms leave no room for.

use super::findings::{Findings, Subject};
use super::survey::Survey;
use crate::cli::preview::decided;
use crate::lending::{Budget, Dates, Pods};
use crate::plan::observed::{Federation, Notices};

pub fn check(survey: &Survey, cluster: &Federation, findings: &mut Findings) {
    let inventory = &survey.inventory;
    let federation = &cluster.meta.name;
    let now = survey.now;
    let namespaces = inventory.group_namespaces_of(federation);
    let news = namespaces.map(|namespace| inventory.asking(cluster, namespace, now));
    let book = decided(&Budget::of_cluster(cluster), news, &Pods::Unavailable, now);

    for (group, record) in book.records() {
        if !record.is_booked() || record.dates.from.is_none() || record.dates.end() <= now {
            continue;
        }
        let decision = book.decision(group, &Notices::new());
        let to_come = record.dates.within(Dates::since(now));
        let keeps_dates = decision.record().is_some_and(|decided| {
            decided.dates.covers(to_come) && decided.open.covers(&record.open, to_come)
        });
        let is_moved = inventory.namespaces[group].zone() != record.zone;
        let cause = if book.sends_back(group) && is_moved {
            "collides with an older one in this timeZone, and goes back to waiting. Have its federation move it first."
        } else if book.sends_back(group) {
            "does not fit in this budget, and goes back to waiting. Raise the budget, or keep reclaimAfter."
        } else if !keeps_dates {
            "is not all inside these terms, and loses the rest. Widen the term."
        } else {
            continue;
        };
        let subject = Subject::group(federation, group);
        findings.add(
            "booking",
            &subject,
            format!("Its booking{} {cause}", record.dates.spelt(&record.zone)),
        );
    }
}
