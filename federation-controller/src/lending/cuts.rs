//! Who keeps what when the budget is below the grants. The same rule makes a cut, and eases it when there is room again.

use std::collections::BTreeMap;

use super::book::Book;
use super::entry::Entry;
use super::level::{Range, level};
use super::pool::{self, Member};
use super::record::Record;
use crate::api::{Amount, ResourceName, Resources};
use crate::plan::observed::Workload;

/// The federation's pods, which a cut needs if some of them may have to go.
#[derive(Debug, Default)]
pub enum Pods {
    /// The cut waits for them, and [`Book::wants_pods`] says so.
    #[default]
    NotListed,
    /// The cut goes by the quotas' counts.
    Unavailable,
    /// By group.
    Listed(BTreeMap<String, Workload>),
}

/// A group that has a grant of some resource that is being shared.
struct Holder<'a> {
    group: &'a String,
    entry: &'a Entry,
    record: &'a Record,
    workload: Option<Workload>,
}

pub fn are_due(book: &Book, pods: &Pods) -> bool {
    match pods {
        Pods::NotListed => book.todo.cuts && !book.todo.wants_pods,
        _ => book.todo.cuts || book.todo.wants_pods,
    }
}

/// Orders the caps with which the present grants fit the budget, and leave none of it unused.
pub fn share(book: &mut Book, pods: &Pods) {
    book.todo.wants_pods = false;
    let limits = uneven(book);
    if limits.is_empty() {
        return;
    }
    let holders = holders(book, &limits, pods);
    if matches!(pods, Pods::NotListed) && needs_pods(book, &holders, &limits) {
        book.todo.wants_pods = true;
        return;
    }
    let mut members: Vec<_> = holders
        .iter()
        .map(|holder| holder.member(book, &limits))
        .collect();
    let mut contested = Resources::default();
    for (resource, &limit) in limits.iter() {
        let is_eased = book.sums[resource].all.cut.allowed < limit;
        let stages: Vec<_> = holders
            .iter()
            .map(|holder| holder.stages(book, resource))
            .collect();
        let allowed: Vec<_> = holders
            .iter()
            .map(|holder| holder.record.allowed(resource, book.now))
            .collect();
        let shares = even_shares(resource, limit, &stages, &allowed, is_eased);
        for (index, member) in members.iter_mut().enumerate() {
            member.share.insert(resource.clone(), shares[index]);
            if is_eased {
                member.floor.insert(resource.clone(), allowed[index]);
            }
            let [_, used, ..] = stages[index];
            if shares[index] < used && ResourceName::of(resource).is_held_by_pods() {
                contested.insert(resource.clone(), limit);
            }
        }
    }
    if matches!(pods, Pods::Listed(_)) && !contested.is_empty() {
        pool::share_out(&mut members, &contested, book.now);
    }
    let mut orders = Vec::new();
    for (holder, member) in holders.iter().zip(members) {
        let mut cap = holder.record.cap.clone();
        cap.extend(
            limits
                .keys()
                .map(|name| (name.clone(), member.share.amount(name))),
        );
        cap.retain(|name, cap| *cap < holder.record.granted_at(name, book.now));
        if cap != holder.record.cap {
            orders.push((holder.group.clone(), cap));
        }
    }
    for (group, cap) in orders {
        book.edit(&group, |entry| {
            entry.order.get_or_insert_default().cap = Some(cap)
        });
        book.todo.groups.insert(group);
    }
}

/// The budget of the resources that have to be cut, and of those whose cuts can be eased.
pub fn uneven(book: &Book) -> Resources {
    let mut limits = book.budget.amounts.clone();
    limits.retain(|resource, &mut limit| {
        let all = book.sums[resource].all.cut;
        let is_over = book.budget.cuts && all.allowed > limit.max(all.unyielding);
        let has_room = all.allowed < limit.min(all.granted);
        all.uncounted == 0 && (is_over || has_room)
    });
    limits
}

fn holders<'a>(book: &'a Book, limits: &Resources, pods: &Pods) -> Vec<Holder<'a>> {
    let holder = |(group, entry): (&'a String, &'a Entry)| {
        let record = entry
            .decided
            .as_deref()
            .filter(|_| !entry.usage.is_leaving)?;
        let has_some = |name: &String| record.granted_at(name, book.now) > Amount::ZERO;
        limits.keys().any(has_some).then(|| Holder {
            group,
            entry,
            record,
            workload: match pods {
                Pods::Listed(all) => Some(
                    all.get(group)
                        .map(|own| own.staying(book.now))
                        .unwrap_or_default(),
                ),
                _ => None,
            },
        })
    };
    book.entries.iter().filter_map(holder).collect()
}

/// Whether some pod may lose its room, or has lost it and may not get all of it back.
fn needs_pods(book: &Book, holders: &[Holder<'_>], limits: &Resources) -> bool {
    limits.iter().any(|(resource, &limit)| {
        let all = book.sums[resource].all.cut;
        let uses = holders
            .iter()
            .map(|holder| holder.stages(book, resource)[1]);
        let used = uses.fold(Amount::ZERO, |sum, used| sum + used);
        book.budget.evicts(resource)
            && all.granted > limit
            && (used > limit || all.at_stake > Amount::ZERO)
    })
}

/// Goes down the stages until the sum fits. Within the last stage, the largest are brought down evenly.
/// In a cut nobody's share rises, and when one is eased nobody's falls.
fn even_shares(
    resource: &str,
    limit: Amount,
    stages: &[[Amount; 4]],
    allowed: &[Amount],
    is_eased: bool,
) -> Vec<Amount> {
    let bound = if is_eased { Amount::max } else { Amount::min };
    let at = |stage: usize| {
        let amounts = stages.iter().zip(allowed);
        amounts.map(move |(stages, &allowed)| bound(stages[stage], allowed))
    };
    let is_enough = |&stage: &usize| at(stage).fold(Amount::ZERO, |sum, own| sum + own) <= limit;
    let last = (1..3).find(is_enough).unwrap_or(3);
    let range = |(least, most)| Range { least, most };
    level(
        resource,
        &Vec::from_iter(at(last).zip(at(last - 1)).map(range)),
        limit,
    )
}

impl Holder<'_> {
    /// How far the group can fall from its grant: with no loss, with that of pods that never ran, and with any.
    fn stages(&self, book: &Book, resource: &str) -> [Amount; 4] {
        let granted = self.record.granted_at(resource, book.now);
        let allowed = self.record.allowed(resource, book.now);
        let counted = self.entry.use_or(resource, allowed).min(granted);
        if !ResourceName::of(resource).is_held_by_pods() {
            return [granted, counted, counted, counted];
        }
        let Some(workload) = &self.workload else {
            return [granted, counted, counted, Amount::ZERO];
        };
        let used = workload.needed().amount(resource);
        let running = workload.started().needed().amount(resource);
        [
            granted,
            used.min(granted),
            running.min(granted),
            Amount::ZERO,
        ]
    }

    fn member(&self, book: &Book, limits: &Resources) -> Member<'_> {
        let of_pods = self.record.quota.only(|name| name.is_held_by_pods());
        let amounts = |amount: &dyn Fn(&str) -> Amount| -> Resources {
            of_pods.keys().map(|name| (name, amount(name))).collect()
        };
        Member {
            workload: self.workload.as_ref(),
            granted: amounts(&|name| self.record.granted_at(name, book.now)),
            share: amounts(&|name| self.record.allowed(name, book.now)),
            floor: limits.zeroed(),
        }
    }
}
