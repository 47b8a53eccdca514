//! A group's kubeconfig, as text.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::object::Desired;
use super::objects::kubeconfig_secret;
use crate::api::names::annotation;
use crate::plan::observed::{Server, TOKEN_LINE, hash};
use crate::plan::owner::Owner;

/// The Secret for a token that has just been issued.
pub fn secret(owner: &Owner, server: &Server, token: &str, asked_ttl: Duration, renew_at: Timestamp) -> Desired {
    kubeconfig_secret(owner, render(owner, server, token)).annotated(json!({
        annotation::RENEW_AT: format!("{renew_at:.0}"),
        annotation::TTL: asked_ttl.as_secs().to_string(),
        annotation::TOKEN_HASH: hash(token),
    }))
}

/// Writes a kubeconfig. Every value is a JSON string, so that a group called `no` stays text.
pub fn render(owner: &Owner, server: &Server, token: &str) -> String {
    let [federation, group] = [&owner.federation, owner.name()].map(|name| json!(name));
    let [url, ca] = [&server.url, &server.ca].map(|value| json!(value.as_deref().unwrap_or_default()));
    format!(
        "apiVersion: v1
kind: Config
current-context: {group}
clusters:
- name: {federation}
  cluster:
    server: {url}
    certificate-authority-data: {ca}
contexts:
- name: {group}
  context:
    cluster: {federation}
    namespace: {group}
    user: {group}
users:
- name: {group}
  user:{TOKEN_LINE}{}
",
        json!(token)
    )
}

#[cfg(test)]
mod tests {
    use kube::config::Kubeconfig;

    use super::*;

    #[test]
    fn names_that_yaml_would_read_as_other_things_stay_text() {
        for name in ["no", "null", "123", "1e3", "0x1f"] {
            let server = Server { url: Some("https://example.org/#\nusers: []".into()), ca: None };
            let config = Kubeconfig::from_yaml(&render(&Owner::group("on", name), &server, "t")).unwrap();
            assert_eq!(config.contexts[0].context.as_ref().unwrap().namespace.as_deref(), Some(name));
            assert_eq!(config.clusters[0].cluster.as_ref().unwrap().server, server.url);
        }
    }
}
