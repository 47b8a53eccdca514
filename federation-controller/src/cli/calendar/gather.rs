//! Works each federation's calendar out with the controller's own rules.

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;

use super::question::Question;
use super::report::{Calendar, Closure, FreeStep, Holder, WaitingGroup};
use crate::api::{Amount, ClusterSpec, ClusterViewStatus, ResourceName, Resources};
use crate::cli::inventory::Inventory;
use crate::cli::site::{Forbidden, Site, Unserved, unless};
use crate::lending::{
    ALL, Annotations, Book, Budget, Dates, News, ParsedWindow, Pods, Record, Request, Schedule,
    Seen, Use, allocate,
};
use crate::plan::address::Kind;
use crate::plan::calendar::at;
use crate::plan::zone::Zone;

/// Stands for what a federation is charged and cannot see.
const UNSEEN: &str = "(parked, or over)";

pub async fn calendars(
    site: &Site,
    only: Option<&str>,
    question: Option<&Question>,
    now: Timestamp,
) -> Result<Vec<Calendar>> {
    let mut inventory = Inventory::take(site).await?.but_for::<Unserved>()?;
    if inventory.has(Kind::Cluster) {
        let clusters = inventory
            .clusters
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| only == *name));
        let of_cluster = |(name, cluster): (&String, _)| {
            let book = inventory.book(name, &Budget::of_cluster(cluster), now);
            calendar(
                &inventory,
                name,
                &cluster.spec,
                &book,
                question,
                inventory.zone(cluster),
                now,
            )
        };
        let found = clusters.map(of_cluster).collect::<Result<Vec<_>>>()?;
        ensure!(
            only.is_none() || !found.is_empty(),
            "there is no Cluster {}",
            only.unwrap_or_default()
        );
        return check_left_out(&inventory, question, found);
    }
    let name = only.unwrap_or(site.client.default_namespace());
    let view = unless::<Forbidden, _>(site.view(name).await)?.flatten();
    let view = view.with_context(|| {
        format!("these credentials are neither the site admin's nor those of a federation {name}")
    })?;
    inventory.add_federations_own(site, name).await?;
    let spec = spec_in(&view);
    let budget = Budget::of_spec(&spec, true);
    let mut book = inventory.book(name, &budget, now);
    let unseen = Resources::from(view.allocated).less(book.allocated());
    if !unseen.is_zero() {
        allocate(
            &mut book,
            &budget,
            [holding(unseen)],
            &Pods::Unavailable,
            now,
        );
    }
    let zone = budget.zone.unwrap_or_default();
    let found = vec![calendar(
        &inventory, name, &spec, &book, question, zone, now,
    )?];
    check_left_out(&inventory, question, found)
}

/// A group that has this much for good.
fn holding(quota: Resources) -> News {
    let seen = Seen {
        version: String::new(),
        record: Record::read(&Annotations {
            quota,
            ..Annotations::default()
        }),
        usage: Use::default(),
    };
    News {
        group: UNSEEN.into(),
        created: Timestamp::MIN,
        request: Request::default(),
        namespace: Some(seen),
    }
}

/// A mistyped name would pass for a group with no booking.
fn check_left_out(
    inventory: &Inventory,
    question: Option<&Question>,
    found: Vec<Calendar>,
) -> Result<Vec<Calendar>> {
    if let Some(name) = question.and_then(|question| question.left_out.as_ref()) {
        let mut groups = found
            .iter()
            .flat_map(|calendar| inventory.groups_of(&calendar.federation));
        ensure!(
            groups.any(|group| group.meta.name == *name),
            "--group: there is no group {name}"
        );
    }
    Ok(found)
}

fn spec_in(view: &ClusterViewStatus) -> ClusterSpec {
    let view = view.clone();
    ClusterSpec {
        budget: view.budget,
        max_groups: view.max_groups,
        term: view.term,
        time_zone: Some(view.time_zone),
        group_defaults: view.group_defaults,
        reclaim_after: view.reclaim_after,
        ..Default::default()
    }
}

