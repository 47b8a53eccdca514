//! The rules for a state in which the controller has nothing left to do.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::facts::{Asked, Facts, Holder};
use super::pods::{divide, due};
use crate::lending::simulator::replica::Replica;
use crate::lending::simulator::specs::Span;
use crate::lending::simulator::store::{Namespace, Store};
use crate::lending::simulator::units::{
    DISK, GPU, Group, HOURS, LENT, MEMORY, NAMES, OF_PODS, PODS, Resource, WORDS, count, hour,
    hour_of, hours, limits,
};
use crate::lending::{Book, Booking, Decision};
use crate::plan::observed::Notices;

/// A notice may be given this much before it must be, and may end this much after a booking starts.
const SLACK: Duration = Duration::from_secs(31);

pub fn rest(store: &Store, replica: &Replica) -> Result<()> {
    let facts = &Facts::of(store);
    for resource in LENT {
        sums_fit(facts, resource).context(WORDS[resource])?;
    }
    for (&group, request) in &facts.requests {
        ensure!(
            !facts.waits_beside_room(group, request),
            "a request waits though there is room: {group}"
        );
        status_is_true(facts, group, request, &replica.reported[&group]).context(group)?;
        offer_is_first(facts, group, &replica.book).context(group)?;
    }
    for (group, holder) in facts.staying() {
        let own = Own {
            store,
            facts,
            group,
            holder,
            namespace: &store.objects.namespaces[&group],
        };
        own.judge().context(group)?;
    }
    Ok(())
}

fn sums_fit(facts: &Facts, resource: Resource) -> Result<()> {
    let Some(budget) = facts.site().budget[resource] else {
        return Ok(());
    };
    let now = facts.now;
    let sum = |of: &dyn Fn(&Holder) -> i64| facts.staying().map(|(_, it)| of(it)).sum::<i64>();
    let allowed = |holder: &Holder| holder.grant.allowed(resource, now).unwrap_or(0);
    let cost = |holder: &Holder| facts.cost(resource, holder.grant.hourly(resource));
    let kept = sum(&|it| i64::from(resource == DISK) * it.used[DISK].min(allowed(it)));
    ensure!(
        facts.site().reclaim_after.is_none() || sum(&allowed) <= budget.max(kept),
        "what is in force is over the budget"
    );
    // While several groups lose pods, room that saves none of them is kept back.
    let losers = sum(&|it| (it.used[resource].min(cost(it)[now]) > allowed(it)).into());
    ensure!(
        losers > 1 || sum(&allowed) >= budget.min(sum(&|it| cost(it)[now])),
        "a cut is deeper than the budget needs"
    );
    for (_, holder) in facts.staying() {
        let own = cost(holder);
        // Where nothing is evicted, a booking of no more than the group uses adds nothing.
        let has = own[now].max(i64::from(!facts.evicts(resource)) * holder.used[resource]);
        for at in (now..HOURS).filter(|&at| own[at] > has) {
            ensure!(
                sum(&|it| cost(it)[at]) <= budget,
                "a booking stands that the budget cannot hold"
            );
        }
    }
    Ok(())
}

fn status_is_true(facts: &Facts, group: Group, request: &Asked, decision: &Decision) -> Result<()> {
    let holder = facts.holders.get(&group);
    if !request.can_gain || holder.is_some_and(|holder| holder.is_terminating) {
        return Ok(());
    }
    let has_all = holder.is_some_and(|Holder { grant, .. }| {
        let is_open = |&it: &Resource| grant.quota[it] == grant.granted[it].map(|it| it[facts.now]);
        request.is_all_met(grant, facts.now) && LENT.iter().all(is_open)
    });
    ensure!(
        decision.waiting.is_some() != has_all,
        "the status is wrong about waiting: {:?}",
        decision.waiting
    );
    Ok(())
}

/// Whether the start that a new booking is offered is the first with which it would fit.
fn offer_is_first(facts: &Facts, group: Group, book: &Book) -> Result<()> {
    let request = &facts.requests[&group];
    let soonest = facts.now + facts.site().notice().unwrap_or(0) + 1;
    let is_new_booking = !facts.holders.contains_key(&group) && request.span.start() >= soonest;
    let is_unclear = facts.site().max_groups.is_some() || facts.has_terminating();
    if !is_new_booking || is_unclear || !request.can_gain || request.inside[DISK].is_some() {
        return Ok(());
    }
    let fits = |&from: &usize| {
        let until = request
            .span
            .until
            .map(|until| until + from - request.span.start());
        let span = Span {
            from: Some(from),
            until,
        };
        facts.waits_beside_room(group, &Asked { span, ..*request })
    };
    let first = (request.span.start()..HOURS).find(fits);
    let decision = book.decision(&group.to_string(), &Notices::new());
    let offered = decision.hint.fits_from.map(hour_of);
    ensure!(
        offered == first || request.outside[GPU] > 0,
        "the offered start is not the first that fits: {offered:?}, and not {first:?}"
    );
    Ok(())
}

struct Own<'a> {
    store: &'a Store,
    facts: &'a Facts,
    group: Group,
    holder: &'a Holder,
    namespace: &'a Namespace,
}

