//! The site's admission webhooks, and the pods that serve them.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::WebhookClientConfig;
use serde::Deserialize;

use crate::object::Object;

/// One of a validating or mutating configuration's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub failure_policy: String,
    client_config: WebhookClientConfig,
}

impl Webhook {
    pub fn all_in(configuration: &Object) -> Vec<Self> {
        #[derive(Default, Deserialize)]
        struct Configuration {
            webhooks: Vec<Webhook>,
        }
        configuration.decode::<Configuration>().webhooks
    }

    /// The namespace and name of the Service that it calls.
    pub fn service(&self) -> Option<(&str, &str)> {
        self.client_config
            .service
            .as_ref()
            .map(|service| (service.namespace.as_str(), service.name.as_str()))
    }
}

/// The labels of the pods behind a Service.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selector {
    selector: BTreeMap<String, String>,
}

impl Selector {
    pub fn of(service: &Object) -> Self {
        service.spec()
    }

    pub fn selects(&self, pod: &Object) -> bool {
        !self.selector.is_empty()
            && self
                .selector
                .iter()
                .all(|(key, value)| pod.label(key) == Some(value))
    }
}
