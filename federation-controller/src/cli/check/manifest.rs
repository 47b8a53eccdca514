//! Reads a manifest as kubectl does, and asks the API server what applying it would store.

use std::fs::File;
use std::io::{Read, stdin};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::Resource;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::Value;

use crate::api::Cluster;
use crate::cli::site::Site;
use crate::cli::target::valid;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::observed::Federation;

const LARGEST: u64 = 8 << 20;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub async fn dry_run(site: &Site, file: &Path) -> Result<Vec<Federation>> {
    let documents = read(file).with_context(|| format!("cannot read {file:?}"))?;
    let objects = documents.iter().flat_map(|document| {
        document["items"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([document])
    });
    // Rancher and Cluster API have a kind of that name too.
    let is_ours = |object: &&Value| {
        object["kind"] == Cluster::KIND
            && object["apiVersion"]
                .as_str()
                .is_some_and(|version| version.starts_with("slateci.io/"))
    };
    let mut clusters: Vec<Federation> = Vec::new();
    for manifest in objects.filter(is_ours) {
        let cluster = Federation::of(&merged(site, manifest).await?);
        ensure!(
            clusters
                .iter()
                .all(|other| other.meta.name != cluster.meta.name),
            "{file:?} has Cluster {} twice; keep one",
            cluster.meta.name
        );
        clusters.push(cluster);
    }
    ensure!(
        !clusters.is_empty(),
        "{file:?} has no object with apiVersion: {} and kind: Cluster",
        Cluster::API_VERSION
    );
    Ok(clusters)
}

fn read(file: &Path) -> Result<Vec<Value>> {
    let source: Box<dyn Read> = if file == Path::new("-") {
        Box::new(stdin())
    } else {
        Box::new(File::open(file)?)
    };
    let mut bytes = Vec::new();
    ensure!(
        source.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 <= LARGEST,
        "it is larger than 8 MiB"
    );
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // JSON objects may follow each other with nothing between, which YAML does not allow.
    match serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect()
    {
        Ok(documents) => Ok(documents),
        Err(_) => Ok(serde_saphyr::from_multiple(&text)?),
    }
}

async fn merged(site: &Site, manifest: &Value) -> Result<Object> {
    let id = Kind::Cluster.named(valid(
        manifest["metadata"]["name"]
            .as_str()
            .context("a Cluster in the file has no metadata.name")?,
    )?);
    let url = Request::new(id.kind.path(""));
    let mut request = match site.get(&id).await? {
        None => url.create(
            &PostParams {
                dry_run: true,
                field_manager: None,
            },
            manifest.to_string().into_bytes(),
        )?,
        Some(stored) => {
            let applied = stored
                .annotation(LAST_APPLIED)
                .and_then(|text| serde_json::from_str(text).ok());
            let mut patch = serde_json::json!({"spec": manifest.get("spec").filter(|spec| !spec.is_null()).cloned().unwrap_or(Value::Object(Default::default()))});
            remove_dropped(&mut patch["spec"], &applied.unwrap_or(Value::Null)["spec"]);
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

/// As `kubectl apply` does: a field that the last manifest had, and this one has not, goes.
fn remove_dropped(patch: &mut Value, applied: &Value) {
    let Some(patch) = patch.as_object_mut() else {
        return;
    };
    for (key, before) in applied.as_object().into_iter().flatten() {
        remove_dropped(patch.entry(key).or_insert(Value::Null), before);
    }
}