impl Own<'_> {
    fn judge(&self) -> Result<()> {
        self.has_no_more_than_it_asks()?;
        self.booking_is_in_force()?;
        for resource in LENT {
            self.quota_is_in_force(resource).context(WORDS[resource])?;
        }
        for resource in OF_PODS {
            self.has_due_notice(resource).context(WORDS[resource])?;
        }
        let due = due(self.namespace, self.facts.time);
        let (_, overdue) = divide(&self.facts.pods, self.group, due);
        ensure!(overdue.is_empty(), "a pod stays after its notice");
        Ok(())
    }

    fn has_no_more_than_it_asks(&self) -> Result<()> {
        let now = self.facts.now;
        let grant = &self.holder.grant;
        let request = Asked::of(&self.store.objects, self.group, now);
        let to_come = Vec::from_iter((now..HOURS).filter(|&at| request.span.contains(at)));
        let is_shortened = !to_come.is_empty() && to_come.iter().all(|&at| grant.span.contains(at));
        let binding = if is_shortened || request.span.end() <= now {
            request.span
        } else {
            request.binding
        };
        for resource in LENT {
            let granted = grant.hourly(resource);
            let is_given_up = request.lists_all && !grant.is_held[resource];
            let most = request.inside[resource].unwrap_or(if is_given_up { 0 } else { i64::MAX });
            let most = request.shape(resource, most, binding.within(grant.span));
            // A request that waits for its dates may leave a resource out, and then keeps its limit.
            let is_judged = request.lists_all && request.inside[resource].is_some();
            ensure!(
                !is_judged || (now..HOURS).all(|at| granted[at] <= most[at]),
                "a group keeps what it has given up: {}",
                WORDS[resource]
            );
            ensure!(
                !request.is_parked || granted[now..].iter().all(|&it| it <= granted[now]),
                "a parked group keeps a booking"
            );
        }
        Ok(())
    }

    fn booking_is_in_force(&self) -> Result<()> {
        let grant = &self.holder.grant;
        let now = self.facts.now;
        let Some(text) = &self.namespace.annotations.booking else {
            return Ok(());
        };
        let shown = limits(&serde_json::from_str::<Booking>(text)?.quota);
        let first = grant.span.start().max(now);
        for resource in [GPU, MEMORY] {
            let in_force = if first == now {
                grant.allowed(resource, now)
            } else {
                grant.granted[resource].map(|granted| granted[first])
            };
            ensure!(
                !grant.span.contains(first)
                    || grant.is_held[resource]
                    || shown[resource] == in_force,
                "the booking shows what is not in force: {text}"
            );
        }
        Ok(())
    }

    fn quota_is_in_force(&self, resource: Resource) -> Result<()> {
        let facts = self.facts;
        let quota = self.holder.grant.quota[resource];
        let budget = facts.site().budget[resource];
        ensure!(
            quota.is_some() || budget.is_none(),
            "a budgeted resource has no limit"
        );
        ensure!(
            quota.is_none() || quota == self.store.hard(self.group)[resource],
            "the ResourceQuota is not what the namespace says"
        );
        if quota == self.holder.grant.allowed(resource, facts.now) {
            return Ok(());
        }
        let others = facts.others(self.group).map(|it| it.charge(resource));
        let taken = others.sum::<i64>() + quota.unwrap_or(0);
        ensure!(
            budget.is_some_and(|budget| taken >= budget) || facts.has_terminating(),
            "a quota stays shut though there is room"
        );
        let namespaces = self.store.objects.namespaces.values();
        let mut notices = namespaces.filter_map(|it| it.notices.get(NAMES[resource]));
        let is_nearly_free = facts.time < hour(facts.now) + SLACK
            && notices.any(|notice| notice.first_deadline() < facts.time + SLACK);
        ensure!(
            self.store.recent.is_disturbed || is_nearly_free,
            "a booking starts late"
        );
        Ok(())
    }

    fn has_due_notice(&self, resource: Resource) -> Result<()> {
        let facts = self.facts;
        let grant = &self.holder.grant;
        let notice = self.namespace.notices.get(NAMES[resource]);
        let announced = notice.and_then(|notice| notice.latest.amount());
        let announced = announced.map(|amount| count(resource, amount));
        let limit = grant.allowed(resource, facts.now);
        let limit = limit.or(self.store.hard(self.group)[resource]);
        let Some((length, limit)) = facts.site().notice().zip(limit) else {
            ensure!(notice.is_none(), "a notice runs for nothing");
            return Ok(());
        };
        let is_before_start = grant.span.start() > facts.now && self.holder.used[resource] <= limit;
        if announced.is_some_and(|announced| announced < limit || is_before_start) {
            ensure!(
                resource != PODS && self.is_handed_over(resource, length),
                "a notice is early for nothing"
            );
        } else if self.holder.used[resource] > limit {
            ensure!(announced == Some(limit), "overuse has no notice");
        } else {
            ensure!(notice.is_none(), "a notice runs for nothing");
        }
        Ok(())
    }

    /// Whether its end is near, and the bookings that start within a notice of it need more than is free before it.
    fn is_handed_over(&self, resource: Resource, notice: usize) -> bool {
        let facts = self.facts;
        let Some(end) = self.holder.grant.span.until.filter(|&end| end > facts.now) else {
            return false;
        };
        let mut needed = 0;
        for holder in facts.holders.values() {
            let granted = holder.grant.hourly(resource);
            needed += (holder.used[resource] - granted[facts.now].max(granted[end - 1])).max(0);
            let rise = |at: usize| (granted[at] - granted[at - 1]).max(0);
            needed += granted[end - 1] + (end..HOURS.min(end + notice)).map(rise).sum::<i64>();
        }
        hour(end) <= facts.time + hours(notice) + SLACK
            && facts.site().budget[resource]
                .is_some_and(|budget| needed > budget || facts.has_terminating())
    }
}
