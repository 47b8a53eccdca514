//! One reconcile, of either kind: snapshot, plan, execute, and again until nothing can be done; then report.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::context::Context;
use super::execute::{Executor, Fresh, Gathered, Shared};
use super::report::report;
use super::request::{Error, Result, Writer};
use crate::api::Reason;
use crate::plan::decide::{self, Urgency, plan, urgency};
use crate::plan::finding::Finding;
use crate::plan::observed::{Allowance, Intent, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::step::{Plan, Step, Watch};
use crate::runtime::queue::Priority;

/// An error is put in the condition when it has come this many times before, or has taken this long.
const PERSISTENT: u32 = 4;
const SLOW: Duration = Duration::from_secs(5);
/// Conflicts are routine, so it takes more of them.
const PERSISTENT_CONFLICTS: u32 = 9;
/// Against an object that keeps changing. A new group takes five.
const MOST_PLANS: usize = 16;
/// How long a request that hangs can keep a new withdrawal waiting.
const HANG: Duration = Duration::from_secs(1);

/// `failures` is how many reconciles of this owner have failed in a row.
pub async fn reconcile(context: &Context, owner: &Owner, failures: u32) -> Result<()> {
    let (started, shared) = (Instant::now(), context.shared_by(&owner.federation));
    let is_urgent = urgency(&context.informer.cache.lock().snapshot(owner), Timestamp::now()) != Urgency::None;
    let writer = Writer { api: context.api(is_urgent), federation: &owner.federation, begin_by: None };
    let executor = Executor::new(writer, &shared, &context.outbox);
    let reconcile = Reconcile { context, owner, shared: &shared, writer, executor };

    let ended = reconcile.converge(failures > 0).await;
    let error = match (reconcile.executor.take_failure(), ended) {
        (None, Ok(None)) => return Ok(()),
        (None, Ok(Some((snapshot, finding)))) => return reconcile.report(&snapshot, &finding).await,
        (Some(first), Err(last)) if first.is_conflict() && !last.is_conflict() => last,
        (Some(error), _) | (None, Err(error)) => error,
    };
    if let Some(finding) = worth_reporting(&error, failures, started.elapsed()) {
        // The error is what counts, and its retry reports again.
        let _ = reconcile.report(&reconcile.snapshot(), &finding).await;
    }
    Err(error)
}

fn worth_reporting(error: &Error, failures: u32, took: Duration) -> Option<Finding> {
    let has_lasted =
        if error.is_conflict() { failures >= PERSISTENT_CONFLICTS } else { failures >= PERSISTENT || took >= SLOW };
    match error {
        Error::Refused(finding) => Some(finding.clone()),
        Error::Request { .. } if has_lasted => {
            Some(Finding::new(Reason::ApiError, format!("The controller {error}. It is being retried.")))
        }
        Error::Undone if has_lasted => Some(Finding::new(
            Reason::ApiError,
            "What the controller writes does not stay as written. Look for a webhook or another controller that changes its labels or annotations. It is being retried.",
        )),
        _ => None,
    }
}

struct Reconcile<'a> {
    context: &'a Context,
    owner: &'a Owner,
    shared: &'a Shared,
    writer: Writer<'a>,
    executor: Executor<'a>,
}

