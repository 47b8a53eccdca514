//! One federation's requests. They run one at a time, and hold up no other federation's.

use k8s_openapi::jiff::Timestamp;
use kube_runtime::watcher::Event;
use tracing::{debug, warn};

use crate::controller::context::Context;
use crate::controller::execute::usage;
use crate::controller::request::{Result, Writer};
use crate::plan::address::Kind;
use crate::plan::owner::Owner;
use crate::plan::rules::usage::Job;
use crate::runtime::queue::Priority;

/// Writes the records of these namespaces, by turns with whatever else comes up. A tenant can keep asking for lists.
pub async fn work(context: &Context, federation: &str, writes: Vec<String>) {
    let shared = context.shared_by(federation);
    let _turn = shared.usage.lock().await;
    let mut writes = writes.into_iter().map(Job::Write);
    loop {
        let other = context.informer.cache.lock().meter.account(federation).next_job(Timestamp::now().as_second());
        for job in other.into_iter().chain(writes.next()) {
            attempt(context, federation, &job).await;
        }
        if writes.len() == 0 {
            return context.informer.meter_due.notify_one();
        }
    }
}

async fn attempt(context: &Context, federation: &str, job: &Job) {
    if let Err(error) = run(Writer { api: context.api(false), federation, begin_by: None }, job).await {
        if error.is_conflict() {
            debug!(federation, cause = error.to_string(), "the meter was behind, and will try again");
        } else {
            warn!(federation, cause = error.to_string(), "metering will be tried again");
        }
        let now = Timestamp::now().as_second();
        context.informer.cache.lock().meter.account(federation).fail(job, format!("the controller {error}"), now);
    }
    if matches!(job, Job::ListRecords(_)) {
        refresh(context, federation);
        wake_waiting(context, federation);
    }
}

async fn run(writer: Writer<'_>, job: &Job) -> Result<()> {
    match job {
        Job::ListRecords(query) => usage::list(writer, query).await,
        Job::Write(namespace) => usage::write(writer, namespace).await,
        Job::ReportGap => usage::report_gaps(writer).await,
        Job::ListPods(namespace) => {
            let cache = &writer.api.informer.cache;
            let see = |pod| cache.lock().absorb_pod(&Event::Apply(pod), Timestamp::now().as_second());
            writer.api.each(Kind::Pod, namespace, "", see).await?;
            cache.lock().meter.account(writer.federation).unlisted.remove(namespace);
            Ok(())
        }
    }
}

/// Counts the pods that run into the totals. The `Cluster`'s term binds every group.
pub fn refresh(context: &Context, federation: &str) {
    let informer = &context.informer;
    let concerned = informer.cache.lock().refresh_totals(federation, Timestamp::now().as_second());
    concerned.iter().for_each(|name| informer.enqueue(Owner::of_namespace(federation, name), Priority::Normal));
    if concerned.contains(federation) {
        informer.sweep(federation);
    }
}

pub fn wake_waiting(context: &Context, federation: &str) {
    let waiting = std::mem::take(&mut context.informer.cache.lock().meter.account(federation).waiting);
    waiting.iter().for_each(|name| context.informer.enqueue(Owner::of_namespace(federation, name), Priority::Normal));
}
