//! What a plan consists of. It is all data, and the executor needs to know no more than this.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::address::{Id, Kind};
use super::desired::kubeconfig::Endpoint;
use super::desired::object::Desired;
use super::finding::Finding;
use super::observed::{Closing, Snapshot};
use super::rules::deletion::Doomed;
use super::rules::ownership::Guard;
use crate::api::Resources;
use crate::lending::Record;

/// How soon a quota that the site's admission has loosened is written again. No event tells when that would work.
pub const LOOSENED_RETRY: Duration = Duration::from_secs(30);

/// The tasks of one list do not depend on each other, and run side by side.
#[derive(Debug, Default)]
pub struct Plan {
    /// What takes something away. All of it runs first, whatever else fails.
    pub withdraw: Vec<Task>,
    /// What a new namespace needs before its limits.
    pub create: Option<Creation>,
    pub limits: Vec<Task>,
    /// The list that admission must enforce before anything is granted.
    pub hard: Resources,
    /// What lets someone in. It runs only if nothing has failed and the quota is enforced.
    pub grant: Vec<Task>,
    /// Accounts and tokens, which let nobody in without a binding, and published ports. They wait for nothing and hold up nothing.
    pub renew: Vec<Task>,
    /// What is left to do when an owner goes. It runs only if every withdrawal has succeeded.
    pub prune: Vec<Task>,
    pub watch_credentials: Watch,
    pub requeue_after: Option<Duration>,
    /// What the condition says when no task can run. `None` leaves it as it is.
    pub report: Option<Finding>,
}

#[derive(Debug)]
pub struct Creation {
    /// For a group, all that it gets. It is reserved beside the write of the finalizer.
    pub reserve: Option<Arc<Record>>,
    /// The namespace's metadata.
    pub metadata: Value,
}

/// What to do about the watches in a system namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Watch {
    #[default]
    Leave,
    Start,
    Stop,
}

/// Chains of steps, which run one after another. A step that fails ends its own chain, and no other.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task(pub Vec<Vec<Step>>);

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Creates or repairs an object.
    Apply(Desired, Guard),
    /// Likewise a ResourceQuota. One limits nothing until it has a status, so where its use is known that is written too.
    ApplyQuota {
        desired: Desired,
        used: Option<Resources>,
    },
    /// Deletes an object, even one that the cache does not show.
    Delete(Id, Guard),
    Patch(Id, Value),
    /// Patches the namespace's metadata, unless it has changed since the snapshot.
    MarkNamespace(Value),
    /// Patches the `Cluster` or `ClusterNS`, on the same condition.
    PatchOwner(Value),
    AddFinalizer,
    RemoveFinalizer,
    /// Stores a decision on the `Cluster`, which makes it safe to act on.
    Reserve(Arc<Record>),
    /// Gets a token of the account, and stores it in a kubeconfig.
    IssueKubeconfig {
        account_uid: String,
        ttl: Duration,
        site: Endpoint,
    },
    /// Gives a stored kubeconfig another server or site, and keeps its token.
    RewriteKubeconfig(Endpoint),
    /// Records a Warning that no condition repeats, and so must not be lost.
    Warn {
        reason: &'static str,
        note: String,
    },
    /// Records an Event, which a crash can lose.
    Announce {
        reason: &'static str,
        note: String,
    },
    /// Records a Warning in the owner's namespace, where its members see it.
    Tell {
        reason: &'static str,
        note: String,
    },
    /// Closes, removes or restores the subjects of the namespace's other RoleBindings, and records those that it lacks the rights for.
    SwitchBindings(Closing),
    /// Makes each account of the namespace anew, which kills all its tokens, and then records that the handover is over.
    ReplaceAccounts,
    /// Looks for an account or Secret with the name of the owner's, for the next plan.
    LookUpNames,
    /// Lists the namespace's pods and claims, for the next plan.
    ListPods,
    /// Evicts one of those, with a grace period in seconds. With `force` it is deleted if the eviction is refused.
    Evict {
        name: String,
        uid: String,
        grace: i64,
        force: bool,
    },
    /// Deletes a ResourceClaim that no pod uses, unless it has changed from this version.
    DeleteClaim {
        name: String,
        version: String,
    },
    /// Makes the reads that a deletion needs, for the next plan.
    GatherEvidence,
    /// Fails if a fresh list finds anything.
    ExpectNone {
        kind: Kind,
        namespace: String,
        selector: String,
    },
    DeleteNamespace(Doomed),
}

impl Plan {
    /// Whether admission enforces the plan's quota.
    pub fn is_enforced(&self, snapshot: &Snapshot) -> bool {
        self.hard.is_empty()
            || snapshot
                .limits()
                .is_some_and(|quota| quota.enforces(&self.hard))
    }

    /// Has the owner looked at again after this delay, or sooner.
    pub fn look_again(&mut self, delay: Duration) {
        self.requeue_after = Some(self.requeue_after.map_or(delay, |sooner| sooner.min(delay)));
    }

    /// Whether its limits include a raise.
    pub fn raises(&self) -> bool {
        self.limits
            .iter()
            .flat_map(|Task(chains)| chains)
            .flatten()
            .any(|step| matches!(step, Step::Reserve(_)))
    }

    pub fn has_tasks(&self) -> bool {
        let lists = [
            &self.withdraw,
            &self.limits,
            &self.grant,
            &self.renew,
            &self.prune,
        ];
        self.create.is_some() || lists.iter().any(|tasks| !tasks.is_empty())
    }
}

impl Task {
    /// The steps that are called for, if any are, each only if those before it succeeded.
    pub fn chain(steps: impl IntoIterator<Item = Option<Step>>) -> Option<Self> {
        let chain: Vec<_> = steps.into_iter().flatten().collect();
        (!chain.is_empty()).then(|| Self(vec![chain]))
    }

    /// Likewise, but each whatever became of those before it.
    pub fn each(steps: impl IntoIterator<Item = Option<Step>>) -> Option<Self> {
        let chains: Vec<_> = steps.into_iter().flatten().map(|step| vec![step]).collect();
        (!chains.is_empty()).then_some(Self(chains))
    }
}

impl From<Step> for Task {
    fn from(step: Step) -> Self {
        Self(vec![vec![step]])
    }
}
