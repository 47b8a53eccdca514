//! The order of a plan's lists, and the gates between them.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use parking_lot::Mutex;

use super::fresh::{Fresh, Shared};
use super::records::Records;
use super::steps::{Gathered, Runner};
use crate::controller::metrics::Metrics;
use crate::plan::observed::Snapshot;
use crate::plan::step::{Creation, Plan, Step, Task};
use crate::request::{Error, Outbox, Result, Writer};

/// Runs the plans of one reconcile. It tries no step twice, so one that fails is in nobody's way, and the plans end.
pub struct Executor<'a> {
    writer: Writer<'a>,
    shared: &'a Shared,
    outbox: &'a Outbox,
    metrics: &'a Metrics,
    tried: Mutex<Vec<Step>>,
    failures: Mutex<Vec<(Step, Error)>>,
    gathered: Mutex<Gathered>,
    has_withdrawn: AtomicBool,
}

impl<'a> Executor<'a> {
    pub fn new(
        writer: Writer<'a>,
        shared: &'a Shared,
        outbox: &'a Outbox,
        metrics: &'a Metrics,
    ) -> Self {
        Self {
            writer,
            shared,
            outbox,
            metrics,
            tried: Mutex::default(),
            failures: Mutex::default(),
            gathered: Mutex::default(),
            has_withdrawn: AtomicBool::new(false),
        }
    }

    pub fn can_run(&self, tasks: &[Task]) -> bool {
        tasks
            .iter()
            .flat_map(|Task(chains)| chains)
            .any(|chain| self.is_untried(chain))
    }

    /// Whether running the plan would try anything.
    pub fn has_work(&self, plan: &Plan, snapshot: &Snapshot) -> bool {
        let may_grant =
            plan.withdraw.is_empty() && plan.limits.is_empty() && plan.is_enforced(snapshot);
        plan.create.is_some()
            || [&plan.withdraw, &plan.limits, &plan.renew]
                .into_iter()
                .any(|tasks| self.can_run(tasks))
            || (may_grant && self.can_run(&plan.grant))
            || (plan.withdraw.is_empty() && self.can_run(&plan.prune))
    }

    /// Runs the withdrawals if any are left to try, and otherwise the rest. A step's failure is kept for
    /// [`Self::take_failure`]; the error here is one after which no plan can do anything.
    pub async fn run(&self, plan: &Plan, snapshot: &Snapshot, fresh: &Fresh) -> Result<()> {
        let records = Records::new(snapshot);
        if self.can_run(&plan.withdraw) {
            self.run_all(self.runner(self.writer, &records), &plan.withdraw)
                .await;
            self.has_withdrawn.store(true, Ordering::Relaxed);
            return Ok(());
        }
        if let Some(creation) = &plan.create {
            self.prepare(creation, &records).await?;
        }
        self.give(plan, &records, fresh).await
    }

    /// Runs only the plan's limits.
    pub async fn limit(&self, plan: &Plan, snapshot: &Snapshot, fresh: &Fresh) {
        let records = Records::new(snapshot);
        let writer = Writer {
            begin_by: Some(fresh.expires()),
            ..self.writer
        };
        self.run_all(self.runner(writer, &records), &plan.limits)
            .await;
    }

    /// Runs the plan of a new group with no reads first, if its own writes can be the proof.
    pub async fn admit(&self, plan: &Plan, snapshot: &Snapshot) -> Result<Option<Fresh>> {
        let is_new = snapshot
            .subject()
            .is_some_and(|subject| !subject.has_finalizer);
        let Some(record) = plan
            .create
            .as_ref()
            .and_then(|creation| creation.reserve.as_ref())
            .filter(|_| is_new)
        else {
            return Ok(None);
        };
        let records = Records::new(snapshot);
        let fresh = Fresh::by_admission(self.writer, self.shared, &records, record).await?;
        self.give(plan, &records, &fresh).await?;
        Ok(Some(fresh))
    }

