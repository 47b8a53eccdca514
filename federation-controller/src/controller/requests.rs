//! Requests to the API server. Every answer goes into the cache.

use kube::Resource;
use kube::api::{GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::{DynamicObject, ObjectList, ObjectMeta, Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::{Instrument, debug, debug_span};

use super::cache::Feed;
use super::context::Context;
use super::error::{Error, Result};
use crate::api::names::CONTROLLER;
use crate::plan::address::{Id, Kind};
use crate::runtime::lean::Lean;
use crate::runtime::store::Update;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub enum Write {
    Create(Value),
    Replace(Value),
    ReplaceStatus(Value),
    Patch(Value),
    PatchStatus(Value),
    /// Deletes the object if it meets these preconditions.
    Delete(Value),
    /// Asks for a token of an account, with a life of so many seconds.
    Token(u64),
}

impl Context {
    pub async fn get(&self, id: &Id) -> Result<Option<DynamicObject>> {
        let gone = self.if_gone(id);
        let object =
            found(self.send("get", id, url(id).get(&id.name, &GetParams::default())).await)?.map(|Lean(object)| object);
        self.absorb(&Feed::of(id), object.as_ref().map_or(gone, Update::Read));
        Ok(object)
    }

    pub async fn get_meta(&self, id: &Id) -> Result<Option<ObjectMeta>> {
        let object = self.send::<Lean>("get", id, url(id).get_metadata(&id.name, &GetParams::default())).await;
        Ok(found(object)?.map(|Lean(object)| object.metadata))
    }

    /// Reads all objects that match into the cache, a page at a time, and counts them.
    pub async fn list(&self, kind: Kind, namespace: &str, selector: &str) -> Result<usize> {
        let (id, mut count) = (kind.within(namespace, "list"), 0);
        let mut params = ListParams::default().labels(selector).limit(250);
        loop {
            let page: ObjectList<Lean> = self.send("get", &id, url(&id).list(&params)).await?;
            page.iter().for_each(|Lean(object)| self.absorb(&Feed::of(&id), Update::Read(object)));
            count += page.items.len();
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(count);
            }
        }
    }

    pub async fn write(&self, id: &Id, write: Write) -> Result<DynamicObject> {
        let (url, name, gone) = (url(id), id.name.as_str(), self.if_gone(id));
        let post = PostParams { field_manager: Some(CONTROLLER.into()), dry_run: false };
        let patch = PatchParams { field_manager: Some(CONTROLLER.into()), ..PatchParams::default() };
        let typed = |body: &Value| {
            let (mut body, resource) = (body.clone(), id.kind.resource());
            (body["apiVersion"], body["kind"]) = (resource.api_version.into(), resource.kind.into());
            body.to_string().into_bytes()
        };
        let (verb, request) = match &write {
            Write::Create(body) => ("create", url.create(&post, typed(body))),
            Write::Replace(body) => ("update", url.replace(name, &post, typed(body))),
            Write::ReplaceStatus(body) => {
                ("update the status of", url.replace_subresource("status", name, &post, typed(body)))
            }
            Write::Patch(body) => ("patch", url.patch(name, &patch, &Patch::Merge(body))),
            Write::PatchStatus(body) => {
                ("patch the status of", url.patch_subresource("status", name, &patch, &Patch::Merge(body)))
            }
            Write::Delete(preconditions) => {
                let options = json!({"preconditions": preconditions}).to_string().into_bytes();
                ("delete", url.delete(name, &Default::default()).map(|request| request.map(|_| options)))
            }
            Write::Token(seconds) => {
                let body = json!({"spec": {"expirationSeconds": seconds}}).to_string().into_bytes();
                ("get a token for", url.create_subresource("token", name, &post, body))
            }
        };
        let Lean(object) = self.send(verb, id, request).await?;
        debug!(verb, object = %id, "wrote");
        let meta = object.meta();
        // A delete answers with the object or a status. A namespace outlives the request, and
        // any other object does only while it has finalizers.
        let is_going = meta.deletion_timestamp.is_some() || matches!(write, Write::Delete(_));
        let is_gone = is_going && id.kind != Kind::Namespace && meta.finalizers.iter().flatten().next().is_none();
        if !matches!(write, Write::Token(_)) {
            self.absorb(&Feed::of(id), if is_gone { gone } else { Update::Read(&object) });
        }
        Ok(object)
    }

    fn if_gone<'a>(&self, id: &Id) -> Update<'a, DynamicObject> {
        let key = (id.name.clone(), id.namespace.clone());
        let version = self.cache.lock().version(&Feed::of(id), &key);
        Update::Gone(key, version)
    }

    async fn send<T: DeserializeOwned>(&self, verb: &'static str, id: &Id, request: Built) -> Result<T> {
        let answer = async {
            let text = self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await?;
            serde_json::from_str(&text).map_err(kube::Error::SerdeError)
        };
        let answer = answer.instrument(debug_span!("request", verb, object = %id)).await;
        answer.map_err(|cause| Error::Api { verb, id: id.clone().into(), cause: cause.into() })
    }
}

fn url(id: &Id) -> Request {
    Request::new(DynamicObject::url_path(
        &id.kind.resource(),
        Some(id.namespace.as_str()).filter(|namespace| !namespace.is_empty()),
    ))
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
