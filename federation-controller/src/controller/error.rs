//! Why a reconcile stopped short.

use kube::core::Status;

use crate::plan::Finding;
use crate::plan::address::Id;
use crate::runtime::describe;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Not a failure: the object waits for a change, and its condition says which.
    #[error("{}", .0.message)]
    Refused(Finding),
    /// A write is called for, but the decision rests on the cache alone.
    #[error("the decision needs fresh reads")]
    Unverified,
    #[error("an object changed during the reconcile")]
    Stale,
    #[error("this replica no longer works the federation")]
    Fenced,
    #[error("cannot {verb} {id}: {}", describe(.cause))]
    Api { verb: &'static str, id: Box<Id>, cause: Box<kube::Error> },
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused(finding)
    }
}

impl Error {
    fn status(&self) -> Option<&Status> {
        match self {
            Self::Api { cause, .. } => match &**cause {
                kube::Error::Api(status) => Some(status),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.status().is_some_and(|status| status.code == 404)
    }

    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(Status::is_already_exists)
    }

    /// Someone else wrote first, which is routine.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Stale) || self.status().is_some_and(|status| status.code == 409)
    }

    /// Whether trying again can help. It cannot if the object itself is invalid; an admission
    /// policy's denial has the same code, but may be lifted without any event that we would see.
    pub fn may_pass(&self) -> bool {
        self.status().is_none_or(|status| status.code != 422 || status.message.contains("denied"))
    }
}
