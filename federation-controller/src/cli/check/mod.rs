//! `check [CLUSTER] [-f FILE] [--exceptions]`

mod allow;
mod bindings;
mod bookings;
mod closures;
mod counts;
pub(super) mod documents;
mod exceptions;
mod fields;
mod findings;
mod holes;
mod kueue;
pub(super) mod manifest;
mod mistakes;
mod neighbours;
mod objects;
mod pod_security;
mod probes;
mod quota;
mod rates;
pub mod slate_ingress;
mod spare;
mod survey;
mod suspensions;
mod terms;
mod token_secrets;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

pub use self::exceptions::Exceptions;
use self::findings::Findings;
use self::survey::Survey;
use super::inventory::Inventory;
use super::output::{print, print_aside, spinner, wrap};
use super::site::Site;
use super::target::valid;
use crate::plan::owner::Owner;

#[derive(clap::Args)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    /// Check the Cluster in this manifest, as it would be if it were applied; - is standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// Print the smallest merge patch of the Cluster under which all that its tenants have would be admitted again
    #[arg(long, requires = "cluster")]
    exceptions: bool,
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
    let survey = Survey::take(
        site,
        Inventory::take(site).await?.complete()?,
        proposed,
        only,
        &[],
    )
    .await?;
    // A Cluster that is gone can have left parked namespaces.
    let is_asked_for = |federation: &&str| {
        args.filename.is_none() && !args.exceptions && only.is_none_or(|only| only == *federation)
    };
    let gone: BTreeSet<_> = bindings::without_cluster(&survey.inventory)
        .filter(is_asked_for)
        .collect();
    ensure!(
        !survey.checked.is_empty() || !gone.is_empty(),
        "there is no Cluster {}to check",
        only.map(|name| format!("{name} ")).unwrap_or_default()
    );
    let abilities = probes::probe(site, &survey).await?;
    let inspection = objects::inspect(site, &survey, &abilities).await?;
    if let Some(federation) = only.filter(|_| args.exceptions) {
        let Exceptions { patch, mut notes } =
            exceptions::of(site, &survey, &inspection, federation).await?;
        notes.extend(token_secrets::remark(site, &survey).await?);
        drop(progress);
        notes
            .iter()
            .for_each(|note| print_aside(&wrap(note, "Note: ", "  ")));
        print(&format!("{patch:#}\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut findings = Findings::default();
    findings.notes.extend(inspection.notes);
    for (subject, breach) in inspection
        .tenants
        .into_values()
        .flat_map(|tenant| tenant.breaches)
    {
        findings.add(breach.rule, &subject, breach.message);
    }
    for cluster in survey.checked_clusters() {
        holes::check(&survey, &abilities, cluster, &mut findings);
        bookings::check(&survey, cluster, &mut findings);
        closures::check(&survey, cluster, &mut findings);
        neighbours::check(&survey, cluster, &mut findings);
        mistakes::check(&survey, cluster, &mut findings);
        terms::check(&survey, cluster, &mut findings);
        rates::check(site, &survey, cluster, &mut findings).await?;
        suspensions::check(&survey, cluster, &mut findings);
    }
    let is_checked = |name: &str| survey.checked.contains(name) || gone.contains(name);
    bindings::check(site, &survey.inventory, is_checked, &mut findings).await?;
    holes::check_server(site, &survey, &mut findings).await?;
    slate_ingress::check(site, &survey, &mut findings).await?;
    volumes::check(site, &survey, &mut findings).await?;
    kueue::check(site, &survey, &mut findings).await?;
    token_secrets::check(site, &survey, &mut findings).await?;
    drop(progress);
    print(&match args.output {
        Format::Table => findings.table(),
        Format::Json => findings.json()?,
    })?;
    Ok(ExitCode::from(if findings.is_empty() { 0 } else { 2 }))
}

/// By federation, what these owners will need once their namespaces are adopted.
pub async fn exceptions_after_adoption(
    site: &Site,
    inventory: Inventory,
    owners: &[Owner],
) -> Result<BTreeMap<String, Exceptions>> {
    let mut by_federation = BTreeMap::new();
    if owners.is_empty() {
        return Ok(by_federation);
    }
    let survey = Survey::take(site, inventory, Some(Vec::new()), None, owners).await?;
    let abilities = probes::probe(site, &survey).await?;
    let inspection = objects::inspect(site, &survey, &abilities).await?;
    for federation in &survey.checked {
        by_federation.insert(
            federation.clone(),
            exceptions::of(site, &survey, &inspection, federation).await?,
        );
    }
    Ok(by_federation)
}
