//! A federation and its groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use console::style;

use super::figures::{bar, bare, short, time_left};
use super::loan::loan;
use crate::api::ResourceName;
use crate::api::{Amount, Resources};
use crate::cli::output::{cell, plain, wrap};
use crate::cli::rights::UNLABELLED;
use crate::cli::status::report::{FederationReport, GroupReport, State};
use crate::plan::finding::some_of;

const CPU: &str = "requests.cpu";
const MEMORY: &str = "requests.memory";
/// More refusals with one reason than this are summed up.
const MOST_ALIKE: usize = 3;

pub fn federation(federation: &FederationReport) -> String {
    let mut refusals = BTreeMap::<&str, Vec<&GroupReport>>::new();
    for group in federation.groups.iter().filter(|group| group.refused) {
        refusals.entry(&group.state.reason).or_default().push(group);
    }
    let refused: usize = refusals.values().map(Vec::len).sum();
    let count = federation.groups.len() - refused;
    let mut limit = federation.max_groups.map(|max| format!(" (at most {max})")).unwrap_or_default();
    limit.extend((refused > 0).then(|| format!(", {refused} refused")));
    let state = federation.state.as_ref().map(|state| format!("  {}", badge(state, 0))).unwrap_or_default();
    let mut text = format!(
        "{}{state}  {count} group{}{limit}\n",
        style(plain(&federation.name)).bold(),
        if count == 1 { "" } else { "s" }
    );
    text.extend(federation.state.iter().map(|state| cause(state, "  ")));
    text.extend(
        federation.warnings.iter().map(|warning| style(wrap(warning, "  Warning: ", "    ")).yellow().to_string()),
    );
    text += &totals(federation);
    text.extend(federation.is_known.then(|| free(federation)));
    text += &system_use(federation);
    text += &holders(federation);
    let term = loan(&federation.loan, "  ");
    if !term.is_empty() {
        text += &format!("\n{term}");
    }

    refusals.retain(|_, groups| groups.len() > MOST_ALIKE);
    let is_summed_up = |group: &GroupReport| group.refused && refusals.contains_key(group.state.reason.as_str());
    let rows: Vec<_> = federation.groups.iter().filter(|group| !is_summed_up(group)).collect();
    let width = rows.iter().map(|group| group.name.len()).max().unwrap_or_default().clamp(5, 21);
    if !rows.is_empty() {
        text += &format!(
            "\n  {}\n",
            style(format!("{:width$}  {:14}  {:16}  {:12}  TOKEN", "GROUP", "STATE", "CPU", "MEMORY")).dim()
        );
    }
    text.extend(rows.iter().map(|report| group(report, federation, width)));
    for (reason, groups) in refusals {
        let names: Vec<_> = groups.iter().map(|group| &group.name).collect();
        text += &format!(
            "\n{}",
            wrap(&format!("{} refused with {reason}: {}", groups.len(), some_of(&names)), "  ", "    ")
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
    text += &warnings(&format!("{UNLABELLED} Tenants still get in through these:"), &federation.stranded_bindings);
    text + &warnings("The federation can also use these cluster-wide rights:", &federation.foreign_rights)
}

fn warnings(heading: &str, items: &[impl ToString]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let heading = format!("\n{}", style(wrap(heading, "  ", "  ")).yellow());
    items.iter().fold(heading, |text, item| text + &wrap(&item.to_string(), "  - ", "    "))
}

/// One bar a resource: used, then granted, then what is left of the budget.
fn totals(federation: &FederationReport) -> String {
    let (budget, granted) = (Resources::from(&federation.budget), Resources::from(&federation.granted));
    let used = federation.used.as_ref().map(Resources::from);
    let unbudgeted = [CPU, MEMORY].into_iter().chain(federation.devices());
    let unbudgeted = unbudgeted.filter(|name| granted.contains_key(*name) && !budget.contains_key(*name));
    let names: Vec<_> = budget.keys().map(String::as_str).chain(unbudgeted).collect();
    if names.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "\n  {}\n",
        style(format!("{:23}  {:24}  {:>7}  {:>9}  {:>7}", "RESOURCE", "", "█ USED", "▒ GRANTED", "BUDGET")).dim()
    );
    for name in names {
        let used = used.as_ref().map(|used| used.amount(name));
        let granted = granted.amount(name);
        let budget = budget.get(name).copied();
        let bar = bar(24, used.unwrap_or_default(), granted, budget.unwrap_or_default());
        let bar = if budget.is_some_and(|budget| granted > budget) { style(bar).red() } else { style(bar).cyan() };
        let [used, granted, budget] =
            [used, Some(granted), budget].map(|amount| amount.map_or_else(|| "-".into(), |amount| short(name, amount)));
        text += &format!("  {}  {bar}  {used:>7}  {granted:>9}  {budget:>7}\n", cell(bare(name), 23));
    }
    text
}

fn free(federation: &FederationReport) -> String {
    let free = Resources::from(&federation.free);
    if free.is_empty() {
        return wrap("There is no budget, so nothing caps the total of CPU, memory and storage.", "  ", "    ");
    }
    let figures: Vec<_> =
        free.iter().map(|(name, &amount)| format!("{} {}", bare(name), short(name, amount))).collect();
    wrap(&format!("Free: {}", figures.join(", ")), "  ", "    ")
}

/// For each device, whose pods have it, the largest holder first.
fn holders(federation: &FederationReport) -> String {
    if federation.used.is_none() {
        return String::new();
    }
    let line = |device: &str| {
        let groups = federation.groups.iter().map(|group| (group.name.as_str(), &group.used));
        let mut holders: Vec<_> = groups
            .chain([("the system namespace", &federation.system_used)])
            .filter_map(|(name, used)| Some((Resources::from(used.as_ref()?).amount(device), name)))
            .filter(|(amount, _)| *amount > Amount::ZERO)
            .collect();
        holders.sort_by_key(|&(amount, _)| Reverse(amount));
        let holders: Vec<_> = holders.iter().map(|(amount, name)| format!("{name} ({amount})")).collect();
        (!holders.is_empty())
            .then(|| wrap(&format!("{} is in use by {}", bare(device), some_of(&holders)), "  ", "    "))
    };
    federation.devices().into_iter().filter_map(line).collect()
}

fn system_use(federation: &FederationReport) -> String {
    let used = federation.system_used.as_ref().map(Resources::from).unwrap_or_default();
    let is_shown = |name: &str| [CPU, MEMORY].contains(&name) || federation.budget.0.contains_key(name);
    let figures = used.iter().filter(|&(name, &amount)| is_shown(name) && amount > Amount::ZERO);
    let figures: Vec<_> = figures.map(|(name, &amount)| format!("{} {}", bare(name), short(name, amount))).collect();
    if figures.is_empty() {
        return String::new();
    }
    wrap(&format!("The system namespace also uses, outside the budget: {}", figures.join(", ")), "  ", "    ")
}

fn group(group: &GroupReport, federation: &FederationReport, width: usize) -> String {
    let (granted, used) = (Resources::from(&group.granted), group.used.as_ref().map(Resources::from));
    let share = |name: &str| match (&used, granted.get(name)) {
        (_, None) => "-".into(),
        (None, Some(&granted)) => short(name, granted),
        (Some(used), Some(&granted)) => format!("{}/{}", short(name, used.amount(name)), short(name, granted)),
    };
    let meter = used
        .as_ref()
        .zip(granted.get(CPU))
        .map(|(used, &granted)| bar(6, used.amount(CPU), granted, granted) + " ")
        .unwrap_or_default();
    let token = group.credential_expiry.as_ref().map_or_else(|| "-".into(), |expiry| time_left(expiry.0));
    let row = format!(
        "  {}  {}  {:16}  {:12}  {token}\n",
        cell(&group.name, width),
        badge(&group.state, 14),
        meter + &share(CPU),
        share(MEMORY)
    );
    let has = |name: &&String| {
        granted.amount(name) > Amount::ZERO || used.as_ref().is_some_and(|used| used.amount(name) > Amount::ZERO)
    };
    let unbudgeted =
        granted.keys().filter(|name| ResourceName::of(name).is_device() && !federation.budget.0.contains_key(*name));
    let budgeted = federation.budget.0.keys().filter(|name| ![CPU, MEMORY].contains(&name.as_str()));
    let others = budgeted.chain(unbudgeted).filter(has);
    let others: Vec<_> = others.map(|name| format!("{} {}", bare(name), share(name))).collect();
    let indent = " ".repeat(width + 20);
    let row = if others.is_empty() { row } else { row + &wrap(&others.join(", "), &indent, &indent) };
    let held = group.held.0.iter().map(|(name, amount)| {
        let note = format!(
            "Held at {} of {name}, its use when the budget first covered that. A grant replaces the hold.",
            amount.0
        );
        wrap(&note, "    ", "    ")
    });
    row + &cause(&group.state, "    ") + &held.collect::<String>() + &loan(&group.loan, "    ")
}

fn badge(state: &State, width: usize) -> String {
    let text = format!("{:width$}", if state.ready { "Ready".into() } else { plain(&state.reason) });
    if state.ready { style(text).green() } else { style(text).yellow() }.to_string()
}

fn cause(state: &State, indent: &str) -> String {
    if state.ready { String::new() } else { wrap(&state.message, indent, indent) }
}
