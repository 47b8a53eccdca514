//! A federation: its totals, and what needs attention.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{CPU, MEMORY, bar, bare, brief, listed, short};
use super::group::{badge, cause, group, warning};
use super::lending::lending;
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::{cell, harmless, wrap};
use crate::cli::rights::UNLABELLED;
use crate::cli::status::report::{FederationReport, GroupReport, State};
use crate::plan::finding::some_of;

/// More refusals with one reason than this are summed up.
const MOST_ALIKE: usize = 3;

pub fn federation(federation: &FederationReport, now: Timestamp) -> String {
    let mut refusals = BTreeMap::<&str, Vec<&GroupReport>>::new();
    for group in federation.groups.iter().filter(|group| group.refused) {
        refusals.entry(&group.state.reason).or_default().push(group);
    }
    let refused: usize = refusals.values().map(Vec::len).sum();
    let count = federation.groups.len() - refused;
    let mut limit = federation
        .max_groups
        .map(|max| format!(" (at most {max})"))
        .unwrap_or_default();
    limit.extend((refused > 0).then(|| format!(", {refused} refused")));
    let state = federation
        .state
        .as_ref()
        .map(|state| format!("  {}", badge(state, 0)))
        .unwrap_or_default();
    let mut text = format!("{}{state}", style(harmless(&federation.name)).bold());
    if !federation.is_excerpt {
        text += &format!(
            "  {count} group{}{limit}",
            if count == 1 { "" } else { "s" }
        );
    }
    text.push('\n');
    text.extend(federation.state.iter().map(|state| cause(state, "  ")));
    let mut all: BTreeSet<_> = federation.warnings.iter().map(String::as_str).collect();
    all.extend(federation.state.iter().flat_map(State::warnings));
    text.extend(all.into_iter().map(|text| warning(text, "  ")));
    text += &totals(federation);
    text.extend(federation.is_known.then(|| free(federation)));
    text.extend(booked(federation));
    text += &unused(federation);
    text += &system_use(federation);
    text += &holders(federation);
    let term = lending(&federation.lending, "  ", now);
    if !term.is_empty() {
        text += &format!("\n{term}");
    }

    refusals.retain(|_, groups| groups.len() > MOST_ALIKE);
    let is_summed_up =
        |group: &GroupReport| group.refused && refusals.contains_key(group.state.reason.as_str());
    let rows: Vec<_> = federation
        .groups
        .iter()
        .filter(|group| !is_summed_up(group))
        .collect();
    let width = rows
        .iter()
        .map(|group| group.name.len())
        .max()
        .unwrap_or_default()
        .clamp(5, 21);
    if !rows.is_empty() {
        text += &format!(
            "\n  {}\n",
            style(format!(
                "{:width$}  {:14}  {:16}  {:12}  TOKEN",
                "GROUP", "STATE", "CPU", "MEMORY"
            ))
            .dim()
        );
    }
    text.extend(
        rows.iter()
            .map(|report| group(report, federation, width, now)),
    );
    for (reason, groups) in refusals {
        let names: Vec<_> = groups.iter().map(|group| &group.name).collect();
        text += &format!(
            "\n{}",
            wrap(
                &format!(
                    "{} refused with {reason}: {}",
                    groups.len(),
                    some_of(&names)
                ),
                "  ",
                "    "
            )
        );
        text += &cause(&groups[0].state, "    ");
    }
    if !federation.parked.is_empty() {
        let parked = format!(
            "{}. To get one back, create its ClusterNS or Cluster again; to free it, delete the namespace.",
            federation.parked.join(", ")
        );
        text += &format!("\n{}", wrap(&parked, "  Parked: ", "    "));
    }
    let remaining = "Where tenants are shut out, these bindings are still open:";
    text += &warnings(remaining, &federation.remaining_bindings);
    text += &warnings(
        &format!("{UNLABELLED} Tenants still get in through these:"),
        &federation.stranded_bindings,
    );
    text + &warnings(
        "The federation can also use these cluster-wide rights:",
        &federation.foreign_rights,
    )
}

fn warnings(heading: &str, items: &[impl ToString]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let heading = format!("\n{}", style(wrap(heading, "  ", "  ")).yellow());
    items.iter().fold(heading, |text, item| {
        text + &wrap(&item.to_string(), "  - ", "    ")
    })
}

