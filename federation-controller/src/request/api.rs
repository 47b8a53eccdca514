//! Requests to the API server. Every answer goes into the cache.

use std::time::Duration;

use kube::api::{GetParams, Patch, PatchParams, PostParams};
use kube::core::{ObjectMeta, Request};
use serde_json::{Value, json};
use tracing::{Instrument, debug, debug_span};

use super::error::{Error, Result};
use crate::api::names::CONTROLLER;
use crate::cache::{Feed, SharedCache};
use crate::object::Object;
use crate::plan::address::{Id, Kind};
use crate::runtime::failure::Cause;
use crate::runtime::store::{Key, Update};
use crate::runtime::transport::{Built, Collection, LARGE_ANSWER, Transport};

/// A read for a withdrawal that takes this long is made a second time.
const HANG: Duration = Duration::from_secs(1);

/// Takes news of an object into the cache, and tells all whom it concerns.
pub trait Sink: Sync {
    fn absorb(&self, feed: &Feed, update: Update<'_>);
}

#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub transport: &'a Transport,
    pub cache: &'a SharedCache,
    pub sink: &'a dyn Sink,
    /// Whether its requests go first when the server has asked for a pause, and wait for no read that hangs.
    pub is_urgent: bool,
}

pub enum Write {
    Create(Value),
    Replace(Value),
    ReplaceStatus(Value),
    Patch(Value),
    PatchStatus(Value),
    /// Deletes the object if it meets these preconditions.
    Delete(Value),
    /// Deletes, or evicts, a pod with these options.
    DeleteWith(Value),
    Evict(Value),
    /// Asks for a token of an account, with a life of so many seconds.
    Token(u64),
}

impl Write {
    /// The request, and the verb by which an error names it.
    fn into_request(self, id: &Id) -> (&'static str, Built) {
        let url = url(id);
        let name = id.name.as_str();
        let post = PostParams {
            field_manager: Some(CONTROLLER.into()),
            dry_run: false,
        };
        let patch = PatchParams {
            field_manager: Some(CONTROLLER.into()),
            ..PatchParams::default()
        };
        let typed = |mut body: Value| {
            let resource = id.kind.resource();
            (body["apiVersion"], body["kind"]) =
                (resource.api_version.into(), resource.kind.into());
            body.to_string().into_bytes()
        };
        let delete = |options: Value| {
            url.delete(name, &Default::default())
                .map(|request| request.map(|_| options.to_string().into_bytes()))
        };
        match self {
            Write::Create(body) => ("create", url.create(&post, typed(body))),
            Write::Replace(body) => ("update", url.replace(name, &post, typed(body))),
            Write::ReplaceStatus(body) => (
                "update the status of",
                url.replace_subresource("status", name, &post, typed(body)),
            ),
            Write::Patch(body) => ("patch", url.patch(name, &patch, &Patch::Merge(body))),
            Write::PatchStatus(body) => (
                "patch the status of",
                url.patch_subresource("status", name, &patch, &Patch::Merge(body)),
            ),
            Write::Delete(preconditions) => {
                ("delete", delete(json!({"preconditions": preconditions})))
            }
            Write::DeleteWith(options) => ("delete", delete(options)),
            Write::Evict(options) => {
                let body = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options});
                (
                    "evict",
                    url.create_subresource("eviction", name, &post, body.to_string().into_bytes()),
                )
            }
            Write::Token(seconds) => {
                let body = json!({"spec": {"expirationSeconds": seconds}})
                    .to_string()
                    .into_bytes();
                (
                    "get a token for",
                    url.create_subresource("token", name, &post, body),
                )
            }
        }
    }
}

