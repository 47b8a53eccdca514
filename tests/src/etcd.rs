//! Reads and writes what the API server has stored, through etcd's JSON gateway.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::actor::decode;
use crate::text;

/// etcd takes no more operations in one transaction.
const MOST_OPERATIONS: usize = 128;

pub struct Stored {
    /// The revisions that created it and last changed it.
    pub created: String,
    pub changed: String,
    /// In base64.
    pub value: String,
}

/// Every object, by its key without `/registry/`. Without `values`, those are left empty.
pub fn contents(url: &str, values: bool) -> Result<BTreeMap<String, Stored>> {
    let range = json!({"key": encoded(""), "range_end": STANDARD.encode("/registry0"), "keys_only": !values});
    let answer = call(url, "range", &range)?;
    let entry = |pair: &Value| {
        let stored = Stored {
            created: text(&pair["create_revision"]).into(),
            changed: text(&pair["mod_revision"]).into(),
            value: text(&pair["value"]).into(),
        };
        (
            decode(text(&pair["key"])).replacen("/registry/", "", 1),
            stored,
        )
    };
    Ok(answer["kvs"]
        .as_array()
        .into_iter()
        .flatten()
        .map(entry)
        .collect())
}

/// Writes each value, and deletes the keys that have none.
pub fn write(url: &str, changes: &[(&str, Option<&str>)]) -> Result<()> {
    let operation = |&(key, value): &(&str, Option<&str>)| match value {
        Some(value) => json!({"request_put": {"key": encoded(key), "value": value}}),
        None => json!({"request_delete_range": {"key": encoded(key)}}),
    };
    for some in changes.chunks(MOST_OPERATIONS) {
        let operations: Value = some.iter().map(operation).collect();
        call(url, "txn", &json!({"success": operations}))?;
    }
    Ok(())
}

fn encoded(key: &str) -> String {
    STANDARD.encode(format!("/registry/{key}"))
}

fn call(url: &str, method: &str, body: &Value) -> Result<Value> {
    let request = crate::http().build()?.post(format!("{url}/v3/kv/{method}"));
    let answer = request.body(body.to_string()).send()?.error_for_status()?;
    Ok(serde_json::from_slice(&answer.bytes()?)?)
}
