//! One state of the store as small numbers, and what the specs ask for in it.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::lending::Record;
use crate::lending::simulator::specs::{Site, Span};
use crate::lending::simulator::store::{Objects, Pod, Spec, Store};
use crate::lending::simulator::units::{
    Counts, DISK, GPU, Group, HOURS, Hourly, LENT, Limits, NAMES, Resource, count, hour, hour_of,
    hours, limits,
};

/// What a namespace's annotations say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Grant {
    /// `None` has no limit.
    pub granted: [Option<Hourly>; 4],
    pub cap: Limits,
    pub quota: Limits,
    pub is_held: [bool; 4],
    pub span: Span,
    pub made: Option<Timestamp>,
    pub is_sent_back: bool,
}

impl Grant {
    pub fn of(record: &Record) -> Self {
        let granted = |resource: Resource| {
            let schedule = record.granted.get(NAMES[resource])?;
            Some(from_fn(|at| count(resource, schedule.at(hour(at)))))
        };
        Self {
            granted: from_fn(granted),
            cap: limits(&record.cap),
            quota: limits(&record.quota),
            is_held: NAMES.map(|name| record.held.contains(name)),
            span: Span {
                from: record.dates.from.map(hour_of),
                until: record.dates.until.map(hour_of),
            },
            made: record.made,
            is_sent_back: record.is_sent_back,
        }
    }

    pub fn hourly(&self, resource: Resource) -> Hourly {
        self.granted[resource].unwrap_or_default()
    }

    /// The smaller of the grant and the cap.
    pub fn allowed(&self, resource: Resource, now: usize) -> Option<i64> {
        let granted = self.granted[resource]?[now];
        Some(self.cap[resource].map_or(granted, |cap| cap.min(granted)))
    }
}

/// What the specs ask for one group.
#[derive(Clone, Copy, Debug)]
pub struct Asked {
    pub created: u64,
    /// Inside its terms, and outside them. `None` is not asked for.
    pub inside: Limits,
    pub outside: Counts,
    pub span: Span,
    /// The dates that bind even if the new ones do not fit.
    pub binding: Span,
    /// False if it is parked, or its terms cannot be read or leave it no time.
    pub can_gain: bool,
    /// Whether a budgeted resource that is left out is given up.
    pub lists_all: bool,
    pub is_parked: bool,
}

impl Asked {
    pub fn of(objects: &Objects, group: Group, now: usize) -> Self {
        let policy = objects.cluster.spec.site.policy(group);
        let written = objects.asks.get(&group);
        let mut ask = written.map(|ask| **ask).unwrap_or_default();
        if ask.is_unreadable {
            ask.span.from = None;
        }
        let span = ask.span.within(policy.span);
        let has_no_time = span.from.is_some() && span.start() >= span.end() && now < span.end();
        let lists_all = written.is_some() && !has_no_time;
        let mut inside = policy.quota;
        if lists_all {
            inside = from_fn(|resource| inside[resource].or(ask.quota[resource]));
        }
        let mut outside = Counts::default();
        outside[GPU] = policy.outside.unwrap_or(0).min(inside[GPU].unwrap_or(0));
        if ask.spent_at.is_some() {
            inside[GPU] = Some(outside[GPU]);
        }
        Self {
            created: ask.created,
            inside,
            outside,
            span,
            binding: if ask.is_unreadable { span } else { policy.span },
            can_gain: lists_all && !ask.is_unreadable,
            lists_all,
            is_parked: written.is_none(),
        }
    }

    /// So much between the dates, and `outsideTerm` at other times. Storage can be filled before the start.
    pub fn shape(&self, resource: Resource, inside: i64, span: Span) -> Hourly {
        from_fn(|at| {
            if span.contains(at) || (resource == DISK && at < span.end()) {
                inside
            } else {
                self.outside[resource].min(inside)
            }
        })
    }

    pub fn asked(&self, resource: Resource) -> Option<Hourly> {
        Some(self.shape(resource, self.inside[resource]?, self.span))
    }

    pub fn is_met(&self, resource: Resource, grant: &Grant, now: usize) -> bool {
        self.asked(resource).is_none_or(|asked| {
            grant.granted[resource].is_some_and(|granted| granted[now..] == asked[now..])
        })
    }

    pub fn is_all_met(&self, grant: &Grant, now: usize) -> bool {
        self.span == grant.span && LENT.iter().all(|&it| self.is_met(it, grant, now))
    }
}

/// A group that has a namespace.
#[derive(Clone, Copy)]
pub struct Holder {
    pub grant: Grant,
    pub used: Counts,
    pub is_terminating: bool,
}

impl Holder {
    pub fn charge(&self, resource: Resource) -> i64 {
        self.used[resource].max(self.grant.quota[resource].unwrap_or(0))
    }
}

