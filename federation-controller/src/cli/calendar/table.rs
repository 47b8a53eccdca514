//! The calendar for a terminal, in 80 columns.

use console::style;

use super::report::{Answer, Calendar, Report};
use crate::api::{Amount, ResourceName, Resources};
use crate::cli::output::{cell, wrap};
use crate::lending::Dates;

const NAME_WIDTH: usize = 30;

pub fn render(report: &Report) -> String {
    let asks = report
        .calendars
        .iter()
        .any(|calendar| calendar.request.is_some());
    let mut sections: Vec<_> = report
        .calendars
        .iter()
        .map(if asks { answer } else { whole })
        .collect();
    sections.extend(report.failed.iter().map(|failure| {
        style(wrap(&format!("Not read: {failure}"), "", "  "))
            .red()
            .to_string()
    }));
    if sections.is_empty() {
        return "There are no federations.\n".into();
    }
    sections.join(if asks { "" } else { "\n" })
}

fn answer(calendar: &Calendar) -> String {
    let line = |answer: &Answer| {
        let text = style(wrap(
            &format!("{}: {}", calendar.title(), answer.message),
            "",
            "  ",
        ));
        if answer.fits {
            text.green()
        } else {
            text.yellow()
        }
        .to_string()
    };
    calendar.request.iter().map(line).collect()
}

fn whole(calendar: &Calendar) -> String {
    let zone = calendar.time_zone.stored();
    let title = calendar.title()
        + &String::from_iter(zone.iter().map(|it| format!(", in the time of {it}")));
    let mut text = style(wrap(&title, "", "")).bold().to_string();
    for (resource, &budget) in calendar.budget.iter() {
        let line = |name: &str, [from, until]: [String; 2], amount: &str| {
            format!(
                "  {}  {from:16}  {until:16}  {amount:>10}\n",
                cell(name, NAME_WIDTH)
            )
        };
        let row = |name: &str, dates: Dates, amount: Amount| {
            line(
                name,
                calendar.ends(dates),
                &Resources::show(resource, amount),
            )
        };
        let heading = line(
            ResourceName::of(resource).short(),
            [
                if zone.is_some() { "FROM" } else { "FROM (UTC)" }.into(),
                "UNTIL".into(),
            ],
            &format!("of {}", Resources::show(resource, budget)),
        );
        text += &format!("\n{}", style(heading).dim());
        for held in calendar.rows(resource) {
            text += &row(&held.name, held.dates, held.amount);
            if let Some(windows) = &held.windows {
                text += &wrap(&calendar.spell_windows(windows), "    open ", "         ");
            }
        }
        for closure in calendar.closures_of(resource) {
            let closed = line("(closed)", calendar.ends(closure.dates), "-")
                + &wrap(&closure.title(), "    ", "    ");
            text += &style(closed).yellow().to_string();
        }
        let free = calendar
            .free(resource)
            .into_iter()
            .filter(|(_, free)| *free > Amount::ZERO);
        text.extend(
            free.map(|(dates, free)| style(row("(free)", dates, free)).green().to_string()),
        );
    }
    let waiting = calendar
        .waiting
        .iter()
        .map(|waiting| format!("Waiting: {}", waiting.message));
    text.extend(
        calendar
            .notes()
            .into_iter()
            .chain(waiting)
            .map(|note| format!("\n{}", wrap(&note, "  ", "    "))),
    );
    text
}
