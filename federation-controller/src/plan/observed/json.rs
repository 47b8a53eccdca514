//! Reading fields of an object of any kind.

use kube::core::DynamicObject;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::api::Resources;

/// Longer than any name that Kubernetes takes.
const LONGEST_TEXT: usize = 330;

pub fn resources(list: &Value) -> Resources {
    let entries = list.as_object().into_iter().flatten();
    entries.filter_map(|(name, quantity)| Some((name, quantity.as_str()?.parse().ok()?))).collect()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A tenant's text, cut to a size that may be kept. Texts that differ still do.
pub fn abridged(text: &str) -> String {
    if text.len() <= LONGEST_TEXT {
        return text.into();
    }
    let checksum: String = Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}…{checksum}", &text[..text.floor_char_boundary(100)])
}

pub fn size(object: &DynamicObject) -> u64 {
    serde_json::to_vec(object).map_or(0, |bytes| bytes.len() as u64)
}
