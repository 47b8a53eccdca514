//! `calendar [CLUSTER]`

mod gather;
mod html;
mod question;
mod report;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;

use self::question::Question;
use self::report::Report;
use super::contexts::ask_all;
use super::output::{print, spinner};
use super::site::Site;
use super::target::valid;
use crate::runtime::client::Connection;

#[derive(clap::Args)]
#[command(next_display_order = 10)]
pub struct Args {
    /// Only this federation
    cluster: Option<String>,
    #[command(flatten)]
    question: question::Args,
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

pub async fn run(
    connection: &Connection,
    controller_namespace: &str,
    args: Args,
) -> Result<ExitCode> {
    let only = args.cluster.as_deref().map(valid).transpose()?;
    let now = Timestamp::now();
    let question = Question::of(args.question)?;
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