/// One bar a resource: used, then granted, then what is left of the budget.
fn totals(federation: &FederationReport) -> String {
    let budget = Resources::from(&federation.budget);
    let granted = Resources::from(&federation.granted);
    let used = federation.used.as_ref().map(Resources::from);
    let spare = Resources::from(federation.spare_used.clone());
    let devices: BTreeSet<_> = federation
        .devices()
        .into_iter()
        .chain(spare.keys().map(String::as_str))
        .collect();
    let unbudgeted = [CPU, MEMORY].into_iter().chain(
        devices
            .into_iter()
            .filter(|name| ResourceName::of(name).is_device()),
    );
    let unbudgeted = unbudgeted.filter(|name| {
        (granted.contains_key(*name) || spare.contains_key(*name)) && !budget.contains_key(*name)
    });
    let names: Vec<_> = budget
        .keys()
        .map(String::as_str)
        .chain(unbudgeted)
        .collect();
    let width = if spare.is_empty() { 24 } else { 15 };
    let beside = |text: &str| {
        if spare.is_empty() {
            String::new()
        } else {
            format!("  {text:>7}")
        }
    };
    if names.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "\n  {}\n",
        style(format!(
            "{:23}  {:width$}  {:>7}  {:>9}  {:>7}{}",
            "RESOURCE",
            "",
            "█ USED",
            "▒ GRANTED",
            "BUDGET",
            beside("SPARE")
        ))
        .dim()
    );
    for name in names {
        let used = used.as_ref().map(|used| used.amount(name));
        let granted = granted.amount(name);
        let budget = budget.get(name).copied();
        let bar = bar(
            width,
            used.unwrap_or_default(),
            granted,
            budget.unwrap_or_default(),
        );
        let bar = if budget.is_some_and(|budget| granted > budget) {
            style(bar).red()
        } else {
            style(bar).cyan()
        };
        let [used, granted, budget, spare] =
            [used, Some(granted), budget, spare.get(name).copied()]
                .map(|amount| amount.map_or_else(|| "-".into(), |amount| short(name, amount)));
        text += &format!(
            "  {}  {bar}  {used:>7}  {granted:>9}  {budget:>7}{}\n",
            cell(&brief(name), 23),
            beside(&spare)
        );
    }
    text
}

fn free(federation: &FederationReport) -> String {
    let free = Resources::from(&federation.free);
    if free.is_empty() {
        return wrap(
            "There is no budget, so nothing caps the total of CPU, memory and storage.",
            "  ",
            "    ",
        );
    }
    wrap(&format!("Free: {}", listed(&free)), "  ", "    ")
}

/// Why less is free than the grants leave.
fn booked(federation: &FederationReport) -> Option<String> {
    let text = format!(
        "Booked for later: {}. That is free until {}, and calendar shows when else.",
        listed(&Resources::from(&federation.booked)),
        federation.time_zone.as_until(federation.booked_from?)
    );
    (!federation.booked.0.is_empty()).then(|| wrap(&text, "  ", "    "))
}

/// What spare pods could have besides what is free.
fn unused(federation: &FederationReport) -> String {
    let mut unused = Resources::from(federation.unused.clone()).only(|name| name.is_metered());
    unused.retain(|_, amount| *amount > Amount::ZERO);
    if unused.is_empty() {
        String::new()
    } else {
        wrap(
            &format!("Granted and unused: {}", listed(&unused)),
            "  ",
            "    ",
        )
    }
}

/// For each device, whose pods have it, the largest holder first.
fn holders(federation: &FederationReport) -> String {
    if federation.used.is_none() {
        return String::new();
    }
    let line = |device: &str| {
        let groups = federation
            .groups
            .iter()
            .map(|group| (group.name.as_str(), &group.used));
        let mut holders: Vec<_> = groups
            .chain([("the system namespace", &federation.system_used)])
            .filter_map(|(name, used)| Some((Resources::from(used.as_ref()?).amount(device), name)))
            .filter(|(amount, _)| *amount > Amount::ZERO)
            .collect();
        holders.sort_by_key(|&(amount, _)| Reverse(amount));
        let holders: Vec<_> = holders
            .iter()
            .map(|(amount, name)| format!("{name} ({amount})"))
            .collect();
        (!holders.is_empty()).then(|| {
            wrap(
                &format!("{} is in use by {}", bare(device), some_of(&holders)),
                "  ",
                "    ",
            )
        })
    };
    federation.devices().into_iter().filter_map(line).collect()
}

fn system_use(federation: &FederationReport) -> String {
    let mut used = Resources::from(federation.system_used.clone());
    let is_shown =
        |name: &str| [CPU, MEMORY].contains(&name) || federation.budget.0.contains_key(name);
    used.retain(|name, amount| is_shown(name) && *amount > Amount::ZERO);
    if used.is_empty() {
        return String::new();
    }
    wrap(
        &format!(
            "The system namespace also uses, outside the budget: {}",
            listed(&used)
        ),
        "  ",
        "    ",
    )
}
