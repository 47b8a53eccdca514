//! Admission rules of a site's own.

use serde_json::{Value, json};

use crate::Plane;
use crate::plane::CONTROLLER_USER;

impl Plane {
    /// Has the API server refuse the controller's writes of a resource unless `expression` holds.
    pub fn require(&self, name: &str, resource: &str, expression: &str, message: &str) {
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule(resource)]},
            "matchConditions": [{"name": "controller", "expression": format!("request.userInfo.username == '{CONTROLLER_USER}'")}],
            "validations": [{"expression": expression, "message": message}],
        });
        self.admin.create(&format!("validatingadmissionpolicies/{name}"), json!({"spec": spec}));
        let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
        self.admin.create(&format!("validatingadmissionpolicybindings/{name}"), binding);
    }
}

fn rule(resource: &str) -> Value {
    json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]})
}
