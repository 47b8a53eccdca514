//! Lists a federation's pods when a cut cannot be made without them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::jiff::Timestamp;
use tracing::warn;

use super::context::Context;
use crate::lending::{Book, Pods};
use crate::plan::observed::Workload;
use crate::request::list_pods;
use crate::runtime::retry::Backoff;

/// For how long the list is tried. After that the cut goes by the quotas' counts, and may stop pods that could have stayed.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn run(context: Arc<Context>) {
    loop {
        context.lender.wants_pods.notified().await;
        let federations = context.lender.federations(Book::wants_pods);
        join_all(
            federations
                .iter()
                .map(|federation| serve(&context, federation)),
        )
        .await;
    }
}

async fn serve(context: &Context, federation: &str) {
    let began = Instant::now();
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    let budget = || {
        context
            .lender
            .read(federation, |book| book.budget().clone())
    };
    let (listed_for, pods) = loop {
        let listed_for = budget();
        match list_pods(&context.api(true), empty_workloads(context, federation)).await {
            // The room that such a pod seems to leave must not go to others.
            Ok(workloads) if workloads.values().any(|workload| workload.is_incomplete) => {
                warn!(
                    federation,
                    "a cut is made without the pods, since one cannot be read"
                );
                break (listed_for, Pods::Unavailable);
            }
            Ok(workloads) => break (listed_for, Pods::Listed(workloads)),
            Err(_) if began.elapsed() < PATIENCE => tokio::time::sleep(backoff.fail()).await,
            Err(error) => {
                warn!(federation, cause = %error, "a cut is made without the pods");
                break (listed_for, Pods::Unavailable);
            }
        }
    };
    if context.fence.works(federation) {
        context
            .lender
            .update(federation, None, &Pods::NotListed, Timestamp::now());
        // Under another budget the list may lack a resource. The update has then asked for a new one.
        if budget() == listed_for {
            context
                .lender
                .update(federation, None, &pods, Timestamp::now());
        }
    }
}

fn empty_workloads(context: &Context, federation: &str) -> BTreeMap<String, Workload> {
    let cache = context.cache.lock();
    let groups = cache
        .owners_in(federation)
        .into_iter()
        .filter(|owner| owner.group.is_some());
    let snapshots = groups.map(|owner| cache.snapshot(&owner));
    let owned = snapshots.filter(|snapshot| snapshot.owned().is_some());
    owned
        .map(|snapshot| (snapshot.owner.name().into(), snapshot.empty_workload()))
        .collect()
}
