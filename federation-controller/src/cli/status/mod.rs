//! `status [CLUSTER|GROUP]`

mod evictions;
mod gather;
mod hours;
mod lending;
mod member;
mod objects;
mod pending;
mod render;
mod report;
mod running;
mod term;
mod warning;
mod workloads;

use std::process::ExitCode;

use anyhow::Result;
use console::style;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use self::report::{Report, SiteReport, SitesReport};
use super::contexts::ask_all;
use super::output::{harmless, print, spinner};
use super::site::Site;
use super::target::valid;
use crate::runtime::client::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// Only this federation, or this group
    #[arg(value_name = "CLUSTER|GROUP")]
    name: Option<String>,
    /// A format for scripts
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// List the shards, with their holders and loads
    #[arg(long)]
    shards: bool,
    /// Ask every site in the kubeconfig
    #[arg(long)]
    all_contexts: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Json,
    Yaml,
}

impl Format {
    fn write(self, report: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(report)? + "\n",
            Self::Yaml => serde_saphyr::to_string(report)?,
        })
    }
}

pub async fn run(
    connection: &Connection,
    controller_namespace: &str,
    args: Args,
) -> Result<ExitCode> {
    let only = args.name.as_deref().map(valid).transpose()?;
    let now = Timestamp::now();
    let read = async |site: &Site| match gather::report(site, only, now).await? {
        Some(report) => Ok(report),
        None => member::report(site, only, now).await,
    };
    let for_people = |report: &Report| {
        if args.shards {
            render::shards(report)
        } else {
            render::overview(report, now)
        }
    };
    if !args.all_contexts {
        let site = Site::connect(connection, controller_namespace.into()).await?;
        let progress = spinner("Reading the site");
        let report = read(&site).await?;
        drop(progress);
        print(&match args.output {
            Some(format) => format.write(&report)?,
            None => for_people(&report),
        })?;
        return Ok(ExitCode::SUCCESS);
    }

    let progress = spinner("Reading the sites");
    let answers = ask_all(connection, controller_namespace, read).await?;
    drop(progress);
    let sites = answers
        .reached
        .iter()
        .map(|(context, report)| SiteReport { context, report });
    print(&match args.output {
        Some(format) => format.write(&SitesReport {
            sites: sites.collect(),
            failed: &answers.failed,
        })?,
        None => {
            let heading = |context| style(format!("== {}", harmless(context))).bold();
            let reached =
                sites.map(|site| format!("{}\n{}", heading(site.context), for_people(site.report)));
            let failed = answers
                .failed
                .iter()
                .map(|failure| format!("{}\n", style(format!("== {failure}")).red()));
            reached.chain(failed).collect::<Vec<_>>().join("\n")
        }
    })?;
    Ok(answers.exit_code())
}
