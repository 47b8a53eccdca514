//! Works each federation's calendar out with the controller's own rules.

use anyhow::{Context, Result, ensure};

use super::report::{Answer, Calendar, Holder, Step, Waiting};
use crate::api::{Amount, ClusterSpec, ClusterViewStatus, Reason, Resources, ready};
use crate::budget::{Book, Holding, Limits, Shortfall};
use crate::cli::inventory::Inventory;
use crate::cli::site::{Forbidden, Site, Unserved, unless};
use crate::plan::address::Kind;
use crate::plan::calendar::{as_from, as_until, at};
use crate::plan::observed::{Share, Window};
use crate::plan::rules::term;

/// Stands for what a federation is charged and cannot see.
const UNSEEN: &str = "(parked, or over)";

pub async fn calendars(
    site: &Site,
    only: Option<&str>,
    request: Option<&Share>,
) -> Result<Vec<Calendar>> {
    let mut inventory = Inventory::take(site).await?.but_for::<Unserved>()?;
    if inventory.has(Kind::Cluster) {
        let clusters = inventory
            .clusters
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| only == *name));
        let of_cluster = |(name, cluster): (&String, _)| {
            let book = inventory.book(name, Limits::of_cluster(cluster));
            calendar(&inventory, name, &cluster.spec, &book, request)
        };
        let found: Vec<_> = clusters.map(of_cluster).collect();
        ensure!(
            only.is_none() || !found.is_empty(),
            "there is no Cluster {}",
            only.unwrap_or_default()
        );
        return Ok(found);
    }
    let name = only.unwrap_or(site.client.default_namespace());
    let view = unless::<Forbidden, _>(site.view(name).await)?.flatten();
    let view = view.with_context(|| {
        format!("these credentials are neither the site admin's nor those of a federation {name}")
    })?;
    inventory.add_federations_own(site, name).await?;
    let spec = spec_in(&view);
    let mut book = inventory.book(name, Limits::of(&spec, true));
    let unseen = Resources::from(view.allocated).less(book.allocated());
    if !unseen.is_zero() {
        book.observe(
            UNSEEN,
            Holding {
                charge: unseen,
                ..Holding::default()
            },
            true,
        );
    }
    Ok(vec![calendar(&inventory, name, &spec, &book, request)])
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
    request: Option<&Share>,
) -> Calendar {
    let mut holders: Vec<_> = book
        .holdings()
        .flat_map(|(group, holding)| holders(book, group, holding))
        .collect();
    holders.sort_by(|a, b| {
        (a.window.start(), a.window.end(), &a.group).cmp(&(
            b.window.start(),
            b.window.end(),
            &b.group,
        ))
    });
    let waiting = inventory.groups_of(federation).filter_map(|group| {
        let condition = ready(&group.status.conditions)
            .filter(|ready| Reason::BudgetExceeded.is_in(Some(ready)))?;
        Some(Waiting {
            group: group.meta.name.clone(),
            message: condition.message.clone(),
        })
    });
    let now = at(book.now.as_second());
    Calendar {
        context: None,
        federation: federation.into(),
        budget: book.limits().budget.clone(),
        takes_back: book.limits().notice.is_some(),
        holders,
        steps: book
            .calendar()
            .into_iter()
            .map(|(from, free)| Step {
                from: from.max(now),
                free,
            })
            .collect(),
        waiting: waiting.collect(),
        request: request.map(|request| answer(book, spec, request)),
    }
}

/// What it has for good, and what it has for its dates besides.
fn holders(book: &Book, group: &str, holding: &Holding) -> Vec<Holder> {
    let (share, dates) = (
        holding.share(),
        holding
            .booking()
            .map(|booking| booking.window)
            .filter(|dates| book.now < dates.end()),
    );
    let (mut lasting, mut booked) = (Resources::default(), Resources::default());
    for resource in book.limits().budget.keys() {
        let (always, in_window) = share.levels(resource);
        let has_now = if dates.is_some() && share.grant.amount(resource) > always {
            always
        } else {
            holding.charge.amount(resource).max(always)
        };
        lasting.insert(resource.clone(), has_now);
        booked.insert(
            resource.clone(),
            dates.map_or(Amount::ZERO, |_| in_window - always),
        );
    }
    let holder = |(window, amounts): (Window, Resources)| Holder {
        group: group.into(),
        window,
        amounts: amounts.above(&Resources::default()),
    };
    let parts = [
        (Window::default(), lasting),
        (dates.unwrap_or_default(), booked),
    ];
    parts
        .into_iter()
        .map(holder)
        .filter(|holder| !holder.amounts.is_empty())
        .collect()
}

fn answer(book: &Book, spec: &ClusterSpec, request: &Share) -> Answer {
    let no = |first_date, message| Answer {
        fits: false,
        first_date,
        message,
    };
    let unlent = request
        .peak()
        .only(|name| name.is_device() && !book.limits().budget.contains_key(name.as_str()));
    if let Some(device) = unlent.keys().next() {
        return no(
            None,
            format!("It cannot be booked: the budget has no {device}."),
        );
    }
    let lent = spec
        .term
        .as_ref()
        .map(|term| term::Limits::parse(term).window)
        .unwrap_or_default();
    let asked = request.booking.window;
    if lent.start() > asked.start().max(book.now) {
        return no(
            None,
            format!(
                "It does not fit: the federation's term starts with {}.",
                as_from(lent.start())
            ),
        );
    }
    if lent.end() <= asked.start().max(book.now)
        || asked.until.is_some_and(|until| until > lent.end())
    {
        return no(
            None,
            format!(
                "It does not fit: the federation's term ends with {}.",
                as_until(lent.end())
            ),
        );
    }
    match book.fits("", request) {
        // The controller knows each group's use, which this caller may not.
        Ok(()) | Err(Shortfall::Uncounted { .. }) => Answer {
            fits: true,
            first_date: None,
            message: "It fits.".into(),
        },
        Err(Shortfall::Groups { max }) => no(
            None,
            format!("It does not fit: there are {max} groups already, which is maxGroups."),
        ),
        Err(shortfall) => match shortfall.offer() {
            Some(date) => no(
                Some(date),
                format!("It does not fit then. It would from {}.", as_from(date)),
            ),
            None => no(None, "It does not fit, then or later.".into()),
        },
    }
}
