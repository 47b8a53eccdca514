//! Where an owner stands: at work, refused, parked or on its way out.

use std::time::Duration;

use crate::api::names::label;
use crate::api::{Access, Reason, VERSION};
use crate::plan::finding::Finding;
use crate::plan::observed::{ENFORCE, Federation, Group, LeastLevel, Owned, Snapshot, Unproven};
use crate::plan::rules::deletion::{Case, Doomed};
use crate::plan::rules::entry::{Life, State};
use crate::plan::rules::ownership::{Claim, terminating};
use crate::plan::rules::policy::Policy;
use crate::plan::rules::suspension::{Suspension, is_suspended_by_federation};

pub enum Phase<'a> {
    Active(Tenancy<'a>),
    /// The owner lives, and gets nothing new.
    Blocked(Finding),
    /// The namespace keeps its data and loses its tenants. There is a refusal if the owner lives.
    Parked {
        cause: &'static str,
        refusal: Option<Finding>,
    },
    /// The owner is being deleted, and only fresh reads can tell whether its namespace goes too.
    Undecided,
    Doomed(Doomed),
    /// The owner is going or gone, and so is its namespace.
    Terminating(Finding),
    /// The owner is going or gone, and has no namespace.
    Gone,
}

/// A live owner in a working federation, with a right to its namespace.
pub struct Tenancy<'a> {
    pub cluster: &'a Federation,
    pub group: Option<&'a Group>,
    pub policy: Policy<'a>,
    pub claim: Claim,
}

