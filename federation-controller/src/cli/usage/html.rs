//! The report for a funder: one page that has no script and loads nothing.

use std::collections::BTreeMap;

use super::charts::{Bar, Chart, Section, figure, fraction, sections};
use super::period::Step;
use super::report::Report;
use crate::cli::output::plain;

/// The largest users have a colour each in `page.css`. All others share the next.
const COLOURS: usize = 5;
const METHOD: &str = "A pod counts from its start on a node until its end, at the resources that it requests, \
    whether or not it keeps them busy. One GPU for one hour is one GPU-hour. Days are those of UTC.";

/// The report's rows are by `step`.
pub fn render(report: &Report, step: Step, shows_periods: bool) -> String {
    let (title, style) = (format!("Hours of use, {}", report.period.in_words()), include_str!("page.css"));
    let (sections, labels) = (sections(report), report.period.labels(step));
    let mut body = String::new();
    if report.has_holes() {
        body += "<p class=\"holes\">Some use may be missing from these figures: see <a href=\"#records\">the records</a>.</p>\n";
    }
    if sections.is_empty() {
        body += "<p>No use is recorded.</p>\n";
    }
    for section in &sections {
        body += &format!("<h2>{}</h2>\n{}", escape(&section.title), totals(section));
        for chart in &section.charts {
            body += &format!("<h3>{}</h3>\n", escape(&chart.resource));
            body += &timeline(chart, &labels, step);
            body += &table(chart, section.subject, shows_periods);
        }
    }
    let notes: String = report.notes().iter().map(|note| format!("<li>{}</li>\n", escape(note))).collect();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}<h2 id="records">The records</h2>
<ul>
{notes}</ul>
<footer>{METHOD}</footer>
</body>
</html>
"#
    )
}

fn totals(section: &Section) -> String {
    let tile = |chart: &Chart| {
        format!(
            "<div><b>{}</b><span>{} of {}</span></div>",
            escape(&figure(chart.total)),
            chart.unit(),
            escape(&chart.resource)
        )
    };
    format!("<div class=\"totals\">{}</div>\n", section.charts.iter().map(tile).collect::<String>())
}

/// A column for each day or month, stacked in the colours of the table below it.
fn timeline(chart: &Chart, labels: &[String], step: Step) -> String {
    let [first, .., last] = labels else { return String::new() };
    let mut columns = BTreeMap::<&String, [f64; COLOURS + 1]>::new();
    for (rank, bar) in chart.bars.iter().enumerate() {
        for (period, hours) in &bar.by_period {
            columns.entry(period).or_default()[rank.min(COLOURS)] += hours;
        }
    }
    let tallest = columns.values().map(|column| column.iter().sum()).fold(0.0, f64::max);
    let mut shapes = String::new();
    for (place, label) in labels.iter().enumerate() {
        let Some(column) = columns.get(label) else { continue };
        shapes += &format!("<g><title>{label}: {} {}</title>", escape(&figure(column.iter().sum())), chart.unit());
        let mut top = 100.0;
        for (colour, &hours) in column.iter().enumerate().filter(|(_, hours)| **hours > 0.0) {
            let height = fraction(hours, tallest) * 100.0;
            top -= height;
            shapes +=
                &format!(r#"<rect class="c{colour}" x="{place}.1" y="{top:.2}" width=".8" height="{height:.2}"/>"#);
        }
        shapes += "</g>\n";
    }
    let (unit, width, tallest) = (chart.unit(), labels.len(), escape(&figure(tallest)));
    let each = if step == Step::Day { "day" } else { "month" };
    format!(
        r#"<figure>
<div class="scale">{tallest} {unit} a {each}</div>
<svg viewBox="0 0 {width} 100" preserveAspectRatio="none" role="img" aria-label="{unit} by {each}">
{shapes}</svg>
<div class="axis"><span>{first}</span><span>{last}</span></div>
</figure>
"#
    )
}

fn table(chart: &Chart, subject: &str, shows_periods: bool) -> String {
    let longest = chart.bars.first().map_or(0.0, |bar| bar.hours);
    let rows = |(rank, bar): (usize, &Bar)| {
        let (colour, width) = (rank.min(COLOURS), fraction(bar.hours, longest) * 100.0);
        let shape = format!(r#"<div class="bar c{colour}" style="width:{width:.1}%"></div>"#);
        let mut rows = row("", &bar.name, &shape, bar.hours, &chart.share(bar));
        if shows_periods {
            rows.extend(bar.by_period.iter().map(|(period, &hours)| row(" class=\"period\"", period, "", hours, "")));
        }
        rows
    };
    format!(
        "<table>\n<thead><tr><th>{subject}</th><th></th><th>{}</th><th>Share</th></tr></thead>\n<tbody>\n{}</tbody>\n<tfoot>{}</tfoot>\n</table>\n",
        chart.unit(),
        chart.bars.iter().enumerate().map(rows).collect::<String>(),
        row("", "Total", "", chart.total, "")
    )
}

fn row(attributes: &str, name: &str, shape: &str, hours: f64, share: &str) -> String {
    let [name, hours, share] = [name, &figure(hours), share].map(escape);
    format!("<tr{attributes}><th>{name}</th><td>{shape}</td><td>{hours}</td><td>{share}</td></tr>\n")
}

fn escape(text: &str) -> String {
    plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
