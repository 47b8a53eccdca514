//! Terms and bookings as they are in force, then what waits, and then notices.

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{bare, listed, minute, tenths, time_left};
use crate::api::{Reason, Resources, Term, WaitingCause};
use crate::cli::output::wrap;
use crate::cli::status::evictions::Eviction;
use crate::cli::status::lending::{CutReport, LendingReport, NoticeReport};
use crate::cli::status::term::{HoursReport, Rate, TermReport, UnitsReport};
use crate::lending::Booking;
use crate::lending::term::ParsedTerm;
use crate::lending::verdict::tell_window;
use crate::plan::observed::Level;
use crate::plan::zone::Zone;

/// `-o json` has them all.
const MOST_EVICTIONS: usize = 20;
const MINUTE: &str = "%F %R %Z";

pub fn lending(report: &LendingReport, indent: &str, now: Timestamp) -> String {
    let deeper = format!("{indent}  ");
    let line = |text: &str| wrap(text, indent, &deeper);
    let mut text = String::new();
    let zone = &report
        .term
        .as_ref()
        .map(|it| it.time_zone.clone())
        .unwrap_or_default();
    if let Some(terms) = &report.term {
        for term in &terms.limits {
            text += &line(&heading(term, now));
            let each = term.hours.iter();
            let each = each.map(|(resource, left)| hours(resource, left, term, zone, now));
            for left in each.chain(units(term, zone)) {
                text += &wrap(&left, &deeper, &format!("{deeper}  "));
            }
        }
        if [Reason::Open, Reason::Closed]
            .iter()
            .any(|it| terms.reason == it.to_string())
        {
            for state in &terms.windows {
                let left = state.until.filter(|&until| until > now);
                let left = left.map(|until| format!(" That is in {}.", time_left(until, now)));
                let told = style(line(
                    &(tell_window(state, zone) + &left.unwrap_or_default()),
                ));
                text += &if state.open { told } else { told.yellow() }.to_string();
            }
        } else {
            let state = line(&format!("{}: {}", terms.reason, terms.message));
            text += &style(state).yellow().to_string();
        }
    }
    text.extend(report.booking.iter().filter_map(booked).map(|it| line(&it)));
    for note in cuts(&report.cuts).into_iter().chain(waiting(report, zone)) {
        text += &style(line(&note)).yellow().to_string();
    }
    let notices = report.notices.iter().map(|each| notice(each, zone, now));
    for note in notices.chain(evictions(report, zone)) {
        text += &style(line(&note)).red().to_string();
    }
    text
}

fn heading(term: &TermReport, now: Timestamp) -> String {
    let name = match term.of {
        Level::Cluster => "Term of the whole federation",
        Level::GroupPolicy => "Term set by the site",
        Level::ClusterNS => "Term set by the federation",
    };
    let from = term.from.as_ref().map(|from| format!("from {from}, "));
    let until = match term.until.as_ref().zip(term.end) {
        Some((until, end)) if end <= now => return format!("{name}: ended with {until}"),
        Some((until, _)) => format!("until {until}"),
        None => "no end date".into(),
    };
    let distance = match (term.start.filter(|&start| start > now), term.end) {
        (Some(start), _) => format!(" (starts in {})", time_left(start, now)),
        (None, Some(end)) => format!(" ({} left)", time_left(end, now)),
        (None, None) => String::new(),
    };
    format!("{name}: {}{until}{distance}", from.unwrap_or_default())
}

fn hours(
    resource: &str,
    hours: &HoursReport,
    term: &TermReport,
    zone: &Zone,
    now: Timestamp,
) -> String {
    let allowed = hours.allowed;
    let Some(left) = hours.left else {
        return format!("{resource}: {allowed} hours, which are not metered");
    };
    let rate = match hours.rate {
        Some(Rate::Present) => "the present rate",
        _ => "this week's rate",
    };
    let end = term.renews.or(term.end);
    let forecast = match hours.runs_out {
        Some(time) if end.is_some_and(|end| end <= time) => format!("; enough at {rate}"),
        Some(time) => format!(
            "; at {rate} they run out on {} (in {})",
            zone.day_of(time),
            time_left(time, now)
        ),
        None => String::new(),
    };
    format!(
        "{resource}: {} of {allowed} hours left{forecast}{}",
        tenths(left),
        renewal(term, zone)
    )
}

