//! The calendar as a page: for each resource, how much is taken over time, and below that a bar for each holder.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::report::{Calendar, Report, ends};
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::harmless;
use crate::cli::page::page;
use crate::lending::Dates;
use crate::plan::calendar::{day_of, midnight};

const SHORTEST: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A term that ends in 2099 must not squeeze all others into a line.
const FURTHEST: SignedDuration = SignedDuration::from_hours(2 * 366 * 24);

/// From the start of today until a little after the last date.
struct Axis {
    start: Timestamp,
    length: SignedDuration,
}

impl Axis {
    fn of(calendar: &Calendar, now: Timestamp) -> Self {
        let start = midnight(day_of(now));
        let dates = calendar
            .holders
            .iter()
            .flat_map(|holder| [holder.dates.from, holder.dates.until])
            .flatten();
        let last = dates
            .map(|date| date.duration_since(start))
            .filter(|&distance| distance <= FURTHEST)
            .max();
        Self {
            start,
            length: last.unwrap_or_default().mul_f64(1.1).max(SHORTEST),
        }
    }

    /// Where the dates begin, and how wide they are, in percent.
    fn place(&self, dates: Dates) -> [String; 2] {
        let [from, until] = [dates.start(), dates.end()].map(|time| {
            time.duration_since(self.start)
                .div_duration_f64(self.length)
                .clamp(0.0, 1.0)
        });
        [from, until - from].map(|part| format!("{:.2}", part * 100.0))
    }

    fn labels(&self) -> Markup {
        html! { div.axis { @for half in 0..3 { span { (day_of(self.start + self.length / 2 * half).to_string()) } } } }
    }
}

pub fn render(report: &Report, now: Timestamp) -> String {
    let body = html! {
        @for failure in &report.failed { p.holes { "Not read: " (failure.to_string()) } }
        @if report.calendars.is_empty() { p { "There are no federations." } }
        @for calendar in &report.calendars {
            h2 { (harmless(&calendar.title())) }
            @if let Some(answer) = &calendar.request { p { b { "Your request: " } (answer.message) } }
            @if let Some(note) = calendar.note() { p.holes { (note) } }
            @if !calendar.waiting.is_empty() {
                details {
                    summary { "Waiting for room: " (calendar.waiting.len()) }
                    ul { @for waiting in &calendar.waiting { li { (harmless(&waiting.message)) } } }
                }
            }
            @for (resource, &budget) in calendar.budget.iter() {
                h3 { (harmless(ResourceName::of(resource).short())) small { " with a budget of " (Resources::show(resource, budget)) } }
                (table(calendar, resource, budget, &Axis::of(calendar, now)))
            }
        }
        footer { "Days and times are those of UTC, and a last day is included. The pale part of a chart is free." }
    };
    page(&format!("Bookings on {}", day_of(now)), &body)
}

fn table(calendar: &Calendar, resource: &str, budget: Amount, axis: &Axis) -> Markup {
    let show = |amount| Resources::show(resource, amount);
    let free = calendar.free(resource);
    let least = free.iter().map(|&(_, free)| free).min().unwrap_or_default();
    html! {
        table.calendar {
            thead { tr { th { "Group" } th { "Dates" } th { "Has" } th { (axis.labels()) } } }
            tbody {
                tr.overview {
                    td colspan="3" {
                        "Free now: " b { (show(free.first().map_or(budget, |&(_, free)| free))) }
                        br; "Free with no dates: " b { (show(least)) }
                    }
                    td { (chart(&free, resource, budget, axis)) }
                }
                @for row in calendar.rows(resource) {
                    @let [left, width] = axis.place(row.dates);
                    tr {
                        th { (harmless(&row.name)) }
                        td { (spell(row.dates)) }
                        td { (show(row.amount)) }
                        td { div.bar.c0[row.dates != Dates::ALWAYS].c5[row.dates == Dates::ALWAYS] style={ "margin-left:" (left) "%;width:" (width) "%" } {} }
                    }
                }
            }
        }
    }
}

fn chart(free: &[(Dates, Amount)], resource: &str, budget: Amount, axis: &Axis) -> Markup {
    html! {
        svg viewBox="0 0 100 100" preserveAspectRatio="none" shape-rendering="crispEdges" role="img" aria-label="How much is taken over time" {
            @for &(dates, free) in free {
                @let [x, width] = axis.place(dates);
                @let top = format!("{:.1}", free.approximate() / budget.approximate().max(f64::MIN_POSITIVE) * 100.0);
                g {
                    title { (spell(dates)) ": " (Resources::show(resource, free)) " free" }
                    rect x=(x) width=(width) height="100" opacity="0" {}
                    rect.c0 x=(x) y=(top) width=(width) height="100" {}
                }
            }
        }
    }
}

fn spell(dates: Dates) -> String {
    match (dates.from, dates.until, ends(dates)) {
        (None, None, _) => "no dates".into(),
        (None, _, [_, until]) => format!("until {until}"),
        (_, None, [from, _]) => format!("from {from}"),
        (.., [from, until]) if from == until => from,
        (.., [from, until]) => format!("{from} to {until}"),
    }
}
