//! A group as its members see it.

use std::collections::BTreeSet;

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{bar, brief, minute, share, short, tenths, time_left};
use super::lending::lending;
use super::workloads::troubles;
use crate::api::Resources;
use crate::cli::output::{cell, harmless, wrap};
use crate::cli::status::report::MembershipReport;
use crate::plan::calendar::Month;

pub fn membership(group: &MembershipReport, now: Timestamp) -> String {
    let name = style(harmless(&group.name)).bold();
    let federation = harmless(&group.federation);
    let heading = format!("{name}  {:?} access, through {federation}\n", group.access);
    let sections = [
        heading,
        quota(group),
        troubles(&group.troubles, "  "),
        allowed(group),
        classes(group),
        term(group, now),
        recent_use(group, now),
        token(group.credential_expiry, now),
    ];
    sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

fn quota(group: &MembershipReport) -> String {
    let granted = Resources::from(&group.granted);
    let used = Resources::from(&group.used);
    let spare = Resources::from(group.spare.spare.clone());
    let spare_used = Resources::from(group.spare.spare_used.clone());
    let names: BTreeSet<_> = granted.keys().chain(spare.keys()).collect();
    if names.is_empty() {
        return "  The group has no quota.\n".into();
    }
    let width = if spare.is_empty() { 24 } else { 18 };
    let beside = |text: &str| {
        if spare.is_empty() {
            String::new()
        } else {
            format!("  {text:>12}")
        }
    };
    let heading = format!(
        "{:23}  {:width$}  {:>7}  {:>9}{}",
        "RESOURCE",
        "",
        "█ USED",
        "▒ GRANTED",
        beside("SPARE")
    );
    let mut text = format!("  {}\n", style(heading).dim());
    for name in names {
        let used = used.amount(name);
        let most = granted.amount(name);
        let bar = style(bar(width, used, most, most));
        let bar = if used > most { bar.red() } else { bar.cyan() };
        let [used, most] = [used, most].map(|amount| {
            if granted.contains_key(name) {
                short(name, amount)
            } else {
                "-".into()
            }
        });
        let spare = beside(&share(name, Some(&spare_used), &spare));
        text += &format!(
            "  {}  {bar}  {used:>7}  {most:>9}{spare}\n",
            cell(&brief(name), 23)
        );
    }
    text
}

fn allowed(group: &MembershipReport) -> String {
    if group.allowed.is_empty() {
        return String::new();
    }
    let line = |(setting, value): (&&str, &String)| {
        let value = match (*setting, value.as_str()) {
            ("nodes", "") => "any".into(),
            ("tolerations" | "volumeTypes", "") => "the usual ones".into(),
            ("tolerations" | "volumeTypes", list) => {
                format!("the usual ones, and {}", list.replace(',', ", "))
            }
            (_, "") => "none".into(),
            (_, list) => list.replace(',', ", "),
        };
        wrap(&format!("{setting}: {value}"), "    ", "      ")
    };
    format!(
        "  The site allows:\n{}",
        group.allowed.iter().map(line).collect::<String>()
    )
}

fn classes(group: &MembershipReport) -> String {
    let mut text = String::from("  Classes that you may use:\n");
    for kind in ["StorageClass", "IngressClass", "PriorityClass"] {
        let names = group.classes.get(kind).map_or("none".into(), |usable| {
            let spell = |name: &String| match &usable.default {
                Some(default) if default == name => format!("{name} (the default)"),
                _ => name.clone(),
            };
            Vec::from_iter(usable.names.iter().map(spell)).join(", ")
        });
        text += &wrap(&format!("{kind}: {names}"), "    ", "      ");
    }
    text
}

fn term(group: &MembershipReport, now: Timestamp) -> String {
    let counted = group
        .lending
        .term
        .as_ref()
        .filter(|_| group.lending.has_metered_hours());
    let as_of = counted.map(|term| format!("  The hours are as of {}.\n", minute(term.as_of)));
    lending(&group.lending, "  ", now) + &as_of.unwrap_or_default()
}

fn recent_use(group: &MembershipReport, now: Timestamp) -> String {
    let Some(recent) = &group.recent_use else {
        return String::new();
    };
    let mut text = format!("  Recorded use, as of {}:\n", minute(recent.as_of));
    let spell = |name: &str, hours: f64| match hours {
        ..0.1 => format!("{name} <0.1"),
        _ => format!("{name} {}", tenths(hours)),
    };
    for (name, months_ago) in [("This month", 0), ("Last month", 1)] {
        let used = recent
            .months
            .get(&Month::of(now).plus(-months_ago).to_string());
        let told = used
            .filter(|it| !it.hours.is_empty())
            .map_or("nothing".into(), |used| {
                let units = used
                    .units
                    .map(|units| format!("{} units, from ", tenths(units)));
                let each = used.hours.iter().chain(&used.hours_by_kind);
                let each = Vec::from_iter(each.map(|(name, &hours)| spell(name, hours)));
                format!("{}hours of {}", units.unwrap_or_default(), each.join(", "))
            });
        text += &wrap(&format!("{name}: {told}"), "    ", "      ");
    }
    text
}

fn token(expiry: Option<Timestamp>, now: Timestamp) -> String {
    let Some(expiry) = expiry else {
        return String::new();
    };
    let text = format!(
        "The token expires at {} (in {}). Your federation has a newer one by then.",
        minute(expiry),
        time_left(expiry, now)
    );
    wrap(&text, "  ", "  ")
}
