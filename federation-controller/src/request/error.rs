//! Why a step failed.

use crate::plan::address::Id;
use crate::plan::finding::Finding;
use crate::runtime::failure::{Cause, describe};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The step met something that the cache did not show, and the condition should say so.
    #[error("{}", .0.message)]
    Refused(Finding),
    #[error("an object changed during the reconcile")]
    Stale,
    /// A write succeeded, and the next plan calls for it again.
    #[error("what it writes does not stay as written")]
    Undone,
    #[error("this replica no longer works the federation")]
    Fenced,
    #[error("cannot {verb} {id}: {sentence}")]
    Request {
        verb: &'static str,
        id: Box<Id>,
        cause: Cause,
        sentence: String,
    },
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused(finding)
    }
}

impl Error {
    pub fn of(verb: &'static str, id: &Id, error: &kube::Error) -> Self {
        let sentence = describe(error).trim_end_matches('.').into();
        Self::Request {
            verb,
            id: id.clone().into(),
            cause: Cause::of(error),
            sentence,
        }
    }

    pub fn is(&self, expected: Cause) -> bool {
        matches!(self, Self::Request { cause, .. } if *cause == expected)
    }

    /// Someone else wrote first, which is routine.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Stale | Self::Undone)
            || self.is(Cause::Conflict)
            || self.is(Cause::AlreadyExists)
    }
}
