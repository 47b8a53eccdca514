//! `kubeconfig GROUP`

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use k8s_openapi::jiff::Timestamp;

use super::output::print;
use super::site::Site;
use super::target::find_group;
use crate::api::{Reason, ready};
use crate::plan::desired::kubeconfig;
use crate::plan::observed::{Claims, split_kubeconfig};

#[derive(clap::Args)]
pub struct Args {
    /// The group
    group: String,
    /// Write it to this file, with mode 0600
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The group's system namespace, if several federations ask for its name
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let owner = find_group(site, &args.group, args.namespace.as_deref()).await?;
    let group = site.group(&owner).await?;
    let trouble = ready(&group.status.conditions).filter(|ready| ready.reason != Reason::Provisioned.to_string());
    let secret = site.get(&owner.secret_id()).await?;
    let Some((rest, token)) = secret.and_then(|secret| split_kubeconfig(&secret.data)) else {
        let cause = match (trouble, group.status.conditions.is_empty()) {
            (Some(ready), _) => &ready.message,
            (None, true) => "it is waiting for the controller",
            (None, false) => "the site's policy gives it access: None, or its Secret is being repaired",
        };
        bail!("{} has no kubeconfig: {cause}", args.group);
    };
    // The federation can write the Secret, and a kubeconfig can name a program to run. So only
    // the server and the token are taken from it.
    let (place, claims) = kubeconfig::Site::of(&rest)
        .zip(Claims::of(&token))
        .with_context(|| format!("{} is damaged; a running controller repairs it", owner.secret_id()))?;
    let text = kubeconfig::render(&owner, &place, &token);
    match &args.output {
        Some(path) => write_privately(path, &text).with_context(|| format!("cannot write {path:?}"))?,
        None => print(&text)?,
    }
    let tense = if claims.expires > Timestamp::now() { "expires" } else { "expired" };
    eprintln!("The token {tense} at {}.", claims.expires);
    if trouble.is_some_and(|ready| ready.reason == Reason::Suspended.to_string()) {
        eprintln!("The group is suspended, so the token has no access for now.");
    }
    Ok(())
}

fn write_privately(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    file.write_all(text.as_bytes())
}