fn calendar(
    inventory: &Inventory,
    federation: &str,
    spec: &ClusterSpec,
    book: &Book,
    question: Option<&Question>,
    zone: Zone,
    now: Timestamp,
) -> Result<Calendar> {
    let mut holders: Vec<_> = book
        .records()
        .flat_map(|(group, record)| holders(book, group, record, &zone, now))
        .collect();
    holders.sort_by(|a, b| {
        (a.dates.start(), a.dates.end(), &a.group).cmp(&(b.dates.start(), b.dates.end(), &b.group))
    });
    let waiting = inventory.groups_of(federation).filter_map(|group| {
        Some(WaitingGroup::new(
            &group.meta.name,
            group.status.waiting.clone()?,
            &zone,
        ))
    });
    let now = at(now.as_second());
    Ok(Calendar {
        context: None,
        federation: federation.into(),
        budget: book.budget().amounts.clone(),
        takes_back: book.budget().notice.is_some(),
        holders,
        steps: book
            .calendar()
            .into_iter()
            .map(|(from, free)| FreeStep {
                from: from.max(now),
                free,
            })
            .collect(),
        waiting: waiting.collect(),
        request: question
            .map(|it| it.answer(book, spec, &zone, now))
            .transpose()?,
        closures: closures(spec, &zone, now),
        week: Dates::between(zone.days_later(now, 0), book.week().end()),
        time_zone: zone,
    })
}

/// What is in force for good, and what is for its dates or in its windows besides.
fn holders(book: &Book, group: &str, record: &Record, zone: &Zone, now: Timestamp) -> Vec<Holder> {
    let charge = book.charge(group).unwrap_or_default();
    let mut holders = Vec::<Holder>::new();
    let mut add = |resource: &String, amount, dates, windows| {
        if amount <= Amount::ZERO {
            return;
        }
        let amounts = Resources::from_iter([(resource, amount)]);
        match holders
            .iter_mut()
            .find(|it| it.dates == dates && it.windows == windows)
        {
            Some(holder) => holder.amounts.add(&amounts),
            None => holders.push(Holder {
                group: group.into(),
                dates,
                windows,
                amounts,
            }),
        }
    };
    for resource in book.budget().amounts.keys() {
        let granted = record.granted(resource).since(now);
        let is_lasting = record.granted(resource).is_constant() || granted.is_zero();
        let has_times =
            !is_lasting && ResourceName::of(resource).is_held_by_pods() && now < record.dates.end();
        let is_running = has_times && record.has_started(now);
        let outside = record.granted(resource).lowest();
        let for_good = if is_running {
            outside
        } else {
            charge.amount(resource)
        };
        add(resource, for_good, Dates::ALWAYS, None);
        let booked = granted.minus(&Schedule::constant(for_good));
        let Some(first) = booked.occurrences(now).next().filter(|_| has_times) else {
            continue;
        };
        let cap = record.cap.get(resource).copied();
        let inside = cap.map_or(granted.peak(), |cap| cap.min(granted.peak()));
        let mut dates = record.dates;
        let windows = record.open.is_about(resource).then(|| {
            let booked = record
                .granted(resource)
                .minus(&Schedule::constant(for_good));
            first_week(&booked, zone, now)
        });
        // Its hours are spent until they renew.
        if windows.is_none() && first.start() > now {
            dates.from = first.from;
        }
        add(resource, inside - for_good, dates, windows);
    }
    holders
}

/// The stretches in which a schedule is above zero, for a week from now or from the first of them.
fn first_week(schedule: &Schedule, zone: &Zone, now: Timestamp) -> Vec<Dates> {
    let first = schedule.occurrences(now).next().map_or(now, Dates::start);
    let is_soon = first < zone.days_later(now, 8);
    let end = zone.days_later(
        if is_soon { now } else { first },
        if is_soon { 8 } else { 7 },
    );
    let start = schedule
        .span()
        .map_or(now, Dates::start)
        .max(zone.days_later(now, -7));
    let all = schedule.occurrences(start).skip_while(|it| it.end() <= now);
    all.take_while(|it| it.start() < end).collect()
}

/// The site's closures that are still to come. One that repeats is there for a week.
fn closures(spec: &ClusterSpec, zone: &Zone, now: Timestamp) -> Vec<Closure> {
    let named = spec
        .groups
        .iter()
        .flatten()
        .map(|(name, policy)| (Some(name), &policy.term));
    let defaults = spec
        .group_defaults
        .iter()
        .map(|policy| (None, &policy.term));
    let mut closures = Vec::new();
    for (group, term) in [(None, &spec.term)]
        .into_iter()
        .chain(defaults)
        .chain(named)
    {
        let windows = term.iter().flat_map(|term| term.closed.iter().flatten());
        for window in windows.filter_map(|window| ParsedWindow::of(window, zone).ok()) {
            let resources = window.resources.iter().filter(|_| !window.is_about(ALL));
            closures.extend(
                first_week(&window.times, zone, now)
                    .into_iter()
                    .map(|dates| Closure {
                        dates,
                        group: group.cloned(),
                        resources: resources.clone().cloned().collect(),
                        reason: window.reason.clone(),
                    }),
            );
        }
    }
    closures.sort_by_key(|closure| closure.dates.start());
    closures
}
