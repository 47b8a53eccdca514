//! A group as its members see it.

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{bar, bare, minute, short, time_left};
use super::loan::loan;
use crate::api::Resources;
use crate::cli::output::{cell, plain, wrap};
use crate::cli::status::report::MembershipReport;

pub fn membership(group: &MembershipReport) -> String {
    let (name, federation) = (style(plain(&group.name)).bold(), plain(&group.federation));
    let heading = format!("{name}  {:?} access, through {federation}\n", group.access);
    let sections = [heading, quota(group), allowed(group), term(group), token(group.credential_expiry)];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn quota(group: &MembershipReport) -> String {
    let (granted, used) = (Resources::from(&group.granted), Resources::from(&group.used));
    if granted.is_empty() {
        return "  The group has no quota.\n".into();
    }
    let mut text =
        format!("  {}\n", style(format!("{:23}  {:24}  {:>7}  {:>9}", "RESOURCE", "", "█ USED", "▒ GRANTED")).dim());
    for (name, &granted) in granted.iter() {
        let used = used.amount(name);
        let bar = style(bar(24, used, granted, granted));
        let bar = if used > granted { bar.red() } else { bar.cyan() };
        text += &format!("  {}  {bar}  {:>7}  {:>9}\n", cell(bare(name), 23), short(name, used), short(name, granted));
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
            ("tolerations" | "volumeTypes", list) => format!("the usual ones, and {}", list.replace(',', ", ")),
            (_, "") => "none".into(),
            (_, list) => list.replace(',', ", "),
        };
        wrap(&format!("{setting}: {value}"), "    ", "      ")
    };
    format!("  The site allows:\n{}", group.allowed.iter().map(line).collect::<String>())
}

fn term(group: &MembershipReport) -> String {
    let counted = group.loan.term.as_ref().filter(|_| group.loan.has_metered_hours());
    let as_of = counted.map(|term| format!("  The hours are as of {}.\n", minute(term.as_of)));
    loan(&group.loan, "  ") + &as_of.unwrap_or_default()
}

fn token(expiry: Option<Timestamp>) -> String {
    let Some(expiry) = expiry else { return String::new() };
    let text = format!(
        "The token expires at {} (in {}). Your federation has a newer one by then.",
        minute(expiry),
        time_left(expiry)
    );
    wrap(&text, "  ", "  ")
}
