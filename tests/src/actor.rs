//! Someone with a token, who talks to the API server.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::address::{kind, path};
use crate::process::Scratch;
use crate::{eventually, text};

/// What the API server said instead of yes. The code is 0 if it said nothing.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

pub type Answer = Result<Value, Refusal>;

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub ca: String,
    pub scratch: Arc<Scratch>,
}

#[derive(Clone)]
pub struct Actor {
    pub endpoint: Endpoint,
    pub token: String,
    namespace: String,
    client: Client,
    kubeconfig: OnceLock<String>,
}

impl Actor {
    pub fn new(endpoint: &Endpoint, token: &str, namespace: &str) -> Self {
        let ca =
            reqwest::Certificate::from_pem(endpoint.ca.as_bytes()).expect("the CA's certificate");
        let client = crate::http()
            .tls_certs_only([ca])
            .timeout(Duration::from_secs(120))
            .build()
            .expect("an HTTP client");
        Self {
            endpoint: endpoint.clone(),
            token: token.into(),
            namespace: namespace.into(),
            client,
            kubeconfig: OnceLock::new(),
        }
    }

    pub fn with_token(&self, token: &str, namespace: &str) -> Self {
        Self {
            token: token.into(),
            namespace: namespace.into(),
            kubeconfig: OnceLock::new(),
            ..self.clone()
        }
    }

    /// The same person, with a kubeconfig that names another server.
    pub fn through(&self, url: &str) -> Self {
        Self {
            endpoint: Endpoint {
                url: url.into(),
                ..self.endpoint.clone()
            },
            kubeconfig: OnceLock::new(),
            ..self.clone()
        }
    }

    /// A service account, by a token that this actor asks for.
    pub fn as_account(&self, namespace: &str, name: &str) -> Self {
        self.with_new_token(namespace, name, Value::Null)
    }

    /// Likewise, by a token that belongs to one of the account's pods.
    pub fn as_pod(&self, namespace: &str, account: &str, pod: &str) -> Self {
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": pod});
        self.with_new_token(namespace, account, owner)
    }

    fn with_new_token(&self, namespace: &str, name: &str, owner: Value) -> Self {
        let path = format!(
            "{}/token",
            path(&format!("serviceaccounts/{namespace}/{name}"))
        );
        let answer = self
            .request(
                "POST",
                &path,
                &json!({"spec": {"expirationSeconds": 30 * 86_400, "boundObjectRef": owner}}),
            )
            .expect("a token");
        self.with_token(text(&answer["status"]["token"]), namespace)
    }

