use std::mem::discriminant;

use crate::api::{Amount, Reason, Resources};
use crate::plan::calendar::as_from;
use crate::plan::finding::{Finding, some_of};
use k8s_openapi::jiff::Timestamp;

/// Why a request has to wait.
#[derive(Clone, Debug, PartialEq)]
pub enum Shortfall {
    Groups {
        max: u32,
    },
    Budget {
        /// Every resource that does not fit.
        excesses: Vec<Excess>,
        /// The first start with which it would.
        first_date: Option<Timestamp>,
    },
    /// It is booked, and these groups' pods have yet to go.
    Late {
        resource: String,
        holders: Vec<String>,
    },
    /// Some group's use of a newly budgeted resource is not known yet.
    Uncounted {
        resource: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    pub resource: String,
    pub asked: Amount,
    pub budget: Amount,
    pub others: Amount,
    /// `None` if it does not fit now.
    pub from: Option<Timestamp>,
}

impl Shortfall {
    /// Whether a condition that tells of one is true of the other too, the figures of the moment aside.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            _ if (self.offer(), self.holders()) != (other.offer(), other.holders()) => false,
            (
                Self::Budget { excesses: own, .. },
                Self::Budget {
                    excesses: others, ..
                },
            ) => own
                .iter()
                .map(|excess| &excess.resource)
                .eq(others.iter().map(|excess| &excess.resource)),
            _ => discriminant(self) == discriminant(other),
        }
    }

    pub fn offer(&self) -> Option<Timestamp> {
        if let Self::Budget { first_date, .. } = self {
            *first_date
        } else {
            None
        }
    }

    pub fn holders(&self) -> &[String] {
        if let Self::Late { holders, .. } = self {
            holders
        } else {
            &[]
        }
    }

    pub fn finding(&self, federation: &str, group: &str) -> Finding {
        match self {
            Self::Groups { max } => Finding::new(
                Reason::TooManyGroups,
                format!(
                    "Cluster {federation} is at its maxGroups of {max}, counting parked and terminating namespaces. {group} starts by itself when one goes or the site raises it."
                ),
            ),
            Self::Late { resource, holders } => Finding::new(
                Reason::BudgetExceeded,
                format!(
                    "{group} has booked {resource}, which is still held by {}. It starts by itself when the pods there have gone. If that lasts, their condition says why, and a site admin has to step in.",
                    some_of(holders)
                ),
            ),
            Self::Budget {
                excesses,
                first_date,
            } => {
                let listed = |show: &dyn Fn(&Excess) -> String| {
                    excesses.iter().map(show).collect::<Vec<_>>().join(" and ")
                };
                let asked = listed(&|excess| {
                    format!(
                        "{} of {}",
                        Resources::show(&excess.resource, excess.asked),
                        excess.resource
                    )
                });
                let budget = listed(&|excess| Resources::show(&excess.resource, excess.budget));
                let others = listed(&|excess| Resources::show(&excess.resource, excess.others));
                let offer = first_date
                    .map(|date| format!("It would fit with a term from {}. ", as_from(date)))
                    .unwrap_or_default();
                let when = excesses
                    .iter()
                    .map(|excess| excess.from)
                    .min()
                    .flatten()
                    .map(|from| format!(" from {}", as_from(from)));
                let message = format!(
                    "{group} asks for {asked}, which does not fit in the budget of {budget} of Cluster {federation}. \
                     {offer}It goes ahead by itself when there is room: ask for less, shrink another group, or have the site raise the budget."
                );
                Finding {
                    aside: format!(
                        " Other groups had {others}{} when it was refused.",
                        when.unwrap_or_default()
                    ),
                    ..Finding::new(Reason::BudgetExceeded, message)
                }
            }
            Self::Uncounted { resource } => Finding::new(
                Reason::Provisioning,
                format!(
                    "{group} waits for Kubernetes to count how much {resource} the groups of Cluster {federation} already use."
                ),
            ),
        }
    }
}
