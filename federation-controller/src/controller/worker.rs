//! Takes owners from the queue and reconciles them.

use std::sync::Arc;
use std::time::Instant;

use tracing::{Instrument, debug, info_span, warn};

use super::context::Context;
use super::reconcile::reconcile;
use super::request::Error;
use crate::plan::owner::Owner;
use crate::runtime::queue::Priority;

/// Most errors pass before they have come this many times in a row.
const WORTH_A_WARNING: u32 = 4;

pub async fn run(context: Arc<Context>) {
    loop {
        let owner = context.informer.queue.next().await;
        if context.informer.write_deadline(&owner.federation).is_none() {
            finish(&context, owner, false);
            continue;
        }
        let span = info_span!("reconcile", object = %owner);
        tokio::spawn(work(context.clone(), owner).instrument(span));
    }
}

async fn work(context: Arc<Context>, owner: Owner) {
    let (started, failures) = (Instant::now(), context.informer.queue.failures(&owner));
    let outcome = reconcile(&context, &owner, failures).await;
    let result = match &outcome {
        Ok(()) => "success",
        Err(error) if error.is_conflict() || matches!(error, Error::Fenced) => "conflict",
        Err(_) => "error",
    };
    match &outcome {
        Err(error) if failures >= WORTH_A_WARNING => warn!(failures, cause = error.to_string(), "the reconcile failed"),
        Err(error) => debug!(failures, cause = error.to_string(), "the reconcile will be tried again"),
        Ok(()) => {}
    }
    context.metrics.reconciled(owner.id().kind, result, started.elapsed());
    finish(&context, owner, outcome.is_err());
}

fn finish(context: &Context, owner: Owner, failed: bool) {
    context.informer.queue.finish(owner, failed, |owner| context.informer.place(owner, Priority::Low));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An async function that is handed a future stores it twice, and that doubles with each such call.
    /// So the helpers of a reconcile take a closure that makes the future.
    #[test]
    fn a_running_reconcile_is_small() {
        fn size<F>(_: fn(Arc<Context>, Owner) -> F) -> usize {
            size_of::<F>()
        }
        assert!(size(work) <= 16 << 10, "{} bytes", size(work));
    }
}
