//! The meter's Lease. Its `acquireTime` is when metering first began, and it has each shard's last sign of life.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::names::METER_LEASE;
use crate::controller::context::Context;
use crate::controller::request::{Result, Write};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::text;
use crate::plan::rules::usage::{Handover, at};

const PREFIX: &str = "slateci.io/shard-";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Until this second every pod was seen.
    pub at: i64,
    /// By federation.
    pub open: BTreeMap<String, Handover>,
}

pub struct Lease {
    pub began: i64,
    /// By shard.
    pub heartbeats: BTreeMap<u32, Heartbeat>,
}

fn id(context: &Context) -> Id {
    Kind::Lease.within(&context.settings.namespace, METER_LEASE)
}

/// Reads the Lease. If there is none, it makes one that says that metering began at `began`.
pub async fn read(context: &Context, began: i64) -> Result<Lease> {
    let (api, id) = (context.api(false), id(context));
    let new = json!({"metadata": {"name": METER_LEASE}, "spec": {"acquireTime": format!("{:.6}", at(began))}});
    let lease = match api.get(&id).await? {
        Some(lease) => lease,
        // Unlike a POST, this needs only the right on that one name.
        None => api.write(&id, Write::Replace(new)).await?,
    };
    let began = text(&lease.data["spec"]["acquireTime"]).parse().map_or(began, Timestamp::as_second);
    Ok(Lease { began, heartbeats: heartbeats(&lease) })
}

fn heartbeats(lease: &DynamicObject) -> BTreeMap<u32, Heartbeat> {
    let read = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(PREFIX)?.parse().ok()?, serde_json::from_str(value).ok()?))
    };
    lease.annotations().iter().filter_map(read).collect()
}

pub async fn beat(context: &Context, heartbeats: &BTreeMap<u32, Heartbeat>) -> Result<()> {
    let annotations: BTreeMap<_, _> =
        heartbeats.iter().map(|(shard, beat)| (format!("{PREFIX}{shard}"), json!(beat).to_string())).collect();
    context
        .api(false)
        .write(&id(context), Write::Patch(json!({"metadata": {"annotations": annotations}})))
        .await
        .map(drop)
}
