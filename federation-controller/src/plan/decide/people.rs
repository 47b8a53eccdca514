//! The members who work under their own names. Each comes and goes without disturbing the others.

use super::diff;
use super::phase::policy;
use crate::api::Access;
use crate::plan::address::Id;
use crate::plan::desired::objects::{Person, members_role, people_binding};
use crate::plan::finding::{quoted, some_of};
use crate::plan::observed::{Group, Snapshot};
use crate::plan::owner::Owner;
use crate::plan::rules::entry::{State, Way};
use crate::plan::rules::ownership::Guard;
use crate::plan::rules::policy::Policy;
use crate::plan::step::{Plan, Step, Task};

pub const LEVELS: [Access; 3] = [Access::View, Access::Edit, Access::Admin];

/// The schema refuses the names of Kubernetes' own, but an object can be older than its schema.
fn asked(group: &Group) -> impl Iterator<Item = (Person<'_>, Access)> {
    let lists = group
        .spec
        .members
        .iter()
        .flat_map(|members| [("User", &members.users), ("Group", &members.groups)]);
    let people = lists.flat_map(|(kind, list)| {
        list.iter()
            .map(move |(name, &access)| (Person { kind, name }, access))
    });
    people.filter(|(person, _)| !person.name.starts_with("system:"))
}

/// Those who should have exactly this access, when nobody may have more than `most`.
fn people(group: &Group, most: Access, access: Access) -> Vec<Person<'_>> {
    asked(group)
        .filter(|(_, asked)| most.min(*asked) == access)
        .map(|(person, _)| person)
        .collect()
}

/// The bindings that a namespace which is open should have for them.
pub fn people_bindings(owner: &Owner, group: &Group, policy: Policy<'_>) -> Vec<Id> {
    let levels = LEVELS
        .into_iter()
        .filter(|&access| !people(group, policy.member_access(), access).is_empty());
    levels.map(|access| owner.people_id(access)).collect()
}

/// Takes out of the bindings whoever should not be in them. It adds nobody, since that has to wait for the limits.
pub fn removals(snapshot: &Snapshot, state: State) -> [Option<Step>; 3] {
    LEVELS.map(|access| {
        let owner = &snapshot.owner;
        let id = snapshot.owner.people_id(access);
        let group = snapshot.group.as_deref()?;
        let cached = snapshot.cached(&id)?;
        // Without a policy that can be read, only the federation's own changes are carried out.
        let most = policy(snapshot).map_or(access, Policy::member_access);
        let bound = cached.subjects()?;
        let mut staying = people(group, most, access);
        staying.retain(|person| {
            state.binds(Way::Member)
                && bound.role == members_role(access)
                && bound.contains(person.kind, person.name)
        });
        if staying.is_empty() {
            return diff::delete(snapshot, id, Guard::ByName);
        }
        (staying.len() < bound.count())
            .then(|| Step::Apply(people_binding(owner, access, &staying), Guard::ByName))
    })
}

pub fn admit(plan: &mut Plan, snapshot: &Snapshot, policy: Policy<'_>, group: &Group) {
    for access in LEVELS {
        let people = people(group, policy.member_access(), access);
        if !people.is_empty() {
            let binding = people_binding(&snapshot.owner, access, &people);
            plan.grant
                .extend(diff::apply(snapshot, binding, Guard::ByName).map(Task::from));
        }
    }
}

/// The most that a member can do, as the bindings have it. `None` if the group names no members.
pub fn access_in_force(snapshot: &Snapshot, group: &Group) -> Option<Access> {
    asked(group).next()?;
    let is_bound = |access: &Access| {
        snapshot
            .cached(&snapshot.owner.people_id(*access))
            .is_some()
    };
    let most = snapshot.owned().and(LEVELS.into_iter().rfind(is_bound));
    Some(most.unwrap_or(Access::None))
}

/// Names those who get less than was asked for them.
pub fn warning(group: &Group, policy: Policy<'_>) -> Option<String> {
    let most = policy.member_access();
    let lowered: Vec<_> = asked(group)
        .filter(|(_, asked)| *asked > most)
        .map(|(person, _)| quoted(person.name))
        .take(4)
        .collect();
    (!lowered.is_empty()).then(|| {
        format!(
            "The site's memberAccess is {most:?}, which is all that is given to {}, until the site gives more in groups.{}.memberAccess.",
            some_of(&lowered),
            policy.namespace()
        )
    })
}
