//! What a `Cluster`'s status says of its book.

use super::Book;
use crate::api::{ResourceName, Resources};

/// The names of resources outside the budget are the tenant's to choose.
const MOST_UNBUDGETED: usize = 64;

impl Book {
    /// What the status shows of that: every budgeted resource, and of the others the usual ones and the shortest.
    pub fn published(&self) -> Resources {
        let is_usual = |name: &str| ["requests.cpu", "requests.memory", "pods"].contains(&name);
        let (mut shown, mut others): (Vec<_>, Vec<_>) = self
            .sums
            .allocated
            .iter()
            .partition(|(name, _)| self.limits.budget.contains_key(*name));
        others.sort_by_key(|(name, _)| (!is_usual(name), name.len()));
        shown.extend(others.into_iter().take(MOST_UNBUDGETED));
        shown
            .into_iter()
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// How many namespaces a suspension has not closed.
    pub fn open_namespaces(&self) -> usize {
        (self.sums.namespaces - self.sums.closed) as usize
    }

    /// How many namespaces are in use, and how many parked.
    pub fn counts(&self) -> (u32, u32) {
        (
            (self.sums.namespaces - self.sums.parked) as u32,
            self.sums.parked as u32,
        )
    }

    /// Allocation against budget in one line. Without a budget it has CPU and memory.
    pub fn summary(&self) -> String {
        let budget = &self.limits.budget;
        let usual = ["requests.cpu", "requests.memory"]
            .into_iter()
            .filter(|name| budget.is_empty() && self.sums.allocated.contains_key(*name));
        let figure = |name: &str| {
            let of = budget
                .get(name)
                .map(|&amount| format!("/{}", Resources::show(name, amount)))
                .unwrap_or_default();
            format!(
                "{} {}{of}",
                ResourceName::of(name).short(),
                Resources::show(name, self.sums.allocated.amount(name))
            )
        };
        budget
            .keys()
            .map(String::as_str)
            .chain(usual)
            .map(figure)
            .collect::<Vec<_>>()
            .join(", ")
    }
}
