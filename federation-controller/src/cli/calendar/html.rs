//! The calendar as a page: for each resource, how much is taken over time, and below that a bar for each holder.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::report::{Calendar, Report, Row};
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::harmless;
use crate::cli::page::page;
use crate::lending::Dates;
use crate::plan::calendar::day_of;
use crate::plan::zone::Zone;

const SHORTEST: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A term that ends in 2099 must not squeeze all others into a line.
const FURTHEST: SignedDuration = SignedDuration::from_hours(2 * 366 * 24);

struct Axis {
    start: Timestamp,
    length: SignedDuration,
    /// Whether it is the coming week, on which each window is drawn.
    is_week: bool,
}

impl Axis {
    fn week(calendar: &Calendar) -> Self {
        Self {
            start: calendar.week.start(),
            length: calendar.week.length(),
            is_week: true,
        }
    }

    /// From the start of today until a little after the last date.
    fn of(calendar: &Calendar) -> Self {
        let start = calendar.week.start();
        let held = calendar.holders.iter().map(|holder| holder.dates);
        let all = held.chain(calendar.closures.iter().map(|closure| closure.dates));
        let dates = all.flat_map(|dates| [dates.from, dates.until]).flatten();
        let last = dates
            .map(|date| date.duration_since(start))
            .filter(|&distance| distance <= FURTHEST)
            .max();
        Self {
            start,
            length: last.unwrap_or_default().mul_f64(1.1).max(SHORTEST),
            is_week: false,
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

    fn shows(&self, dates: Dates) -> bool {
        !self.is_week || dates.start() < self.start + self.length
    }

    fn labels(&self, zone: &Zone) -> Markup {
        html! {
            @if self.is_week {
                div.axis.days { @for day in 0..8 { span { (zone.format(zone.days_later(self.start, day), "%a")) } } }
            } @else {
                div.axis { @for half in 0..3 { span { (zone.day_of(self.start + self.length / 2 * half).to_string()) } } }
            }
        }
    }

    fn bar(&self, dates: Dates, colour: &str) -> Markup {
        let [left, width] = self.place(dates);
        html! { div.bar.(colour) style={ "margin-left:" (left) "%;width:" (width) "%" } {} }
    }
}

pub fn render(report: &Report, now: Timestamp) -> String {
    let body = html! {
        @for failure in &report.failed { p.holes { "Not read: " (failure.to_string()) } }
        @if report.calendars.is_empty() { p { "There are no federations." } }
        @for calendar in &report.calendars {
            h2 { (harmless(&calendar.title())) }
            @if let Some(answer) = &calendar.request { p { b { "Your request: " } (answer.message) } }
            @for note in calendar.notes() { p.holes { (harmless(&note)) } }
            p { small { "Days and times are those of " (calendar.time_zone.name()) "." } }
            @if !calendar.waiting.is_empty() {
                details {
                    summary { "Waiting for room: " (calendar.waiting.len()) }
                    ul { @for waiting in &calendar.waiting { li { (harmless(&waiting.message)) } } }
                }
            }
            @for (resource, &budget) in calendar.budget.iter() {
                h3 { (harmless(ResourceName::of(resource).short())) small { " with a budget of " (Resources::show(resource, budget)) } }
                @if calendar.rows(resource).iter().any(|row| row.windows.is_some()) {
                    h4 { "The week from " (calendar.time_zone.as_from(calendar.week.start())) }
                    (table(calendar, resource, budget, &Axis::week(calendar)))
                    h4 { "All dates" }
                }
                (table(calendar, resource, budget, &Axis::of(calendar)))
            }
        }
        footer { "A last day is included. The pale part of a chart is free." }
    };
    page(&format!("Bookings on {}", day_of(now)), &body)
}

fn table(calendar: &Calendar, resource: &str, budget: Amount, axis: &Axis) -> Markup {
    let show = |amount| Resources::show(resource, amount);
    let free = calendar.free(resource);
    let least = free.iter().map(|&(_, free)| free).min().unwrap_or_default();
    html! {
        table.calendar {
            thead { tr { th { "Group" } th { "Dates" } th { "Has" } th { (axis.labels(&calendar.time_zone)) } } }
            tbody {
                tr.overview {
                    td colspan="3" {
                        "Free now: " b { (show(free.first().map_or(budget, |&(_, free)| free))) }
                        br; "Free with no dates: " b { (show(least)) }
                    }
                    td { (chart(calendar, &free, resource, budget, axis)) }
                }
                @for row in calendar.rows(resource).iter().filter(|row| axis.shows(row.dates)) {
                    (holder(calendar, row, &show(row.amount), axis))
                }
                @for closure in calendar.closures_of(resource).filter(|it| axis.shows(it.dates)) {
                    tr.closure {
                        th { (harmless(&closure.title())) }
                        td { (spell(calendar, closure.dates)) }
                        td { "-" }
                        td { (axis.bar(closure.dates, "c1")) }
                    }
                }
            }
        }
    }
}

fn holder(calendar: &Calendar, row: &Row, amount: &str, axis: &Axis) -> Markup {
    html! {
        tr {
            th { (harmless(&row.name)) }
            @match &row.windows {
                Some(windows) if axis.is_week => {
                    td { (calendar.spell_windows(windows)) }
                    td { (amount) }
                    td { div.track { @for &window in windows { @if axis.shows(window) { (axis.bar(window, "c0")) } } } }
                }
                Some(_) => {
                    td { (spell(calendar, row.dates)) ", in windows" }
                    td { (amount) }
                    td { (axis.bar(row.dates, "c4")) }
                }
                None => {
                    td { (spell(calendar, row.dates)) }
                    td { (amount) }
                    td { (axis.bar(row.dates, if row.dates == Dates::ALWAYS { "c5" } else { "c0" })) }
                }
            }
        }
    }
}

fn chart(
    calendar: &Calendar,
    free: &[(Dates, Amount)],
    resource: &str,
    budget: Amount,
    axis: &Axis,
) -> Markup {
    html! {
        svg viewBox="0 0 100 100" preserveAspectRatio="none" shape-rendering="crispEdges" role="img" aria-label="How much is taken over time" {
            @for &(dates, free) in free {
                @let [x, width] = axis.place(dates);
                @let top = format!("{:.1}", free.approximate() / budget.approximate().max(f64::MIN_POSITIVE) * 100.0);
                g {
                    title { (spell(calendar, dates)) ": " (Resources::show(resource, free)) " free" }
                    rect x=(x) width=(width) height="100" opacity="0" {}
                    rect.c0 x=(x) y=(top) width=(width) height="100" {}
                }
            }
        }
    }
}

fn spell(calendar: &Calendar, dates: Dates) -> String {
    match (dates.from, dates.until, calendar.ends(dates)) {
        (None, None, _) => "no dates".into(),
        (None, _, [_, until]) => format!("until {until}"),
        (_, None, [from, _]) => format!("from {from}"),
        (.., [from, until]) if from == until => from,
        (.., [from, until]) => format!("{from} to {until}"),
    }
}