impl Tenancy<'_> {
    /// Fails if nothing would hold tenants to what was lent. Nobody gets new access then.
    pub fn check_enforced(&self, snapshot: &Snapshot) -> Result<(), Finding> {
        let name = snapshot.owner.name();
        if let Some(policy) = snapshot.admission.missing_policy {
            let message = format!(
                "The admission policy {policy} is missing, or is older than the controller, so no new access is given to {name}. \
                 A site admin can upgrade the chart to {VERSION} with helm upgrade."
            );
            return Err(Finding::new(Reason::NotEnforced, message));
        }
        check_readable(snapshot)?;
        match &snapshot.admission.unproven {
            None => {}
            Some(Unproven::Pending) => return Err(awaiting_proof(name)),
            Some(Unproven::Failing(cause)) => {
                let message = format!(
                    "The API server is not seen to enforce the admission policies, so no new access is given to {name}. A site admin \
                     can turn on its admission plugin ValidatingAdmissionPolicy, or let the controller's Events through. The cause: {cause}."
                );
                return Err(Finding::new(Reason::NotEnforced, message));
            }
        }
        let is_enforcing =
            |namespace: Owned| matches!(namespace.mark(ENFORCE), Some("baseline" | "restricted"));
        let has_level =
            self.policy.pod_security().is_some() || snapshot.owned().is_some_and(is_enforcing);
        let waits = || {
            format!(
                "No new access is given to {name} until the API server's default pod security level is known"
            )
        };
        match &snapshot.admission.least_level {
            LeastLevel::Pending if !has_level => {
                Err(Finding::new(Reason::Provisioning, waits() + "."))
            }
            LeastLevel::Failing(cause) if !has_level => Err(Finding::new(
                Reason::NotEnforced,
                format!(
                    "{}: {cause}. A site admin can let that dry run through, or set groupDefaults.podSecurity.",
                    waits()
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// Fails while an object that concerns the owner cannot be read. It could hold rights, or count use, that nobody knows of.
pub fn check_readable(snapshot: &Snapshot) -> Result<(), Finding> {
    let Some(id) = &snapshot.admission.unreadable else {
        return Ok(());
    };
    let message = format!(
        "The controller cannot read {id}, so no new access or quota is given to {}. A site admin can upgrade the controller, or delete that object.",
        snapshot.owner.name()
    );
    Err(Finding::new(Reason::NotEnforced, message))
}

/// The proof of the policies takes a moment, at each start and upgrade.
fn awaiting_proof(name: &str) -> Finding {
    let message = format!(
        "No new access is given to {name} until a dry run has shown that the admission policies are in force."
    );
    Finding {
        is_momentary: true,
        ..Finding::new(Reason::Provisioning, message)
    }
}

/// The site's policy for the owner, if there is one that can be read.
pub fn policy(snapshot: &Snapshot) -> Option<Policy<'_>> {
    let cluster = snapshot
        .cluster
        .as_ref()
        .filter(|cluster| cluster.unreadable.is_none())?;
    Some(Policy::new(
        &snapshot.owner.federation,
        &cluster.spec,
        snapshot.owner.group.as_deref(),
    ))
}

/// `None` if no pod is ever evicted.
pub fn notice_length(snapshot: &Snapshot) -> Option<Duration> {
    policy(snapshot)?
        .reclaim_after()
        .filter(|_| !snapshot.settings.no_usage)
}

/// The access that a group's kubeconfig should have in a namespace that is open.
pub fn members_access(group: &Group, policy: Policy<'_>) -> Access {
    if group.unreadable.is_some() {
        Access::None
    } else {
        policy.access(&group.spec)
    }
}

impl<'a> Phase<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        if snapshot
            .subject()
            .is_none_or(|subject| subject.deleted.is_some())
        {
            return Self::of_leaving(snapshot);
        }
        let has_home = snapshot
            .system
            .as_ref()
            .is_some_and(|system| !system.is(label::PARKED) && !system.is_terminating());
        let Some(cluster) = snapshot
            .cluster
            .as_deref()
            .filter(|_| has_home || snapshot.owner.group.is_none())
        else {
            return Self::without_federation(snapshot);
        };
        let tenancy = match Self::tenancy(snapshot, cluster) {
            Ok(tenancy) => tenancy,
            Err(refusal) => return Self::Blocked(name_bindings_left(snapshot, refusal)),
        };
        if matches!(&tenancy.claim, Claim::Ours(namespace) if namespace.is_changing_hands()) {
            let message = format!(
                "Namespace {} is being handed over. Nobody is let in until the federation that had it has no way in.",
                snapshot.owner.name()
            );
            return Self::Parked {
                cause: "it is being handed over",
                refusal: Some(Finding::new(Reason::Provisioning, message)),
            };
        }
        let is_parked =
            matches!(&tenancy.claim, Claim::Ours(namespace) if namespace.is(label::PARKED));
        if is_parked
            && tenancy.group.is_some()
            && let Err(refusal) = tenancy.check_enforced(snapshot)
        {
            return Self::Parked {
                cause: "it may not be taken back",
                refusal: Some(refusal),
            };
        }
        Self::Active(tenancy)
    }

    /// Whether the owner is at work, and no namespace has its name yet.
    pub fn lacks_namespace(&self) -> bool {
        matches!(self, Self::Active(tenancy) if matches!(tenancy.claim, Claim::Vacant))
    }

    /// What decides who gets into the owner's namespace.
    pub fn state(&self, snapshot: &Snapshot) -> State {
        let is_going = snapshot.owned().map(|namespace| {
            let cluster = snapshot.cluster.as_ref();
            namespace.is_terminating() || cluster.is_some_and(|it| it.meta.deleted.is_some())
        });
        let life = match (self, is_going) {
            // It has its namespace, or the plan that makes the namespace also lets the federation in.
            (Self::Active(_), _) | (Self::Blocked(_), Some(false)) => Life::InUse,
            (_, None) => Life::NoNamespace,
            (Self::Parked { .. }, _) => Life::Parked,
            _ => Life::BeingDeleted,
        };
        State {
            is_system: snapshot.owner.group.is_none(),
            life,
            is_suspended_by_site: Suspension::of(snapshot).holds(),
            is_suspended_by_federation: is_suspended_by_federation(snapshot),
        }
    }

    fn tenancy(snapshot: &'a Snapshot, cluster: &'a Federation) -> Result<Tenancy<'a>, Finding> {
        let name = &snapshot.owner.federation;
        if cluster.meta.deleted.is_some() {
            return Err(Finding::new(
                Reason::Terminating,
                format!("Cluster {name} is being deleted."),
            ));
        }
        let Some(policy) = policy(snapshot) else {
            let for_groups = format!(
                "The stored spec of Cluster {name} cannot be read. A site admin has to correct it."
            );
            let own = cluster
                .unreadable
                .as_deref()
                .filter(|_| snapshot.owner.group.is_none());
            return Err(own
                .cloned()
                .unwrap_or_else(|| Finding::new(Reason::ApiError, for_groups)));
        };
        let claim = Claim::make(
            &snapshot.owner,
            snapshot.namespace.as_ref(),
            &snapshot.settings.namespace,
        )?;
        Ok(Tenancy {
            cluster,
            group: snapshot.group.as_deref(),
            policy,
            claim,
        })
    }

    fn without_federation(snapshot: &Snapshot) -> Self {
        let name = &snapshot.owner.federation;
        let message = format!(
            "Namespace {name} is not the system namespace of a working Cluster. Create the ClusterNS in one. If an earlier \
             controller made {name}, a site admin can run federation-controller migrate."
        );
        let refusal = Finding::new(Reason::NoFederation, message);
        match snapshot.owned() {
            Some(namespace) if !namespace.is_terminating() => Self::Parked {
                cause: "it has no federation",
                refusal: Some(refusal),
            },
            _ => Self::Blocked(refusal),
        }
    }

    fn of_leaving(snapshot: &Snapshot) -> Self {
        match snapshot.owned() {
            None => Self::Gone,
            Some(namespace) if namespace.is_terminating() => {
                Self::Terminating(terminating(&namespace))
            }
            Some(namespace) => {
                Self::fate(snapshot, &namespace).unwrap_or_else(|cause| Self::Parked {
                    cause,
                    refusal: None,
                })
            }
        }
    }

    /// The error is the cause for parking.
    fn fate(snapshot: &Snapshot, namespace: &Owned) -> Result<Self, &'static str> {
        let owner = &snapshot.owner;
        let related = &snapshot.related;
        let absent = if owner.group.is_some() {
            "its ClusterNS is gone"
        } else {
            "its Cluster is gone"
        };
        let subject = snapshot
            .subject()
            .filter(|subject| subject.has_finalizer)
            .ok_or(absent)?;
        let case = Case {
            owner,
            subject,
            namespace,
        };
        case.check(snapshot.cluster.as_deref(), snapshot.system.as_ref())?;
        let Some(evidence) = &related.evidence else {
            return Ok(Self::Undecided);
        };
        let doomed = case.judge(evidence)?;
        let are_groups_settled = related.groups.is_empty()
            && !related
                .group_namespaces
                .iter()
                .any(|group| group.is_terminating());
        if are_groups_settled && !related.group_namespaces.is_empty() {
            return Err("one of its groups is");
        }
        Ok(Self::Doomed(doomed))
    }
}

/// An admin who takes our labels off a namespace keeps our bindings with it, and no suspension reaches those.
fn name_bindings_left(snapshot: &Snapshot, refusal: Finding) -> Finding {
    let owner = &snapshot.owner;
    let is_ours = |id: &_| {
        snapshot
            .cached(id)
            .is_some_and(|cached| cached.owner.as_ref() == Some(owner))
    };
    let left: Vec<_> = owner
        .tenant_binding_ids()
        .into_iter()
        .filter(is_ours)
        .map(|id| id.to_string())
        .collect();
    if refusal.reason != Reason::NameTaken || left.is_empty() {
        return refusal;
    }
    let message = format!(
        "Namespace {} no longer has the controller's labels, so nothing in it is changed, not by a suspension either. Tenants \
         still get in through {}. A site admin can delete what is named, or put the labels back.",
        owner.name(),
        left.join(" and ")
    );
    Finding::new(Reason::NameTaken, message)
}