    /// The finalizer comes before the namespace, which could otherwise be left behind.
    async fn prepare(&self, creation: &Creation, records: &Records<'_>) -> Result<()> {
        let runner = self.runner(self.writer, records);
        if records
            .snapshot
            .subject()
            .is_none_or(|subject| !subject.has_finalizer)
        {
            runner.run(&Step::AddFinalizer).await?;
        }
        match &creation.reserve {
            Some(record) => runner.run(&Step::Reserve(record.clone())).await,
            None => Ok(()),
        }
    }

    async fn give(&self, plan: &Plan, records: &Records<'_>, fresh: &Fresh) -> Result<()> {
        let runner = self.runner(
            Writer {
                begin_by: Some(fresh.expires()),
                ..self.writer
            },
            records,
        );
        if let Some(creation) = &plan.create {
            records
                .create_namespace(runner.writer, creation.metadata.clone())
                .await?;
        }
        // A withdrawal that is still in the plan has failed.
        let is_withdrawn = plan.withdraw.is_empty();
        let limit_and_grant = async {
            let is_limited = self.run_all(runner, &plan.limits).await
                && self.is_enforced(plan, records.snapshot);
            if is_withdrawn && is_limited {
                self.run_all(runner, &plan.grant).await;
            }
        };
        let prune = if is_withdrawn { &plan.prune[..] } else { &[] };
        tokio::join!(
            limit_and_grant,
            self.run_all(runner, &plan.renew),
            self.run_all(runner, prune)
        );
        Ok(())
    }

    fn is_enforced(&self, plan: &Plan, before: &Snapshot) -> bool {
        plan.grant.is_empty()
            || plan.is_enforced(&self.writer.api.cache.lock().snapshot(&before.owner))
    }

    /// Each task runs to its end even if another fails. Says whether all succeeded.
    async fn run_all(&self, runner: Runner<'_>, tasks: &[Task]) -> bool {
        let mut runs = Vec::new();
        for Task(chains) in tasks {
            let untried: Vec<_> = chains
                .iter()
                .filter(|chain| self.is_untried(chain))
                .collect();
            self.tried
                .lock()
                .extend(untried.iter().copied().flatten().cloned());
            runs.push(async move {
                let mut succeeded = untried.len() == chains.len();
                for chain in untried {
                    succeeded &= self.run_chain(runner, chain).await;
                }
                succeeded
            });
        }
        join_all(runs).await.into_iter().all(|succeeded| succeeded)
    }

    async fn run_chain(&self, runner: Runner<'_>, chain: &[Step]) -> bool {
        for step in chain {
            if let Err(error) = Box::pin(runner.run(step)).await {
                self.failures.lock().push((step.clone(), error));
                return false;
            }
        }
        true
    }

    fn is_untried(&self, chain: &[Step]) -> bool {
        let tried = self.tried.lock();
        !chain.iter().any(|step| tried.contains(step))
    }

    fn runner<'r>(&'r self, writer: Writer<'r>, records: &'r Records<'r>) -> Runner<'r> {
        Runner {
            writer,
            records,
            shared: self.shared,
            outbox: self.outbox,
            metrics: self.metrics,
            gathered: &self.gathered,
        }
    }

    pub fn gathered(&self) -> Gathered {
        self.gathered.lock().clone()
    }

    pub fn has_withdrawn(&self) -> bool {
        self.has_withdrawn.load(Ordering::Relaxed)
    }

    pub fn has_failed(&self, test: impl Fn(&Step) -> bool) -> bool {
        self.failures.lock().iter().any(|(step, _)| test(step))
    }

    /// The failure to report: the first in the plans' order that is not a mere conflict.
    pub fn take_failure(&self) -> Option<Error> {
        let tried = self.tried.lock();
        let failures = std::mem::take(&mut *self.failures.lock());
        let rank = |(step, error): &(Step, Error)| {
            (
                error.is_conflict(),
                tried.iter().position(|own| own == step),
            )
        };
        failures
            .into_iter()
            .min_by_key(rank)
            .map(|(_, error)| error)
    }
}
