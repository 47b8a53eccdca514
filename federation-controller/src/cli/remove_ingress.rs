//! `remove-ingress CLUSTER`: deletes the ingress-nginx that `slate cluster create` puts in a system namespace.

use anyhow::{Context, Result};
use kube::api::{DeleteParams, Preconditions};

use super::check::slate_ingress::{Part, find};
use super::output::{confirm, list, say};
use super::site::Site;
use super::target::valid;
use crate::api::names::CONTROLLER;
use crate::plan::owner::Owner;
use crate::runtime::failure::Cause;

#[derive(clap::Args)]
pub struct Args {
    /// The federation, such as slate-system
    cluster: String,
    /// Only say what would be deleted
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let name = valid(&args.cluster)?;
    let system = site.namespace(&Owner::system(name)).await?;
    let system = system.with_context(|| {
        format!("{name} is not the namespace of a Cluster; {CONTROLLER} status lists those")
    })?;
    let parts = find(site, &system).await?;
    if parts.is_empty() {
        return say(&format!("No part of SLATE's ingress is left in {name}."));
    }
    let names: Vec<_> = parts.iter().map(Part::to_string).collect();
    list("These are parts of SLATE's ingress:", &names)?;
    if args.dry_run {
        return say("Nothing was changed.");
    }
    if !args.yes {
        confirm("Delete them?")?;
    }
    for part in &parts {
        delete(site, part).await?;
    }
    say(&format!("Deleted {} objects.", parts.len()))
}

async fn delete(site: &Site, part: &Part) -> Result<()> {
    let params = DeleteParams::background().preconditions(Preconditions {
        uid: Some(part.meta.uid.clone()),
        resource_version: None,
    });
    let api = site.api(&part.kind, &part.meta.namespace);
    match api.delete(&part.meta.name, &params).await {
        Err(error) if Cause::of(&error) != Cause::NotFound => {
            Err(site.explain(&format!("delete {part}"), error))
        }
        _ => Ok(()),
    }
}
