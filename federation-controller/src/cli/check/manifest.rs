//! Asks the API server what applying a manifest's `Cluster` objects would store.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::Resource;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::{Map, Value, json};

use super::documents::{self, Manifest};
use crate::api::Cluster;
use crate::cli::site::Site;
use crate::cli::target::valid;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::Federation;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const AT_ONCE: usize = 16;
const OTHER_KINDS: [&str; 4] = ["ClusterNS", "ClusterView", "GroupUsage", "UsageRecord"];

pub async fn dry_run(site: &Site, file: &Path) -> Result<Vec<Federation>> {
    let mut manifests = documents::read(file).with_context(|| {
        format!(
            "cannot read {file:?} as objects with an apiVersion and a kind, such as kind: Cluster"
        )
    })?;
    manifests.retain(is_meant_as_cluster);
    ensure!(
        !manifests.is_empty(),
        "{file:?} has no object with apiVersion: {} and kind: Cluster",
        Cluster::API_VERSION
    );
    let mut names = BTreeSet::new();
    for manifest in &manifests {
        let name = name_of(manifest)?;
        ensure!(
            names.insert(name),
            "{file:?} has Cluster {name} twice; keep one"
        );
    }
    let merge = async |manifest| Ok(Federation::of(&merged(site, manifest).await?));
    let merges = stream::iter(&manifests).map(merge);
    merges.buffered(AT_ONCE).try_collect().await
}

/// That includes one with a mistake in its `kind` or `apiVersion`, for the API server to refuse.
/// Rancher and Cluster API have a kind of that name too, each in a group of its own.
fn is_meant_as_cluster(manifest: &Manifest) -> bool {
    let [version, kind] =
        ["apiVersion", "kind"].map(|field| manifest[field].as_str().unwrap_or_default());
    match version.split_once('/') {
        Some((group, _)) => group == Cluster::GROUP && !OTHER_KINDS.contains(&kind),
        None => kind == Cluster::KIND,
    }
}

fn name_of(manifest: &Manifest) -> Result<&str> {
    let metadata = manifest.get("metadata");
    let name = metadata.and_then(|metadata| metadata["name"].as_str());
    valid(name.context("a Cluster in the file has no metadata.name")?)
}

async fn merged(site: &Site, manifest: &Manifest) -> Result<Object> {
    let id = Kind::Cluster.named(name_of(manifest)?);
    let url = Request::new(id.kind.path(""));
    let mut request = match site.get(&id).await? {
        None => {
            let params = PostParams {
                dry_run: true,
                field_manager: None,
            };
            url.create(&params, serde_json::to_vec(manifest)?)?
        }
        Some(stored) => {
            let applied = stored.annotation(LAST_APPLIED);
            let applied = applied.and_then(|text| serde_json::from_str(text).ok());
            let patch = as_patch(manifest.clone(), &applied.unwrap_or_default());
            url.patch(
                &id.name,
                &PatchParams::default().dry_run(),
                &Patch::Merge(patch),
            )?
        }
    };
    // Or a misspelt field would be dropped, and its absence reported as a hole.
    *request.uri_mut() = format!("{}&fieldValidation=Strict", request.uri()).parse()?;
    site.client
        .request(request)
        .await
        .map_err(|error| site.explain(&format!("apply {id}, even as a dry run"), error))
}

/// What `kubectl apply` would send, given the manifest that it applied last.
pub fn as_patch(mut manifest: Manifest, applied: &Value) -> Manifest {
    // kubectl always writes an annotation of its own, so it never drops the whole map.
    if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
        let annotations = metadata.entry("annotations").or_insert(Value::Null);
        if annotations.is_null() {
            *annotations = json!({});
        }
    }
    remove_dropped(&mut manifest, applied);
    manifest
}

/// A field that the last manifest had, and this one has not, goes. One that both leave empty stays as it is stored.
fn remove_dropped(patch: &mut Map<String, Value>, applied: &Value) {
    for (key, before) in applied.as_object().into_iter().flatten() {
        match patch.get_mut(key) {
            Some(Value::Object(inner)) => remove_dropped(inner, before),
            Some(Value::Null) if before.is_null() => {
                patch.remove(key);
            }
            Some(_) => {}
            None => {
                patch.insert(key.clone(), Value::Null);
            }
        }
    }
}
