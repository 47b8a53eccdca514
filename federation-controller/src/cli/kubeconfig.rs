//! `kubeconfig GROUP [--login]` and `kubeconfig --cluster F`
//!
//! The federation can write the Secrets, and a kubeconfig can name a program to run. So none is passed on as it is.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use k8s_openapi::jiff::Timestamp;

use super::output::{print, print_aside};
use super::site::{Forbidden, Site, unless};
use super::target::{find_group, valid};
use crate::api::names::label;
use crate::api::{ClusterViewStatus, Members, Reason, ready};
use crate::plan::desired::kubeconfig;
use crate::plan::observed::{Group, SecretFields, TokenClaims};
use crate::plan::owner::Owner;

#[derive(clap::Args)]
pub struct Args {
    /// The group
    #[arg(required_unless_present = "cluster", conflicts_with = "cluster")]
    group: Option<String>,
    /// The federation's own kubeconfig instead, for its portal
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// One with no secret in it, with which members log in as themselves
    #[arg(long, conflicts_with = "cluster")]
    login: bool,
    /// Write it to this file, with mode 0600. With -, yaml or json it is printed
    #[arg(short, long, value_name = "FILE", default_value = "-", value_parser = output)]
    output: Output,
    /// The group's system namespace, if several federations ask for its name
    #[arg(short, long, value_name = "NS", conflicts_with = "cluster")]
    namespace: Option<String>,
}

#[derive(Clone)]
enum Output {
    Yaml,
    Json,
    File(PathBuf),
}

/// To kubectl, `-o` names a format. A token must not land in a file that its owner never meant to make.
fn output(text: &str) -> Result<Output, String> {
    let format = text.split('=').next().unwrap_or_default();
    let is_kubectls = ["name", "wide", "kyaml"].contains(&format)
        || (format != text && !format.contains(['/', '.']));
    match text {
        "-" | "yaml" => Ok(Output::Yaml),
        "json" => Ok(Output::Json),
        _ if is_kubectls => Err(format!(
            "the formats are yaml and json; for a file of that name, write ./{text}"
        )),
        _ => Ok(Output::File(text.into())),
    }
}

struct Issued {
    kubeconfig: String,
    /// For stderr.
    notes: Vec<String>,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let issued = match &args.group {
        Some(name) => {
            let owner = find_group(site, name, args.namespace.as_deref()).await?;
            let group = site.group(&owner).await?;
            let mut issued = if args.login {
                with_login(site, &owner, &group).await?
            } else {
                with_token(site, &owner, &group).await?
            };
            if Reason::Suspended.is_in(ready(&group.status.conditions)) {
                issued.notes.push(
                    "The group is suspended, so this kubeconfig has no access for now.".into(),
                );
            }
            issued
        }
        None => {
            for_federation(
                site,
                &Owner::system(valid(args.cluster.as_deref().unwrap_or_default())?),
            )
            .await?
        }
    };
    match &args.output {
        Output::File(path) => write_privately(path, &issued.kubeconfig)
            .with_context(|| format!("cannot write {path:?}"))?,
        Output::Yaml => print(&issued.kubeconfig)?,
        Output::Json => {
            let fields: serde_json::Value = serde_saphyr::from_str(&issued.kubeconfig)?;
            print(&format!("{fields:#}\n"))?;
        }
    }
    issued
        .notes
        .iter()
        .for_each(|note| print_aside(&format!("{note}\n")));
    Ok(())
}

async fn with_token(site: &Site, owner: &Owner, group: &Group) -> Result<Issued> {
    let secret = site.get(&owner.secret_id()).await?;
    let Some((rest, token)) =
        secret.and_then(|secret| SecretFields::of(&secret).split_kubeconfig())
    else {
        let cause = trouble(group).unwrap_or(
            "it has access: None, so its members need --login, or its Secret is being repaired",
        );
        bail!("{} has no kubeconfig: {cause}", owner.name());
    };
    let (place, claims) = kubeconfig::Endpoint::of(&rest)
        .zip(TokenClaims::of(&token))
        .with_context(|| {
            format!(
                "{} is damaged; a running controller repairs it",
                owner.secret_id()
            )
        })?;
    let tense = if claims.expires > Timestamp::now() {
        "expires"
    } else {
        "expired"
    };
    let mut notes = vec![format!("The token {tense} at {}.", claims.expires)];
    let view = unless::<Forbidden, _>(site.view(&owner.federation).await)?;
    notes.extend(view.flatten().and_then(|view| view.server_warning));
    Ok(Issued {
        kubeconfig: kubeconfig::render(owner, &place, &token),
        notes,
    })
}

/// All that it runs comes from the view, which only the controller writes.
async fn with_login(site: &Site, owner: &Owner, group: &Group) -> Result<Issued> {
    if site.namespace(owner).await?.is_none() {
        bail!(
            "{} has no namespace: {}",
            owner.name(),
            trouble(group).unwrap_or("it is being made again")
        );
    }
    let (place, view) = read_view(site, owner).await?;
    let login = view.login.context(
        "the site has not said how people log in; ask the site's admin to set login.issuerUrl and login.clientId in the chart",
    )?;
    let mut notes = vec![
        "It has no secret in it, and needs kubelogin: kubectl krew install oidc-login".to_owned(),
    ];
    notes.extend(view.server_warning);
    if group
        .spec
        .members
        .as_ref()
        .is_none_or(|members| *members == Members::default())
    {
        notes.push(format!(
            "The group has no members yet: name them in spec.members of {owner}."
        ));
    }
    Ok(Issued {
        kubeconfig: kubeconfig::render_login(owner, &place, &login),
        notes,
    })
}

async fn for_federation(site: &Site, owner: &Owner) -> Result<Issued> {
    let Some(namespace) = site.namespace(owner).await? else {
        site.cluster(&owner.federation).await?;
        bail!("{owner} has no namespace, and so no token; federation-controller status says why");
    };
    let token = site
        .get(&owner.secret_id())
        .await?
        .and_then(|secret| SecretFields::of(&secret).token());
    let token = token
        .with_context(|| format!("{owner} has no token; federation-controller status says why"))?;
    let (place, view) = read_view(site, owner).await?;
    let mut notes = vec![format!(
        "The token does not expire. To end it, run: federation-controller revoke --cluster {}",
        owner.name()
    )];
    notes.extend(view.server_warning);
    if namespace.is(label::SUSPENDED) || namespace.is(label::PARKED) {
        notes.push(
            "The federation is suspended or parked, so this kubeconfig has no access for now."
                .into(),
        );
    }
    Ok(Issued {
        kubeconfig: kubeconfig::render(owner, &place, &token),
        notes,
    })
}

async fn read_view(
    site: &Site,
    owner: &Owner,
) -> Result<(kubeconfig::Endpoint, ClusterViewStatus)> {
    let federation = &owner.federation;
    let view = site.view(federation).await?.filter(|view| !view.server.is_empty()).with_context(|| {
        format!(
            "{federation} has no ClusterView yet; federation-controller status says whether a controller is running"
        )
    })?;
    Ok((
        kubeconfig::Endpoint::new(
            Some(&view.site),
            &view.server,
            view.certificate_authority_data.clone(),
        ),
        view,
    ))
}

/// Why the group is not ready.
fn trouble(group: &Group) -> Option<&str> {
    match ready(&group.status.conditions) {
        Some(ready) if ready.reason == Reason::Provisioned.to_string() => None,
        Some(ready) => Some(&ready.message),
        None => Some("it is waiting for the controller"),
    }
}

fn write_privately(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    file.write_all(text.as_bytes())
}
