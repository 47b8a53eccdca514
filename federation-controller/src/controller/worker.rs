//! Takes owners from the queue and reconciles them.

use std::sync::Arc;
use std::time::Instant;

use tracing::{Instrument, debug, info_span, warn};

use super::context::Context;
use super::error::{Error, Result};
use super::report::report;
use super::session::Session;
use super::{cluster, group, ledger};
use crate::api::Reason;
use crate::plan::Finding;
use crate::plan::ownership::Owner;

/// An error is put in the condition when it has come this many times in a row.
const PERSISTENT: u32 = 4;

pub async fn run(context: Arc<Context>) {
    loop {
        let owner = context.queue.next().await;
        if context.mandate(&owner.federation).is_none() {
            context.queue.finish(owner, false);
            continue;
        }
        let span = info_span!("reconcile", object = %owner);
        tokio::spawn(work(context.clone(), owner).instrument(span));
    }
}

async fn work(context: Arc<Context>, owner: Owner) {
    let (started, failures) = (Instant::now(), context.queue.failures(&owner));
    let session = Session::new(context.clone(), owner.clone());
    let outcome = reconcile(&session, failures).await;
    let result = match &outcome {
        Ok(()) => "success",
        Err(error) if error.is_conflict() || matches!(error, Error::Fenced) => "conflict",
        Err(_) => "error",
    };
    match &outcome {
        Err(error) if failures >= PERSISTENT || !error.may_pass() => {
            warn!(failures, cause = error.to_string(), "the reconcile failed")
        }
        Err(error) => debug!(failures, cause = error.to_string(), "the reconcile will be tried again"),
        Ok(()) => {}
    }
    context.metrics.reconciled(owner.id().kind, result, started.elapsed());
    context.queue.finish(owner, outcome.is_err_and(|error| error.may_pass()));
}

/// Whatever happens, this is the one way out, and it writes the status.
async fn reconcile(session: &Session, failures: u32) -> Result<()> {
    let mut outcome = if failures == 0 { pass(session).await } else { Err(Error::Unverified) };
    if let Err(Error::Unverified) = outcome {
        outcome = async {
            session.verify().await?;
            pass(session).await
        }
        .await;
    }
    match outcome {
        Ok(None) => Ok(()),
        Ok(Some(finding)) | Err(Error::Refused(finding)) => report(session, &finding).await,
        Err(error @ Error::Api { .. }) if !error.is_conflict() && (failures >= PERSISTENT || !error.may_pass()) => {
            let next =
                if error.may_pass() { "It is being retried" } else { "It is tried again when the object changes" };
            let _ = report(session, &Finding::new(Reason::ApiError, format!("The controller {error}. {next}."))).await;
            Err(error)
        }
        Err(error) => Err(error),
    }
}

async fn pass(session: &Session) -> Result<Option<Finding>> {
    let scene = session.begin();
    let Some(group) = &session.owner.group else { return cluster::reconcile(session, &scene).await };
    let outcome = group::reconcile(session, &scene).await;
    // A group keeps its place in the budget's queue only for as long as it keeps asking.
    if !session.has_asked() {
        ledger::with_book(session, |book| book.withdraw(group));
    }
    outcome
}