    pub fn prepare(&self, method: &str, path: &str) -> RequestBuilder {
        self.client
            .request(
                method.parse().expect("a method"),
                format!("{}{path}", self.endpoint.url),
            )
            .bearer_auth(&self.token)
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> Answer {
        let content = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self
            .prepare(method, path)
            .header("content-type", content)
            .body(if body.is_null() {
                String::new()
            } else {
                body.to_string()
            });
        let answer = request
            .send()
            .and_then(|response| Ok((response.status(), response.text()?)));
        let (status, body) = answer.map_err(|error| Refusal {
            code: 0,
            message: format!("{error:?}"),
        })?;
        let value = decoded(body);
        if status.is_success() {
            Ok(value)
        } else {
            Err(Refusal {
                code: status.as_u16(),
                message: text(&value["message"]).into(),
            })
        }
    }

    pub fn try_get(&self, address: &str) -> Answer {
        self.request("GET", &path(address), &Value::Null)
    }

    /// The object, or null if there is none.
    #[track_caller]
    pub fn get(&self, address: &str) -> Value {
        match self.try_get(address) {
            Err(Refusal { code: 404, .. }) => Value::Null,
            answer => must(address, answer),
        }
    }

    #[track_caller]
    pub fn exists(&self, address: &str) -> bool {
        !self.get(address).is_null()
    }

    /// The objects at an address such as `pods/atlas` or `namespaces?labelSelector=a%3Db`.
    #[track_caller]
    pub fn list(&self, address: &str) -> Vec<Value> {
        serde_json::from_value(self.get(address)["items"].take()).unwrap_or_default()
    }

    pub fn try_create(&self, address: &str, mut body: Value) -> Answer {
        let (collection, name) = address.rsplit_once('/').expect("an address with a name");
        let (_, version, kind, _) = kind(address);
        (body["apiVersion"], body["kind"], body["metadata"]["name"]) =
            (version.into(), kind.into(), name.into());
        self.request("POST", &path(collection), &body)
    }

    #[track_caller]
    pub fn create(&self, address: &str, body: Value) -> Value {
        must(address, self.try_create(address, body))
    }

    /// What admission says to creating an object: its refusal, or else its warnings. Nothing is stored.
    pub fn objections(&self, collection: &str, mut body: Value) -> String {
        body["metadata"]["name"] = "tried".into();
        let request = self
            .prepare("POST", &path(&format!("{collection}?dryRun=All")))
            .header("content-type", "application/json");
        let response = request.body(body.to_string()).send().expect("an answer");
        if !response.status().is_success() {
            let said = response.text().expect("a refusal");
            return format!("Failure: {}", text(&decoded(said)["message"]));
        }
        let warnings = response
            .headers()
            .get_all("warning")
            .iter()
            .filter_map(|warning| warning.to_str().ok());
        warnings
            .filter(|warning| !warning.contains("TokenRequest API"))
            .collect()
    }

    /// Waits until admission takes such an object.
    #[track_caller]
    pub fn until_admitted(&self, collection: &str, body: &Value) {
        eventually(&format!("{collection} admits {body}"), || {
            let said = self.objections(collection, body.clone());
            if said.starts_with("Failure") {
                Err(said)
            } else {
                Ok(())
            }
        });
    }

    /// Waits until admission refuses such an object with all these words.
    #[track_caller]
    pub fn until_refused(&self, collection: &str, body: &Value, words: &[&str]) {
        eventually(
            &format!("{collection} refuses {body} with {words:?}"),
            || {
                let said = self.objections(collection, body.clone());
                if said.starts_with("Failure") && words.iter().all(|part| said.contains(part)) {
                    Ok(())
                } else {
                    Err(said)
                }
            },
        );
    }

    pub fn try_patch(&self, address: &str, patch: Value) -> Answer {
        self.request("PATCH", &path(address), &patch)
    }

    #[track_caller]
    pub fn patch(&self, address: &str, patch: Value) -> Value {
        must(address, self.try_patch(address, patch))
    }

    pub fn try_delete(&self, address: &str) -> Answer {
        self.request("DELETE", &path(address), &Value::Null)
    }

    #[track_caller]
    pub fn delete(&self, address: &str) {
        must(address, self.try_delete(address));
    }

    /// Whether a write in the namespace would be accepted. Nothing is stored.
    pub fn can_write(&self, namespace: &str) -> bool {
        let body = json!({"metadata": {"generateName": "probe-"}});
        self.request(
            "POST",
            &path(&format!("configmaps/{namespace}?dryRun=All")),
            &body,
        )
        .is_ok()
    }

    pub fn can_read(&self, namespace: &str) -> bool {
        self.try_get(&format!("pods/{namespace}")).is_ok()
    }

    /// Waits until the object passes a test, and returns it.
    #[track_caller]
    pub fn until(&self, address: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{address} is as expected"), || {
            let mut object = match self.try_get(address) {
                Err(Refusal { code: 404, .. }) => Value::Null,
                answer => answer.map_err(|refusal| refusal.message)?,
            };
            if test(&object) {
                return Ok(object);
            }
            if let Some(field) = object.pointer_mut("/metadata/managedFields") {
                *field = Value::Null;
            }
            Err(object.to_string().replace('"', ""))
        })
    }

    #[track_caller]
    pub fn until_gone(&self, address: &str) {
        self.until(address, Value::is_null);
    }

    /// Waits until the status is of the current generation, and returns the object.
    #[track_caller]
    pub fn until_observed(&self, address: &str) -> Value {
        self.until(address, |object| {
            object.is_object()
                && object["status"]["observedGeneration"] == object["metadata"]["generation"]
        })
    }

    /// Waits until the condition of the current generation has this reason, and returns its message.
    #[track_caller]
    pub fn until_reason(&self, address: &str, expected: &str) -> String {
        let object = self.until(address, |object| {
            reason(object) == expected
                && object["status"]["observedGeneration"] == object["metadata"]["generation"]
        });
        message(&object).into()
    }

    pub fn uid(&self, address: &str) -> String {
        text(&self.get(address)["metadata"]["uid"]).into()
    }

    /// The text under one key of a Secret.
    pub fn secret(&self, namespace: &str, name: &str, key: &str) -> String {
        decode(text(
            &self.get(&format!("secrets/{namespace}/{name}"))["data"][key],
        ))
    }

    /// The path of a kubeconfig for this actor.
    pub fn kubeconfig(&self) -> &str {
        self.kubeconfig.get_or_init(|| {
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "fixture",
                "clusters": [{"name": "fixture", "cluster": {"server": self.endpoint.url, "certificate-authority-data": STANDARD.encode(&self.endpoint.ca)}}],
                "users": [{"name": "fixture", "user": {"token": self.token}}],
                "contexts": [{"name": "fixture", "context": {"cluster": "fixture", "user": "fixture", "namespace": self.namespace}}],
            });
            self.endpoint.scratch.write(&format!("kubeconfig-{:08x}", rand::random::<u32>()), serde_saphyr::to_string(&config).expect("YAML"))
        })
    }
}

/// An object's condition of this type, or null if it has none.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let conditions = object["status"]["conditions"].as_array();
    conditions
        .and_then(|all| all.iter().find(|condition| condition["type"] == type_))
        .unwrap_or(&Value::Null)
}

/// The reason of an object's `Ready` condition.
pub fn reason(object: &Value) -> &str {
    text(&condition(object, "Ready")["reason"])
}

/// Its message.
pub fn message(object: &Value) -> &str {
    text(&condition(object, "Ready")["message"])
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn decode(base64: &str) -> String {
    String::from_utf8_lossy(&STANDARD.decode(base64).unwrap_or_default()).into_owned()
}

/// A path that is not served, such as that of a CRD which was just made, is answered in plain text.
fn decoded(body: String) -> Value {
    serde_json::from_str(&body).unwrap_or(json!({"message": body}))
}

#[track_caller]
fn must(address: &str, answer: Answer) -> Value {
    match answer {
        Ok(value) => value,
        Err(refusal) => panic!("{address}: {refusal:?}"),
    }
}
