//! One site.

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::federation::federation;
use super::member::membership;
use crate::cli::output::{harmless, wrap};
use crate::cli::status::report::Report;

pub fn overview(report: &Report, now: Timestamp) -> String {
    let mut sections = vec![controller(report)];
    sections.extend(report.federations.iter().map(|it| federation(it, now)));
    sections.extend(report.memberships.iter().map(|it| membership(it, now)));
    sections.extend(
        report
            .warnings
            .iter()
            .map(|warning| style(wrap(warning, "Warning: ", "  ")).yellow().to_string()),
    );
    if report.federations.is_empty() && report.memberships.is_empty() {
        sections.push(wrap(
            "There are no federations. To lend to one, create a Cluster. For SLATE, slate cluster create does that.",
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
        return wrap(
            "These credentials may not see whether a controller is running.",
            "",
            "",
        );
    }
    let mut text = format!("{}\n", style("SHARD  GROUPS  HOLDER").dim());
    for shard in &report.shards {
        let holder = shard.holder.as_deref().map_or_else(
            || style("none".into()).red(),
            |holder| style(harmless(holder)),
        );
        text += &format!("{:<5}  {:<6}  {holder}\n", shard.shard, shard.groups);
        if !shard.federations.is_empty() {
            text += &wrap(
                &shard.federations.join(", "),
                &" ".repeat(15),
                &" ".repeat(15),
            );
        }
    }
    text
}

fn controller(report: &Report) -> String {
    let idle: Vec<_> = report
        .shards
        .iter()
        .filter(|shard| shard.holder.is_none())
        .map(|shard| shard.shard.to_string())
        .collect();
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
    wrap(
        &format!(
            "These credentials may not see: {}.",
            report.hidden.join("; ")
        ),
        "",
        "",
    )
}
