//! A namespace's pod security labels. A level that an admin put there is lowered only when `podSecurity` says so.

use super::marks::Marks;
use crate::api::PodSecurity;
use crate::api::names::annotation;
use crate::plan::observed::{AUDIT, ENFORCE, Namespace, WARN};

const BASELINE: &str = "baseline";
const RESTRICTED: &str = "restricted";

/// The level that a namespace should enforce: the one that the site has `set`, or else at `least` this one.
pub fn enforced_level(
    set: Option<PodSecurity>,
    least: PodSecurity,
    current: Option<&Namespace>,
) -> PodSecurity {
    set.unwrap_or(if admins_level(current) == Some(RESTRICTED) {
        PodSecurity::Restricted
    } else {
        least
    })
}

/// While neither level is known nothing changes, since any label could lower the API server's default.
pub fn mark(
    marks: Marks,
    set: Option<PodSecurity>,
    least: Option<PodSecurity>,
    current: Option<&Namespace>,
) -> Marks {
    let Some(least) = least.or(set) else {
        return marks;
    };
    let mark = |key| current.and_then(|namespace| namespace.mark(key));
    let level = Some(enforced_level(set, least, current).as_str());
    let admins = admins_level(current);
    let ours = level.filter(|_| set.is_some() || admins != Some(RESTRICTED));
    let recorded = ours.filter(|level| set.is_some() || *level != BASELINE);

    // Only the warning tells someone who applies a Deployment that its pods will be refused.
    let is_warning_admins =
        mark(WARN) == Some(RESTRICTED) && mark(annotation::WARNED_BEFORE).is_none();
    let follows = level == Some(RESTRICTED) && !is_warning_admins;
    marks
        .set(ENFORCE, level)
        .set(annotation::ENFORCED, recorded)
        .set(
            annotation::ENFORCED_BEFORE,
            ours.map(|_| admins.unwrap_or_default()),
        )
        .set(
            WARN,
            Some(if follows || is_warning_admins {
                RESTRICTED
            } else {
                BASELINE
            }),
        )
        .set(annotation::WARNED_BEFORE, follows.then_some(BASELINE))
        .set(
            AUDIT,
            mark(AUDIT)
                .filter(|level| *level == RESTRICTED)
                .or(Some(BASELINE)),
        )
}

/// The level that an admin has given the namespace, before the controller set one or since.
fn admins_level(namespace: Option<&Namespace>) -> Option<&str> {
    let [current, before, ours] = [ENFORCE, annotation::ENFORCED_BEFORE, annotation::ENFORCED]
        .map(|key| namespace?.mark(key));
    let Some(before) = before else { return current };
    let rank = |level: Option<&str>| {
        ["privileged", BASELINE, RESTRICTED]
            .iter()
            .position(|known| Some(*known) == level)
    };
    let was_raised = rank(current) > rank(ours.or(Some(BASELINE)));
    if was_raised {
        current
    } else {
        Some(before).filter(|level| !level.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::owner::Owner;

    fn changes(
        set: Option<PodSecurity>,
        least: PodSecurity,
        level: &str,
        annotations: Value,
    ) -> Option<Value> {
        let owner = Owner::group("f", "g");
        let mut meta = json!({"labels": owner.labels(), "annotations": annotations});
        for (key, value) in [(WARN, level), (AUDIT, "baseline"), (ENFORCE, level)] {
            meta["labels"][key] = value.into();
        }
        let namespace = Namespace::from_meta(&serde_json::from_value(meta).unwrap());
        mark(Marks::default(), set, Some(least), Some(&namespace)).changes(&owner, Some(&namespace))
    }

    #[test]
    fn a_stricter_level_of_the_admins_stays_whether_it_came_before_the_default_or_after() {
        assert_eq!(
            changes(None, PodSecurity::Baseline, "restricted", json!({})),
            None
        );
        let after = changes(
            None,
            PodSecurity::Baseline,
            "restricted",
            json!({annotation::ENFORCED_BEFORE: ""}),
        )
        .unwrap();
        assert!(after["labels"].get(ENFORCE).is_none(), "{after}");
    }

    #[test]
    fn the_earlier_level_comes_back_when_the_policy_or_the_servers_default_goes() {
        for (set, least) in [
            (Some(PodSecurity::Restricted), PodSecurity::Baseline),
            (None, PodSecurity::Restricted),
        ] {
            let raised = changes(set, least, "baseline", json!({})).unwrap();
            assert_eq!(raised["labels"][ENFORCE], "restricted");
            let restored = changes(
                None,
                PodSecurity::Baseline,
                "restricted",
                raised["annotations"].clone(),
            )
            .unwrap();
            assert_eq!(restored["labels"][ENFORCE], "baseline");
            assert_eq!(
                [&raised["labels"][WARN], &restored["labels"][WARN]],
                ["restricted", "baseline"]
            );
        }
    }
}
