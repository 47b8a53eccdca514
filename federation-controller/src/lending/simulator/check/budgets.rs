//! The rules for who gains and who loses when the room changes. They compare the state at rest before with the one after.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::facts::{Facts, Holder};
use super::pods::{divide, total};
use crate::lending::simulator::store::Pod;
use crate::lending::simulator::units::{GPU, Group, HOURS, LENT, Limits, MEMORY, Resource};

/// Each group's share of the GPUs.
type Shares = BTreeMap<Group, i64>;

pub fn new_budget(before: &Facts, after: &Facts) -> Result<()> {
    // A group that gets the new dates it waited for gives up its old ones, so the two states cannot be compared.
    let has_moved =
        |(group, had): (Group, &Holder)| had.grant.span != after.holders[&group].grant.span;
    if before.staying().any(has_moved) {
        return Ok(());
    }
    for resource in LENT {
        holds_new_resource_at_its_use(before, after, resource)?;
        newest_bookings_give_way(before, after, resource)?;
    }
    let had = before.site();
    let has = after.site();
    if had.reclaim_after != has.reclaim_after || had.budget[MEMORY..] != has.budget[MEMORY..] {
        return Ok(());
    }
    let is_eased = has.budget[GPU] >= had.budget[GPU];
    if is_eased {
        let was = allowed(before);
        let has_kept = |(group, share): (&Group, &i64)| Some(share) >= was.get(group);
        ensure!(
            allowed(after).iter().all(has_kept),
            "a cap fell when there was more room"
        );
        turns(before, after)?;
    } else if has.reclaim_after.is_some() {
        cut_is_fair(before, after)?;
    }
    if has.notice().is_some() && has.budget[GPU] != had.budget[GPU] {
        // A lower budget that the caps fit already makes no cut.
        let fits = Some(allowed(before).values().sum()) <= has.budget[GPU];
        marks_no_pod_that_fits(before, after, is_eased || fits)?;
    }
    Ok(())
}

/// Room goes to the bookings that were sent back, and then to the oldest request that fits.
pub fn turns(before: &Facts, after: &Facts) -> Result<()> {
    let turn = |group: &Group| {
        let grant = before.holders.get(group).map(|holder| holder.grant);
        let sent_back = grant.filter(|grant| grant.is_sent_back);
        let made = sent_back.and_then(|grant| grant.made);
        (sent_back.is_none(), made, after.requests[group].created)
    };
    for (group, request) in &after.requests {
        let mut at_its_turn = after.clone();
        for later in after.requests.keys().filter(|it| turn(it) > turn(group)) {
            match (
                before.holders.get(later),
                at_its_turn.holders.get_mut(later),
            ) {
                (Some(had), Some(holder)) => holder.grant = had.grant,
                _ => {
                    at_its_turn.holders.remove(later);
                }
            }
        }
        // Room that an eviction frees comes later, and so may find a smaller request served already.
        ensure!(
            before.pods != after.pods || !at_its_turn.waits_beside_room(*group, request),
            "a younger request was served first, ahead of {group}"
        );
    }
    Ok(())
}

fn holds_new_resource_at_its_use(before: &Facts, after: &Facts, resource: Resource) -> Result<()> {
    for (group, holder) in after.staying() {
        let had = before.holders.get(&group);
        if let Some(had) = had.filter(|had| {
            had.grant.granted[resource].is_none() && holder.grant.span.contains(after.now)
        }) {
            ensure!(
                holder.grant.granted[resource].is_none_or(|it| it[after.now] == had.used[resource]),
                "a newly budgeted resource is not held at its use"
            );
        }
    }
    Ok(())
}

fn newest_bookings_give_way(before: &Facts, after: &Facts, resource: Resource) -> Result<()> {
    let now = after.now;
    let cost = |holder: &Holder| after.cost(resource, holder.grant.hourly(resource));
    for (group, had) in before.staying() {
        let booked = cost(had);
        let has = &after.holders[&group];
        let kept = cost(has);
        // A resource that is held is one that the group does not ask for.
        let is_held = had.grant.is_held[resource] || has.grant.is_held[resource];
        if (now..HOURS).all(|at| kept[at] >= booked[at]) || is_held {
            continue;
        }
        let taken = |other: &Holder, at: usize| {
            let is_newer = other.grant.span.start() > now && other.grant.made > had.grant.made;
            let lasting = i64::from(!after.evicts(resource)) * other.used[resource];
            cost(other)[if is_newer { now } else { at }].max(lasting)
        };
        let is_over = |at: usize| {
            let others: i64 = after.others(group).map(|other| taken(other, at)).sum();
            let budget = after.site().budget[resource].unwrap_or(i64::MAX);
            booked[at] > booked[now] && others + booked[at].max(taken(had, at)) > budget
        };
        ensure!(
            (now..HOURS).any(is_over),
            "a booking was sent back that fits beside the older ones: {group}"
        );
    }
    Ok(())
}

fn allowed(facts: &Facts) -> Shares {
    let allowed = |holder: &Holder| holder.grant.allowed(GPU, facts.now).unwrap_or(0);
    let staying = facts.staying();
    staying.map(|(group, it)| (group, allowed(it))).collect()
}

