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
    for key in keys {
        let Some(resource) = counted_by(site, &key).await? else {
            continue;
        };
        let mut by_namespace = BTreeMap::<String, Amount>::new();
        let count = |object: Object| {
            let count = by_namespace.entry(object.namespace().into()).or_default();
            *count = *count + Amount::whole(1);
        };
        site.for_some(&resource, "", |all| all.metadata_only(), count)
            .await?;
        counts.push((key, by_namespace));
    }
    Ok(counts)
}

async fn counted_by(site: &Site, key: &str) -> Result<Option<ApiResource>> {
    let Some(name) = key
        .strip_prefix("count/")
        .or(BARE.contains(&key).then_some(key))
    else {
        return Ok(None);
    };
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    let served = match discovery::group(&site.client, group).await {
        Ok(served) => served,
        Err(kube::Error::Discovery(_)) => return Ok(None),
        Err(error) => return Err(site.explain("list the kinds of object", error)),
    };
    let listable = served
        .resources_by_stability()
        .into_iter()
        .filter(|(_, can)| can.supports_operation("list"));
    Ok(listable
        .map(|(resource, _)| resource)
        .find(|resource| resource.plural == plural))
}
