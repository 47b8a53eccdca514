//! Events, sent one at a time so that they never compete with the work that they tell of.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use kube_runtime::events::{Event, EventType, Recorder, Reporter};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::context::Context;
use super::error::{Error, Result};
use super::session::Session;
use crate::api::names::CONTROLLER;
use crate::plan::ownership::Owner;

/// Beyond this the oldest are dropped. The conditions still say it all.
const BACKLOG: usize = 20_000;
/// The pause between Events while reconciles are waiting.
const PACE: Duration = Duration::from_millis(500);

struct Notice {
    owner: Owner,
    uid: String,
    reason: String,
    type_: EventType,
    note: String,
}

#[derive(Default)]
pub struct Outbox {
    notices: Mutex<VecDeque<Notice>>,
    filled: Notify,
}

impl Session {
    /// Records an Event on the `Cluster` or `ClusterNS`, if there is one. A crash can lose it.
    pub fn announce(&self, reason: &str, type_: EventType, note: String) {
        let mut notices = self.context.outbox.notices.lock();
        if notices.len() == BACKLOG {
            notices.pop_front();
        }
        notices.extend(self.notice(reason, type_, note));
        self.context.outbox.filled.notify_one();
    }

    /// Records a Warning that no condition repeats, and so must not be lost.
    pub async fn warn(&self, reason: &str, note: String) -> Result<()> {
        self.require_verified()?;
        self.context.mandate(&self.owner.federation).ok_or(Error::Fenced)?;
        publish(&self.context, self.notice(reason, EventType::Warning, note).ok_or(Error::Stale)?).await
    }

    fn notice(&self, reason: &str, type_: EventType, note: String) -> Option<Notice> {
        Some(Notice { owner: self.owner.clone(), uid: self.subject()?.uid, reason: reason.into(), type_, note })
    }
}

pub async fn send(context: Arc<Context>) {
    loop {
        if context.queue.depth() > 0 {
            tokio::time::sleep(PACE).await;
        }
        let Some(notice) = context.outbox.notices.lock().pop_front() else {
            context.outbox.filled.notified().await;
            continue;
        };
        if context.mandate(&notice.owner.federation).is_some()
            && let Err(error) = publish(&context, notice).await
        {
            tracing::debug!(cause = error.to_string(), "an event is lost");
        }
    }
}

async fn publish(context: &Context, notice: Notice) -> Result<()> {
    let (id, resource) = (notice.owner.id(), notice.owner.id().kind.resource());
    let regarding = ObjectReference {
        api_version: Some(resource.api_version),
        kind: Some(resource.kind),
        name: Some(id.name),
        namespace: Some(id.namespace).filter(|namespace| !namespace.is_empty()),
        uid: Some(notice.uid),
        ..ObjectReference::default()
    };
    let event = Event {
        type_: notice.type_,
        reason: notice.reason,
        note: Some(notice.note),
        action: "Reconcile".into(),
        secondary: None,
    };
    // A recorder that lived on would keep every Event, and repeat an old note for a new cause.
    let recorder = Recorder::new(
        context.client.clone(),
        Reporter { controller: CONTROLLER.into(), instance: Some(context.identity.clone()) },
    );
    let published = recorder.publish(&event, &regarding).await;
    published.map_err(|cause| Error::Api {
        verb: "record an Event on",
        id: notice.owner.id().into(),
        cause: cause.into(),
    })
}
