//! `reclaim --cluster F RESOURCE=AMOUNT…`

mod forecast;
mod progress;
mod render;
pub(super) mod request;
mod survey;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use self::forecast::Forecast;
pub use self::request::{Entry, parse_entry};
use self::request::{Request, parse_notice};
use self::survey::Survey;
use super::output::{confirm, print, say, spinner};
use super::site::Site;
use super::target::valid;
use crate::api::ResourceName;
use crate::plan::address::Kind;
use crate::plan::observed::Federation;
use crate::plan::owner::Owner;

#[derive(clap::Args)]
#[command(next_display_order = 10)]
pub struct Args {
    /// The federation
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The new budget of a resource, which is what stays lent: nvidia.com/gpu=2
    #[arg(required = true, value_name = "RESOURCE=AMOUNT", value_parser = parse_entry)]
    amounts: Vec<Entry>,
    /// The notice before pods are evicted; otherwise the Cluster's reclaimAfter, or 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_notice)]
    after: Option<Duration>,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long to go on waiting after the notice has ended
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    timeout: SignedDuration,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let federation = valid(&args.cluster)?;
    let cluster = site.cluster(federation).await?;
    if let Some(finding) = &cluster.unreadable {
        bail!("{}", finding.message);
    }
    let aliases = site
        .namespace(&Owner::system(federation))
        .await?
        .map(|home| home.aliases())
        .unwrap_or_default();
    for (resource, class) in aliases.iter() {
        let is_typed = args
            .amounts
            .iter()
            .any(|(name, _)| ResourceName::of(name).bare() == resource);
        ensure!(
            !is_typed,
            "Cluster {federation} is lent {resource} as the devices of a DeviceClass; write {class}"
        );
    }
    let request = Request::new(federation, &cluster.spec, &args.amounts, args.after)?;
    show_plan(site, federation, &request).await?;
    if args.dry_run {
        return print("\nThis was a dry run, and nothing was changed.\n");
    }
    print("\n")?;
    if !args.yes {
        confirm("Go ahead?")?;
    }
    let changed = store(site, &cluster, &request).await?;
    say("The budget is stored. The controller carries on if you stop waiting with Ctrl-C.")?;
    let survey =
        progress::until_settled(site, &changed, &request, args.timeout.unsigned_abs()).await?;
    let forecast = Forecast::new(&survey, request.amounts.keys(), survey.now);
    let obstacles = render::out_of_reach(&request, &forecast);
    ensure!(
        obstacles.is_empty(),
        "the grants are cut, but use does not fit: {}",
        obstacles.join("; ")
    );
    render::outcome(&request, &forecast)
}

async fn show_plan(site: &Site, federation: &str, request: &Request) -> Result<()> {
    let progress = spinner("Reading the grants and the pods");
    let (mut survey, is_running) = tokio::try_join!(
        Survey::read(site, federation, request),
        site.is_controller_running()
    )?;
    drop(progress);
    let now = survey.now;
    survey.budget.recalls = request.recalls(&survey.cluster, now);
    render::plan(federation, request, &Forecast::of_all(&survey, now))?;
    let obstacle = match is_running {
        Some(false) => "No controller is running, and none of this happens until one does.",
        _ if survey.cannot_evict() => {
            "The controller runs with --no-usage: it cuts grants, and evicts no pod."
        }
        _ => return Ok(()),
    };
    print("\n")?;
    say(obstacle)
}

/// The version cannot be the precondition, since the controller writes the status while the admin reads the plan.
async fn store(site: &Site, planned: &Federation, request: &Request) -> Result<Federation> {
    let name = &planned.meta.name;
    ensure!(
        site.cluster(name).await?.meta.generation == planned.meta.generation,
        "nothing was changed, because someone has edited Cluster {name} since the plan was made; run the command again"
    );
    let annotations = request.annotations(planned, Timestamp::now());
    let patch = json!({"metadata": {"uid": planned.meta.uid, "annotations": annotations}, "spec": request.spec()});
    Ok(Federation::of(
        &site.patch(&Kind::Cluster.named(name), patch).await?,
    ))
}
