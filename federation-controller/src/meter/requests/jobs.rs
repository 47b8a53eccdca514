//! Runs one federation's jobs.

use futures::{StreamExt, stream};
use tracing::{debug, warn};

use super::session::Session;
use super::{copies, import, records};
use crate::meter::clock::this_second;
use crate::meter::federation::Job;
use crate::meter::state::Meter;
use crate::request::Writer;

const AT_ONCE: usize = 8;

pub async fn run_jobs(meter: &Meter, writer: Writer<'_>, jobs: Vec<Job>) {
    let session = Session { meter, writer };
    stream::iter(jobs)
        .for_each_concurrent(AT_ONCE, |job| attempt(session, job))
        .await;
    session.with(|federation| federation.has_jobs_running = false);
    meter.hurry();
}

async fn attempt(session: Session<'_>, job: Job) {
    let result = match &job {
        Job::Import(group) => import::import(session, group).await,
        Job::MarkImported(id) => import::mark(session, id).await,
        Job::ListPods(series) => records::list_pods(session, series).await,
        Job::Write(series) => records::write(session, series).await,
        Job::Read(name) => records::read_closed(session, name).await,
        Job::Copy(group, month) => copies::write(session, group, *month).await,
    };
    let Err(error) = result else {
        return session.with(|federation| federation.succeed(&job));
    };
    let federation = session.writer.federation;
    let cause = error.to_string();
    if error.is_conflict() {
        debug!(
            federation,
            ?job,
            cause,
            "the meter was behind, and will try again"
        );
    } else {
        warn!(federation, cause, "metering will be tried again");
    }
    let cause = match (&job, error.is_conflict()) {
        (Job::Copy(..) | Job::MarkImported(_), false) => Some(format!(
            "a GroupUsage lags behind its record, since the controller {error}"
        )),
        (_, false) => Some(format!("the controller {error}")),
        (Job::Write(series), true) => Some(format!(
            "UsageRecord {series}, or the watch of pods, keeps being out of date"
        )),
        _ => None,
    };
    session.with(|federation| federation.fail(job, cause, this_second()));
}
