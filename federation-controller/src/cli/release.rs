//! `release`: lets go of everything, with no controller running.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::migrate::UPGRADED_BY;
use super::output::{bar, list, say};
use super::site::{Site, Unserved, unless};
use crate::api::names::{self, CONTROLLER, FINALIZER, label};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::Meta;

#[derive(clap::Args)]
pub struct Args {
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(site: &Site, args: Args) -> Result<()> {
    let is_running = site.holders().await?.values().any(Option::is_some);
    ensure!(
        !is_running || args.dry_run,
        "a controller is running, and would put the finalizers back; first run: helm uninstall {CONTROLLER} --namespace {}",
        site.controller_namespace
    );
    let mut held = Vec::new();
    // Clusters go first: without its Cluster's finalizer, no deletion can reach a group.
    for kind in [Kind::Cluster, Kind::ClusterNS] {
        let note = |object: Object| {
            let meta = Meta::of(&object.metadata);
            held.extend(
                meta.has_finalizer
                    .then(|| (kind, meta, object.metadata.finalizers.unwrap_or_default())),
            );
        };
        unless::<Unserved, _>(site.for_each(kind, "", "", note).await)?;
    }
    let total = held.len();
    if args.dry_run {
        return say(&format!(
            "Would remove the finalizer {FINALIZER} from {total} objects."
        ));
    }
    let progress = bar(total);
    let released = stream::iter(held).map(async |(kind, meta, mut finalizers)| {
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        let mut metadata = json!({"resourceVersion": meta.version, "finalizers": finalizers});
        if kind == Kind::Cluster {
            // The Go controller leaves a Cluster with this mark alone, and would otherwise make a stray namespace for it.
            metadata["annotations"] = json!({UPGRADED_BY: CONTROLLER});
        }
        site.patch(
            &kind.within(&meta.namespace, &meta.name),
            json!({"metadata": metadata}),
        )
        .await
        .map(|_| progress.inc(1))
    });
    released.buffered(8).try_collect::<()>().await?;
    drop(progress);
    say(&format!(
        "Released {total} objects. Every namespace, account and token stays. The CRDs can now be deleted, or another controller installed."
    ))?;
    let suspended = site
        .list(
            Kind::Namespace,
            "",
            &format!("{},{}", names::selector(), label::SUSPENDED),
        )
        .await?;
    list(
        "These namespaces stay suspended:",
        &suspended
            .iter()
            .map(|namespace| namespace.name().to_owned())
            .collect::<Vec<_>>(),
    )
}
