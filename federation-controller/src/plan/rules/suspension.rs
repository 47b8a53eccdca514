//! Whether the site has suspended a namespace: by a field of the `Cluster`, or by the mark that `suspend` leaves.
//!
//! kubectl and Helm can drop a field that they never wrote. So the command also marks the namespace and the `Cluster`, and
//! either mark holds until `resume` removes it or the field says `false`. A `false` that was there before does not count: see [`Hold`].

use super::policy::Policy;
use crate::api::Reason;
use crate::api::names::{annotation, label};
use crate::plan::finding::Finding;
use crate::plan::observed::{Federation, Hold, Namespace, Snapshot};
use crate::plan::owner::Owner;

/// What the site has suspended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Cluster,
    Group,
}

/// All that can suspend one owner. The namespaces are the owner's own and its federation's, if those exist.
#[derive(Clone, Copy)]
pub struct Suspension<'a> {
    pub owner: &'a Owner,
    pub cluster: Option<&'a Federation>,
    pub system: Option<&'a Namespace>,
    pub namespace: Option<&'a Namespace>,
}

impl<'a> Suspension<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let namespace = snapshot.namespace.as_deref();
        Self {
            owner: &snapshot.owner,
            cluster: snapshot.cluster.as_deref(),
            system: snapshot.system.as_deref(),
            namespace: namespace.filter(|_| snapshot.owned().is_some()),
        }
    }

    pub fn holds(self) -> bool {
        self.extent().is_some()
    }

    pub fn extent(self) -> Option<Extent> {
        if self.holds_for(None, self.system) {
            return Some(Extent::Cluster);
        }
        let group = self.owner.group.as_deref()?;
        self.holds_for(Some(group), self.namespace)
            .then_some(Extent::Group)
    }

    fn holds_for(self, group: Option<&str>, namespace: Option<&Namespace>) -> bool {
        let hold = marked_hold(self.cluster, group, namespace);
        if hold == Some(Hold::UntilResume) {
            return true;
        }
        let is_marked = hold.is_some();
        // With no spec to read, what was suspended stays so.
        let Some(cluster) = self.cluster.filter(|cluster| cluster.unreadable.is_none()) else {
            return is_marked || namespace.is_some_and(|it| it.is(label::SUSPENDED));
        };
        let defaults = group.and(cluster.spec.group_defaults.as_ref());
        written(cluster, group).unwrap_or_else(|| {
            is_marked || defaults.is_some_and(|policy| policy.suspended == Some(true))
        })
    }

    /// Whether the owner's own entry says `suspended: false`, and that clears its marks.
    pub fn is_lifted(self) -> bool {
        self.says_false() && !self.waits_for_resume()
    }

    /// The mark that `suspend` has to leave.
    pub fn hold_to_mark(self) -> Hold {
        if self.says_false() || self.waits_for_resume() {
            Hold::UntilResume
        } else {
            Hold::UntilFalse
        }
    }

    fn says_false(self) -> bool {
        self.cluster
            .is_some_and(|cluster| written(cluster, self.owner.group.as_deref()) == Some(false))
    }

    fn waits_for_resume(self) -> bool {
        let group = self.owner.group.as_deref();
        marked_hold(self.cluster, group, self.namespace) == Some(Hold::UntilResume)
    }

    /// What the condition says of it.
    pub fn finding(self) -> Option<Finding> {
        let federation = &self.owner.federation;
        let name = self.owner.name();
        let message = match self.extent()? {
            Extent::Cluster => format!(
                "The site has suspended Cluster {federation}. A site admin can run: federation-controller resume --cluster {federation}"
            ),
            Extent::Group => format!(
                "The site has suspended {name} in Cluster {federation}. A site admin can run: federation-controller resume {name}"
            ),
        };
        Some(Finding::new(Reason::Suspended, message))
    }
}

