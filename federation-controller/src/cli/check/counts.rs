//! Counts the objects that a quota is to limit. Kubernetes counts only those that it limits already.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::api::ApiResource;
use kube::discovery;

use crate::api::Amount;
use crate::cli::site::Site;
use crate::object::Object;

/// The counts that a quota can name without `count/`, and that no other part of `check` makes.
const BARE: [&str; 4] = [
    "secrets",
    "configmaps",
    "replicationcontrollers",
    "resourcequotas",
];

/// By key and namespace, for those of these keys that count some kind of object.
pub async fn of(
    site: &Site,
    keys: BTreeSet<String>,
) -> Result<Vec<(String, BTreeMap<String, Amount>)>> {
    let mut counts = Vec::new();
    let mut served = BTreeMap::new();
    for key in &keys {
        let Some((plural, group)) = counted_by(key) else {
            continue;
        };
        if !served.contains_key(group) {
            served.insert(group, listable_in(site, group).await?);
        }
        let Some(resource) = served[group].iter().find(|it| it.plural == plural) else {
            continue;
        };
        let mut by_namespace = BTreeMap::<String, Amount>::new();
        let count = |object: Object| {
            let count = by_namespace.entry(object.namespace().into()).or_default();
            *count = *count + Amount::whole(1);
        };
        site.for_some(resource, "", |all| all.metadata_only(), count)
            .await?;
        counts.push((key.clone(), by_namespace));
    }
    Ok(counts)
}

/// The plural and the API group of the kind that a key counts.
fn counted_by(key: &str) -> Option<(&str, &str)> {
    let name = key
        .strip_prefix("count/")
        .or(BARE.contains(&key).then_some(key))?;
    Some(name.split_once('.').unwrap_or((name, "")))
}

async fn listable_in(site: &Site, group: &str) -> Result<Vec<ApiResource>> {
    let served = match discovery::group(&site.client, group).await {
        Ok(served) => served.resources_by_stability(),
        Err(kube::Error::Discovery(_)) => Vec::new(),
        Err(error) => return Err(site.explain("list the kinds of object", error)),
    };
    let listable = served
        .into_iter()
        .filter(|(_, can)| can.supports_operation("list"));
    Ok(listable.map(|(resource, _)| resource).collect())
}
