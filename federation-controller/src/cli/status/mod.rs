//! `status [CLUSTER]`

mod gather;
mod render;
mod report;

use std::process::ExitCode;

use anyhow::Result;

use super::output::{print, spinner};
use super::site::Site;
use super::target::valid;
use crate::runtime::client::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    /// A format for scripts
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// List the shards, with their holders and loads
    #[arg(long)]
    shards: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Json,
    Yaml,
}

pub async fn run(connection: &Connection, controller_namespace: &str, args: Args) -> Result<ExitCode> {
    show(&Site::connect(connection, controller_namespace.into()).await?, args).await.map(|()| ExitCode::SUCCESS)
}

async fn show(site: &Site, args: Args) -> Result<()> {
    let progress = spinner("Reading the site");
    let report = gather::report(site, args.cluster.as_deref().map(valid).transpose()?).await?;
    drop(progress);
    print(&match args.output {
        Some(Format::Json) => serde_json::to_string_pretty(&report)? + "\n",
        Some(Format::Yaml) => serde_saphyr::to_string(&report)?,
        None if args.shards => render::shards(&report),
        None => render::overview(&report),
    })
}
