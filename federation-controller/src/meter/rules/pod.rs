//! A pod, as the meter sees it. A node's clock can be wrong, so its times are held to the API server's.

use k8s_openapi::jiff::Timestamp;

use crate::api::{Amount, ResourceName, Resources};
use crate::object::Object;
use crate::plan::observed::Pod;

#[derive(Clone, Debug)]
pub struct MeteredPod {
    pub uid: String,
    pub start: i64,
    pub progress: Progress,
    /// If it is being deleted, when its grace period ends.
    pub deadline: Option<i64>,
    /// Of what is metered, by bare name.
    pub requests: Resources,
    pub is_spare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Running,
    EndedAt(i64),
    /// Its status says that it has ended, and not exactly when.
    EndedBetween(i64, i64),
}

impl MeteredPod {
    /// `None` for a pod that has not started.
    pub fn of(object: &Object, now: i64) -> Option<Self> {
        let pod: Pod = object.decode();
        let started = pod.started_at()?.as_second();
        let finished = pod
            .last_finish()
            .filter(|_| pod.has_ended())
            .map(Timestamp::as_second);
        let created = object
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|time| time.0);
        let latest = pod.reported_at().map_or(now, Timestamp::as_second).min(now);
        let earliest = created
            .max(pod.scheduled_at())
            .unwrap_or_default()
            .as_second()
            .min(latest);
        // The node's two times move together, and only as far as it takes to lie between the server's.
        let shift = (latest - finished.unwrap_or(started))
            .min(0)
            .max(earliest - started);
        let start = started + shift;
        let progress = match finished.map(|end| (end + shift).min(latest)) {
            _ if !pod.has_ended() => Progress::Running,
            Some(end) if pod.have_all_containers_finished() => Progress::EndedAt(end),
            end => Progress::EndedBetween(end.unwrap_or(start), latest),
        };
        let mut requests = pod.held().requests;
        requests
            .retain(|name, amount| ResourceName::of(name).is_metered() && *amount > Amount::ZERO);
        let is_spare = pod.spec.is_spare();
        let requests = if is_spare {
            requests.as_spare()
        } else {
            requests
        };
        let deadline = object
            .metadata
            .deletion_timestamp
            .as_ref()
            .map(|time| time.0.as_second());
        Some(Self {
            uid: object.uid().into(),
            start,
            progress,
            deadline,
            requests,
            is_spare,
        })
    }

    pub fn is_running(&self) -> bool {
        self.progress == Progress::Running
    }
}
