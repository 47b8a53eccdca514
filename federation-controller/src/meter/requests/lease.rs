//! The meter's Lease. Its `acquireTime` is when metering first began, and it has each shard's heartbeat.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;

use crate::api::names::{METER_LEASE, annotation};
use crate::meter::clock::this_second;
use crate::meter::rules::Second;
use crate::meter::rules::{Began, Heartbeat};
use crate::plan::address::{Id, Kind};
use crate::request::{Api, Result, Write};

pub struct Lease {
    pub began: Began,
    /// By shard.
    pub heartbeats: BTreeMap<u32, Heartbeat>,
}

fn id(api: Api<'_>) -> Id {
    Kind::Lease.within(&api.cache.lock().settings.namespace, METER_LEASE)
}

/// Reads the Lease. If it does not say when metering began, it is made to say `began`, or else that it begins now.
pub async fn read(api: Api<'_>, began: Option<Began>) -> Result<Lease> {
    let id = id(api);
    let now = this_second();
    let began = began.unwrap_or(Began {
        pods: now,
        kinds: now,
    });
    let mut metadata =
        json!({"name": METER_LEASE, "annotations": {annotation::KINDS_SINCE: began.kinds.time()}});
    let lease = match api.get(&id).await? {
        Some(lease) if lease.annotation(annotation::KINDS_SINCE).is_some() => lease,
        Some(lease) => {
            metadata["resourceVersion"] = lease.version().into();
            api.write(&id, Write::Patch(json!({"metadata": metadata})))
                .await?
        }
        // Unlike a POST, this needs only the right on that one name.
        None => {
            let spec = LeaseSpec {
                acquire_time: Some(MicroTime(began.pods.time())),
                ..LeaseSpec::default()
            };
            api.write(
                &id,
                Write::Replace(json!({"metadata": metadata, "spec": spec})),
            )
            .await?
        }
    };
    let pods = lease.spec::<LeaseSpec>().acquire_time;
    let kinds = lease
        .annotation(annotation::KINDS_SINCE)
        .and_then(|text| text.parse().ok());
    Ok(Lease {
        began: Began {
            pods: pods.map_or(began.pods, |time| Second::of(time.0)),
            kinds: kinds.map_or(began.kinds, Second::of),
        },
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
