//! A pod, as the meter sees it. A node's clock can be wrong, so its times are held to the API server's.

use super::second::Second;
use crate::api::{Amount, ResourceName, Resources};
use crate::object::Object;
use crate::plan::observed::Pod;

/// What can hold a resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Pod,
    SparePod,
    /// A ResourceClaim, while one pod pays for it.
    Claim,
    /// A PersistentVolumeClaim.
    Volume,
}

/// A pod or a volume.
#[derive(Clone, Debug)]
pub struct Metered {
    pub uid: String,
    pub holder: Holder,
    /// It may have held something from this time, and surely has since `start`. For a pod the two are the same.
    pub earliest: Second,
    pub start: Second,
    pub progress: Progress,
    /// If it is being deleted, when its grace period ends.
    pub deadline: Option<Second>,
    /// Of what is metered, by bare name.
    pub requests: Resources,
    /// The node of a pod.
    pub node: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Running,
    EndedAt(Second),
    /// Its status says that it has ended, and not exactly when.
    EndedBetween(Second, Second),
}

impl Metered {
    /// `None` for a pod that has not started.
    pub fn pod(object: &Object, now: Second) -> Option<Self> {
        let pod: Pod = object.decode();
        let started = Second::of(pod.started_at()?);
        let finished = pod
            .last_finish()
            .filter(|_| pod.has_ended())
            .map(Second::of);
        let created = object
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|time| time.0);
        let latest = pod.reported_at().map_or(now, Second::of).min(now);
        let earliest = Second::of(created.max(pod.scheduled_at()).unwrap_or_default()).min(latest);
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
            .map(|time| Second::of(time.0));
        Some(Self {
            uid: object.uid().into(),
            holder: if is_spare {
                Holder::SparePod
            } else {
                Holder::Pod
            },
            earliest: start,
            start,
            progress,
            deadline,
            requests,
            node: pod.spec.node_name,
        })
    }

    pub fn is_running(&self) -> bool {
        self.progress == Progress::Running
    }
}
