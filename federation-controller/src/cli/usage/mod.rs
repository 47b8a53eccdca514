//! `usage [CLUSTER]`

mod bill;
mod charts;
mod csv;
mod gather;
mod html;
mod json;
mod list;
pub(super) mod period;
mod query;
mod rates;
mod record;
mod report;
mod table;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Date;

use self::period::{Period, Step, parse_day, parse_month};
use self::query::Query;
use self::report::Report;
use super::contexts::ask_all;
use super::output::{harmless, print, print_aside, spinner};
use super::site::Site;
use super::target::valid;
use crate::plan::calendar::day_of;
use crate::runtime::client::Connection;

/// Up to this many days, the page's chart has a column for each.
const MOST_DAYS: i32 = 92;

#[derive(clap::Args)]
#[command(next_display_order = 10)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    /// Only this group
    #[arg(long, value_name = "GROUP")]
    group: Option<String>,
    /// The month, in UTC; this one unless set
    #[arg(long, value_name = "YYYY-MM", value_parser = parse_month, conflicts_with_all = ["from", "to"])]
    month: Option<Period>,
    /// The first day, in UTC
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    from: Option<Date>,
    /// The last day; today unless set
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day, requires = "from")]
    to: Option<Date>,
    /// A row for each day or month, in place of one for the whole period
    #[arg(long, value_name = "STEP")]
    by: Option<Step>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// In CSV, also a row for each model and StorageClass. Those hours are in their resource's row too
    #[arg(long)]
    kinds: bool,
    /// Ask every site in the kubeconfig
    #[arg(long)]
    all_contexts: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    Table,
    Csv,
    Json,
    Html,
}

pub async fn run(
    connection: &Connection,
    controller_namespace: &str,
    args: Args,
) -> Result<ExitCode> {
    let now = Timestamp::now();
    let today = day_of(now);
    let period = match args.from {
        Some(first) => Period::between(first, args.to.unwrap_or(today.max(first)))?,
        None => args.month.unwrap_or_else(|| Period::month_of(today)),
    };
    let is_short = (period.last - period.first).get_days() < MOST_DAYS;
    let column = args
        .by
        .unwrap_or(if is_short { Step::Day } else { Step::Month });
    let query = Query {
        federation: args
            .cluster
            .as_deref()
            .map(valid)
            .transpose()?
            .map(Into::into),
        group: args
            .group
            .as_deref()
            .map(valid)
            .transpose()?
            .map(Into::into),
        period,
        now,
        by: if args.output == Format::Html {
            Some(column)
        } else {
            args.by
        },
    };
    let (report, exit_code) = if args.all_contexts {
        of_all_sites(connection, controller_namespace, &query).await?
    } else {
        (
            of_one_site(connection, controller_namespace, &query).await?,
            ExitCode::SUCCESS,
        )
    };
    // A file has no place for the notes, or may be passed on unread.
    if args.output != Format::Table {
        report
            .notes()
            .iter()
            .for_each(|note| print_aside(&(harmless(note) + "\n")));
    }
    print(&match args.output {
        Format::Table => table::render(&report, args.by.is_some()),
        Format::Csv => csv::render(&report, args.kinds),
        Format::Json => json::render(&report)?,
        Format::Html => html::render(&report, column, args.by.is_some()),
    })?;
    Ok(exit_code)
}

async fn of_one_site(
    connection: &Connection,
    controller_namespace: &str,
    query: &Query,
) -> Result<Report> {
    let site = Site::connect(connection, controller_namespace.into()).await?;
    let _progress = spinner("Reading the records");
    let reading = query.read(&site).await?;
    query.ensure_known(&site, &reading).await?;
    Ok(Report::new(query, vec![reading], Vec::new()))
}

async fn of_all_sites(
    connection: &Connection,
    namespace: &str,
    query: &Query,
) -> Result<(Report, ExitCode)> {
    let _progress = spinner("Reading the records of every site");
    let answers = ask_all(connection, namespace, async |site: &Site| {
        query.read(site).await
    })
    .await?;
    let exit_code = answers.exit_code();
    let unread = answers
        .failed
        .iter()
        .map(|failure| format!("Not in this report: {failure}"))
        .collect();
    let readings = answers
        .reached
        .into_iter()
        .map(|(_, reading)| reading)
        .collect();
    Ok((Report::new(query, readings, unread), exit_code))
}
