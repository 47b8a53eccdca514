//! Credentials as they are stored: a group's kubeconfig, and the federation's token.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::config::Kubeconfig;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::api::names::annotation;
use crate::object::{Object, abridged};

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
    pub fn of(config_map: &Object) -> Self {
        let data = config_map.decode::<ConfigMap>().data.unwrap_or_default();
        match data.get("ca.crt") {
            Some(pem) => Self {
                url: None,
                ca: Some(STANDARD.encode(pem)),
            },
            None => data
                .get("kubeconfig")
                .map(|yaml| Self::of_kubeconfig(yaml))
                .unwrap_or_default(),
        }
    }

    fn of_kubeconfig(yaml: &str) -> Self {
        let cluster = Kubeconfig::from_yaml(yaml)
            .ok()
            .and_then(|config| config.clusters.into_iter().next()?.cluster)
            .unwrap_or_default();
        Self {
            url: cluster.server.filter(|url| !url.is_empty()),
            ca: cluster.certificate_authority_data,
        }
    }
}

/// A kubeconfig Secret or a token Secret.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SecretFields {
    #[serde(rename = "type")]
    pub type_: String,
    data: SecretData,
}

#[derive(Default, Deserialize)]
struct SecretData {
    kubeconfig: Option<ByteString>,
    token: Option<ByteString>,
    #[serde(rename = "ca.crt")]
    ca: Option<IgnoredAny>,
}

impl SecretFields {
    pub fn of(secret: &Object) -> Self {
        secret.decode()
    }

    /// Its kubeconfig, cut in two: all but the token, and the token.
    pub fn split_kubeconfig(&self) -> Option<(String, String)> {
        let (rest, token) = str::from_utf8(&self.data.kubeconfig.as_ref()?.0)
            .ok()?
            .split_once(TOKEN_LINE)?;
        Some((rest.into(), serde_json::from_str(token).ok()?))
    }

    pub fn token(&self) -> Option<String> {
        match &self.data.token {
            Some(token) if self.type_ != "Opaque" => String::from_utf8(token.0.clone()).ok(),
            _ => self.split_kubeconfig().map(|(_, token)| token),
        }
    }

    /// A token that Kubernetes has filled in, without its signature. With an elliptic-curve key, each signature differs.
    fn unsigned_token(&self) -> Option<&str> {
        self.data.ca?;
        Some(
            str::from_utf8(&self.data.token.as_ref()?.0)
                .ok()?
                .rsplit_once('.')?
                .0,
        )
    }
}

#[derive(Deserialize)]
struct Payload {
    iat: i64,
    exp: i64,
    iss: Option<String>,
    /// One audience, or a list.
    aud: Option<Value>,
    #[serde(rename = "kubernetes.io")]
    kubernetes: Subject,
}

#[derive(Deserialize)]
struct Subject {
    serviceaccount: Account,
}

#[derive(Deserialize)]
struct Account {
    uid: String,
}

/// The federation can write the Secret, and no real token is longer than this.
const LONGEST_TOKEN: usize = 16 << 10;

fn payload(token: &str) -> Option<Payload> {
    let encoded = token
        .split('.')
        .nth(1)
        .filter(|_| token.len() <= LONGEST_TOKEN)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}

/// A token's header names the key.
fn signer(token: &str) -> Option<u64> {
    let Payload { iss, aud, .. } = payload(token)?;
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one((
        token.split('.').next(),
        iss,
        aud,
    )))
}

/// What a token says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct TokenClaims {
    pub issued: Timestamp,
    pub expires: Timestamp,
    pub account_uid: String,
}

impl TokenClaims {
    pub fn of(token: &str) -> Option<Self> {
        let claims = payload(token)?;
        Some(Self {
            issued: Timestamp::from_second(claims.iat).ok()?,
            expires: Timestamp::from_second(claims.exp).ok()?,
            account_uid: abridged(&claims.kubernetes.serviceaccount.uid),
        })
    }

    /// How long to keep the token: 40 to 50% of the life granted, as `spread` goes from 0 to 1.
    /// Groups that were made together are then not renewed together.
    pub fn renew_after(&self, spread: f64) -> Duration {
        self.expires
            .duration_since(self.issued)
            .unsigned_abs()
            .mul_f64(0.4 + 0.099 * spread)
    }
}

/// A kubeconfig Secret, without its token.
#[derive(Clone, Debug, PartialEq)]
pub struct Credential {
    pub claims: TokenClaims,
    pub hash: String,
    /// Tokens that have the same were signed with one key, for one issuer and audience.
    pub signer: u64,
    /// By the controller's clock, so that a server whose clock differs cannot cause a loop.
    pub renew_at: Timestamp,
    pub asked_ttl: Duration,
}

impl Credential {
    pub fn of(secret: &Object) -> Option<Self> {
        let (_, token) = SecretFields::of(secret).split_kubeconfig()?;
        let hash = Some(hash(&token))
            .filter(|hash| secret.annotation(annotation::TOKEN_HASH) == Some(hash))?;
        Some(Self {
            claims: TokenClaims::of(&token)?,
            hash,
            signer: signer(&token)?,
            renew_at: secret.annotation(annotation::RENEW_AT)?.parse().ok()?,
            asked_ttl: Duration::from_secs(secret.annotation(annotation::TTL)?.parse().ok()?),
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
    pub fn of(secret: &Object) -> Option<Self> {
        (secret.annotation(ACCOUNT_ANNOTATION) == Some(secret.namespace())).then(|| Self {
            account_uid: secret
                .annotation("kubernetes.io/service-account.uid")
                .map(abridged),
            hash: SecretFields::of(secret).unsigned_token().map(hash),
            marked_invalid: secret.label(INVALID_LABEL).is_some(),
            is_recreated: secret.annotation(annotation::RECREATED).is_some(),
        })
    }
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
        let claims = TokenClaims {
            issued: Timestamp::UNIX_EPOCH,
            expires: Timestamp::from_second(3600).unwrap(),
            account_uid: String::new(),
        };
        assert_eq!(claims.renew_after(0.0).as_secs(), 1440);
        assert!(claims.renew_after(1.0) < Duration::from_mins(30));
    }
}
