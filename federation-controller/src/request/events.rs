//! Events, sent one at a time so that they never compete with the work that they tell of.

use std::collections::VecDeque;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube_runtime::events::{self as recorder, EventType, Recorder, Reporter};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::api::Api;
use super::error::{Error, Result};
use super::writer::{Fence, Writer};
use crate::api::names::{CONTROLLER, LIMITS};
use crate::plan::address::{Id, Kind};
use crate::plan::observed::Snapshot;
use crate::runtime::failure::Cause;

/// Beyond this the oldest are dropped. The conditions still say it all.
const BACKLOG: usize = 20_000;
/// The pause between Events while reconciles are waiting.
const PACE: Duration = Duration::from_millis(500);
/// The seconds before each new try of an Event. They add up to more than it takes to get back a Lease that has lapsed.
const RETRIES: [u64; 5] = [1, 2, 4, 8, 15];

#[derive(Clone)]
pub struct Event {
    federation: String,
    regarding: Id,
    uid: Option<String>,
    reason: String,
    type_: EventType,
    note: String,
}

impl Event {
    /// On the `Cluster` or `ClusterNS`. `None` if there is no such object.
    pub fn new(snapshot: &Snapshot, type_: EventType, reason: &str, note: &str) -> Option<Self> {
        let regarding = snapshot.owner.id();
        let uid = Some(snapshot.subject()?.uid.clone());
        Some(Self {
            regarding,
            uid,
            type_,
            ..Self::to_members(snapshot, reason, note)
        })
    }

    /// A Warning on the namespace's quota, and so in the namespace.
    pub fn to_members(snapshot: &Snapshot, reason: &str, note: &str) -> Self {
        let federation = snapshot.owner.federation.clone();
        let regarding = snapshot.owner.child(Kind::ResourceQuota, LIMITS);
        let uid = snapshot.cached(&regarding).map(|quota| quota.uid.clone());
        Self {
            federation,
            regarding,
            uid,
            reason: reason.into(),
            type_: EventType::Warning,
            note: note.into(),
        }
    }
}

pub struct Outbox {
    identity: String,
    events: Mutex<VecDeque<Event>>,
    filled: Notify,
}

impl Outbox {
    pub fn new(identity: String) -> Self {
        Self {
            identity,
            events: Mutex::default(),
            filled: Notify::new(),
        }
    }

    /// Has the Event sent later. A crash can lose it.
    pub fn post(&self, event: Option<Event>) {
        let mut events = self.events.lock();
        if events.len() == BACKLOG {
            events.pop_front();
        }
        events.extend(event);
        self.filled.notify_one();
    }

    pub async fn send(&self, api: Api<'_>, fence: &Fence, is_busy: impl Fn() -> bool) {
        loop {
            if is_busy() {
                tokio::time::sleep(PACE).await;
            }
            let Some(event) = self.events.lock().pop_front() else {
                self.filled.notified().await;
                continue;
            };
            let federation = &event.federation;
            let writer = Writer {
                api,
                fence,
                federation,
                begin_by: None,
            };
            if let Err(error) = self.persist(writer, &event).await {
                tracing::debug!(cause = error.to_string(), "an event is lost");
                // Another replica has the federation now, so its other Events would wait in vain.
                if matches!(error, Error::Fenced) {
                    let mut events = self.events.lock();
                    events.retain(|other| other.federation != *federation);
                }
            }
        }
    }

    /// Later Events wait meanwhile, so that all stay in their order. One that is refused is not tried again.
    async fn persist(&self, writer: Writer<'_>, event: &Event) -> Result<()> {
        for seconds in RETRIES {
            match self.publish(writer, event.clone()).await {
                Err(error) if matches!(error, Error::Fenced) || error.is(Cause::Unavailable) => {
                    tokio::time::sleep(Duration::from_secs(seconds)).await;
                }
                outcome => return outcome,
            }
        }
        self.publish(writer, event.clone()).await
    }

    pub async fn publish(&self, writer: Writer<'_>, event: Event) -> Result<()> {
        let resource = event.regarding.kind.resource();
        let id = event.regarding;
        let regarding = ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            name: Some(id.name.clone()),
            namespace: Some(id.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            uid: event.uid,
            ..ObjectReference::default()
        };
        let recorded = recorder::Event {
            type_: event.type_,
            reason: event.reason,
            note: Some(event.note),
            action: "Reconcile".into(),
            secondary: None,
        };
        // A recorder that lived on would keep every Event, and repeat an old note for a new cause.
        let reporter = Reporter {
            controller: CONTROLLER.into(),
            instance: Some(self.identity.clone()),
        };
        let recorder = Recorder::new(writer.api.transport.client.clone(), reporter);
        let failed = |error| Error::of("record an Event on", &id, &error);
        writer
            .fenced(|| async {
                recorder
                    .publish(&recorded, &regarding)
                    .await
                    .map_err(failed)
            })
            .await
    }
}
