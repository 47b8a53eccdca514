//! The report for people, in 80 columns.

use std::collections::BTreeMap;

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::report::{FederationReport, GroupReport, Report, State};
use crate::api::{Amount, ResourceList, Resources};
use crate::cli::output::{plain, wrap};
use crate::cli::rights::UNLABELLED;
use crate::plan::finding::some_of;

const CPU: &str = "requests.cpu";
const MEMORY: &str = "requests.memory";
/// More refusals with one reason than this are summed up.
const MOST_ALIKE: usize = 3;

pub fn overview(report: &Report) -> String {
    let mut sections = vec![controller(report)];
    sections.extend(report.federations.iter().map(federation));
    if report.federations.is_empty() {
        sections.push(wrap(
            "There are no federations. To register this site with SLATE, run: slate cluster create",
            "",
            "",
        ));
    }
    sections.push(hidden(report));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

pub fn shards(report: &Report) -> String {
    if report.controller_running.is_none() {
        return hidden(report);
    }
    let mut text = format!("{}\n", style("SHARD  GROUPS  HOLDER").dim());
    for shard in &report.shards {
        let holder = shard.holder.as_deref().map_or_else(|| style("none".into()).red(), |holder| style(plain(holder)));
        text += &format!("{:<5}  {:<6}  {holder}\n", shard.shard, shard.groups);
        if !shard.federations.is_empty() {
            text += &wrap(&shard.federations.join(", "), &" ".repeat(15), &" ".repeat(15));
        }
    }
    text
}

fn controller(report: &Report) -> String {
    let idle: Vec<_> =
        report.shards.iter().filter(|shard| shard.holder.is_none()).map(|shard| shard.shard.to_string()).collect();
    let trouble = match report.controller_running {
        None => return String::new(),
        Some(true) if idle.is_empty() => return format!("Controller: {}\n", style("running").green()),
        Some(true) => format!("No controller holds shard {}, so its federations are not served.", idle.join(" or ")),
        Some(false) => {
            "No controller is running, so what follows may be out of date. Check the Deployment federation-controller."
                .into()
        }
    };
    style(wrap(&trouble, "", "")).red().to_string()
}

fn hidden(report: &Report) -> String {
    if report.hidden.is_empty() {
        return String::new();
    }
    wrap(&format!("These credentials may not see: {}.", report.hidden.join("; ")), "", "")
}

fn federation(federation: &FederationReport) -> String {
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
    text += &system_use(federation);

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
    text.extend(rows.iter().map(|report| group(report, &federation.budget, width)));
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
    let remaining = "Where tenants are shut out, they can still read through these until you delete them:";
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
    let unbudgeted =
        [CPU, MEMORY].into_iter().filter(|name| granted.contains_key(*name) && !budget.contains_key(*name));
    let names: Vec<_> = budget.keys().map(String::as_str).chain(unbudgeted).collect();
    if names.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "\n  {}\n",
        style(format!("{:23}  {:24}  {:>7}  {:>9}  {:>7}", "RESOURCE", "", "█ USED", "▒ GRANTED", "BUDGET")).dim()
    );
    for name in names {
        let (used, granted, budget) =
            (used.as_ref().map(|used| used.amount(name)), granted.amount(name), budget.get(name).copied());
        let bar = bar(24, used.unwrap_or_default(), granted, budget.unwrap_or_default());
        let bar = if budget.is_some_and(|budget| granted > budget) { style(bar).red() } else { style(bar).cyan() };
        let [used, granted, budget] =
            [used, Some(granted), budget].map(|amount| amount.map_or_else(|| "-".into(), |amount| short(name, amount)));
        text += &format!(
            "  {}  {bar}  {used:>7}  {granted:>9}  {budget:>7}\n",
            cell(name.trim_start_matches("requests."), 23)
        );
    }
    text
}

fn system_use(federation: &FederationReport) -> String {
    let used = federation.system_used.as_ref().map(Resources::from).unwrap_or_default();
    let is_shown = |name: &str| [CPU, MEMORY].contains(&name) || federation.budget.0.contains_key(name);
    let figures = used.iter().filter(|&(name, &amount)| is_shown(name) && amount > Amount::ZERO);
    let figures: Vec<_> = figures
        .map(|(name, &amount)| format!("{} {}", name.trim_start_matches("requests."), short(name, amount)))
        .collect();
    if figures.is_empty() {
        return String::new();
    }
    wrap(&format!("The system namespace also uses, outside the budget: {}", figures.join(", ")), "  ", "    ")
}

fn group(group: &GroupReport, budget: &ResourceList, width: usize) -> String {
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
    let others = budget.0.keys().filter(|name| ![CPU, MEMORY].contains(&name.as_str())).filter(has);
    let others: Vec<_> =
        others.map(|name| format!("{} {}", name.trim_start_matches("requests."), share(name))).collect();
    let indent = " ".repeat(width + 20);
    let row = if others.is_empty() { row } else { row + &wrap(&others.join(", "), &indent, &indent) };
    let held = group.held.0.iter().map(|(name, amount)| {
        let note = format!(
            "Held at {} of {name}, its use when the budget first covered that. A grant replaces the hold.",
            amount.0
        );
        wrap(&note, "    ", "    ")
    });
    row + &cause(&group.state, "    ") + &held.collect::<String>()
}

/// A name that is too long for its column gets a line of its own, so that it can still be copied.
fn cell(name: &str, width: usize) -> String {
    let name = plain(name);
    if name.len() > width { format!("{name}\n  {:width$}", "") } else { format!("{name:width$}") }
}

fn badge(state: &State, width: usize) -> String {
    let text = format!("{:width$}", if state.ready { "Ready".into() } else { plain(&state.reason) });
    if state.ready { style(text).green() } else { style(text).yellow() }.to_string()
}

fn cause(state: &State, indent: &str) -> String {
    if state.ready { String::new() } else { wrap(&state.message, indent, indent) }
}

fn bar(width: usize, used: Amount, granted: Amount, budget: Amount) -> String {
    let whole = used.max(granted).max(budget).approximate();
    let cells = |amount: Amount| {
        if amount == Amount::ZERO { 0 } else { ((amount.approximate() / whole * width as f64).round() as usize).max(1) }
    };
    let (used, granted) = (cells(used), cells(used.max(granted)));
    "█".repeat(used) + &"▒".repeat(granted - used) + &"·".repeat(width - granted)
}

/// An amount to two or three digits. `-o json` has it exactly.
fn short(name: &str, amount: Amount) -> String {
    let (mut value, mut suffix) = (amount.approximate(), "");
    for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
        if Resources::is_size(name) && value >= 1024.0 {
            (value, suffix) = (value / 1024.0, larger);
        }
    }
    let rounded = match value {
        ..1.0 => value,
        ..10.0 => (value * 10.0).round() / 10.0,
        _ => value.round(),
    };
    format!("{rounded}{suffix}")
}

fn time_left(expiry: Timestamp) -> String {
    match expiry.duration_since(Timestamp::now()).as_secs() {
        ..=0 => style("expired").red().to_string(),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
