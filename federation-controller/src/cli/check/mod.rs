//! `check [CLUSTER] [-f FILE]`

mod allow;
mod findings;
mod holes;
mod manifest;
mod mistakes;
mod objects;
mod pod_security;
mod probes;
mod quota;
mod survey;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::findings::Findings;
use self::survey::Survey;
use super::output::{print, spinner};
use super::site::Site;
use super::target::valid;

#[derive(clap::Args)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    /// Check the Cluster in this manifest, as it would be if it were applied; - is standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Table,
    Json,
}

pub async fn run(site: &Site, args: Args) -> Result<ExitCode> {
    let only = args.cluster.as_deref().map(valid).transpose()?;
    let proposed = match &args.filename {
        Some(file) => Some(manifest::dry_run(site, file).await?),
        None => None,
    };
    let progress = spinner("Reading the site");
    let survey = Survey::take(site, proposed, only).await?;
    ensure!(
        !survey.checked.is_empty(),
        "there is no Cluster {}to check",
        only.map(|name| format!("{name} ")).unwrap_or_default()
    );
    let (abilities, mut findings) = (probes::probe(site, &survey).await?, Findings::default());
    objects::check(site, &survey, &abilities, &mut findings).await?;
    for cluster in survey.checked_clusters() {
        holes::check(&survey, &abilities, cluster, &mut findings);
        mistakes::check(&survey, cluster, &mut findings);
    }
    drop(progress);
    print(&match args.output {
        Format::Table => findings.table(),
        Format::Json => findings.json()?,
    })?;
    Ok(ExitCode::from(if findings.is_empty() { 0 } else { 2 }))
}
