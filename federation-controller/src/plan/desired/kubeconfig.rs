//! A tenant's kubeconfig, as text.

use std::time::Duration;

use http::Uri;
use k8s_openapi::jiff::Timestamp;
use kube::config::Kubeconfig;
use serde_json::json;

use super::object::{Annotations, Desired};
use super::objects::kubeconfig_secret;
use crate::api::Login;
use crate::api::names::annotation;
use crate::plan::observed::{TOKEN_LINE, hash};
use crate::plan::owner::Owner;

/// What a kubeconfig says of the site.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub name: String,
    pub url: String,
    /// The CA's certificates, in base64. Without them a client trusts those of its system.
    pub ca: Option<String>,
}

impl Endpoint {
    /// Unless it is given a name, it goes by the host and port of its server.
    pub fn new(name: Option<&str>, url: &str, ca: Option<String>) -> Self {
        let address = || {
            let uri: Uri = url.parse().ok()?;
            let port = uri
                .port_u16()
                .unwrap_or(if uri.scheme_str() == Some("http") {
                    80
                } else {
                    443
                });
            Some(format!("{}:{port}", uri.host()?))
        };
        Self {
            name: name
                .map(Into::into)
                .or_else(address)
                .unwrap_or_else(|| url.into()),
            url: url.into(),
            ca,
        }
    }

    /// The site that a stored kubeconfig names.
    pub fn of(kubeconfig: &str) -> Option<Self> {
        let named = Kubeconfig::from_yaml(kubeconfig)
            .ok()?
            .clusters
            .into_iter()
            .next()?;
        let name = named.name.split_once('@').map(|(_, site)| site);
        let cluster = named.cluster?;
        Some(Self::new(
            name,
            &cluster.server?,
            cluster.certificate_authority_data,
        ))
    }
}

pub fn secret(owner: &Owner, site: &Endpoint, token: &str) -> Desired {
    kubeconfig_secret(owner, render(owner, site, token))
}

/// The Secret's annotations for a token that has just been issued.
pub fn renewal(token: &str, asked_ttl: Duration, renew_at: Timestamp) -> Annotations {
    Annotations::from([
        (annotation::RENEW_AT.into(), format!("{renew_at:.0}")),
        (annotation::TTL.into(), asked_ttl.as_secs().to_string()),
        (annotation::TOKEN_HASH.into(), hash(token)),
    ])
}

pub fn render(owner: &Owner, site: &Endpoint, token: &str) -> String {
    with_user(owner, site, &format!("{TOKEN_LINE}{}", json!(token)))
}

/// One with no secret in it: kubelogin gets each person a token of their own.
pub fn render_login(owner: &Owner, site: &Endpoint, login: &Login) -> String {
    let mut args = vec![
        "oidc-login".to_owned(),
        "get-token".to_owned(),
        format!("--oidc-issuer-url={}", login.issuer_url),
        format!("--oidc-client-id={}", login.client_id),
    ];
    args.extend(
        login
            .scopes
            .iter()
            .map(|scope| format!("--oidc-extra-scope={scope}")),
    );
    let args: String = args
        .iter()
        .map(|arg| format!("\n      - {}", json!(arg)))
        .collect();
    let exec = format!(
        "
    exec:
      apiVersion: client.authentication.k8s.io/v1
      interactiveMode: IfAvailable
      command: kubectl
      args:{args}"
    );
    with_user(owner, site, &exec)
}

/// Every value is a JSON string, so that a group called `no` stays text.
///
/// Merging kubeconfigs keeps the first entry of each name, so only the context `G` has one that another's can have.
fn with_user(owner: &Owner, site: &Endpoint, user: &str) -> String {
    let [group, unique, url] = [
        owner.name(),
        &format!("{}@{}", owner.name(), site.name),
        &site.url,
    ]
    .map(|text| json!(text));
    let ca = site
        .ca
        .as_ref()
        .map(|ca| format!("\n    certificate-authority-data: {}", json!(ca)))
        .unwrap_or_default();
    let context =
        format!("context:\n    cluster: {unique}\n    namespace: {group}\n    user: {unique}");
    format!(
        "apiVersion: v1
kind: Config
current-context: {group}
clusters:
- name: {unique}
  cluster:
    server: {url}{ca}
contexts:
- name: {group}
  {context}
- name: {unique}
  {context}
users:
- name: {unique}
  user:{user}
"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_yaml_would_read_as_other_things_stay_text() {
        for name in ["no", "null", "123", "1e3", "0x1f"] {
            let site = Endpoint::new(Some("a: b"), "https://example.org/#\nusers: []", None);
            let config =
                Kubeconfig::from_yaml(&render(&Owner::group("on", name), &site, "t")).unwrap();
            assert_eq!(
                config.contexts[0]
                    .context
                    .as_ref()
                    .unwrap()
                    .namespace
                    .as_deref(),
                Some(name)
            );
            assert_eq!(
                config.clusters[0].cluster.as_ref().unwrap().server,
                Some(site.url)
            );
        }
    }
}
