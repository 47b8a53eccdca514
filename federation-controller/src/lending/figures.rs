//! What a book says of its federation as a whole.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::book::Book;
use super::dates::Dates;
use super::record::Record;
use super::schedule::Schedule;
use super::waiting::Cause;
use crate::api::{Amount, ResourceName, Resources};

/// The names of resources outside the budget are the tenant's to choose.
const MOST_UNBUDGETED: usize = 64;

impl Book {
    /// What all groups are charged now.
    pub fn allocated(&self) -> &Resources {
        &self.totals.charge
    }

    /// What the status shows of that: every budgeted resource, and of the others the usual ones and the shortest.
    pub fn published(&self) -> Resources {
        let is_usual = |name: &str| ["requests.cpu", "requests.memory", "pods"].contains(&name);
        let (mut shown, mut others): (Vec<_>, Vec<_>) = self
            .allocated()
            .iter()
            .partition(|(name, _)| self.budget.covers(name));
        others.sort_by_key(|(name, _)| (!is_usual(name), name.len()));
        shown.extend(others.into_iter().take(MOST_UNBUDGETED));
        shown
            .into_iter()
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// What one group's namespace is charged.
    pub fn charge(&self, group: &str) -> Option<Resources> {
        self.entries.get(group)?.recorded_charge()
    }

    pub fn groups(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    /// Each group that has a namespace, with what that shows.
    pub fn records(&self) -> impl Iterator<Item = (&String, &Record)> {
        self.entries
            .iter()
            .filter_map(|(group, entry)| Some((group, entry.recorded.as_deref()?)))
    }

    /// Each group that has a namespace, with its quota and its use.
    pub fn quotas(&self) -> impl Iterator<Item = (&str, &Resources, &Resources)> {
        self.entries.iter().filter_map(|(group, entry)| {
            Some((
                group.as_str(),
                &entry.recorded.as_ref()?.quota,
                &entry.usage.used,
            ))
        })
    }

    /// How many namespaces a suspension has not closed.
    pub fn open_namespaces(&self) -> usize {
        (self.totals.namespaces - self.totals.suspended) as usize
    }

    /// How many namespaces are in use, and how many parked.
    pub fn counts(&self) -> (u32, u32) {
        let parked = self.totals.parked as u32;
        (self.totals.namespaces as u32 - parked, parked)
    }

    /// The groups whose pods keep a booking from opening.
    pub fn late_holders(&self) -> BTreeSet<&String> {
        let waiting = self
            .index
            .waiting
            .iter()
            .filter_map(|group| self.entries[group].waiting.as_ref());
        let holders = waiting.flat_map(|waiting| match &waiting.cause {
            Cause::Late(holders) => &holders[..],
            _ => &[],
        });
        holders.collect()
    }

    /// From now to the end of the day that is a week from today.
    pub fn week(&self) -> Dates {
        let zone = self.budget.zone.clone().unwrap_or_default();
        Dates::between(self.now, zone.days_later(self.now, 8))
    }

    /// What a new request would find free from each time on. The first step has the present in it.
    ///
    /// Windows are spelt out for the [coming week](Self::week). After that it has the least that they ever leave.
    pub fn calendar(&self) -> Vec<(Timestamp, Resources)> {
        let promised: Vec<_> = self
            .sums
            .values()
            .map(|sum| sum.all.promised.flattened(self.week()))
            .collect();
        let mut times: BTreeSet<_> = promised
            .iter()
            .flat_map(Schedule::steps)
            .map(|(time, _)| time)
            .collect();
        times.insert(Timestamp::MIN);
        let mut steps = Vec::<(Timestamp, Resources)>::new();
        for time in times {
            let taken = self
                .sums
                .iter()
                .zip(&promised)
                .map(|((name, sum), promised)| {
                    let overuse = if steps.is_empty() {
                        sum.all.overuse.at(self.now)
                    } else {
                        Amount::ZERO
                    };
                    (name, promised.at(time) + overuse)
                });
            let free = self.budget.amounts.less(&taken.collect());
            if steps.last().is_none_or(|(_, before)| *before != free) {
                steps.push((time, free));
            }
        }
        steps
    }

    /// Allocation against budget in one line. Without a budget it has CPU and memory.
    pub fn summary(&self) -> String {
        let budget = &self.budget.amounts;
        let usual = ["requests.cpu", "requests.memory"]
            .into_iter()
            .filter(|name| budget.is_empty() && self.allocated().contains_key(*name));
        let figure = |name: &str| {
            let of = budget
                .get(name)
                .map(|&amount| format!("/{}", Resources::show(name, amount)));
            format!(
                "{} {}{}",
                ResourceName::of(name).short(),
                Resources::show(name, self.allocated().amount(name)),
                of.unwrap_or_default()
            )
        };
        let names = budget.keys().map(String::as_str).chain(usual);
        names.map(figure).collect::<Vec<_>>().join(", ")
    }
}