impl Api<'_> {
    /// Fails if the answer shows that the cache is from before a restore of etcd.
    pub async fn get(self, id: &Id) -> Result<Option<Object>> {
        self.wait_for_turn().await;
        let held = self.cached_version(id);
        let gone = self.if_gone(id);
        let object = self
            .read(id, || url(id).get(&id.name, &GetParams::default()))
            .await?;
        self.check_not_rewound(held, object.as_ref())?;
        self.sink
            .absorb(&Feed::of(id), object.as_ref().map_or(gone, Update::Read));
        Ok(object)
    }

    /// `held` is the version that a cache had of the object when the GET was sent.
    pub fn check_not_rewound(self, held: Option<u64>, answer: Option<&Object>) -> Result<()> {
        match answer {
            Some(answer) if self.transport.rewinds.detect(held, answer) => Err(Error::Stale),
            _ => Ok(()),
        }
    }

    pub async fn get_meta(self, id: &Id) -> Result<Option<ObjectMeta>> {
        self.wait_for_turn().await;
        let object = self
            .read(id, || url(id).get_metadata(&id.name, &GetParams::default()))
            .await?;
        Ok(object.map(|object| object.metadata))
    }

    async fn read(self, id: &Id, request: impl Fn() -> Built) -> Result<Option<Object>> {
        let again = async {
            tokio::time::sleep(HANG).await;
            self.send("get", id, request()).await
        };
        found(tokio::select! {
            answer = self.send("get", id, request()) => answer,
            answer @ Ok(_) = again, if self.is_urgent => answer,
        })
    }

    /// Reads all objects that match into the cache, and counts them.
    pub async fn list(self, kind: Kind, namespace: &str, selector: &str) -> Result<usize> {
        let mut count = 0;
        self.list_with(kind, namespace, selector, |_| count += 1)
            .await?;
        Ok(count)
    }

    /// Likewise, but shows each to `see`.
    pub async fn list_with(
        self,
        kind: Kind,
        namespace: &str,
        selector: &str,
        mut see: impl FnMut(&Object),
    ) -> Result<()> {
        let feed = Feed::of(&kind.within(namespace, "*"));
        let absorb = |object| {
            self.sink.absorb(&feed, Update::Read(&object));
            see(&object);
        };
        self.each(kind, namespace, selector, absorb).await
    }

    /// Hands over each object that matches, and keeps none.
    pub async fn each(
        self,
        kind: Kind,
        namespace: &str,
        selector: &str,
        handle: impl FnMut(Object),
    ) -> Result<()> {
        let listed = self
            .transport
            .list(&Collection::new(&kind.path(namespace), selector), handle)
            .await;
        listed
            .map(drop)
            .map_err(|error| Error::of("list", &kind.within(namespace, "*"), &error))
    }

    /// Likewise their metadata, in the whole cluster, as the API server's cache has it.
    pub async fn each_metadata(
        self,
        kind: Kind,
        selector: &str,
        handle: impl FnMut(Object),
    ) -> Result<()> {
        let listed = self
            .transport
            .list(
                &Collection::new(&kind.path(""), selector)
                    .metadata_only()
                    .sparse(),
                handle,
            )
            .await;
        listed
            .map(drop)
            .map_err(|error| Error::of("list", &kind.named("*"), &error))
    }

    pub async fn wait_for_turn(self) {
        let throttle = &self.transport.throttle;
        if self.is_urgent {
            throttle.pause().await
        } else {
            throttle.turn().await
        }
    }

    /// Writes at once, whoever holds the Lease. Reconciles go through a [`Writer`](super::Writer).
    pub async fn write(self, id: &Id, write: Write) -> Result<Object> {
        let is_delete = matches!(write, Write::Delete(_));
        let is_token = matches!(write, Write::Token(_));
        let gone = self.if_gone(id);
        let (verb, request) = write.into_request(id);
        let answer = self.send(verb, id, request).await;
        if is_delete
            && answer
                .as_ref()
                .is_err_and(|error| error.is(Cause::NotFound))
        {
            self.sink.absorb(&Feed::of(id), gone);
            return answer;
        }
        let object = answer?;
        debug!(verb, object = %id, "wrote");
        let meta = &object.metadata;
        // A delete answers with the object or a status. A namespace outlives the request, and
        // any other object does only while it has finalizers.
        let is_going = meta.deletion_timestamp.is_some() || is_delete;
        let is_gone = is_going
            && id.kind != Kind::Namespace
            && meta.finalizers.iter().flatten().next().is_none();
        if !is_token {
            self.sink.absorb(
                &Feed::of(id),
                if is_gone { gone } else { Update::Read(&object) },
            );
        }
        Ok(object)
    }

    fn if_gone(self, id: &Id) -> Update<'static> {
        Update::Gone(key(id), self.cached_version(id))
    }

    pub fn cached_version(self, id: &Id) -> Option<u64> {
        self.cache.lock().version(&Feed::of(id), &key(id))
    }

    async fn send(self, verb: &'static str, id: &Id, request: Built) -> Result<Object> {
        let size = self
            .cache
            .lock()
            .groups
            .get(&id.namespace, &id.name)
            .map(|group| group.size);
        let is_large = id.kind == Kind::ClusterNS && !self.is_urgent && size > Some(LARGE_ANSWER);
        // Boxed, or every reconcile would carry room for all the requests that it could have under way.
        let answer = Box::pin(self.transport.object(request, is_large));
        let answer = answer
            .instrument(debug_span!("request", verb, object = %id))
            .await;
        answer.map_err(|error| Error::of(verb, id, &error))
    }
}

fn key(id: &Id) -> Key {
    (id.name.clone(), id.namespace.clone())
}

fn url(id: &Id) -> Request {
    Request::new(id.kind.path(&id.namespace))
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is(Cause::NotFound) => Ok(None),
        other => other.map(Some),
    }
}
