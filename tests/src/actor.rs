//! Someone with a token, who talks to the API server directly or through kubectl and Helm.
//!
//! Objects have addresses such as `namespaces/atlas` and `secrets/atlas/password`.

use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::controller::binary;
use crate::process::{Scratch, run};
use crate::programs::program;
use crate::{eventually, text};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const GATEWAY: &str = "gateway.networking.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
/// Plural, API version, kind, and whether it is namespaced.
const KINDS: &[(&str, &str, &str, bool)] = &[
    ("clusters", "slateci.io/v1alpha2", "Cluster", false),
    ("clusternss", "slateci.io/v1alpha2", "ClusterNS", true),
    ("clusterviews", "slateci.io/v1alpha2", "ClusterView", true),
    ("groupusages", "slateci.io/v1alpha2", "GroupUsage", true),
    ("usagerecords", "slateci.io/v1alpha2", "UsageRecord", false),
    ("clusters.nrp", "nrp-nautilus.io/v1alpha1", "Cluster", false),
    (
        "clusternamespaces",
        "nrp-nautilus.io/v1alpha1",
        "ClusterNamespace",
        true,
    ),
    (
        "customresourcedefinitions",
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        false,
    ),
    (
        "validatingwebhookconfigurations",
        ADMISSION,
        "ValidatingWebhookConfiguration",
        false,
    ),
    (
        "mutatingwebhookconfigurations",
        ADMISSION,
        "MutatingWebhookConfiguration",
        false,
    ),
    (
        "validatingadmissionpolicies",
        ADMISSION,
        "ValidatingAdmissionPolicy",
        false,
    ),
    (
        "validatingadmissionpolicybindings",
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        false,
    ),
    ("namespaces", "v1", "Namespace", false),
    ("nodes", "v1", "Node", false),
    ("configmaps", "v1", "ConfigMap", true),
    ("endpoints", "v1", "Endpoints", true),
    (
        "endpointslices",
        "discovery.k8s.io/v1",
        "EndpointSlice",
        true,
    ),
    ("httproutes", GATEWAY, "HTTPRoute", true),
    ("grpcroutes", GATEWAY, "GRPCRoute", true),
    ("tlsroutes", GATEWAY, "TLSRoute", true),
    ("gateways", GATEWAY, "Gateway", true),
    ("listenersets", GATEWAY, "ListenerSet", true),
    ("persistentvolumes", "v1", "PersistentVolume", false),
    (
        "resourceclaims",
        "resource.k8s.io/v1",
        "ResourceClaim",
        true,
    ),
    (
        "resourceclaimtemplates",
        "resource.k8s.io/v1",
        "ResourceClaimTemplate",
        true,
    ),
    (
        "resourceslices",
        "resource.k8s.io/v1",
        "ResourceSlice",
        false,
    ),
    ("jobs", "batch/v1", "Job", true),
    ("events", "v1", "Event", true),
    ("limitranges", "v1", "LimitRange", true),
    (
        "persistentvolumeclaims",
        "v1",
        "PersistentVolumeClaim",
        true,
    ),
    ("pods", "v1", "Pod", true),
    ("resourcequotas", "v1", "ResourceQuota", true),
    ("secrets", "v1", "Secret", true),
    ("serviceaccounts", "v1", "ServiceAccount", true),
    ("services", "v1", "Service", true),
    ("deployments", "apps/v1", "Deployment", true),
    ("daemonsets", "apps/v1", "DaemonSet", true),
    ("statefulsets", "apps/v1", "StatefulSet", true),
    ("cronjobs", "batch/v1", "CronJob", true),
    ("ingresses", "networking.k8s.io/v1", "Ingress", true),
    (
        "ingressclasses",
        "networking.k8s.io/v1",
        "IngressClass",
        false,
    ),
    ("storageclasses", "storage.k8s.io/v1", "StorageClass", false),
    (
        "priorityclasses",
        "scheduling.k8s.io/v1",
        "PriorityClass",
        false,
    ),
    ("runtimeclasses", "node.k8s.io/v1", "RuntimeClass", false),
    ("deviceclasses", "resource.k8s.io/v1", "DeviceClass", false),
    ("leases", "coordination.k8s.io/v1", "Lease", true),
    (
        "networkpolicies",
        "networking.k8s.io/v1",
        "NetworkPolicy",
        true,
    ),
    (
        "poddisruptionbudgets",
        "policy/v1",
        "PodDisruptionBudget",
        true,
    ),
    ("roles", RBAC, "Role", true),
    ("rolebindings", RBAC, "RoleBinding", true),
    ("clusterroles", RBAC, "ClusterRole", false),
    ("clusterrolebindings", RBAC, "ClusterRoleBinding", false),
];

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
        let path = format!(
            "{}/token",
            path(&format!("serviceaccounts/{namespace}/{name}"))
        );
        let answer = self
            .request(
                "POST",
                &path,
                &json!({"spec": {"expirationSeconds": 30 * 86_400}}),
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
        let value = serde_json::from_str(&body).unwrap_or(json!({"message": body}));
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
            let status: Value =
                serde_json::from_str(&response.text().expect("a refusal")).expect("a status");
            return format!("Failure: {}", text(&status["message"]));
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
            object
                .pointer_mut("/metadata/managedFields")
                .map(Value::take);
            Err(object.to_string().replace('"', ""))
        })
    }

    #[track_caller]
    pub fn until_gone(&self, address: &str) {
        self.until(address, Value::is_null);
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

    /// A program that sees this actor's kubeconfig, and nothing of the environment of whoever runs the tests.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let (mut command, home) = (Command::new(program), self.endpoint.scratch.path());
        command
            .env_clear()
            .env("GOGC", "400")
            .env("HOME", home)
            .env("KUBECONFIG", self.kubeconfig())
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .current_dir(home);
        command
    }

    /// Runs `kubectl`, `helm`, `helm3` or `federation-controller`. The line is split at spaces.
    pub fn run(&self, line: &str) -> anyhow::Result<String> {
        run(&mut self.command_line(line)?)
    }

    pub fn command_line(&self, line: &str) -> anyhow::Result<Command> {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let mut command = self.command(if name == "federation-controller" {
            binary()?
        } else {
            program(name)?
        });
        command.args(words);
        Ok(command)
    }

    /// What a command of the product's prints when it succeeds, with its wrapping undone.
    #[track_caller]
    pub fn says(&self, line: &str) -> String {
        self.run(&format!("federation-controller {line}"))
            .expect(line)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The one line with which it fails.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        let mut command = self
            .command_line(&format!("federation-controller {line}"))
            .expect("the program");
        let output = command.output().expect("it starts");
        let error = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(
            output.status.code() == Some(1)
                && error.starts_with("error: ")
                && error.lines().count() == 1,
            "{line}: {error}"
        );
        error
    }

    /// The path of a kubeconfig that `change` makes of this actor's.
    pub fn kubeconfig_with(&self, change: impl FnOnce(&mut Value)) -> String {
        let mut config = serde_saphyr::from_str(
            &std::fs::read_to_string(self.kubeconfig()).expect("the kubeconfig"),
        )
        .expect("YAML");
        change(&mut config);
        self.endpoint.scratch.write(
            &format!("kubeconfig-{:08x}", rand::random::<u32>()),
            config.to_string(),
        )
    }

    /// Runs `kubectl apply` or `kubectl create` on a manifest.
    pub fn submit(&self, verb: &str, manifest: &str) -> anyhow::Result<String> {
        let file = self.endpoint.scratch.write(
            &format!("manifest-{:08x}.yaml", rand::random::<u32>()),
            manifest,
        );
        self.run(&format!("kubectl {verb} -f {file}"))
    }
}