#[derive(Clone)]
pub struct Facts {
    pub time: Timestamp,
    /// The present hour.
    pub now: usize,
    spec: Rc<Spec>,
    pub holders: BTreeMap<Group, Holder>,
    /// Of the groups that have a `ClusterNS`.
    pub requests: BTreeMap<Group, Asked>,
    pub pods: Vec<Pod>,
}

impl Facts {
    pub fn of(store: &Store) -> Self {
        let objects = &store.objects;
        let now = hour_of(store.now);
        let holders = objects.namespaces.iter().map(|(&group, namespace)| {
            let holder = Holder {
                grant: namespace.grant,
                used: store.used(group),
                is_terminating: namespace.is_terminating,
            };
            (group, holder)
        });
        let request = |&group| (group, Asked::of(objects, group, now));
        Self {
            time: store.now,
            now,
            spec: objects.cluster.spec.clone(),
            holders: holders.collect(),
            requests: objects.asks.keys().map(request).collect(),
            pods: store.pods.clone(),
        }
    }

    pub fn site(&self) -> &Site {
        &self.spec.site
    }

    pub fn others(&self, group: Group) -> impl Iterator<Item = &Holder> {
        let others = self.holders.iter().filter(move |(it, _)| **it != group);
        others.map(|(_, holder)| holder)
    }

    /// The groups whose namespaces are not being deleted.
    pub fn staying(&self) -> impl Iterator<Item = (Group, &Holder)> {
        let staying = self.holders.iter().filter(|(_, it)| !it.is_terminating);
        staying.map(|(&group, holder)| (group, holder))
    }

    /// A namespace that is being deleted keeps the highest charge that was seen, so the room cannot be told from the store.
    pub fn has_terminating(&self) -> bool {
        self.holders.values().any(|holder| holder.is_terminating)
    }

    pub fn evicts(&self, resource: Resource) -> bool {
        self.site().notice().is_some() && resource != DISK
    }

    /// What a grant takes of the budget. Where nothing is evicted, nobody can count on its end.
    pub fn cost(&self, resource: Resource, mut granted: Hourly) -> Hourly {
        if !self.evicts(resource) {
            for at in self.now + 1..HOURS {
                granted[at] = granted[at].max(granted[at - 1]);
            }
        }
        granted
    }

    /// Whether a group could surely have what it asks for of a resource.
    ///
    /// Hardware changes hands only after a notice. Until one could end, this counts on nobody's pods to go.
    pub fn has_room(&self, group: Group, request: &Asked, resource: Resource) -> bool {
        let Some((budget, asked)) = self.site().budget[resource].zip(request.asked(resource))
        else {
            return true;
        };
        let now = self.now;
        let own = self.holders.get(&group).map(|holder| holder.grant);
        // What a group runs on now is no ground for a booking that starts later.
        let own = own.filter(|own| request.span.start() <= now || own.span.start() > now);
        let has = self.cost(resource, own.unwrap_or_default().hourly(resource));
        let asked = self.cost(resource, asked);
        let mut need: Hourly = from_fn(|at| if asked[at] > has[at] { asked[at] } else { 0 });
        let notice_ends = self.time + hours(self.site().notice().unwrap_or(0));
        let soon = now..=hour_of(self.time.max(notice_ends - SignedDuration::from_nanos(1)));
        let most = soon.clone().map(|at| need[at]).max().unwrap_or(0);
        need[soon.clone()].fill(most);
        let mut taken = Hourly::default();
        for other in self.others(group) {
            let cost = self.cost(resource, other.grant.hourly(resource));
            let overuse = (other.charge(resource) - cost[now]).max(0);
            for at in now..HOURS {
                taken[at] += if !self.evicts(resource) {
                    cost[at].max(other.charge(resource))
                } else if soon.contains(&at) {
                    overuse + cost[now..=at].iter().max().unwrap_or(&0)
                } else {
                    cost[at]
                };
            }
        }
        (now..HOURS).all(|at| need[at] == 0 || need[at] + taken[at] <= budget)
    }

    /// Whether a group lacks something that it could surely have. A new group and new dates need room for all at once.
    pub fn waits_beside_room(&self, group: Group, request: &Asked) -> bool {
        let has_room = |&resource: &Resource| self.has_room(group, request, resource);
        request.can_gain
            && !self.has_terminating()
            && match self.holders.get(&group) {
                None => {
                    let places = self.site().max_groups.unwrap_or(i64::MAX);
                    (self.holders.len() as i64) < places && LENT.iter().all(has_room)
                }

                Some(own) if own.grant.span != request.span => LENT.iter().all(has_room),
                Some(own) => LENT
                    .iter()
                    .any(|it| !request.is_met(*it, &own.grant, self.now) && has_room(it)),
            }
    }
}
