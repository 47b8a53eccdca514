//! The report for a terminal, in 80 columns.

use console::style;

use super::bill::Bill;
use super::charts::{Chart, figure, fraction, sections};
use super::report::Report;
use crate::cli::output::{cell, wrap};

const NAME_WIDTH: usize = 32;
const KIND_WIDTH: usize = 38;
const BAR_WIDTH: usize = 24;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub fn render(report: &Report, shows_periods: bool) -> String {
    let mut text = wrap(&format!("{} (UTC)", report.title()), "", "");
    if report.rows.is_empty() {
        text += "\nNo use is recorded.\n";
    }
    for section in sections(report) {
        text += &format!("\n{}", style(wrap(&section.title, "", "")).bold());
        let is_in_bill = |one: &Chart| {
            report.group.is_some() && section.bill.is_priced && !shows_periods && !one.is_spare()
        };
        let charts: Vec<_> = section
            .charts
            .iter()
            .filter(|one| !is_in_bill(one))
            .map(|one| chart(one, shows_periods))
            .chain(bill(&section.bill))
            .collect();
        text += &charts.join("\n");
    }
    let notes: String = report
        .notes()
        .iter()
        .map(|note| wrap(note, "", "  "))
        .collect();
    format!(
        "{text}\n{}",
        if report.has_holes() {
            style(notes).yellow()
        } else {
            style(notes)
        }
    )
}

fn chart(chart: &Chart, shows_periods: bool) -> String {
    let heading = format!(
        "{}  {:BAR_WIDTH$}  {:>13}",
        cell(&chart.title(), NAME_WIDTH),
        "",
        chart.unit()
    );
    let mut text = format!("  {}\n", style(heading).dim());
    let periods = chart
        .bars
        .iter()
        .flat_map(|bar| bar.by_period.values().copied());
    let longest = periods.fold(0.0, f64::max);
    for bar in &chart.bars {
        if shows_periods {
            text += &line(&bar.name, "", bar.hours, &chart.share(bar));
            for (period, &hours) in &bar.by_period {
                text += &line(&format!("  {period}"), &blocks(hours, longest), hours, "");
            }
        } else {
            text += &line(
                &bar.name,
                &blocks(bar.hours, longest),
                bar.hours,
                &chart.share(bar),
            );
        }
    }
    if chart.bars.len() > 1 {
        text += &line("Total", "", chart.total, "");
    }
    text
}

/// The hours by kind, and with rates what each kind costs.
fn bill(bill: &Bill) -> Option<String> {
    let row = |name: &str, [hours, rate, units]: [&str; 3]| {
        let mut row = format!("  {} {hours:>14}", cell(name, KIND_WIDTH));
        if bill.is_priced {
            row += &format!(" {rate:>9} {units:>14}");
        }
        format!("{}\n", row.trim_end())
    };
    let lines = Some(bill.lines()).filter(|lines| !lines.is_empty())?;
    let mut text = style(row("By kind", ["hours", "rate", "units"]))
        .dim()
        .to_string();
    for line in lines {
        text += &row(&line.name, line.cells().each_ref().map(String::as_str));
    }
    text.extend(
        bill.units()
            .map(|units| row("Total", ["", "", &figure(units)])),
    );
    Some(text)
}

fn line(name: &str, blocks: &str, hours: f64, share: &str) -> String {
    let blocks = style(format!("{blocks:BAR_WIDTH$}")).cyan();
    let line = format!(
        "  {}  {blocks}  {:>13} {share:>4}",
        cell(name, NAME_WIDTH),
        figure(hours)
    );
    format!("{}\n", line.trim_end())
}

fn blocks(hours: f64, longest: f64) -> String {
    let eighths = (fraction(hours, longest) * (BAR_WIDTH * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
