//! Turns a failed request into an error that says what to do.

use anyhow::{Result, anyhow};
use kube::core::ApiResource;

use super::caller::{Caller, suspension_of};
use crate::runtime::failure::{Cause, describe};

/// The caller's credentials do not reach this far.
#[derive(Debug, thiserror::Error)]
#[error("these credentials may not {0}")]
pub struct Forbidden(String);

/// The API server has no such kind.
#[derive(Debug, thiserror::Error)]
#[error(
    "the CRD {0} is not installed: install the federation-controller chart, or check --context"
)]
pub struct Unserved(String);

/// Turns the error `E` into `None`.
pub fn unless<E: std::error::Error + Send + Sync + 'static, T>(
    result: Result<T>,
) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<E>() => Ok(None),
        other => other.map(Some),
    }
}

/// Who asked which server.
pub struct Attempt<'a> {
    pub server: &'a str,
    pub caller: &'a Caller,
    pub is_suspended: bool,
}

impl Attempt<'_> {
    pub fn explain(&self, action: &str, error: kube::Error) -> anyhow::Error {
        match &error {
            kube::Error::Api(status) if status.code == 401 => {
                anyhow!(
                    "{} does not accept these credentials: {}",
                    self.server,
                    self.caller.why_refused()
                )
            }
            kube::Error::Api(status)
                if status.code == 403
                    && ![Cause::Webhook, Cause::Policy].contains(&Cause::of(&error)) =>
            {
                match self.caller.tenant.as_ref().filter(|_| self.is_suspended) {
                    Some(tenant) => {
                        Forbidden(format!("{action}: {}", suspension_of(tenant))).into()
                    }
                    None => Forbidden(action.into()).into(),
                }
            }
            kube::Error::Api(status)
                if status.message.contains("the site has suspended namespace") =>
            {
                anyhow!(
                    "cannot {action}: the site has suspended that namespace; ask the site's admin"
                )
            }
            kube::Error::Api(status) if status.is_conflict() => {
                anyhow!("cannot {action}: it changed meanwhile; run the command again")
            }
            kube::Error::Api(_) | kube::Error::SerdeError(_) => {
                anyhow!("cannot {action}: {}", describe(&error))
            }
            _ => anyhow!(
                "cannot reach {}: {}",
                self.server,
                anyhow::Error::from(error).root_cause()
            ),
        }
    }

    pub fn explain_read(
        &self,
        resource: &ApiResource,
        action: &str,
        error: kube::Error,
    ) -> anyhow::Error {
        match &error {
            kube::Error::Api(status) if status.code == 404 => {
                Unserved(format!("{}.{}", resource.plural, resource.group)).into()
            }
            _ => self.explain(action, error),
        }
    }
}
