//! All that the meter has on one federation, and the requests that it calls for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::rules::{Account, Copies, Totals};
use crate::api::Hours;
use crate::meter::rules::Second;
use crate::plan::address::Id;
use crate::plan::calendar::Month;

/// In seconds.
const RETRY: i64 = 5;
/// How long something must fail before the `Cluster` says so.
pub const PATIENCE: i64 = 10;
/// How many of the jobs that nobody waits for are done before the others are looked at again.
const BATCH: usize = 200;
/// How long a replica that is leaving goes on writing. Kubernetes gives its pod 30 s.
pub const LONGEST_WIND_DOWN: Duration = Duration::from_secs(15);

/// A request, or a few.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// The `GroupUsage`s that release 0.6 left for a namespace.
    Import(String),
    /// These two take a series.
    ListPods(String),
    Write(String),
    /// A closed record, by name.
    Read(String),
    /// The `GroupUsage` of a namespace and month.
    Copy(String, Month),
    MarkImported(Id),
}

#[derive(Debug, Default)]
pub struct MeteredFederation {
    pub account: Account,
    pub totals: Totals,
    pub copies: Copies,
    /// By namespace.
    pub unimported: BTreeMap<String, BTreeSet<Id>>,
    /// Those that are imported and do not say so yet, each with the version that was read.
    pub imported: BTreeMap<Id, String>,
    /// The namespaces whose hours have changed other than by a running pod, and those that were told to wait for theirs.
    pub changed: BTreeSet<String>,
    pub waiting: BTreeSet<String>,
    /// The hours that this process has put in records.
    pub written: Hours,
    pub wind_down: Option<WindDown>,
    pub has_jobs_running: bool,
    failures: HashMap<Job, Failure>,
}

/// Before a planned handover, all use up to `until` is recorded.
#[derive(Debug)]
pub struct WindDown {
    pub successors: BTreeSet<String>,
    pub until: Second,
    pub began: Instant,
    pub is_done: bool,
}

#[derive(Debug)]
struct Failure {
    since: Second,
    retry_at: Second,
    /// `None` if it is routine.
    cause: Option<String>,
}

impl MeteredFederation {
    pub fn new(name: &str) -> Self {
        Self {
            account: Account::new(name),
            ..Self::default()
        }
    }

    /// What is due. `is_blind` while the watch of pods is broken, and `has_home` while the system namespace can be written.
    pub fn jobs(&mut self, now: Second, is_blind: bool, has_home: bool) -> Vec<Job> {
        let mut urgent: Vec<_> = self.totals.wanted.iter().cloned().map(Job::Read).collect();
        urgent.extend(self.unimported.keys().cloned().map(Job::Import));
        if !is_blind {
            urgent.extend(self.jobs_of_series(now));
        }
        let copies = self
            .copies
            .stale
            .iter()
            .filter(|(group, _)| has_home && !self.unimported.contains_key(group));
        let mut others: Vec<_> = copies
            .map(|(group, month)| Job::Copy(group.clone(), *month))
            .collect();
        others.extend(
            self.imported
                .keys()
                .filter(|id| !self.is_copy(id))
                .cloned()
                .map(Job::MarkImported),
        );
        if !self.failures.is_empty() {
            let due: std::collections::HashSet<_> = urgent.iter().chain(&others).collect();
            self.failures.retain(|job, _| is_blind || due.contains(job));
        }
        let may_retry = |job: &Job| {
            self.failures
                .get(job)
                .is_none_or(|failure| failure.retry_at <= now)
        };
        urgent
            .into_iter()
            .filter(may_retry)
            .chain(others.into_iter().filter(may_retry).take(BATCH))
            .collect()
    }

    /// Whether a `GroupUsage` is about to be derived anew, which also marks it.
    fn is_copy(&self, id: &Id) -> bool {
        let key = id
            .name
            .split_once('.')
            .and_then(|(group, month)| Some((group.to_owned(), month.parse().ok()?)));
        key.is_some_and(|key| self.copies.stale.contains(&key))
    }

    /// Pods that have ended come first, since the next replica may never see them.
    fn jobs_of_series(&self, now: Second) -> Vec<Job> {
        let mut jobs = Vec::new();
        let flush_until = self.wind_down.as_ref().map(|wind_down| wind_down.until);
        for (name, series) in self
            .account
            .series
            .iter()
            .filter(|(_, series)| !self.unimported.contains_key(&series.group))
        {
            let is_flushed = series
                .runs
                .uncounted_since()
                .is_some_and(|since| Some(since) < flush_until);
            if series.is_unlisted {
                jobs.push((false, Job::ListPods(name.clone())));
            } else if is_flushed || self.account.due(name).is_some_and(|due| due <= now) {
                jobs.push((series.runs.first_end().is_none(), Job::Write(name.clone())));
            }
        }
        jobs.sort_by_key(|(can_wait, _)| *can_wait);
        jobs.into_iter().map(|(_, job)| job).collect()
    }

    /// Whether a record is waiting to be tried again.
    pub fn has_failed_write(&self) -> bool {
        self.failures.keys().any(|job| matches!(job, Job::Write(_)))
    }

    pub fn succeed(&mut self, job: &Job) {
        self.failures.remove(job);
    }

    pub fn fail(&mut self, job: Job, cause: Option<String>, now: Second) {
        let since = self.failures.get(&job).map_or(now, |failure| failure.since);
        let retry_at = now + if since == now { 1 } else { RETRY };
        self.failures.insert(
            job,
            Failure {
                since,
                retry_at,
                cause,
            },
        );
    }

    /// The cause of the oldest failure, if that has lasted.
    pub fn failure(&self, now: Second) -> Option<String> {
        let lasting = self
            .failures
            .values()
            .filter(|failure| failure.since + PATIENCE <= now);
        lasting
            .filter_map(|failure| Some((failure.since, failure.cause.as_ref()?)))
            .min()
            .map(|(_, cause)| cause.clone())
    }

    pub fn hand_over(&mut self) {
        self.account.hand_over();
        self.totals = Totals::default();
        self.wind_down = None;
        self.failures.clear();
    }
}
