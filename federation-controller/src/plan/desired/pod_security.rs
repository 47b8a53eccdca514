//! A namespace's pod security labels. A level that an admin put there is lowered only when `podSecurity` says so.

use super::marks::Marks;
use crate::api::names::annotation;
use crate::plan::observed::{AUDIT, ENFORCE, Namespace, WARN};
use crate::plan::rules::policy::Enforce;

const BASELINE: &str = "baseline";
const RESTRICTED: &str = "restricted";

/// The level that a namespace should enforce.
pub fn enforced_level(enforce: Enforce, current: Option<&Namespace>) -> Option<&str> {
    own_level(enforce, admins_level(current)).or(admins_level(current))
}

fn own_level(enforce: Enforce, admins: Option<&str>) -> Option<&'static str> {
    match enforce {
        Enforce::Level(level) => Some(level.as_str()),
        Enforce::AtLeastBaseline if admins != Some(RESTRICTED) => Some(BASELINE),
        Enforce::AtLeastBaseline | Enforce::Nothing => None,
    }
}

pub fn mark(marks: Marks, enforce: Enforce, current: Option<&Namespace>) -> Marks {
    let mark = |key| current.and_then(|namespace| namespace.mark(key));
    let (level, admins) = (enforced_level(enforce, current), admins_level(current));
    let ours = own_level(enforce, admins);
    let by_policy = ours.filter(|_| matches!(enforce, Enforce::Level(_)));

    // Only the warning tells someone who applies a Deployment that its pods will be refused.
    let is_warning_admins = mark(WARN) == Some(RESTRICTED) && mark(annotation::WARNED_BEFORE).is_none();
    let follows = level == Some(RESTRICTED) && !is_warning_admins;
    marks
        .set(ENFORCE, level)
        .set(annotation::ENFORCED, by_policy)
        .set(annotation::ENFORCED_BEFORE, ours.map(|_| admins.unwrap_or_default()))
        .set(WARN, Some(if follows || is_warning_admins { RESTRICTED } else { BASELINE }))
        .set(annotation::WARNED_BEFORE, follows.then_some(BASELINE))
        .set(AUDIT, mark(AUDIT).filter(|level| *level == RESTRICTED).or(Some(BASELINE)))
}

/// The level that an admin has given the namespace, before the controller set one or since.
fn admins_level(namespace: Option<&Namespace>) -> Option<&str> {
    let [current, before, by_policy] =
        [ENFORCE, annotation::ENFORCED_BEFORE, annotation::ENFORCED].map(|key| namespace?.mark(key));
    let Some(before) = before else { return current };
    let rank =
        |level: Option<&str>| ["privileged", BASELINE, RESTRICTED].iter().position(|known| Some(*known) == level);
    let was_raised = rank(current) > rank(by_policy.or(Some(BASELINE)));
    if was_raised { current } else { Some(before).filter(|level| !level.is_empty()) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::PodSecurity;
    use crate::plan::owner::Owner;

    fn changes(enforce: Enforce, level: &str, annotations: Value) -> Option<Value> {
        let owner = Owner::group("f", "g");
        let mut meta = json!({"labels": owner.labels(), "annotations": annotations});
        for (key, value) in [(WARN, level), (AUDIT, "baseline"), (ENFORCE, level)] {
            meta["labels"][key] = value.into();
        }
        let namespace = Namespace::from_meta(&serde_json::from_value(meta).unwrap());
        mark(Marks::default(), enforce, Some(&namespace)).changes(&owner, Some(&namespace))
    }

    #[test]
    fn a_level_that_the_admin_set_is_left_alone_and_not_weakened_by_edit() {
        assert_eq!(changes(Enforce::Nothing, "restricted", json!({})), None);
        assert_eq!(changes(Enforce::AtLeastBaseline, "restricted", json!({})), None);
    }

    #[test]
    fn a_level_that_the_admin_raised_after_edit_stays_with_and_without_edit() {
        for enforce in [Enforce::AtLeastBaseline, Enforce::Nothing] {
            let changed = changes(enforce, "restricted", json!({annotation::ENFORCED_BEFORE: ""})).unwrap();
            assert!(changed["labels"].get(ENFORCE).is_none(), "{changed}");
        }
    }

    #[test]
    fn removing_the_policy_restores_the_earlier_level() {
        let set = changes(Enforce::Level(PodSecurity::Restricted), "baseline", json!({})).unwrap();
        assert_eq!(set["labels"][ENFORCE], "restricted");
        let restored = changes(Enforce::Nothing, "restricted", set["annotations"].clone()).unwrap();
        assert_eq!(restored["labels"][ENFORCE], "baseline");
        assert_eq!([&set["labels"][WARN], &restored["labels"][WARN]], ["restricted", "baseline"]);
    }
}
