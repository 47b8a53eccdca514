//! `calendar [CLUSTER]`

mod gather;
mod html;
mod report;
mod table;

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::fmt::temporal::Pieces;

use self::gather::Question;
use self::report::Report;
use super::contexts::ask_all;
use super::output::{print, spinner};
use super::reclaim::{Entry, parse_entry};
use super::site::Site;
use super::target::valid;
use crate::api::ResourceList;
use crate::lending::{Dates, Request, term};
use crate::plan::calendar::{as_from, as_until};
use crate::plan::rules::resource_list;
use crate::runtime::client::Connection;

#[derive(clap::Args)]
#[command(next_display_order = 10)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    /// Say whether a new group could have this much, and if not from when: nvidia.com/gpu=16,cpu=64
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = parse_entry)]
    fit: Vec<Entry>,
    /// Its first day in UTC, or a time; now unless set
    #[arg(long, value_name = "DATE", requires = "fit", value_parser = |text: &str| date(text, term::start))]
    from: Option<Timestamp>,
    /// Its last day, or a time; for good unless set
    #[arg(long, value_name = "DATE", requires = "fit", value_parser = |text: &str| date(text, term::end))]
    until: Option<Timestamp>,
    /// Leave this group's own booking out, to see whether it could move there
    #[arg(long, value_name = "GROUP", requires = "fit")]
    group: Option<String>,
    /// The form of the calendar
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Ask every site in the kubeconfig
    #[arg(long)]
    all_contexts: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Table,
    Json,
    Html,
}

fn date(text: &str, read: fn(&str) -> Option<Timestamp>) -> Result<Timestamp> {
    // Otherwise it would be read as a whole day of UTC.
    let lacks_offset = Pieces::parse(text).is_ok_and(|pieces| {
        let is_more_than_day = pieces.time().is_some() || pieces.time_zone_annotation().is_some();
        is_more_than_day && pieces.offset().is_none()
    });
    ensure!(
        !lacks_offset,
        "a time has to say which zone it is in: end it with Z for UTC, or with an offset, as in 2027-02-01T09:00:00+01:00"
    );
    read(text).context(
        "write a day that exists, such as 2027-02-01, or a time such as 2027-02-01T09:00:00+01:00",
    )
}

impl Args {
    fn question(&self, now: Timestamp) -> Result<Option<Question>> {
        let amounts = resource_list::parse(&ResourceList(self.fit.iter().cloned().collect()))
            .map_err(|cause| anyhow!("--fit: {cause}"))?;
        let dates = Dates {
            from: self.from,
            until: self.until,
        };
        ensure!(
            !dates.is_empty(),
            "--until {} is before --from {}",
            as_until(dates.end()),
            as_from(dates.start())
        );
        ensure!(
            now < dates.end(),
            "--until {} has passed",
            as_until(dates.end())
        );
        let left_out = self
            .group
            .as_deref()
            .map(valid)
            .transpose()?
            .map(Into::into);
        Ok((!amounts.is_empty()).then(|| Question {
            request: Request::of_amounts(amounts, dates),
            left_out,
        }))
    }
}

pub async fn run(
    connection: &Connection,
    controller_namespace: &str,
    args: Args,
) -> Result<ExitCode> {
    let only = args.cluster.as_deref().map(valid).transpose()?;
    let now = Timestamp::now();
    let question = args.question(now)?;
    let read = async |site: &Site| gather::calendars(site, only, question.as_ref(), now).await;
    let progress = spinner("Reading the bookings");
    let mut report = Report::default();
    let mut exit_code = ExitCode::SUCCESS;
    if args.all_contexts {
        let answers = ask_all(connection, controller_namespace, read).await?;
        exit_code = answers.exit_code();
        report.failed = answers.failed;
        for (context, calendars) in answers.reached {
            report
                .calendars
                .extend(calendars.into_iter().map(|calendar| calendar.at(&context)));
        }
    } else {
        report.calendars =
            read(&Site::connect(connection, controller_namespace.into()).await?).await?;
    }
    drop(progress);
    print(&match args.output {
        Format::Table => table::render(&report),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
        Format::Html => html::render(&report, now),
    })?;
    Ok(exit_code)
}
