//! Terms and notices.

use console::style;
use k8s_openapi::jiff::Timestamp;

use super::figures::{bare, listed, minute, time_left};
use crate::api::{Reason, Resources};
use crate::cli::output::wrap;
use crate::cli::status::term::{Allowance, Limit, Loan, NoticeReport};
use crate::plan::calendar::{as_from, as_until};
use crate::plan::observed::Level;

pub fn loan(loan: &Loan, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    let mut text = String::new();
    if let Some(term) = &loan.term {
        for limit in &term.limits {
            text += &wrap(&heading(limit), indent, &deeper);
            for (resource, allowance) in &limit.hours {
                text += &wrap(
                    &hours(resource, allowance, limit.end),
                    &deeper,
                    &format!("{deeper}  "),
                );
            }
        }
        if term.reason != Reason::Open.to_string() {
            text += &style(wrap(
                &format!("{}: {}", term.reason, term.message),
                indent,
                &deeper,
            ))
            .yellow()
            .to_string();
        }
    }
    // One with no start only repeats its term and its grant.
    if let Some((booking, from)) = loan
        .booking
        .as_ref()
        .and_then(|booking| Some((booking, booking.dates.from?)))
    {
        let until = booking
            .dates
            .until
            .map(|until| format!(" until {}", as_until(until)))
            .unwrap_or_default();
        let amounts = listed(&booking.quota.above(&Resources::default()));
        text += &wrap(
            &format!("Booked from {}{until}: {amounts}", as_from(from)),
            indent,
            &deeper,
        );
    }
    if let Some(waiting) = &loan.waiting {
        let waiting = listed(&Resources::from(waiting));
        let note = format!("A raise waits for room in the site's budget: {waiting}");
        text += &style(wrap(&note, indent, &deeper)).yellow().to_string();
    }
    loan.notices.iter().fold(text, |text, each| {
        text + &style(wrap(&notice(each), indent, &deeper))
            .red()
            .to_string()
    })
}

fn heading(limit: &Limit) -> String {
    let name = match limit.of {
        Level::Cluster => "Term of the whole federation",
        Level::GroupPolicy => "Term set by the site",
        Level::ClusterNS => "Term set by the federation",
    };
    let from = limit
        .from
        .as_ref()
        .map(|from| format!("from {from}, "))
        .unwrap_or_default();
    match limit.until.as_ref().zip(limit.end) {
        Some((until, end)) if end > Timestamp::now() => {
            format!("{name}: {from}until {until} ({} left)", time_left(end))
        }
        Some((until, _)) => format!("{name}: ended with {until}"),
        None => format!("{name}: {from}no end date"),
    }
}

fn hours(resource: &str, allowance: &Allowance, end: Option<Timestamp>) -> String {
    let allowed = allowance.allowed;
    let Some(left) = allowance.left else {
        return format!("{resource}: {allowed} hours, which are not metered");
    };
    let outlook = match allowance.runs_out {
        Some(time) if end.is_some_and(|end| end <= time) => "; enough at this week's rate".into(),
        Some(time) => format!(
            "; at this week's rate they run out on {}",
            time.strftime("%F")
        ),
        None => String::new(),
    };
    format!(
        "{resource}: {} of {allowed} hours left{outlook}",
        (left * 10.0).floor() / 10.0
    )
}

fn notice(notice: &NoticeReport) -> String {
    let (resource, deadline) = (bare(&notice.resource), notice.deadline);
    let when = if deadline > Timestamp::now() {
        format!("in {}", time_left(deadline))
    } else {
        "passed".into()
    };
    let cause = if notice.early {
        format!("its {resource} is booked from the end of its term")
    } else {
        format!("it uses more {resource} than its grant")
    };
    format!(
        "Notice: {cause}. Pods are evicted from {} ({when}).",
        minute(deadline)
    )
}
