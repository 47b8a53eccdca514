//! Events, sent one at a time so that they never compete with the work that they tell of.

use std::collections::VecDeque;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use kube_runtime::events::{Event, EventType, Recorder, Reporter};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::context::Context;
use super::session::Session;
use crate::api::names::CONTROLLER;
use crate::plan::ownership::Owner;
use crate::runtime::describe;

/// Beyond this the oldest are dropped. The conditions still say it all.
const BACKLOG: usize = 20_000;

struct Notice {
    owner: Owner,
    uid: String,
    reason: String,
    is_warning: bool,
    note: String,
}

#[derive(Default)]
pub struct Outbox {
    notices: Mutex<VecDeque<Notice>>,
    filled: Notify,
}

impl Session {
    /// Records an Event on the `Cluster` or `ClusterNS`, if there is one.
    pub fn announce(&self, reason: &str, is_warning: bool, note: String) {
        let Some(subject) = self.subject() else { return };
        let mut notices = self.context.outbox.notices.lock();
        if notices.len() == BACKLOG {
            notices.pop_front();
        }
        notices.push_back(Notice {
            owner: self.owner.clone(),
            uid: subject.uid,
            reason: reason.into(),
            is_warning,
            note,
        });
        self.context.outbox.filled.notify_one();
    }
}

pub async fn send(context: Arc<Context>) {
    loop {
        let next = context.outbox.notices.lock().pop_front();
        match next {
            Some(notice) if context.mandate(&notice.owner.federation).is_some() => publish(&context, notice).await,
            Some(_) => {}
            None => context.outbox.filled.notified().await,
        }
    }
}

async fn publish(context: &Context, notice: Notice) {
    let (id, resource) = (notice.owner.id(), notice.owner.id().kind.resource());
    let regarding = ObjectReference {
        api_version: Some(resource.api_version),
        kind: Some(resource.kind),
        name: Some(id.name),
        namespace: Some(id.namespace).filter(|namespace| !namespace.is_empty()),
        uid: Some(notice.uid),
        ..ObjectReference::default()
    };
    let type_ = if notice.is_warning { EventType::Warning } else { EventType::Normal };
    let event =
        Event { type_, reason: notice.reason, note: Some(notice.note), action: "Reconcile".into(), secondary: None };
    // A recorder that lived on would keep every Event, and repeat an old note for a new cause.
    let recorder = Recorder::new(
        context.client.clone(),
        Reporter { controller: CONTROLLER.into(), instance: Some(context.identity.clone()) },
    );
    if let Err(error) = recorder.publish(&event, &regarding).await {
        tracing::debug!(object = %notice.owner, cause = describe(&error), "cannot record an event");
    }
}
