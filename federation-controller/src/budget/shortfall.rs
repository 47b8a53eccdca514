use std::mem::discriminant;

use crate::api::{Amount, Reason, Resources};
use crate::plan::finding::Finding;

/// Why a request has to wait.
#[derive(Clone, Debug, PartialEq)]
pub enum Shortfall {
    Groups {
        max: u32,
    },
    /// Every resource that does not fit.
    Budget(Vec<Excess>),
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
}

impl Shortfall {
    /// Whether a condition that tells of one is true of the other too, the figures of the moment aside.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Budget(own), Self::Budget(others)) => {
                own.iter().map(|excess| &excess.resource).eq(others.iter().map(|excess| &excess.resource))
            }
            _ => discriminant(self) == discriminant(other),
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
            Self::Budget(excesses) => {
                let listed =
                    |show: &dyn Fn(&Excess) -> String| excesses.iter().map(show).collect::<Vec<_>>().join(" and ");
                let asked = listed(&|excess| {
                    format!("{} of {}", Resources::show(&excess.resource, excess.asked), excess.resource)
                });
                let budget = listed(&|excess| Resources::show(&excess.resource, excess.budget));
                let others = listed(&|excess| Resources::show(&excess.resource, excess.others));
                let message = format!(
                    "{group} asks for {asked}, which does not fit in the budget of {budget} of Cluster {federation}. \
                     It goes ahead by itself when there is room: ask for less, shrink another group, or have the site raise the budget."
                );
                Finding {
                    aside: format!(" Other groups had {others} when it was refused."),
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
