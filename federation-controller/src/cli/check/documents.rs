//! Reads the objects in a manifest, as kubectl does.

use std::fs::File;
use std::io::{Read, stdin};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

/// The most bytes in a manifest, also with its aliases written out.
const LARGEST: usize = 8 << 20;
/// The same as serde_json allows.
const DEEPEST: usize = 128;

/// It has an `apiVersion` and a `kind`, and both are text.
pub type Manifest = Map<String, Value>;

pub fn read(file: &Path) -> Result<Vec<Manifest>> {
    let source: Box<dyn Read> = if file == Path::new("-") {
        Box::new(stdin())
    } else {
        Box::new(File::open(file)?)
    };
    let mut bytes = Vec::new();
    source.take(LARGEST as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= LARGEST, "it is larger than 8 MiB");
    objects(&bytes)
}

pub fn objects(bytes: &[u8]) -> Result<Vec<Manifest>> {
    // Files that were put together each keep their byte order mark.
    let text = encoding_rs::UTF_8
        .decode(bytes)
        .0
        .replace("\n\u{feff}", "\n");
    // JSON objects may follow each other with nothing between, which YAML does not allow.
    let documents: Vec<Value> = match serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect()
    {
        Ok(documents) => documents,
        Err(_) => serde_saphyr::from_multiple_with_options(&text, options())?,
    };
    let mut objects = Vec::new();
    for (index, document) in documents.into_iter().enumerate() {
        if let Err(cause) = flatten(document, &mut objects) {
            bail!("in document {}, {cause}", index + 1);
        }
    }
    Ok(objects)
}

/// Kubernetes reads YAML 1.1, where `010` is 8, and takes the last of two equal keys.
fn options() -> serde_saphyr::Options {
    // Written out, a node takes two bytes or more, and makes two events at most.
    let nodes = LARGEST / 2;
    let mut options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        emit_comments: false,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_documents: nodes,
            max_nodes: nodes,
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_events: LARGEST,
            max_recorded_anchor_events: LARGEST,
            max_total_scalar_bytes: LARGEST,
            max_depth: DEEPEST,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = LARGEST;
    options
}

/// Adds an object, or the items of a list.
fn flatten(document: Value, objects: &mut Vec<Manifest>) -> Result<(), String> {
    let mut object = match document {
        Value::Null => return Ok(()),
        Value::Object(object) => object,
        _ => return Err("there is something that is no object".into()),
    };
    let text = |field: &str| match object.get(field) {
        Some(Value::String(text)) if !text.is_empty() => Ok(text.clone()),
        _ => Err(format!("an object has no {field}")),
    };
    let version = text("apiVersion")?;
    let kind = text("kind")?;
    let Some(Value::Array(items)) = object.get_mut("items").map(Value::take) else {
        objects.push(object);
        return Ok(());
    };
    for mut item in items {
        // The API server's own lists leave these out of their items.
        if let Value::Object(item) = &mut item
            && !item.contains_key("apiVersion")
            && !item.contains_key("kind")
        {
            item.insert("apiVersion".into(), version.as_str().into());
            item.insert("kind".into(), kind.trim_end_matches("List").into());
        }
        flatten(item, objects)?;
    }
    Ok(())
}
