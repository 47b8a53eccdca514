//! One reconcile, of either kind: decide, plan, execute, and again until nothing can be done; then report.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::classify::Class;
use super::context::Context;
use super::execute::{Executor, Fresh, Gathered, Shared};
use super::report::report;
use super::turn::Turn;
use crate::api::Reason;
use crate::lending::{Book, Decision};
use crate::plan::decide::{Loss, loss};
use crate::plan::finding::Finding;
use crate::plan::observed::{Intent, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::plan;
use crate::plan::step::{Plan, Step, Watch};
use crate::request::{Error, Result, Writer};

/// An error is put in the condition and the log when it has come this many times before, or has taken this long.
const PERSISTENT: u32 = 4;
const SLOW: Duration = Duration::from_secs(5);
/// Conflicts are routine, so it takes more of them.
const PERSISTENT_CONFLICTS: u32 = 9;
/// Against an object that keeps changing. A new group takes five.
const MOST_PLANS: usize = 16;
/// How long a request that hangs can keep a withdrawal waiting.
const HANG: Duration = Duration::from_secs(1);
/// While there are reservations the `Cluster` is looked at this often, so that they expire.
const EXPIRY_CHECK: Duration = Duration::from_secs(2);

/// What should happen next. `by` is when something else falls due, such as the end of a term.
#[derive(Clone, Copy, Debug)]
pub enum Next {
    Done,
    After(Instant),
    /// What was urgent is done, and the rest is to wait for its turn.
    Continue {
        by: Option<Instant>,
    },
    Failed {
        by: Option<Instant>,
        /// It has failed often or slowly, so a retry will probably fail too.
        has_lasted: bool,
    },
}

/// What the owner looked like at one moment, and what `lending` made of that.
struct Decided {
    snapshot: Snapshot,
    decision: Decision,
    at: Timestamp,
}

enum Ending {
    /// With what there is to report.
    Settled(Option<Box<(Decided, Finding)>>),
    Unfinished,
}

struct Reconcile<'a> {
    context: &'a Context,
    owner: &'a Owner,
    class: Class,
    shared: &'a Shared,
    writer: Writer<'a>,
    executor: Executor<'a>,
    due: Mutex<Option<Instant>>,
}

/// `failures` is how many reconciles of this owner have failed in a row.
pub async fn reconcile(context: &Context, owner: &Owner, class: Class, failures: u32) -> Next {
    let started = Instant::now();
    let shared = context.shared_by(&owner.federation);
    let api = context.api(matches!(class, Class::TakingAway | Class::Cluster));
    let writer = Writer {
        api,
        fence: &context.fence,
        federation: &owner.federation,
        begin_by: None,
    };
    let executor = Executor::new(writer, &shared, &context.outbox, &context.metrics);
    let reconcile = Reconcile {
        context,
        owner,
        class,
        shared: &shared,
        writer,
        executor,
        due: Mutex::default(),
    };

    let outcome = reconcile.run(failures).await;
    context
        .metrics
        .reconciled(owner.id().kind, outcome.as_ref().err(), started.elapsed());
    let by = *reconcile.due.lock();
    match outcome {
        Ok(true) => by.map_or(Next::Done, Next::After),
        Ok(false) => Next::Continue { by },
        Err(error) => {
            let cause = error.to_string();
            if failures >= PERSISTENT {
                warn!(failures, cause, "the reconcile failed");
            } else {
                debug!(failures, cause, "the reconcile will be tried again");
            }
            let has_lasted = has_lasted(&error, failures, started.elapsed());
            Next::Failed { by, has_lasted }
        }
    }
}

