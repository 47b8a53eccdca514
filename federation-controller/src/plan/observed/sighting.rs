//! A pod, as the meter sees it.

use k8s_openapi::jiff::Timestamp;
use kube::core::DynamicObject;
use serde_json::Value;

use super::json::items;
use super::pod::{container_statuses, has_ended, held_requests};
use crate::api::{Amount, Resources};

/// Times are in seconds since 1970, since Kubernetes gives none finer.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub uid: String,
    pub start: i64,
    pub progress: Progress,
    /// Of what is metered, by bare name.
    pub requests: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Running,
    EndedAt(i64),
    /// Its status says that it has ended, but only that it was still there at this time.
    EndedAfter(i64),
}

/// CPU, memory and every extended resource.
pub fn is_metered(bare: &str) -> bool {
    bare == "cpu" || bare == "memory" || bare.contains('/')
}

impl Sighting {
    /// `None` for a pod that has not started.
    pub fn of(pod: &DynamicObject) -> Option<Self> {
        let status = &pod.data["status"];
        let start = second(&status["startTime"])?;
        let mut requests = held_requests(&pod.data);
        requests.retain(|name, amount| is_metered(name) && *amount > Amount::ZERO);
        Some(Self { uid: pod.metadata.uid.clone()?, start, progress: progress(status, start), requests })
    }
}

fn progress(status: &Value, start: i64) -> Progress {
    if !has_ended(status) {
        return Progress::Running;
    }
    let finished =
        |container: &Value| second(&container["state"]["terminated"]["finishedAt"]).filter(|&end| end >= start);
    let last = container_statuses(status).filter_map(finished).max();
    match last {
        Some(end) if items(&status["containerStatuses"]).all(|container| finished(container).is_some()) => {
            Progress::EndedAt(end)
        }
        _ => Progress::EndedAfter(last.unwrap_or(start)),
    }
}

fn second(time: &Value) -> Option<i64> {
    time.as_str()?.parse().ok().map(Timestamp::as_second)
}
