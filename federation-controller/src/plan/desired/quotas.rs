//! Which ResourceQuota has which part of a namespace's limits.
//!
//! One with no scope counts spare pods too, and one with a scope counts nothing but pods. So where there may be spare
//! pods, what pods request moves from `slate` to `slate-guaranteed`.

use super::layout::Layout;
use crate::api::Resources;
use crate::api::names::{ALIAS_QUOTA, GUARANTEED_QUOTA, LIMITS, SPARE_QUOTA};
use crate::plan::observed::Snapshot;

/// Each one's name and list. There is none for an empty list.
pub fn quotas(snapshot: &Snapshot, layout: &Layout) -> [(&'static str, Resources); 4] {
    let is_split = !layout.spare.hard.is_empty();
    let [home, other] = if is_split {
        [GUARANTEED_QUOTA, LIMITS]
    } else {
        [LIMITS, GUARANTEED_QUOTA]
    };
    let of_pods = layout.hard.only(|name| name.can_be_scoped());
    // A resource leaves its old quota only when the new one counts it, so it is never without a limit.
    let mut moving = of_pods.clone();
    moving.retain(|name, _| {
        snapshot
            .quota(other)
            .is_some_and(|old| old.hard.contains_key(name))
            && snapshot.quota(home).is_none_or(|new| !new.counts(name))
    });
    let (mut unscoped, guaranteed) = if is_split {
        (moving, of_pods)
    } else {
        (of_pods, moving)
    };
    unscoped.append(&mut layout.hard.only(|name| !name.can_be_scoped()));
    [
        (LIMITS, unscoped),
        (GUARANTEED_QUOTA, guaranteed),
        (SPARE_QUOTA, layout.spare.hard.clone()),
        (ALIAS_QUOTA, layout.mirror.clone()),
    ]
}