/// The reason of an object's `Ready` condition.
pub fn reason(object: &Value) -> &str {
    text(&object["status"]["conditions"][0]["reason"])
}

/// Its message.
pub fn message(object: &Value) -> &str {
    text(&object["status"]["conditions"][0]["message"])
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn decode(base64: &str) -> String {
    String::from_utf8_lossy(&STANDARD.decode(base64).unwrap_or_default()).into_owned()
}

/// The URL path of an address.
pub fn path(address: &str) -> String {
    let (plural, version, _, namespaced) = kind(address);
    let (address, query) = address.split_at(address.find('?').unwrap_or(address.len()));
    let mut parts = address.split('/').skip(1);
    let namespace = if namespaced {
        parts
            .next()
            .map(|namespace| format!("/namespaces/{namespace}"))
    } else {
        None
    };
    let rest: String = parts.flat_map(|part| ["/", part]).collect();
    let root = if version == "v1" { "api" } else { "apis" };
    format!(
        "/{root}/{version}{}/{}{rest}{query}",
        namespace.unwrap_or_default(),
        plural.trim_end_matches(".nrp")
    )
}

fn kind(address: &str) -> (&'static str, &'static str, &'static str, bool) {
    KINDS
        .iter()
        .copied()
        .find(|(plural, ..)| address.split(['/', '?']).next() == Some(plural))
        .unwrap_or_else(|| panic!("{address} is of an unknown kind"))
}

#[track_caller]
fn must(address: &str, answer: Answer) -> Value {
    match answer {
        Ok(value) => value,
        Err(refusal) => panic!("{address}: {refusal:?}"),
    }
}
