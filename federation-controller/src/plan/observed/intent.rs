//! What the site and the federation asked for at one moment, without the rest of that snapshot.

use super::meta::Meta;
use super::snapshot::Snapshot;

pub struct Intent([Option<Meta>; 2]);

impl Intent {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self(askers(snapshot).map(Option::<&Meta>::cloned))
    }

    /// Whether they ask for the same in this snapshot.
    pub fn holds_in(&self, snapshot: &Snapshot) -> bool {
        self.0.iter().zip(askers(snapshot)).all(|pair| match pair {
            (Some(then), Some(now)) => then.same_intent(now),
            (then, now) => then.is_none() && now.is_none(),
        })
    }
}

/// The `Cluster`, and the owner's own object.
fn askers(snapshot: &Snapshot) -> [Option<&Meta>; 2] {
    [
        snapshot.cluster.as_ref().map(|cluster| &cluster.meta),
        snapshot.subject(),
    ]
}