fn units(term: &TermReport, zone: &Zone) -> Option<String> {
    let &UnitsReport {
        allowed,
        left,
        as_of,
    } = term.units.as_ref()?;
    Some(match left {
        Some(left) => format!(
            "{} of {allowed} units left as of {}{}",
            tenths(left),
            minute(as_of),
            renewal(term, zone)
        ),
        None => format!("{allowed} units, which are not counted"),
    })
}

fn renewal(term: &TermReport, zone: &Zone) -> String {
    let told = term
        .renews
        .map(|time| format!("; they renew on {}", zone.spell(time)));
    told.unwrap_or_default()
}

/// One with no start only repeats its term and its grant.
fn booked(booking: &Booking) -> Option<String> {
    let amounts = listed(&booking.quota.above(&Resources::default()));
    let has_start = booking.dates.from.is_some();
    has_start.then(|| format!("Booked{}: {amounts}", booking.dates.spelt(&booking.zone())))
}

fn cuts(cuts: &[CutReport]) -> Option<String> {
    let each = cuts
        .iter()
        .map(|cut| format!("{} from {} to {}", bare(&cut.resource), cut.from, cut.to));
    (!cuts.is_empty()).then(|| {
        format!(
            "The site has cut {}. That comes back by itself when there is room.",
            each.collect::<Vec<_>>().join(", and ")
        )
    })
}

fn waiting(report: &LendingReport, zone: &Zone) -> Option<String> {
    let amounts = listed(&Resources::from(report.waiting.as_ref()?));
    Some(match report.waiting_cause? {
        WaitingCause::Cut => return None,
        WaitingCause::NewDates => format!(
            "New dates wait for room in the site's budget:{}, with {amounts}. Until they fit, the old ones hold.",
            new_dates(report.waiting_term.as_ref()?, zone)
        ),
        WaitingCause::Handover => {
            format!("This is granted, and comes when other groups' pods have stopped: {amounts}")
        }
        _ if report.sent_back => format!(
            "The site has lowered its budget, and the booking waits for room again: {amounts}"
        ),
        _ => format!("A raise waits for room in the site's budget: {amounts}"),
    })
}

fn new_dates(term: &Term, zone: &Zone) -> String {
    let dates = ParsedTerm::of(term, zone).dates;
    let end = if dates.until.is_none() {
        " for good"
    } else {
        ""
    };
    let windows = if term.open.is_some() {
        " in its new windows"
    } else {
        ""
    };
    format!("{}{end}{windows}", dates.spelt(zone))
}

fn notice(notice: &NoticeReport, zone: &Zone, now: Timestamp) -> String {
    let resource = bare(&notice.resource);
    let when = if notice.deadline > now {
        format!("in {}", time_left(notice.deadline, now))
    } else {
        "passed".into()
    };
    let cause = if notice.closing.is_some() {
        format!("the loan of {resource} closes")
    } else if notice.early {
        format!("its {resource} is booked from the end of its term")
    } else {
        format!("it uses more {resource} than its grant")
    };
    let goal = notice.grant.as_ref();
    let goal = goal.map(|grant| format!(", until it uses at most {}", grant.0));
    format!(
        "Notice: {cause}. Pods are evicted from {} ({when}){}.",
        zone.format(notice.deadline, MINUTE),
        goal.unwrap_or_default()
    )
}

fn evictions(report: &LendingReport, zone: &Zone) -> Vec<String> {
    let all = report.evictions.as_deref().unwrap_or_default();
    let at_one_deadline = |going: &[Eviction]| {
        let named = going.iter().take(MOST_EVICTIONS);
        let mut names: Vec<_> = named
            .map(|it| format!("{} {}", it.kind.to_lowercase(), it.name))
            .collect();
        if going.len() > MOST_EVICTIONS {
            names.push(format!("and {} more", going.len() - MOST_EVICTIONS));
        }
        format!(
            "As things stand, these would go from {}: {}",
            zone.format(going[0].deadline, MINUTE),
            names.join(", ")
        )
    };
    let by_deadline = all.chunk_by(|one, next| one.deadline == next.deadline);
    let mut lines: Vec<_> = by_deadline.map(at_one_deadline).collect();
    if report.evictions_may_differ && !lines.is_empty() {
        lines.push("These credentials may not see the site's webhooks. If one of these pods serves one, it stays, and others may go in its place.".into());
    }
    lines
}
