use crate::api::{Amount, Reason, Resources};
use crate::plan::finding::Finding;

/// Why a request has to wait.
#[derive(Clone, Debug, PartialEq)]
pub enum Shortfall {
    Groups {
        max: u32,
    },
    Budget {
        resource: String,
        asked: Amount,
        budget: Amount,
        others: Amount,
    },
    /// Some group's use of a newly budgeted resource is not known yet.
    Uncounted {
        resource: String,
    },
}

impl Shortfall {
    pub fn finding(&self, federation: &str, group: &str) -> Finding {
        match self {
            Self::Groups { max } => Finding::new(
                Reason::TooManyGroups,
                format!(
                    "Cluster {federation} is at its maxGroups of {max}, counting parked and terminating namespaces. {group} starts by itself when one goes or the site raises it."
                ),
            ),
            Self::Budget { resource, asked, budget, others } => {
                let [asked, budget, others] = [asked, budget, others].map(|amount| Resources::show(resource, *amount));
                let message = format!(
                    "{group} asks for {asked} of {resource}, which does not fit in the budget of {budget} of Cluster {federation}. \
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
