//! The meter's Lease. Its `acquireTime` is when metering first began, and it has each shard's heartbeat.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;

use crate::api::names::{METER_LEASE, annotation};
use crate::meter::rules::Heartbeat;
use crate::plan::address::{Id, Kind};
use crate::plan::calendar::at;
use crate::request::{Api, Result, Write};

pub struct Lease {
    pub began: i64,
    /// By shard.
    pub heartbeats: BTreeMap<u32, Heartbeat>,
}

fn id(api: Api<'_>) -> Id {
    Kind::Lease.within(&api.cache.lock().settings.namespace, METER_LEASE)
}

/// Reads the Lease. If there is none, it makes one that says that metering began at `began`.
pub async fn read(api: Api<'_>, began: i64) -> Result<Lease> {
    let id = id(api);
    let spec = LeaseSpec {
        acquire_time: Some(MicroTime(at(began))),
        ..LeaseSpec::default()
    };
    let lease = match api.get(&id).await? {
        Some(lease) => lease,
        // Unlike a POST, this needs only the right on that one name.
        None => {
            api.write(
                &id,
                Write::Replace(json!({"metadata": {"name": METER_LEASE}, "spec": spec})),
            )
            .await?
        }
    };
    let began = lease
        .spec::<LeaseSpec>()
        .acquire_time
        .map_or(began, |time| time.0.as_second());
    Ok(Lease {
        began,
        heartbeats: Heartbeat::all_in(&lease),
    })
}

pub async fn beat(api: Api<'_>, heartbeats: &BTreeMap<u32, Heartbeat>) -> Result<()> {
    let entry = |(shard, beat): (&u32, &Heartbeat)| {
        (
            format!("{}{shard}", annotation::SHARD),
            json!(beat).to_string(),
        )
    };
    let annotations: BTreeMap<_, _> = heartbeats.iter().map(entry).collect();
    api.write(
        &id(api),
        Write::Patch(json!({"metadata": {"annotations": annotations}})),
    )
    .await
    .map(drop)
}
