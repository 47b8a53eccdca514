//! The one place that says how urgent an owner's work is.

use crate::plan::decide::Loss;
use crate::plan::observed::Snapshot;
use crate::runtime::queue::Place;

/// Each has places of its own, so that none can fill another's. An earlier one starts first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    TakingAway,
    Cluster,
    FirstAccess,
    Rest,
}

impl Class {
    const ALL: [Self; 4] = [
        Self::TakingAway,
        Self::Cluster,
        Self::FirstAccess,
        Self::Rest,
    ];
    /// How many of each may run at once. A federation gets half.
    pub const CAPS: [usize; 4] = [16, 32, 24, 16];

    pub fn of(place: &Place) -> Self {
        Self::ALL[place.class]
    }
}

/// Why an owner is queued.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Of an object, or of the time.
    Change,
    /// Its reconcile has done what was urgent.
    Remainder,
    /// If such retries went first, they could keep the rest of their class waiting for as long as they fail.
    LastingFailure,
}

/// Within a class, what someone waits for goes before what follows from a change elsewhere.
pub fn classify(
    snapshot: &Snapshot,
    loss: Option<Loss>,
    occasion: Occasion,
    lane: String,
) -> Place {
    let loss = loss.filter(|_| occasion != Occasion::Remainder);
    let group = snapshot.group.as_deref();
    let is_unanswered =
        group.is_some_and(|group| group.status.observed_generation != Some(group.meta.generation));
    let (class, goes_first) = match loss {
        _ if snapshot.owner.group.is_none() => (Class::Cluster, true),
        Some(loss) => (Class::TakingAway, loss == Loss::Access),
        None if is_new(snapshot) => (Class::FirstAccess, awaits_access(snapshot)),
        None => (Class::Rest, is_unanswered),
    };
    Place {
        class: class as usize,
        lane,
        goes_first: goes_first && occasion != Occasion::LastingFailure,
    }
}

/// Whether it is a new group that its federation cannot enter yet.
pub fn awaits_access(snapshot: &Snapshot) -> bool {
    is_new(snapshot)
        && snapshot
            .cached(&snapshot.owner.federation_binding_id())
            .is_none()
}

/// `spec.Namespace` is written when a group has all its objects.
fn is_new(snapshot: &Snapshot) -> bool {
    let group = snapshot.group.as_ref();
    group.is_some_and(|group| group.spec.namespace.is_none() && group.meta.deleted.is_none())
}
