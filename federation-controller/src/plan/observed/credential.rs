//! Credentials as they are stored: a group's kubeconfig, and the federation's token.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::config::Kubeconfig;
use kube::core::DynamicObject;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::json::{abridged, text};
use crate::api::names::{KUBECONFIG_KEY, annotation};

pub const ACCOUNT_ANNOTATION: &str = "kubernetes.io/service-account.name";
/// Kubernetes puts this label on a token that has not been used for a year, and then refuses it.
pub const INVALID_LABEL: &str = "kubernetes.io/legacy-token-invalid-since";
pub const TOKEN_LINE: &str = "\n    token: ";

/// Where the API server is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Server {
    pub url: Option<String>,
    /// The CA's certificates, in base64.
    pub ca: Option<String>,
}

impl Server {
    /// What a ConfigMap in `kube-public` tells: `cluster-info` both, `kube-root-ca.crt` the CA.
    pub fn of(config_map: &DynamicObject) -> Self {
        let data = &config_map.data["data"];
        match data["ca.crt"].as_str() {
            Some(pem) => Self { url: None, ca: Some(STANDARD.encode(pem)) },
            None => Self::of_kubeconfig(text(&data["kubeconfig"])),
        }
    }

    fn of_kubeconfig(yaml: &str) -> Self {
        let cluster = Kubeconfig::from_yaml(yaml)
            .ok()
            .and_then(|config| config.clusters.into_iter().next()?.cluster)
            .unwrap_or_default();
        Self { url: cluster.server.filter(|url| !url.is_empty()), ca: cluster.certificate_authority_data }
    }
}

/// A Secret's kubeconfig, cut in two: all but the token, and the token.
pub fn split_kubeconfig(secret: &Value) -> Option<(String, String)> {
    let config = String::from_utf8(STANDARD.decode(secret["data"][KUBECONFIG_KEY].as_str()?).ok()?).ok()?;
    let (rest, token) = config.split_once(TOKEN_LINE)?;
    Some((rest.into(), serde_json::from_str(token).ok()?))
}

fn payload(token: &str) -> Option<Value> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
}

/// A token's header names the key.
fn signer(token: &str) -> Option<u64> {
    let claims = payload(token)?;
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one((
        token.split('.').next(),
        &claims["iss"],
        &claims["aud"],
    )))
}

/// The token in a kubeconfig Secret or a token Secret.
pub fn stored_token(secret: &Value) -> Option<String> {
    match secret["data"]["token"].as_str() {
        Some(token) if secret["type"] != "Opaque" => String::from_utf8(STANDARD.decode(token).ok()?).ok(),
        _ => split_kubeconfig(secret).map(|(_, token)| token),
    }
}

/// What a token says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Claims {
    pub issued: Timestamp,
    pub expires: Timestamp,
    pub account_uid: String,
}

impl Claims {
    pub fn of(token: &str) -> Option<Self> {
        let claims = payload(token)?;
        let time = |key: &str| Timestamp::from_second(claims[key].as_i64()?).ok();
        Some(Self {
            issued: time("iat")?,
            expires: time("exp")?,
            account_uid: abridged(claims["kubernetes.io"]["serviceaccount"]["uid"].as_str()?),
        })
    }

    /// How long to keep the token: 40 to 50% of the life granted, as `spread` goes from 0 to 1.
    /// Groups that were made together are then not renewed together.
    pub fn renew_after(&self, spread: f64) -> Duration {
        self.expires.duration_since(self.issued).unsigned_abs().mul_f64(0.4 + 0.099 * spread)
    }
}

/// A kubeconfig Secret, without its token.
#[derive(Clone, Debug, PartialEq)]
pub struct Credential {
    pub claims: Claims,
    pub hash: String,
    /// Tokens that have the same were signed with one key, for one issuer and audience.
    pub signer: u64,
    /// By the controller's clock, so that a server whose clock differs cannot cause a loop.
    pub renew_at: Timestamp,
    pub asked_ttl: Duration,
}

impl Credential {
    pub fn of(secret: &DynamicObject) -> Option<Self> {
        let annotations = secret.annotations();
        let (_, token) = split_kubeconfig(&secret.data)?;
        let hash = Some(hash(&token)).filter(|hash| annotations.get(annotation::TOKEN_HASH) == Some(hash))?;
        Some(Self {
            claims: Claims::of(&token)?,
            hash,
            signer: signer(&token)?,
            renew_at: annotations.get(annotation::RENEW_AT)?.parse().ok()?,
            asked_ttl: Duration::from_secs(annotations.get(annotation::TTL)?.parse().ok()?),
        })
    }

    pub fn serves(&self, account_uid: &str, ttl: Duration, now: Timestamp) -> bool {
        self.claims.account_uid == account_uid && self.asked_ttl == ttl && now < self.renew_at
    }
}

/// A token Secret of the federation's account, without its token.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub account_uid: Option<String>,
    /// `None` until Kubernetes has filled the Secret.
    pub hash: Option<String>,
    pub marked_invalid: bool,
    pub is_recreated: bool,
}

impl Token {
    pub fn of(secret: &DynamicObject) -> Option<Self> {
        let annotations = secret.annotations();
        let data = &secret.data["data"];
        (annotations.get(ACCOUNT_ANNOTATION) == secret.metadata.namespace.as_ref()).then(|| Self {
            account_uid: annotations.get("kubernetes.io/service-account.uid").map(|uid| abridged(uid)),
            hash: unsigned(text(&data["token"])).filter(|_| data["ca.crt"].is_string()).as_deref().map(hash),
            marked_invalid: secret.labels().contains_key(INVALID_LABEL),
            is_recreated: annotations.contains_key(annotation::RECREATED),
        })
    }
}

/// A stored token without its signature. With an elliptic-curve key, each signature of the same token differs.
fn unsigned(stored: &str) -> Option<String> {
    Some(String::from_utf8(STANDARD.decode(stored).ok()?).ok()?.rsplit_once('.')?.0.into())
}

/// Enough to tell two tokens apart, and nothing to recover one from.
pub fn hash(token: &str) -> String {
    URL_SAFE_NO_PAD.encode(&Sha256::digest(token)[..12])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_always_has_half_its_life_left() {
        let claims = Claims {
            issued: Timestamp::UNIX_EPOCH,
            expires: Timestamp::from_second(3600).unwrap(),
            account_uid: String::new(),
        };
        assert_eq!(claims.renew_after(0.0).as_secs(), 1440);
        assert!(claims.renew_after(1.0) < Duration::from_mins(30));
    }
}
