//! Takes, renews and hands over Leases.
//!
//! Replicas need no list of each other. One that holds two fewer Leases than another writes its
//! name on one of the other's, and the holder passes that Lease on when its work has stopped.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::tenure::{self, DURATION, NAME_LABEL, Tenure};
use crate::object::Object;
use crate::runtime::admin::Probe;
use crate::runtime::failure::{Cause, describe};
use crate::runtime::store::{Store, Update};
use crate::runtime::transport::{Collection, Transport};
use crate::runtime::watch;

const RENEW_EVERY: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const TICK: Duration = Duration::from_millis(200);
const SUCCESSOR: &str = "slateci.io/successor";

/// The work that is done under the Leases.
pub trait Work: Sync {
    /// Whether this replica could take over from another with nothing lost.
    fn is_ready(&self) -> bool;
    /// Has what is in hand under a Lease finished, and says whether it is.
    fn wind_down(&self, index: u32, successor: &str) -> bool;
    /// Whether a write may still be under way.
    fn is_running(&self, index: u32) -> bool;
}

pub struct Elector<'a> {
    api: Api<Lease>,
    transport: &'a Transport,
    prefix: &'a str,
    count: u32,
    identity: String,
    tenure: &'a Tenure,
    work: &'a dyn Work,
    store: Mutex<Store<Lease>>,
    /// Each Lease, and when this replica saw its last renewal.
    seen: Mutex<BTreeMap<u32, (Lease, Instant)>>,
    changed: Notify,
}