impl Reconcile<'_> {
    /// Returns what there is to report. After a failure the cache may be what is wrong, so a retry reads first.
    async fn converge(&self, is_retry: bool) -> Result<Option<(Snapshot, Finding)>> {
        let (executor, informer) = (&self.executor, &self.context.informer);
        let mut fresh = if is_retry { Some(self.read().await?) } else { None };
        for _ in 0..MOST_PLANS {
            let snapshot = self.snapshot();
            let plan = plan(&snapshot, Timestamp::now());
            self.arrange(&plan);
            if !executor.has_work(&plan, &snapshot) {
                return conclude(plan, snapshot);
            }
            if plan.can_wait && informer.queue.postpone(self.owner) {
                return Ok(None);
            }
            let Some(proof) = fresh.as_ref().filter(|fresh| fresh.covers(&snapshot)) else {
                let admitted = self.unless_overtaken(&snapshot, || executor.admit(&plan, &snapshot)).await?;
                fresh = if admitted.is_some() { admitted } else { Some(self.read().await?) };
                continue;
            };
            let withdraws = executor.can_run(&plan.withdraw);
            self.unless_overtaken(&snapshot, || executor.run(&plan, &snapshot, proof)).await?;
            // A failure is to be reported, so only after a success can the rest be left for later.
            if withdraws && !informer.queue.step_down(self.owner) && !executor.has_failed(|_| true) {
                informer.enqueue(self.owner.clone(), Priority::Low);
                return Ok(None);
            }
        }
        Err(Error::Stale)
    }

    async fn read(&self) -> Result<Fresh> {
        Fresh::read(self.writer.api, self.shared, self.owner).await
    }

    fn snapshot(&self) -> Snapshot {
        self.context.informer.prepare(self.owner);
        let cache = self.context.informer.cache.lock();
        let mut snapshot = cache.snapshot(self.owner);
        snapshot.around = cache.surroundings(&snapshot);
        drop(cache);
        let around = &mut snapshot.around;
        around.credentials = self.context.watches.credentials(&self.owner.federation);
        Gathered { evidence: around.evidence, pods: around.pods, are_names_free: around.are_names_free } =
            self.executor.gathered();
        snapshot.around.allowance = self.ask_budget(&snapshot);
        snapshot
    }

    /// A group keeps its promise, or its place among those that wait, for as long as it keeps asking.
    fn ask_budget(&self, snapshot: &Snapshot) -> Allowance {
        let (federation, Some(group)) = (&self.owner.federation, &self.owner.group) else { return Allowance::None };
        let informer = &self.context.informer;
        let Some((raise, subject)) = decide::request(snapshot, Timestamp::now()).zip(snapshot.subject()) else {
            informer.with_book(federation, |book| book.withdraw(group));
            return Allowance::None;
        };
        match informer.with_book(federation, |book| book.ask(group, subject.created, &raise)) {
            Ok(()) if self.executor.has_failed(|step| matches!(step, Step::Reserve(_))) => Allowance::None,
            Ok(()) => Allowance::Promised,
            Err(shortfall) => Allowance::Refused(shortfall.finding(federation, group)),
        }
    }

    /// Does what a plan asks of this process itself.
    fn arrange(&self, plan: &Plan) {
        match plan.watch_credentials {
            Watch::Start => self.context.watches.start_system(&self.owner.federation),
            Watch::Stop => self.context.watches.stop_system(&self.owner.federation),
            Watch::Leave => {}
        }
        if let Some(delay) = plan.requeue_after {
            self.context.informer.enqueue_after(self.owner.clone(), delay);
        }
    }

    async fn report(&self, snapshot: &Snapshot, finding: &Finding) -> Result<()> {
        let outbox = &self.context.outbox;
        self.unless_overtaken(snapshot, || report(self.writer, self.shared, outbox, snapshot, finding)).await
    }

    /// Drops slow work if a withdrawal has come up since it began. A dropped write may still land, as one that timed out may.
    async fn unless_overtaken<T, F>(&self, began: &Snapshot, work: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let new_withdrawal = async {
            loop {
                tokio::time::sleep(HANG).await;
                let now = self.context.informer.cache.lock().snapshot(self.owner);
                let is_news = !Intent::of(began).holds_in(&now) || urgency(&now, Timestamp::now()) == Urgency::Access;
                if is_news && self.executor.can_run(&plan(&now, Timestamp::now()).withdraw) {
                    return;
                }
            }
        };
        tokio::select! {
            biased;
            result = work() => result,
            () = new_withdrawal => Err(Error::Stale),
        }
    }
}

/// With nothing left to try, the owner is as it should be, waits for its quota to be counted, or has had a step undone.
fn conclude(mut plan: Plan, snapshot: Snapshot) -> Result<Option<(Snapshot, Finding)>> {
    if !plan.is_enforced(&snapshot) {
        plan.grant.clear();
    }
    if plan.has_tasks() { Err(Error::Undone) } else { Ok(plan.report.map(|finding| (snapshot, finding))) }
}
