//! The plan, as the admin reads it before answering.

use anyhow::Result;
use console::style;

use super::forecast::{Cut, Forecast, Held};
use super::request::{Request, spell};
use super::survey::Tenant;
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::{cell, harmless, list, print, say, wrap};
use crate::lending::Dates;
use crate::plan::observed::DeviceClaim;
use crate::plan::zone::Zone;

pub fn plan(federation: &str, request: &Request, forecast: &Forecast<'_>) -> Result<()> {
    let notice = spell(request.notice);
    say(&format!(
        "Cluster {federation} gets reclaimAfter: {notice}, which stays set, and this budget:"
    ))?;
    for (resource, &amount) in request.amounts.iter() {
        print(&wrap(
            &budget_line(resource, amount, request, forecast),
            "  - ",
            "    ",
        ))?;
    }
    print(&cuts(&forecast.cuts))?;
    let booking =
        |(group, dates, zone): &(&str, Dates, Zone)| format!("{group}{}", dates.spelt(zone));
    list(
        "These bookings go back to waiting:",
        &forecast.sent_back.iter().map(booking).collect::<Vec<_>>(),
    )?;
    running_notices(request, forecast)?;
    if forecast.evicted.is_empty() {
        print("\nNo pod has to go.\n")?;
    }
    let earlier = if forecast.notices.is_empty() {
        ""
    } else {
        ", or when a notice above ends,"
    };
    list(
        &format!(
            "After {notice} of notice{earlier} these pods are evicted, unless their owners make room first:"
        ),
        &pods(&forecast.evicted),
    )?;
    let claim = |(tenant, claim): &(&Tenant, &DeviceClaim)| {
        format!(
            "{}/{} ({})",
            tenant.name(),
            claim.name,
            amounts(&claim.charge)
        )
    };
    list(
        "These ResourceClaims are then deleted, once no pod uses them:",
        &forecast.claims.iter().map(claim).collect::<Vec<_>>(),
    )?;
    list(
        "These pods serve a webhook of the site, and are never evicted:",
        &pods(&forecast.spared),
    )?;
    list(
        "Use will not fit by itself:",
        &out_of_reach(request, forecast),
    )?;
    outside_budget(request, forecast)
}

/// A shorter `reclaimAfter` binds only later cuts. Only `--after` brings a notice forward, and only for the named resources.
fn running_notices(request: &Request, forecast: &Forecast<'_>) -> Result<()> {
    let mut recalled = Vec::new();
    let mut others = Vec::new();
    for notice in &forecast.notices {
        let name = format!("{}: {}", notice.namespace, bare(&notice.resource));
        if notice.decided < notice.shown {
            recalled.push(format!("{name}, instead of at {}", notice.shown));
        } else {
            others.push(format!("{name}, until {}", notice.decided));
        }
    }
    list(
        &format!(
            "These notices are brought forward, and end in {}:",
            spell(request.notice)
        ),
        &recalled,
    )?;
    list("These notices are running, and do not end sooner:", &others)
}

pub fn outcome(request: &Request, forecast: &Forecast<'_>) -> Result<()> {
    let share = |(resource, &budget): (&String, &Amount)| {
        let [used, budget] = [forecast.used.amount(resource), budget]
            .map(|amount| Resources::show(resource, amount));
        format!("{} {used} of {budget}", bare(resource))
    };
    let shares: Vec<_> = request.amounts.iter().map(share).collect();
    say(&format!(
        "The groups' use fits: {}. Raise the budget to give the grants back.",
        shares.join(", ")
    ))?;
    outside_budget(request, forecast)
}

fn outside_budget(request: &Request, forecast: &Forecast<'_>) -> Result<()> {
    let mut held = forecast.outside_budget.clone();
    held.retain(|resource, amount| {
        request.amounts.contains_key(resource) && *amount > Amount::ZERO
    });
    if held.is_empty() {
        return Ok(());
    }
    print("\n")?;
    say(&format!(
        "The system namespace is outside the budget, and keeps {}.",
        amounts(&held)
    ))
}

fn budget_line(
    resource: &str,
    amount: Amount,
    request: &Request,
    forecast: &Forecast<'_>,
) -> String {
    let show = |amount| Resources::show(resource, amount);
    let before = request
        .old_budget
        .get(resource)
        .map_or_else(|| "no limit".into(), |&old| show(old));
    let is_known =
        ResourceName::of(resource).is_held_by_pods() || request.old_budget.contains_key(resource);
    let in_use = if is_known {
        format!("The groups use {}.", show(forecast.used.amount(resource)))
    } else {
        "Kubernetes may have yet to count it, so cuts may be missing below. Only what is unused is cut.".into()
    };
    format!(
        "{}: from {before} to {}. {in_use}",
        bare(resource),
        show(amount)
    )
}

fn cuts(cuts: &[Cut<'_>]) -> String {
    if cuts.is_empty() {
        return "\nNo grant has to be cut.\n".into();
    }
    let line = |group: &str, resource: &str, [used, from, to]: [String; 3]| {
        format!(
            "  {}  {:19}  {used:>7}  {from:>7}  {to:>7}\n",
            cell(group, 28),
            harmless(resource)
        )
    };
    let row = |cut: &Cut<'_>| {
        let amounts =
            [cut.used, cut.from, cut.to].map(|amount| Resources::show(&cut.resource, amount));
        line(cut.group, bare(&cut.resource), amounts)
    };
    let heading = style(line(
        "GROUP",
        "RESOURCE",
        ["USES", "HAS", "KEEPS"].map(Into::into),
    ))
    .dim();
    format!(
        "\nThese grants are cut at once:\n{heading}{}",
        cuts.iter().map(row).collect::<String>()
    )
}

fn pods(pods: &[Held<'_>]) -> Vec<String> {
    let line = |held: &Held<'_>| {
        let state = if held.pod.started.is_some() {
            ""
        } else {
            "; not started yet"
        };
        format!("{} ({}{state})", address(held), amounts(&held.amounts))
    };
    pods.iter().map(line).collect()
}

pub fn out_of_reach(request: &Request, forecast: &Forecast<'_>) -> Vec<String> {
    let line = |(resource, &amount): (&String, &Amount)| {
        let cause = if ResourceName::of(resource).is_held_by_pods() {
            "a pod that serves a webhook has to be moved by hand"
        } else {
            "only pods are evicted, and the rest is for its owners to delete"
        };
        format!(
            "{} of {} stays in use: {cause}",
            Resources::show(resource, amount),
            bare(resource)
        )
    };
    forecast
        .out_of_reach(&request.amounts)
        .iter()
        .map(line)
        .collect()
}

pub fn address(held: &Held<'_>) -> String {
    format!("{}/{}", held.tenant.name(), held.pod.name)
}

fn amounts(amounts: &Resources) -> String {
    let entry = |(resource, &amount): (&String, &Amount)| {
        format!("{} {}", bare(resource), Resources::show(resource, amount))
    };
    amounts.iter().map(entry).collect::<Vec<_>>().join(", ")
}

/// A budget takes `requests.storage` in no shorter form.
fn bare(resource: &str) -> &str {
    if ResourceName::of(resource).is_of_nodes() {
        ResourceName::of(resource).bare()
    } else {
        resource
    }
}
