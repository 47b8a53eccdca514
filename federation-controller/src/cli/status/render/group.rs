//! A group's row under its federation.

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{CPU, MEMORY, bar, bare, brief, share, time_left};
use super::lending::lending;
use super::workloads;
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::{cell, harmless, wrap};
use crate::cli::status::report::{FederationReport, GroupReport, State};
use crate::plan::decide::old_tokens_work;

pub fn group(
    group: &GroupReport,
    federation: &FederationReport,
    width: usize,
    now: Timestamp,
) -> String {
    let granted = Resources::from(&group.granted);
    let used = group.used.as_ref().map(Resources::from);
    let share = |name: &str| share(name, used.as_ref(), &granted);
    let meter = used
        .as_ref()
        .zip(granted.get(CPU))
        .map(|(used, &granted)| bar(6, used.amount(CPU), granted, granted) + " ")
        .unwrap_or_default();
    let token = group
        .credential_expiry
        .as_ref()
        .map_or_else(|| "-".into(), |expiry| time_left(expiry.0, now));
    let row = format!(
        "  {}  {}  {:16}  {:12}  {token}\n",
        cell(&group.name, width),
        badge(&group.state, 14),
        meter + &share(CPU),
        share(MEMORY)
    );
    let has = |name: &&String| {
        granted.amount(name) > Amount::ZERO
            || used
                .as_ref()
                .is_some_and(|used| used.amount(name) > Amount::ZERO)
    };
    let unbudgeted = granted.keys().filter(|name| {
        ResourceName::of(name).is_device() && !federation.budget.0.contains_key(*name)
    });
    let budgeted = federation
        .budget
        .0
        .keys()
        .filter(|name| ![CPU, MEMORY].contains(&name.as_str()));
    let others = budgeted.chain(unbudgeted).filter(has);
    let others: Vec<_> = others
        .map(|name| format!("{} {}", brief(name), share(name)))
        .collect();
    let indent = " ".repeat(width + 20);
    let row = if others.is_empty() {
        row
    } else {
        row + &wrap(&others.join(", "), &indent, &indent)
    };
    let held = group.held.0.iter().map(|(name, amount)| {
        let note = format!(
            "Held at {} of {name}, its use when the budget first covered that. A grant replaces the hold.",
            amount.0
        );
        wrap(&note, "    ", "    ")
    });
    row + &spare(group, width)
        + &cause(&group.state, "    ")
        + &String::from_iter(group.state.warnings().map(|text| warning(text, "    ")))
        + &old_tokens(group)
        + &held.collect::<String>()
        + &lending(&group.lending, "    ", now)
        + &workloads::troubles(&group.troubles, "    ")
}

/// A group that is not ready has this in its message, which is shown already.
fn old_tokens(group: &GroupReport) -> String {
    match (&group.credentials_valid_until, &group.credential_expiry) {
        (Some(last), Some(current)) if group.state.ready && last.0 > current.0 => {
            wrap(&old_tokens_work(&group.name, last.0), "    ", "    ")
        }
        _ => String::new(),
    }
}

/// Under a group's row, in the same columns.
fn spare(group: &GroupReport, width: usize) -> String {
    let Some(most) = group.spare.spare.as_ref().map(Resources::from) else {
        return String::new();
    };
    let used = group.spare.spare_used.as_ref().map(Resources::from);
    let share = |name: &str| share(name, used.as_ref(), &most);
    let meter = used
        .as_ref()
        .map(|used| bar(6, used.amount(CPU), most.amount(CPU), most.amount(CPU)) + " ");
    let row = format!(
        "  {:width$}  {:14}  {:16}  {}\n",
        "",
        "spare",
        meter.unwrap_or_default() + &share(CPU),
        share(MEMORY)
    );
    let devices: Vec<_> = most
        .only(|name| name.is_device())
        .keys()
        .map(|name| format!("{} {}", bare(name), share(name)))
        .collect();
    let indent = " ".repeat(width + 20);
    if devices.is_empty() {
        row
    } else {
        row + &wrap(&devices.join(", "), &indent, &indent)
    }
}

pub fn badge(state: &State, width: usize) -> String {
    let text = format!(
        "{:width$}",
        if state.ready {
            "Ready".into()
        } else {
            harmless(&state.reason)
        }
    );
    if state.ready {
        style(text).green()
    } else {
        style(text).yellow()
    }
    .to_string()
}

pub fn warning(text: &str, indent: &str) -> String {
    let lines = wrap(text, &format!("{indent}Warning: "), &format!("{indent}  "));
    style(lines).yellow().to_string()
}

pub fn cause(state: &State, indent: &str) -> String {
    if state.ready {
        String::new()
    } else {
        wrap(&state.message, indent, indent)
    }
}
