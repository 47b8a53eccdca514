//! `migrate`: takes a site over from the Go or the NRP controller.
//!
//! The plan is made from what is there, and each step removes its own cause. So a run that was
//! interrupted is finished by the next.

mod controller;
mod steps;
mod survey;
mod tenants;

use std::io::stdin;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::steps::MigrationPlan;
use self::survey::Survey;

pub use self::survey::UPGRADED_BY;
use super::check::{self, Exceptions};
use super::output::{bar, harmless, list, print, print_aside, say, spinner};
use super::site::Site;
use crate::api::names::CONTROLLER;

#[derive(clap::Args)]
pub struct Args {
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let progress = spinner("Reading the site");
    let survey = Survey::take(site).await?;
    let mut plan = MigrationPlan::default();
    controller::retire(&survey, &mut plan);
    tenants::hand_over(&survey, &mut plan);
    let is_chart_installed = survey.is_chart_installed();
    let exceptions =
        check::exceptions_after_adoption(site, survey.inventory, &plan.handed_over).await?;
    drop(progress);

    say(if plan.steps.is_empty() {
        "There is nothing to migrate."
    } else {
        "No tenant's namespace, account or workload is deleted or recreated."
    })?;
    list(
        "The plan:",
        &plan
            .steps
            .iter()
            .map(|step| step.description.clone())
            .collect::<Vec<_>>(),
    )?;
    list("Left as they are:", &plan.leftovers)?;
    list(
        "A federation can also use these cluster-wide rights. Delete those that it does not need:",
        &plan.rights,
    )?;
    exceptions
        .iter()
        .try_for_each(|(federation, exceptions)| show_exceptions(federation, exceptions))?;
    if plan.steps.is_empty() || args.dry_run {
        return Ok(());
    }
    if !args.yes {
        print_aside("\nGo ahead? [y/N] ");
        let answer = stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
            "nothing was changed; answer y, or pass --yes"
        );
    }
    let progress = bar(plan.steps.len());
    for step in plan.steps {
        progress.set_message(harmless(&step.description));
        step.action
            .perform(site)
            .await
            .context("the migration stopped, and can be run again")?;
        progress.inc(1);
    }
    drop(progress);
    print("\n")?;
    if is_chart_installed {
        return say("Done. The running controller adopts what was handed over.");
    }
    say("Done. No new group gets a namespace until the chart is installed:")?;
    print(&format!(
        "  helm install {CONTROLLER} CHART --namespace {}\n",
        site.controller_namespace
    ))
}

fn show_exceptions(federation: &str, Exceptions { patch, notes }: &Exceptions) -> Result<()> {
    if *patch != json!({}) {
        print("\n")?;
        say(&format!(
            "What runs in {federation} stays, but some of it could not start again under the defaults. To allow it, run this \
             after the migration and before helm install:"
        ))?;
        // The API server has checked every name in it, and none has a quote.
        print(&format!(
            "  kubectl patch clusters.slateci.io {federation} --type merge -p '{patch}'\n"
        ))?;
    }
    list(&format!("What else changes for {federation}:"), notes)
}