impl Reconcile<'_> {
    /// Says whether all is done.
    async fn run(&self, failures: u32) -> Result<bool> {
        let started = Instant::now();
        let ended = self.take_turn(failures > 0).await;
        let error = match (self.executor.take_failure(), ended) {
            (None, Ok(Ending::Unfinished)) => return Ok(false),
            (None, Ok(Ending::Settled(None))) => return Ok(true),
            (None, Ok(Ending::Settled(Some(found)))) => {
                let (decided, finding) = &*found;
                self.report(decided, finding).await?;
                return Ok(true);
            }
            (Some(first), Err(last)) if first.is_conflict() && !last.is_conflict() => last,
            (Some(error), _) | (None, Err(error)) => error,
        };
        if let Some(finding) = worth_reporting(&error, failures, started.elapsed())
            && let Err(cause) = self.report(&self.decide(), &finding).await
        {
            debug!(%cause, "the failure could not be reported; its retry reports it again");
        }
        Err(error)
    }

    /// Converges for as long as the owner's turn in the queue lasts.
    async fn take_turn(&self, is_retry: bool) -> Result<Ending> {
        let mut fresh = None;
        // After a failure the cache may be what is wrong, so a retry reads first.
        if is_retry {
            fresh = Some(self.read(&self.decide()).await?);
        }
        let mut turn = Turn::new(self.class, &self.context.activity);
        let mut is_over =
            |plan: &Plan, snapshot: &Snapshot| turn.is_over(&self.executor, plan, snapshot);
        let (decided, plan) = self.converge(&mut fresh, &mut is_over).await?;
        let snapshot = &decided.snapshot;
        if !is_over(&plan, snapshot) {
            return conclude(plan, decided);
        }
        if turn.ends_with_limits(&plan)
            && let Some(proof) = fresh.filter(|fresh| fresh.covers(snapshot))
            && timeout(HANG, self.executor.limit(&plan, snapshot, &proof))
                .await
                .is_err()
        {
            debug!("the limits are slow to write, and are left for the next turn");
        }
        Ok(Ending::Unfinished)
    }

    /// Goes on until a plan has nothing left to try, or is one to stop at. Returns that plan.
    async fn converge(
        &self,
        fresh: &mut Option<Fresh>,
        mut stops_at: impl FnMut(&Plan, &Snapshot) -> bool,
    ) -> Result<(Decided, Plan)> {
        for _ in 0..MOST_PLANS {
            let decided = self.decide();
            // Whatever in the plan rests on a new decision begins with the step that stores it.
            let plan = plan(&decided.snapshot, &decided.decision, decided.at);
            self.arrange(&plan);
            if stops_at(&plan, &decided.snapshot)
                || !self.executor.has_work(&plan, &decided.snapshot)
            {
                return Ok((decided, plan));
            }
            self.execute(&decided, &plan, fresh).await?;
        }
        Err(Error::Stale)
    }

    /// Runs the plan if its snapshot is proven to be fresh. Otherwise it gets that proof, for the next plan.
    async fn execute(
        &self,
        decided: &Decided,
        plan: &Plan,
        fresh: &mut Option<Fresh>,
    ) -> Result<()> {
        let snapshot = &decided.snapshot;
        if let Some(proof) = fresh.as_ref().filter(|fresh| fresh.covers(snapshot)) {
            return self
                .unless_overtaken(decided, || self.executor.run(plan, snapshot, proof))
                .await;
        }
        *fresh = self
            .unless_overtaken(decided, || self.executor.admit(plan, snapshot))
            .await?;
        if fresh.is_none() {
            *fresh = Some(self.read(decided).await?);
        }
        Ok(())
    }

    async fn read(&self, decided: &Decided) -> Result<Fresh> {
        let read = || Box::pin(Fresh::read(self.writer.api, self.shared, self.owner));
        if self.writer.api.is_urgent {
            read().await
        } else {
            self.unless_overtaken(decided, read).await
        }
    }

    /// Takes the owner's snapshot, and has `lending` decide on it.
    fn decide(&self) -> Decided {
        let now = Timestamp::now();
        let lender = &self.context.lender;
        let mut snapshot = lender.observer.snapshot(self.owner, now);
        let mut decision = lender.decide(&snapshot, now);
        // What could not be stored must not keep the rest from being done.
        if self
            .executor
            .has_failed(|step| matches!(step, Step::Reserve(_)))
        {
            decision.next = None;
        }
        lender.observer.relate(&mut snapshot);
        lender.describe(&mut snapshot);
        let related = &mut snapshot.related;
        related.credentials = self.context.watches.credentials(&self.owner.federation);
        Gathered {
            evidence: related.evidence,
            workload: related.workload,
            are_names_free: related.are_names_free,
        } = self.executor.gathered();
        Decided {
            snapshot,
            decision,
            at: now,
        }
    }

    /// Does what a plan asks of this process itself.
    fn arrange(&self, plan: &Plan) {
        let federation = &self.owner.federation;
        match plan.watch_credentials {
            Watch::Start => self.context.watches.start_system(federation),
            Watch::Stop => self.context.watches.stop_system(federation),
            Watch::Leave => {}
        }
        let has_reservations = self.owner.group.is_none()
            && self.context.lender.read(federation, Book::has_reservations) == Some(true);
        let times = plan
            .requeue_after
            .into_iter()
            .chain(has_reservations.then_some(EXPIRY_CHECK));
        let mut due = self.due.lock();
        *due = times.map(|delay| Instant::now() + delay).chain(*due).min();
    }

    async fn report(&self, decided: &Decided, finding: &Finding) -> Result<()> {
        let Decided {
            snapshot,
            decision,
            at,
        } = decided;
        let outbox = &self.context.outbox;
        let report = || {
            report(
                self.writer,
                self.shared,
                outbox,
                snapshot,
                decision,
                finding,
                *at,
            )
        };
        self.unless_overtaken(decided, report).await
    }

    /// Drops slow work if a withdrawal has come up since it began. A dropped write may still land, as one that timed out may.
    ///
    /// It takes a closure because an async function that is handed a future stores it twice.
    async fn unless_overtaken<T, F>(&self, began: &Decided, work: impl FnOnce() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let new_withdrawal = async {
            loop {
                sleep(HANG).await;
                let now = Timestamp::now();
                let current = self.context.lender.observer.snapshot(self.owner, now);
                let decision = self.context.lender.decide(&current, now);
                let is_news = match loss(&current, &decision, now) {
                    Some(Loss::Access) => true,
                    // A namespace that this work has just made lacks its quota, which is no cause to stop making that.
                    Some(Loss::Hardware)
                        if began.snapshot.namespace.is_some()
                            && loss(&began.snapshot, &began.decision, began.at).is_none() =>
                    {
                        true
                    }
                    _ => !Intent::of(&began.snapshot).holds_in(&current),
                };
                if is_news
                    && self
                        .executor
                        .can_run(&plan(&current, &decision, now).withdraw)
                {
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
fn conclude(mut plan: Plan, decided: Decided) -> Result<Ending> {
    if !plan.is_enforced(&decided.snapshot) {
        plan.grant.clear();
    }
    if plan.has_tasks() {
        Err(Error::Undone)
    } else {
        Ok(Ending::Settled(
            plan.report.map(|finding| (decided, finding).into()),
        ))
    }
}

fn has_lasted(error: &Error, failures: u32, took: Duration) -> bool {
    if error.is_conflict() {
        failures >= PERSISTENT_CONFLICTS
    } else {
        failures >= PERSISTENT || took >= SLOW
    }
}

fn worth_reporting(error: &Error, failures: u32, took: Duration) -> Option<Finding> {
    let has_lasted = has_lasted(error, failures, took);
    match error {
        Error::Refused(finding) => Some(finding.clone()),
        Error::Request { .. } if has_lasted => Some(Finding::new(
            Reason::ApiError,
            format!("The controller {error}. It is being retried."),
        )),
        Error::Undone if has_lasted => Some(Finding::new(
            Reason::ApiError,
            "What the controller writes does not stay as written. Look for a webhook or another controller that changes its labels or annotations. It is being retried.",
        )),
        _ => None,
    }
}