impl<'a> Elector<'a> {
    pub fn new(
        transport: &'a Transport,
        namespace: &str,
        prefix: &'a str,
        count: u32,
        identity: String,
        tenure: &'a Tenure,
        work: &'a dyn Work,
    ) -> Self {
        Self {
            // Past the throttle: a Lease that is not renewed in time is lost.
            api: Api::namespaced(transport.client.clone(), namespace),
            transport,
            prefix,
            count,
            identity,
            tenure,
            work,
            store: Mutex::default(),
            seen: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub async fn run(&self, probe: Probe) {
        let leases = Collection::new(self.api.resource_url(), &tenure::selector(self.prefix));
        let watching = watch::follow(self.transport, &leases, probe, |event| {
            self.absorb(Update::Watched(&event))
        });
        let electing = async {
            loop {
                let _ = timeout(TICK, self.changed.notified()).await;
                if self.store.lock().is_synced() {
                    let taken = self.holders().into_keys().collect();
                    self.tenure.state.lock().taken = taken;
                    join_all((0..self.count).map(|index| self.contend_for(index))).await;
                    self.ask_for_a_share().await;
                }
            }
        };
        tokio::join!(watching, electing);
    }

    /// Stops all work and frees the Leases. One whose work does not stop is left to expire.
    pub async fn resign(&self) {
        self.tenure.state.lock().leaving.extend(0..self.count);
        let release = |index| async move {
            while self.work.is_running(index) {
                sleep(Duration::from_millis(5)).await;
            }
            while let Some(lease) = self
                .lease(index)
                .filter(|lease| holder(lease) == Some(&self.identity))
            {
                self.write(index, passed_to(lease, None)).await;
            }
        };
        let _ = timeout(
            Duration::from_secs(3),
            join_all((0..self.count).map(release)),
        )
        .await;
    }

    async fn contend_for(&self, index: u32) {
        let holders = self.holders();
        let is_mine = holders.get(&index) == Some(&self.identity);
        if !is_mine && self.tenure.state.lock().renewed.remove(&index).is_some() {
            warn!(lease = self.name(index), "lost the lease");
        }
        if !is_mine && holders.contains_key(&index) {
            return;
        }
        let lease = self.lease(index).unwrap_or_else(|| self.blank(index));
        let successor = lease
            .annotations()
            .get(SUCCESSOR)
            .filter(|asker| {
                is_mine && share(&holders, &self.identity) >= share(&holders, asker) + 2
            })
            .cloned();
        // One at a time, so that each handover is judged by the shares that the last one left.
        let is_leaving = successor
            .as_ref()
            .is_some_and(|successor| self.work.wind_down(index, successor))
            && {
                let mut state = self.tenure.state.lock();
                state.leaving.contains(&index)
                    || (state.leaving.is_empty() && state.leaving.insert(index))
            };
        if is_leaving {
            if !self.work.is_running(index) {
                self.tenure.state.lock().renewed.remove(&index);
                if self
                    .write(index, passed_to(lease, successor.as_deref()))
                    .await
                {
                    info!(lease = self.name(index), successor, "handed the lease over");
                }
                self.tenure.state.lock().leaving.remove(&index);
            }
            return;
        }
        let started = Instant::now();
        let is_due = self
            .tenure
            .state
            .lock()
            .renewed
            .get(&index)
            .is_none_or(|at| at.elapsed() >= RENEW_EVERY);
        let mut renewed = passed_to(lease, Some(&self.identity));
        renewed
            .annotations_mut()
            .extend(successor.map(|asker| (SUCCESSOR.into(), asker)));
        if is_due && self.write(index, renewed).await && self.tenure.renew(index, started) {
            info!(
                lease = self.name(index),
                identity = self.identity,
                "holding the lease"
            );
        }
    }

    async fn ask_for_a_share(&self) {
        let holders = self.holders();
        let successor = |index: u32| self.lease(index)?.annotations().get(SUCCESSOR).cloned();
        if !self.work.is_ready()
            || holders
                .keys()
                .any(|&index| successor(index).as_ref() == Some(&self.identity))
        {
            return;
        }
        let free = holders
            .iter()
            .filter(|&(&index, _)| index < self.count && successor(index).is_none());
        let richest = free.max_by_key(|(_, holder)| share(&holders, holder));
        let Some((&index, _)) = richest
            .filter(|(_, holder)| share(&holders, holder) >= share(&holders, &self.identity) + 2)
        else {
            return;
        };
        if let Some(mut lease) = self.lease(index) {
            lease
                .annotations_mut()
                .insert(SUCCESSOR.into(), self.identity.clone());
            self.write(index, lease).await;
        }
    }

    /// A conditional write, which also creates the Lease. After a failure it is read again.
    async fn write(&self, index: u32, lease: Lease) -> bool {
        let name = self.name(index);
        let cause = match timeout(
            REQUEST_TIMEOUT,
            self.api.replace(&name, &PostParams::default(), &lease),
        )
        .await
        {
            Ok(Ok(written)) => {
                self.absorb(Update::Read(&Object::of(&written)));
                return true;
            }
            Ok(Err(error))
                if matches!(
                    Cause::of(&error),
                    Cause::Conflict | Cause::AlreadyExists | Cause::Invalid
                ) =>
            {
                None
            }
            Ok(Err(error)) => Some(describe(&error)),
            Err(_) => Some("no answer".into()),
        };
        if let Some(cause) = cause {
            warn!(lease = name, cause, "cannot write the lease");
            sleep(Duration::from_secs(1)).await;
        }
        let key = (name.clone(), lease.namespace().unwrap_or_default());
        let version = self.store.lock().version(&key);
        match timeout(REQUEST_TIMEOUT, self.api.get_opt(&name)).await {
            Ok(Ok(Some(lease))) => {
                let lease = Object::of(&lease);
                // A Lease changes every few seconds, so this is where a restore of etcd shows first.
                self.transport.rewinds.detect(version, &lease);
                self.absorb(Update::Read(&lease));
            }
            Ok(Ok(None)) => self.absorb(Update::Gone(key, version)),
            _ => {}
        }
        false
    }

    fn absorb(&self, update: Update<'_>) {
        for change in self
            .store
            .lock()
            .update(update, |lease| lease.try_decode().ok())
        {
            let Some(index) = tenure::index(self.prefix, &change.key.0) else {
                continue;
            };
            let mut seen = self.seen.lock();
            let before = seen.remove(&index);
            if let Some(lease) = change.new {
                let since = before
                    .filter(|(old, _)| old.spec == lease.spec)
                    .map_or_else(Instant::now, |(_, since)| since);
                seen.insert(index, ((*lease).clone(), since));
            }
        }
        self.changed.notify_one();
    }

    /// The holders of the Leases that have not expired.
    fn holders(&self) -> BTreeMap<u32, String> {
        let seen = self.seen.lock();
        let live = seen
            .iter()
            .filter(|(_, (_, since))| since.elapsed() < DURATION);
        live.filter_map(|(&index, (lease, _))| Some((index, holder(lease)?.clone())))
            .collect()
    }

    fn lease(&self, index: u32) -> Option<Lease> {
        self.seen.lock().get(&index).map(|(lease, _)| lease.clone())
    }

    fn blank(&self, index: u32) -> Lease {
        let mut lease = Lease::default();
        lease.metadata.name = Some(self.name(index));
        lease
            .labels_mut()
            .insert(NAME_LABEL.into(), self.prefix.into());
        lease
    }

    fn name(&self, index: u32) -> String {
        format!("{}-{index}", self.prefix)
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_ref()
        .filter(|holder| !holder.is_empty())
}

fn share(holders: &BTreeMap<u32, String>, replica: &str) -> usize {
    holders.values().filter(|holder| *holder == replica).count()
}

fn passed_to(mut lease: Lease, next: Option<&str>) -> Lease {
    let now = Some(MicroTime(Timestamp::now()));
    lease.annotations_mut().remove(SUCCESSOR);
    let spec = lease.spec.get_or_insert_default();
    if next.is_some() && spec.holder_identity.as_deref() != next {
        spec.acquire_time = now.clone();
        spec.lease_transitions = Some(
            spec.lease_transitions
                .map_or(0, |count| count.saturating_add(1)),
        );
    }
    spec.holder_identity = next.map(Into::into);
    spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
    spec.renew_time = now;
    lease
}
