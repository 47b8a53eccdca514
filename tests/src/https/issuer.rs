//! An OpenID Connect issuer, which the real API server trusts.

use std::net::TcpListener;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::{KeyPair, SigningKey};
use serde_json::json;

use super::server::Server;
use crate::plane::{Options, Plane};
use crate::pods::now;

pub const CLIENT_ID: &str = "kubernetes";

pub struct Issuer {
    pub server: Server,
    key: KeyPair,
}

impl Issuer {
    /// Starts a control plane that knows people as `oidc:EMAIL`, and their groups as `oidc:NAME`.
    pub fn with_plane() -> Result<(Self, Plane)> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let flags = format!(
            "--oidc-issuer-url=https://{} --oidc-client-id={CLIENT_ID} --oidc-ca-file=ca.crt --oidc-signing-algs=ES256 \
             --oidc-username-claim=email --oidc-username-prefix=oidc: --oidc-groups-claim=groups --oidc-groups-prefix=oidc:",
            listener.local_addr()?
        );
        let plane = Plane::start(&Options::with_idle_nodes(
            &flags.split_whitespace().collect::<Vec<_>>(),
        ))?;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let [x, y] =
            [1..33, 33..65].map(|bytes| URL_SAFE_NO_PAD.encode(&key.public_key_raw()[bytes]));
        let server = Server::on(listener, &plane, move |url, path, _| match path {
            "/keys" => {
                json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "x": x, "y": y}]})
            }
            _ => json!({"issuer": url, "jwks_uri": format!("{url}/keys")}),
        })?;
        Ok((Self { server, key }, plane))
    }

    /// An ID token that is good for this many seconds.
    pub fn token(&self, email: &str, groups: &[&str], seconds: i64) -> String {
        let claims = json!({
            "iss": self.server.url, "aud": CLIENT_ID, "sub": email, "email": email, "groups": groups, "exp": now() + seconds,
        });
        let signed = [json!({"alg": "ES256"}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = self.key.sign(signed.as_bytes()).expect("a signature");
        format!(
            "{signed}.{}",
            URL_SAFE_NO_PAD.encode(fixed_width(&signature))
        )
    }
}

/// A signature's two numbers in 32 bytes each, as a JWT has them. DER puts a tag and a length before each.
fn fixed_width(der: &[u8]) -> Vec<u8> {
    let (first, rest) = der[4..].split_at(der[3].into());
    let padded = [first, &rest[2..]].map(|number| [&[0; 32], number].concat());
    padded
        .iter()
        .flat_map(|number| &number[number.len() - 32..])
        .copied()
        .collect()
}
