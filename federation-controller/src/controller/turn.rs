//! When a reconcile has done the work for which it got its place in the queue.
//!
//! The two urgent classes have few places. So a reconcile that has taken away all that it should, or has let the federation
//! into a new group while others wait, gives its place up. The worker queues the rest of its work behind what is urgent.

use super::activity::Activity;
use super::classify::{Class, awaits_access};
use super::execute::Executor;
use crate::plan::observed::Snapshot;
use crate::plan::step::Plan;

pub struct Turn<'a> {
    activity: &'a Activity,
    class: Class,
    has_awaited_access: bool,
}

impl<'a> Turn<'a> {
    pub fn new(class: Class, activity: &'a Activity) -> Self {
        Self {
            activity,
            class,
            has_awaited_access: false,
        }
    }

    /// Whether this plan is left for later. It has to be asked of each plan of the reconcile, in order.
    pub fn is_over(&mut self, executor: &Executor<'_>, plan: &Plan, snapshot: &Snapshot) -> bool {
        let is_awaited = awaits_access(snapshot);
        self.has_awaited_access |= is_awaited;
        // A withdrawal never waits, and a failure has to be reported.
        if executor.can_run(&plan.withdraw) || executor.has_failed(|_| true) {
            return false;
        }
        let has_work = executor.has_work(plan, snapshot);
        match self.class {
            Class::TakingAway => {
                executor.has_withdrawn() && (has_work || !plan.is_enforced(snapshot))
            }
            // The next turn would have to read afresh, which is worth it only if another owner can go first.
            Class::FirstAccess => {
                self.has_awaited_access && !is_awaited && has_work && self.activity.depth() > 0
            }
            Class::Cluster | Class::Rest => false,
        }
    }

    /// Whether the plan's limits are written before the place is given up. They usually tighten with a cut, and later
    /// they would need the reads again.
    pub fn ends_with_limits(&self, plan: &Plan) -> bool {
        self.class == Class::TakingAway && !plan.raises()
    }
}