/// The pods that stay and go with so many GPUs, and with the memory that the group is allowed.
fn with_gpus<'a>(
    pods: &'a [Pod],
    facts: &Facts,
    group: Group,
    gpus: i64,
) -> (Vec<&'a Pod>, Vec<&'a Pod>) {
    let mut room = Limits::default();
    room[GPU] = Some(gpus);
    room[MEMORY] = facts.holders[&group].grant.allowed(MEMORY, facts.now);
    divide(pods, group, room)
}

fn marks_no_pod_that_fits(before: &Facts, after: &Facts, is_eased: bool) -> Result<()> {
    let shares = allowed(after);
    let was = allowed(before);
    let divide = |group, gpus| with_gpus(&before.pods, after, group, gpus);
    // No cap falls when a cut is eased, so even an idle one is taken.
    let taken = |(&group, &share): (&Group, &i64)| {
        let floor = was.get(&group).filter(|_| is_eased);
        total(&divide(group, share).0, GPU).max(floor.copied().unwrap_or(0))
    };
    let free = after.site().budget[GPU].unwrap_or(0) - shares.iter().map(taken).sum::<i64>();
    for (&group, &share) in &shares {
        let grant = after.holders[&group].grant;
        let (staying, marked) = divide(group, share);
        let gpus = (taken((&group, &share)) + free).min(grant.hourly(GPU)[after.now]);
        let memory = grant.allowed(MEMORY, after.now).unwrap_or(i64::MAX);
        let fits = |pod: &&Pod| {
            total(&staying, GPU) + pod.holds[GPU] <= gpus
                && total(&staying, MEMORY) + pod.holds[MEMORY] <= memory
        };
        ensure!(
            !marked.iter().any(fits),
            "a pod is marked to go that would fit: one of {group}"
        );
    }
    Ok(())
}

/// Works out a first cut one GPU at a time, where nothing else limits the pods.
fn cut_is_fair(before: &Facts, after: &Facts) -> Result<()> {
    let budget = after.site().budget[GPU].unwrap_or(0);
    let is_plain = |(_, holder): (Group, &Holder)| {
        let fits =
            |it: &Resource| holder.grant.quota[*it].is_none_or(|own| holder.used[*it] <= own);
        holder.grant.cap == Limits::default() && LENT.iter().all(fits)
    };
    let has_claims = before.pods.iter().any(|pod| pod.alternative > 0);
    let mut shares = allowed(before);
    // A booking that is sent back can make room for another request.
    let has_gained = after
        .staying()
        .any(|(group, holder)| shares.get(&group) != Some(&holder.grant.hourly(GPU)[after.now]));
    if !before.staying().all(is_plain) || has_claims || has_gained {
        return Ok(());
    }
    let granted = shares.clone();
    let used = |group: Group| before.holders[&group].used[GPU];
    let running = |group: Group| {
        let is_running = |pod: &&Pod| pod.group == group && !pod.is_pending;
        total(&Vec::from_iter(before.pods.iter().filter(is_running)), GPU)
    };
    bring_down(&mut shares, budget, used);
    let is_enough = shares.values().sum::<i64>() <= budget;
    let is_metered = after.site().notice().is_some();
    if is_metered {
        bring_down(&mut shares, budget, running);
    }
    let spares_running = shares.values().sum::<i64>() <= budget;
    bring_down(&mut shares, budget, |_| 0);
    let found = allowed(after);
    if is_enough || !is_metered {
        ensure!(
            found == shares,
            "a cut is not even: {found:?}, and not {shares:?}"
        );
        return Ok(());
    }
    let divide = |group: Group, gpus| with_gpus(&before.pods, before, group, gpus);
    if before.pods.iter().any(|pod| pod.is_pending) {
        let is_spared = |(&group, &share): (&Group, &i64)| share >= running(group);
        ensure!(
            !spares_running
                || before.pods.iter().any(|pod| pod.is_spare)
                || found.iter().all(is_spared),
            "a running pod goes for one that never ran"
        );
        return Ok(());
    }
    let usable = |group: Group, gpus: i64| total(&divide(group, gpus.min(granted[&group])).0, GPU);
    let usable_of = |shares: &Shares| -> Shares {
        let own = |(&group, &share)| (group, usable(group, share));
        shares.iter().map(own).collect()
    };
    shares = usable_of(&shares);
    loop {
        let last_round = shares.clone();
        let oldest_going = |(&group, &share)| {
            let oldest = divide(group, share).1.iter().map(|pod| pod.number).min();
            Some((oldest?, group))
        };
        let mut turns = Vec::from_iter(last_round.iter().filter_map(oldest_going));
        turns.sort();
        for (_, group) in turns {
            let pool = budget - shares.values().sum::<i64>();
            shares.insert(group, usable(group, shares[&group] + pool));
        }
        if shares == last_round {
            break;
        }
    }
    let found = usable_of(&found);
    ensure!(
        found == shares,
        "the pool went to the wrong pods: {found:?}, and not {shares:?}"
    );
    Ok(())
}

/// Takes one GPU at a time from the largest share that is above its floor.
fn bring_down(shares: &mut Shares, budget: i64, floor: impl Fn(Group) -> i64) {
    while shares.values().sum::<i64>() > budget {
        let above = shares
            .iter_mut()
            .filter(|(it, share)| **share > floor(**it));
        match above.max_by_key(|(_, share)| **share) {
            Some((_, share)) => *share -= 1,
            None => return,
        }
    }
}
