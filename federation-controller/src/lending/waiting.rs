//! What a group asks for and does not have, and why.

use super::dates::Dates;
use super::request::Request;
use crate::api::Resources;
use crate::plan::finding::Finding;

#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    pub cause: Cause,
    /// What is asked for of the resources that wait, and for when.
    pub quota: Resources,
    pub dates: Dates,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// Something other than the budget keeps it from getting more.
    Withheld(Finding),
    MaxGroups(u32),
    Budget,
    /// Its new dates do not fit, and it keeps the old ones.
    NewDates,
    /// Some group's use of this newly budgeted resource is not known yet.
    Uncounted(String),
    /// It is granted, and the site has taken it back for now.
    Cut,
    /// It is granted, and these groups' pods have yet to go.
    Late(Vec<String>),
}

impl Cause {
    /// Of several causes, the one with the lowest rank is told.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Withheld(_) => 0,
            Self::Uncounted(_) => 2,
            _ => 1,
        }
    }
}

impl Waiting {
    pub(super) fn for_all(cause: Cause, request: &Request) -> Self {
        Self {
            cause,
            quota: request.quota.clone(),
            dates: request.dates,
        }
    }
}
