//! The report for a funder.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::bill::Bill;
use super::charts::{Chart, Section, figure, fraction, sections};
use super::period::Step;
use super::report::Report;
use crate::api::UNITS;
use crate::cli::output::harmless;
use crate::cli::page::page;

/// The largest users have a colour each in `page.css`. All others share the next.
const COLOURS: usize = 5;
const METHOD: &str = "A pod counts from its start on a node until its end, at the resources that it requests, \
    whether or not it keeps them busy. One GPU for one hour is one GPU-hour. \
    A volume counts at its size for as long as it is bound, and memory and storage are in GiB-hours. Days are those of UTC.";
const SPARE: &str =
    "Spare hours were used while the hardware stood idle. They are in no other figure.";

/// The report's rows are by `step`.
pub fn render(report: &Report, step: Step, shows_periods: bool) -> String {
    let title = harmless(&report.title());
    let sections = sections(report);
    let labels = report.period.labels(step);
    let body = html! {
        @if report.has_holes() {
            p.holes {
                "Some use may be missing from these figures: see "
                a href="#records" { "the records" } "."
            }
        }
        @if sections.is_empty() { p { "No use is recorded." } }
        @for section in &sections {
            h2 { (harmless(&section.title)) }
            (totals(section))
            (bill(&section.bill))
            @for chart in &section.charts {
                h3 { (harmless(&chart.title())) }
                (timeline(chart, &labels, step))
                @if report.group.is_none() || shows_periods { (table(chart, section.subject, shows_periods)) }
            }
        }
        h2 #records { "The records" }
        ul { @for note in report.notes() { li { (harmless(&note)) } } }
        footer {
            (METHOD)
            @if sections.iter().flat_map(|section| &section.charts).any(Chart::is_spare) { " " (SPARE) }
        }
    };
    page(&title, &body)
}

fn totals(section: &Section) -> Markup {
    html! {
        div.totals {
            @for chart in &section.charts {
                div {
                    b { (figure(chart.total)) }
                    span {
                        @if chart.resource != UNITS { (chart.unit()) " of " }
                        (harmless(&chart.title()))
                    }
                }
            }
        }
    }
}

/// The hours by kind, and with rates what each kind costs.
fn bill(bill: &Bill) -> Markup {
    let lines = bill.lines();
    let columns = if bill.is_priced { 3 } else { 1 };
    html! {
        @if !lines.is_empty() {
            h3 { "By kind" }
            table.bill {
                thead { tr { th { "Resource" } @for name in &["Hours", "Rate", "Units"][..columns] { th { (name) } } } }
                tbody {
                    @for line in &lines {
                        tr { th { (harmless(&line.name)) } @for cell in &line.cells()[..columns] { td { (cell) } } }
                    }
                }
                @if let Some(units) = bill.units() {
                    tfoot { tr { th { "Total" } td {} td {} td { (figure(units)) } } }
                }
            }
        }
    }
}

/// A column for each day or month, stacked in the colours of the table below it.
fn timeline(chart: &Chart, labels: &[String], step: Step) -> Markup {
    let [first, .., last] = labels else {
        return html! {};
    };
    let mut columns = BTreeMap::<&String, [f64; COLOURS + 1]>::new();
    for (rank, bar) in chart.bars.iter().enumerate() {
        for (period, hours) in &bar.by_period {
            columns.entry(period).or_default()[rank.min(COLOURS)] += hours;
        }
    }
    let tallest = columns
        .values()
        .map(|column| column.iter().sum())
        .fold(0.0, f64::max);
    let percent = |hours: f64| format!("{:.2}", fraction(hours, tallest) * 100.0);
    let each = if step == Step::Day { "day" } else { "month" };
    html! {
        figure {
            div.scale { (figure(tallest)) " " (chart.unit()) " a " (each) }
            svg viewBox={ "0 0 " (labels.len()) " 100" } preserveAspectRatio="none"
                role="img" aria-label={ (chart.unit()) " by " (each) } {
                @for (place, label) in labels.iter().enumerate() {
                    @if let Some(column) = columns.get(label) {
                        g {
                            title { (label) ": " (figure(column.iter().sum())) " " (chart.unit()) }
                            @for (colour, &hours) in column.iter().enumerate() {
                                @let top = tallest - column[..=colour].iter().sum::<f64>();
                                @if hours > 0.0 {
                                    rect class={ "c" (colour) } x={ (place) ".1" } y=(percent(top))
                                        width=".8" height=(percent(hours)) {}
                                }
                            }
                        }
                    }
                }
            }
            div.axis { span { (first) } span { (last) } }
        }
    }
}

fn table(chart: &Chart, subject: &str, shows_periods: bool) -> Markup {
    let longest = chart.bars.first().map_or(0.0, |bar| bar.hours);
    html! {
        table {
            thead { tr { th { (subject) } th {} th { (chart.unit()) } th { "Share" } } }
            tbody {
                @for (rank, bar) in chart.bars.iter().enumerate() {
                    @let width = format!("width:{:.1}%", fraction(bar.hours, longest) * 100.0);
                    tr {
                        th { (harmless(&bar.name)) }
                        td { div class={ "bar c" (rank.min(COLOURS)) } style=(width) {} }
                        td { (figure(bar.hours)) }
                        td { (chart.share(bar)) }
                    }
                    @for (period, &hours) in bar.by_period.iter().filter(|_| shows_periods) {
                        tr.period { th { (period) } td {} td { (figure(hours)) } td {} }
                    }
                }
            }
            tfoot { tr { th { "Total" } td {} td { (figure(chart.total)) } td {} } }
        }
    }
}