/// The stronger of the marks on the `Cluster` and on the namespace.
fn marked_hold(
    cluster: Option<&Federation>,
    group: Option<&str>,
    namespace: Option<&Namespace>,
) -> Option<Hold> {
    let key = group.map(Into::into);
    let on_cluster = cluster.and_then(|it| it.stays_suspended.get(&key).copied());
    let on_namespace = namespace.and_then(|it| Hold::of(it.mark(annotation::STAY_SUSPENDED)?));
    on_cluster.max(on_namespace)
}

/// The field `suspended` of a group's own entry, or with no group that of the `Cluster`.
fn written(cluster: &Federation, group: Option<&str>) -> Option<bool> {
    match group {
        None => cluster.spec.suspended,
        Some(_) => {
            let policy = Policy::new(&cluster.meta.name, &cluster.spec, group);
            policy.named()?.suspended
        }
    }
}

/// The annotation of a `Cluster` that keeps one of its groups suspended, or with no group the whole of it.
pub fn mark_on_cluster(group: Option<&str>) -> String {
    match group {
        Some(group) => format!("{}{group}", annotation::GROUP_STAYS_SUSPENDED),
        None => annotation::STAY_SUSPENDED.into(),
    }
}

/// Those of a `Cluster`'s marks that a `suspended: false` has ended.
pub fn lifted_marks(cluster: &Federation) -> impl Iterator<Item = String> {
    let marks = cluster.stays_suspended.iter();
    marks
        .filter(|(_, hold)| **hold == Hold::UntilFalse)
        .map(|(group, _)| group.as_deref())
        .filter(|&group| written(cluster, group) == Some(false))
        .map(mark_on_cluster)
}

/// Whether a group's federation has suspended it. With no `ClusterNS` to read, what was suspended stays so.
pub fn is_suspended_by_federation(snapshot: &Snapshot) -> bool {
    match snapshot
        .group
        .as_ref()
        .filter(|group| group.unreadable.is_none())
    {
        Some(group) => group.spec.suspended == Some(true),
        None => snapshot
            .owned()
            .is_some_and(|namespace| namespace.is(label::GROUP_SUSPENDED)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::Object;

    fn extent(group: Option<&str>, annotations: Value, spec: Value) -> Option<Extent> {
        let cluster = json!({"metadata": {"name": "f", "annotations": annotations}, "spec": spec});
        let owner = Owner::of_namespace("f", group.unwrap_or("f"));
        let suspension = Suspension {
            owner: &owner,
            cluster: Some(&Federation::of(&Object::of(&cluster))),
            system: None,
            namespace: None,
        };
        suspension.extent()
    }

    #[test]
    fn the_defaults_do_not_reach_the_system_namespace() {
        let spec = json!({"groupDefaults": {"suspended": true}});
        assert_eq!(extent(None, json!({}), spec.clone()), None);
        assert_eq!(extent(Some("g"), json!({}), spec), Some(Extent::Group));
    }

    #[test]
    fn a_named_policy_cannot_lift_the_suspension_of_the_cluster() {
        let spec = json!({"suspended": true, "groups": {"g": {"suspended": false}}});
        assert_eq!(extent(Some("g"), json!({}), spec), Some(Extent::Cluster));
    }

    #[test]
    fn only_false_on_the_same_entry_beats_a_mark() {
        let marked = |group, spec| extent(Some("g"), json!({mark_on_cluster(group): "true"}), spec);
        let elsewhere = json!({"suspended": false, "groupDefaults": {"suspended": false}});
        let own = json!({"groups": {"g": {"suspended": false}}});
        assert_eq!(marked(Some("g"), elsewhere.clone()), Some(Extent::Group));
        assert_eq!(marked(Some("g"), own.clone()), None);
        assert_eq!(marked(Some("other"), json!({})), None);
        assert_eq!(marked(None, own), Some(Extent::Cluster));
        assert_eq!(marked(None, elsewhere), None);
    }
}
