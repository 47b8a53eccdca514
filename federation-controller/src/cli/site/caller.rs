//! What a kubeconfig says of its holder. It only words messages and picks a report: the API server decides rights.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use k8s_openapi::jiff::Timestamp;
use kube::Config;
use serde::Deserialize;

use crate::plan::owner::Owner;

#[derive(Debug, Default, PartialEq)]
pub struct Caller {
    /// The federation or group whose token this is.
    pub tenant: Option<Owner>,
    /// When the token stops working, if it says so.
    pub expires: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: Option<i64>,
}

impl Caller {
    pub fn of(config: &Config) -> Self {
        let credentials = serde_json::to_value(&config.auth_info).unwrap_or_default();
        credentials["token"]
            .as_str()
            .and_then(|token| Self::with(token, &config.default_namespace))
            .unwrap_or_default()
    }

    /// A tenant's account has the name of the namespace that its kubeconfig starts in.
    fn with(token: &str, namespace: &str) -> Option<Self> {
        let claims: Claims =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
        let account = claims.sub.strip_prefix("system:serviceaccount:");
        let tenant = match account.and_then(|account| account.split_once(':')) {
            Some((_, name)) if name != namespace || name == "default" => None,
            Some((federation, name)) if federation == name => Some(Owner::system(federation)),
            Some((federation, name)) => Some(Owner::group(federation, name)),
            None => None,
        };
        Some(Self {
            tenant,
            expires: claims
                .exp
                .and_then(|second| Timestamp::from_second(second).ok()),
        })
    }

    /// Why the API server does not know the caller, and whom to ask.
    pub fn why_refused(&self) -> String {
        let cause = match self.expires {
            Some(expires) if expires <= Timestamp::now() => {
                format!("the token expired at {expires}")
            }
            None if self.tenant.is_none() => "they have expired or been revoked".into(),
            _ => match &self.tenant {
                // Its account goes with it.
                Some(tenant) => format!(
                    "the token has been revoked, or {} was deleted",
                    tenant.name()
                ),
                None => "the token has been revoked".into(),
            },
        };
        match &self.tenant {
            Some(Owner {
                federation,
                group: Some(_),
            }) => {
                format!("{cause}; ask the federation {federation} for a new kubeconfig")
            }
            Some(_) => format!("{cause}; ask the site's admin for a new kubeconfig"),
            None => format!("{cause}; log in again, or ask the site's admin"),
        }
    }
}

/// A tenant's account outlasts its bindings only in these states, and cannot then see which it is in.
pub fn suspension_of(tenant: &Owner) -> String {
    let federation = &tenant.federation;
    match &tenant.group {
        Some(group) => {
            format!(
                "group {group} is suspended, parked or being deleted; ask the federation {federation}, or the site's admin"
            )
        }
        None => format!(
            "the site has suspended the federation {federation}, or it is parked or being deleted; ask the site's admin"
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_account_named_after_the_contexts_namespace_is_taken_for_a_tenants() {
        let tenant = |subject: &str, namespace| {
            let token = format!(
                "a.{}.c",
                URL_SAFE_NO_PAD.encode(json!({"sub": subject}).to_string())
            );
            Caller::with(&token, namespace).unwrap().tenant
        };
        assert_eq!(
            tenant("system:serviceaccount:f:g", "g"),
            Some(Owner::group("f", "g"))
        );
        assert_eq!(
            tenant("system:serviceaccount:f:f", "f"),
            Some(Owner::system("f"))
        );
        assert_eq!(tenant("system:serviceaccount:ops:robot", "ops"), None);
        assert_eq!(
            tenant("system:serviceaccount:default:default", "default"),
            None
        );
        assert_eq!(tenant("f:g", "g"), None);
    }
}
