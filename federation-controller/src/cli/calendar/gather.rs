//! Works each federation's calendar out with the controller's own rules.

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::Timestamp;

use super::report::{Answer, Calendar, FreeStep, Holder, WaitingGroup};
use crate::api::{Amount, ClusterSpec, ClusterViewStatus, Resources};
use crate::cli::inventory::Inventory;
use crate::cli::site::{Forbidden, Site, Unserved, unless};
use crate::lending::term::ParsedTerm;
use crate::lending::{
    Annotations, Book, Budget, Cause, Dates, News, Pods, Record, Request, Seen, Use, allocate,
};
use crate::plan::address::Kind;
use crate::plan::calendar::{as_from, as_until, at};

/// Stands for what a federation is charged and cannot see.
const UNSEEN: &str = "(parked, or over)";

/// What `--fit` asks.
pub struct Question {
    pub request: Request,
    /// The group whose own booking is not in the way.
    pub left_out: Option<String>,
}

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
            calendar(&inventory, name, &cluster.spec, &book, question, now)
        };
        let found: Vec<_> = clusters.map(of_cluster).collect();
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
    let found = vec![calendar(&inventory, name, &spec, &book, question, now)];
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
    now: Timestamp,
) -> Calendar {
    let mut holders: Vec<_> = book
        .records()
        .flat_map(|(group, record)| holders(book, group, record, now))
        .collect();
    holders.sort_by(|a, b| {
        (a.dates.start(), a.dates.end(), &a.group).cmp(&(b.dates.start(), b.dates.end(), &b.group))
    });
    let waiting = inventory.groups_of(federation).filter_map(|group| {
        Some(WaitingGroup::new(
            &group.meta.name,
            group.status.waiting.clone()?,
        ))
    });
    let now = at(now.as_second());
    Calendar {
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
        request: question.map(|question| answer(book, spec, question, now)),
    }
}

/// What is in force for good, and what is for its dates besides.
fn holders(book: &Book, group: &str, record: &Record, now: Timestamp) -> Vec<Holder> {
    let booking = record
        .booking(now)
        .filter(|booking| booking.is_booked() && now < booking.dates.end());
    let charge = book.charge(group).unwrap_or_default();
    let mut lasting = Resources::default();
    let mut booked = Resources::default();
    for resource in book.budget().amounts.keys() {
        let inside = booking
            .as_ref()
            .map(|booking| booking.quota.amount(resource))
            .unwrap_or_default();
        let outside = record.granted(resource).lowest().min(inside);
        let is_running = inside > outside && record.has_started(now);
        let for_good = if is_running {
            outside
        } else {
            charge.amount(resource)
        };
        lasting.insert(resource.clone(), for_good);
        booked.insert(resource.clone(), (inside - for_good).max(Amount::ZERO));
    }
    let holder = |(dates, amounts): (Dates, Resources)| Holder {
        group: group.into(),
        dates,
        amounts: amounts.above(&Resources::default()),
    };
    let parts = [(Dates::ALWAYS, lasting), (record.dates, booked)];
    parts
        .into_iter()
        .map(holder)
        .filter(|holder| !holder.amounts.is_empty())
        .collect()
}

fn answer(book: &Book, spec: &ClusterSpec, question: &Question, now: Timestamp) -> Answer {
    let no = |first_date, message| Answer {
        fits: false,
        first_date,
        message,
    };
    let request = &question.request;
    let unlent = request
        .quota
        .only(|name| name.is_device() && !book.budget().covers(name.as_str()));
    if let Some(device) = unlent.keys().next() {
        return no(
            None,
            format!("It cannot be booked: the budget has no {device}."),
        );
    }
    let lent = spec
        .term
        .as_ref()
        .map(|term| ParsedTerm::of(term).dates)
        .unwrap_or_default();
    let start = request.dates.start().max(now);
    if lent.start() > start {
        let first = as_from(lent.start());
        return no(
            None,
            format!("It does not fit: the federation's term starts with {first}."),
        );
    }
    if lent.end() <= start || request.dates.until.is_some_and(|until| until > lent.end()) {
        let last = as_until(lent.end());
        return no(
            None,
            format!("It does not fit: the federation's term ends with {last}."),
        );
    }
    match book.would_wait(request.clone(), question.left_out.as_deref()) {
        // The controller knows each group's use, which this caller may not.
        None | Some((Cause::Uncounted(_), _)) => Answer {
            fits: true,
            first_date: None,
            message: "It fits.".into(),
        },
        Some((Cause::MaxGroups(max), _)) => no(
            None,
            format!("It does not fit: there are {max} groups already, which is maxGroups."),
        ),
        Some((_, hint)) => match hint.fits_from {
            Some(date) => no(
                Some(date),
                format!("It does not fit then. It would from {}.", as_from(date)),
            ),
            None => no(None, "It does not fit, then or later.".into()),
        },
    }
}
