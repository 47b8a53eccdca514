//! Admission rules of a site's own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::https::Server;
use crate::plane::{CONTROLLER_USER, Plane};

impl Plane {
    /// Has the API server refuse the controller's writes of a resource unless `expression` holds.
    pub fn require(&self, name: &str, resource: &str, expression: &str, message: &str) {
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule(resource)]},
            "matchConditions": [{"name": "controller", "expression": format!("request.userInfo.username == '{CONTROLLER_USER}'")}],
            "validations": [{"expression": expression, "message": message}],
        });
        self.admin.create(
            &format!("validatingadmissionpolicies/{name}"),
            json!({"spec": spec}),
        );
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        self.admin.create(
            &format!("validatingadmissionpolicybindings/{name}"),
            binding,
        );
    }

    /// A real mutating webhook on a resource in these namespaces. `judge` turns an object into a JSON patch, or a refusal.
    pub fn webhook(
        &self,
        name: &str,
        resource: &str,
        namespaces: &[&str],
        judge: impl Fn(&Value) -> Result<Value, Value> + Send + Sync + 'static,
    ) -> Server {
        let serve = move |_: &str, _: &str, body: &str| {
            let request = serde_json::from_str::<Value>(body).expect("a review")["request"].take();
            let mut response = match judge(&request["object"]) {
                Ok(patch) => {
                    json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
                }
                Err(status) => json!({"allowed": false, "status": status}),
            };
            response["uid"] = request["uid"].clone();
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
        };
        let server = Server::start(self, serve).expect("a server");
        let webhook = json!({
            "name": format!("{name}.example.org"),
            "clientConfig": {"url": server.url, "caBundle": STANDARD.encode(&self.admin.endpoint.ca)},
            "rules": [rule(resource)],
            "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]},
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "admissionReviewVersions": ["v1"],
        });
        self.admin.create(
            &format!("mutatingwebhookconfigurations/{name}"),
            json!({"webhooks": [webhook]}),
        );
        server
    }
}

fn rule(resource: &str) -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]})
}
