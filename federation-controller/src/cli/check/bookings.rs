//! The bookings that a `Cluster`'s budget or terms leave no room for.

use std::collections::BTreeMap;

use super::findings::{Findings, Subject};
use crate::budget::{GrantUse, Limits, cuts};
use crate::cli::inventory::Inventory;
use crate::plan::calendar::{as_from, as_until};
use crate::plan::observed::{Federation, Namespace};
use crate::plan::owner::Owner;
use crate::plan::rules::term;

pub fn check(inventory: &Inventory, cluster: &Federation, findings: &mut Findings) {
    let federation = &cluster.meta.name;
    let book = inventory.book(federation, Limits::of_cluster(cluster));
    let grant_use = |namespace: &Namespace| {
        let name = &namespace.meta.name;
        Some((
            name.clone(),
            GrantUse::of(namespace, inventory.quotas.get(name), None)
                .filter(|_| name != federation)?,
        ))
    };
    let uses: BTreeMap<_, _> = inventory
        .namespaces_of(federation)
        .filter_map(grant_use)
        .collect();
    let displaced = book.displaced(
        &book
            .limits()
            .notice
            .map(|_| cuts(&book.limits().budget, &uses))
            .unwrap_or_default(),
    );

    for (group, holding) in book.holdings() {
        let Some((booked, from)) = holding
            .booking()
            .and_then(|booking| Some((booking.window, booking.window.from?)))
        else {
            continue;
        };
        let owner = Owner::group(federation, group);
        let allowed = term::window(&term::terms(
            &owner,
            Some(cluster),
            inventory.groups.get(&owner),
        ));
        let cause = if displaced.contains(group) {
            "does not fit in this budget, and goes back to waiting. Raise the budget, or keep reclaimAfter."
        } else if !allowed.covers(booked) {
            "is not all inside these terms, and loses the rest. Widen the term."
        } else {
            continue;
        };
        let until = booked
            .until
            .map(|until| format!(" until {}", as_until(until)))
            .unwrap_or_default();
        let subject = Subject {
            kind: "ClusterNS".into(),
            namespace: federation.clone(),
            name: group.clone(),
        };
        findings.add(
            "booking",
            &subject,
            format!("Its booking from {}{until} {cause}", as_from(from)),
        );
    }
}
