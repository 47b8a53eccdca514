//! Queues the owners that are woken, starts their reconciles, and does what each asks for when it ends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::task::{JoinSet, yield_now};
use tokio::time::Instant;
use tracing::{Instrument, info_span};

use super::classify::{Class, Occasion, classify};
use super::context::Context;
use super::reconcile::{Next, reconcile};
use crate::plan::decide::loss;
use crate::plan::owner::Owner;
use crate::runtime::queue::Queue;
use crate::runtime::retry::Backoff;
use crate::runtime::timers::Timers;
use crate::wakeups::Woken;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// Changes to a federation's counts are gathered for this long before its status is written.
const GATHER: Duration = Duration::from_millis(500);
/// How many of a whole federation's owners are classified before other tasks get a turn.
const SWEEP_STEP: usize = 32;

struct Worker {
    context: Arc<Context>,
    queue: Queue<Owner>,
    timers: Timers<Owner>,
    backoffs: HashMap<Owner, Backoff>,
    /// Those whose last failure has lasted.
    stuck: HashSet<Owner>,
    /// By federation, the owners that have yet to be classified.
    sweeps: BTreeMap<String, std::vec::IntoIter<Owner>>,
    /// Those that were woken while they ran.
    again: HashSet<Owner>,
    jobs: JoinSet<(Owner, Next)>,
}

pub async fn run(context: Arc<Context>) {
    let mut worker = Worker {
        context: context.clone(),
        queue: Queue::new(&Class::CAPS),
        timers: Timers::default(),
        backoffs: HashMap::new(),
        stuck: HashSet::new(),
        sweeps: BTreeMap::new(),
        again: HashSet::new(),
        jobs: JoinSet::new(),
    };
    loop {
        worker.start_jobs();
        tokio::select! {
            woken = context.wakeups.next() => worker.take_in(woken),
            owner = worker.timers.next() => worker.ring(owner),
            Some(ended) = worker.jobs.join_next() => worker.finish(ended.expect("a reconcile does not panic")),
            () = yield_now(), if !worker.sweeps.is_empty() => worker.sweep(),
        }
    }
}

impl Worker {
    fn take_in(&mut self, woken: Woken) {
        for owner in woken.owners {
            self.wake(owner);
        }
        for federation in woken
            .federations
            .into_iter()
            .filter(|federation| self.context.fence.works(federation))
        {
            let owners = self.context.cache.lock().owners_in(&federation);
            self.sweeps.insert(federation, owners.into_iter());
        }
        // A failed reconcile's own report must not cut its backoff short. Another replica's may be its last word, and untrue by now.
        for owner in woken.reported {
            let is_own = self.backoffs.contains_key(&owner);
            let wait = if is_own { LONGEST_BACKOFF } else { GATHER };
            self.timers.set(owner, Instant::now() + wait);
        }
        for federation in woken.recounted {
            self.timers
                .set(Owner::system(&federation), Instant::now() + GATHER);
        }
    }

    fn sweep(&mut self) {
        let owners: Vec<_> = self
            .sweeps
            .values_mut()
            .flat_map(|rest| rest.take(SWEEP_STEP))
            .collect();
        self.sweeps.retain(|_, rest| rest.len() > 0);
        for owner in owners {
            self.wake(owner);
        }
    }

    fn ring(&mut self, owner: Owner) {
        if self.stuck.contains(&owner) && !self.queue.is_running(&owner) {
            self.enqueue(owner, Occasion::LastingFailure);
        } else {
            self.wake(owner);
        }
    }

    fn wake(&mut self, owner: Owner) {
        if self.queue.is_running(&owner) {
            self.again.insert(owner);
        } else {
            self.enqueue(owner, Occasion::Change);
        }
    }

    /// Nothing is queued for another replica's federation: gaining its shard wakes all of it.
    fn enqueue(&mut self, owner: Owner, occasion: Occasion) {
        if !self.context.fence.works(&owner.federation) {
            self.backoffs.remove(&owner);
            self.stuck.remove(&owner);
            return;
        }
        let now = Timestamp::now();
        let snapshot = self.context.lender.observer.snapshot(&owner, now);
        let decision = self.context.lender.decide(&snapshot, now);
        // A term can end while its owner waits for a turn.
        if let Some(at) = decision.next_change {
            let wait = at.duration_since(now).unsigned_abs();
            self.timers.set(owner.clone(), Instant::now() + wait);
        }
        // A federation can also put a `ClusterNS` in each of its groups' namespaces, and gets no more lanes for that.
        let home = self
            .context
            .cache
            .lock()
            .namespaces
            .get("", &owner.federation)
            .and_then(|home| home.owner.clone());
        let lane = home.as_ref().unwrap_or(&owner).federation.clone();
        let loss = loss(&snapshot, &decision, now);
        self.queue
            .add(owner, classify(&snapshot, loss, occasion, lane));
    }

    fn start_jobs(&mut self) {
        while let Some((owner, place)) = self.queue.start() {
            if !self.context.fence.works(&owner.federation) {
                self.queue.finish(&owner);
                continue;
            }
            self.timers.cancel(&owner);
            self.context.activity.running.lock().insert(owner.clone());
            let failures = self.backoffs.get(&owner).map_or(0, Backoff::failures);
            let context = self.context.clone();
            let span = info_span!("reconcile", object = %owner);
            let job = async move {
                let next = reconcile(&context, &owner, Class::of(&place), failures).await;
                (owner, next)
            };
            self.jobs.spawn(job.instrument(span));
        }
        let unswept: usize = self.sweeps.values().map(ExactSizeIterator::len).sum();
        self.context
            .activity
            .set_depth(self.queue.depth() + unswept);
    }

    fn finish(&mut self, (owner, next): (Owner, Next)) {
        self.queue.finish(&owner);
        self.context.activity.running.lock().remove(&owner);
        if let Next::After(at)
        | Next::Continue { by: Some(at) }
        | Next::Failed { by: Some(at), .. } = next
        {
            self.timers.set(owner.clone(), at);
        }
        if let Next::Failed { .. } = next {
            let backoff = self
                .backoffs
                .entry(owner.clone())
                .or_insert_with(|| Backoff::up_to(LONGEST_BACKOFF));
            self.timers
                .set(owner.clone(), Instant::now() + backoff.fail());
        } else {
            self.backoffs.remove(&owner);
        }
        if let Next::Failed {
            has_lasted: true, ..
        } = next
        {
            self.stuck.insert(owner.clone());
        } else {
            self.stuck.remove(&owner);
        }
        if self.again.remove(&owner) {
            self.enqueue(owner, Occasion::Change);
        } else if let Next::Continue { .. } = next {
            self.enqueue(owner, Occasion::Remainder);
        }
    }
}
