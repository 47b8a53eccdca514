//! The labels and annotations on a namespace. Tenants cannot write them, so they are the record.

use serde_json::{Value, json};

use crate::api::names::annotation;
use crate::api::{ResourceList, Resources};
use crate::plan::observed::{AUDIT, ENFORCE, LABELS, Namespace, WARN};
use crate::plan::owner::Owner;
use crate::plan::rules::grant::Grant;
use crate::plan::rules::policy::Enforce;

/// Marks to set, or with `None` to remove. Those not listed stay as they are.
#[derive(Debug, Default)]
pub struct Marks(Vec<(&'static str, Option<String>)>);

impl Marks {
    pub fn flag(self, key: &'static str, on: bool) -> Self {
        self.set(key, on.then_some("true"))
    }

    pub fn revision(self, revision: i64) -> Self {
        self.set(annotation::REVISION, (revision > 0).then_some(revision))
    }

    pub fn grant(self, grant: &Grant) -> Self {
        let held = Some(&grant.held).filter(|held| !held.is_empty());
        self.resources(annotation::QUOTA, Some(&grant.quota))
            .resources(annotation::HELD, held)
            .resources(annotation::CHARGE, None)
    }

    pub fn resources(self, key: &'static str, resources: Option<&Resources>) -> Self {
        self.set(key, resources.map(|resources| json!(ResourceList::from(resources))))
    }

    /// A level that the admin had put on the namespace comes back when the policy's is removed.
    pub fn pod_security(mut self, enforce: Enforce, current: Option<&Namespace>) -> Self {
        let mark = |key| current.and_then(|namespace| namespace.mark(key));
        for key in [WARN, AUDIT] {
            self = self.set(key, mark(key).filter(|level| *level == "restricted").or(Some("baseline")));
        }
        let before = mark(annotation::ENFORCED_BEFORE).or(mark(ENFORCE)).unwrap_or_default();
        let level = match enforce {
            Enforce::Level(level) => level.as_str(),
            Enforce::AtLeastBaseline if before != "restricted" => "baseline",
            _ => {
                return self
                    .set(ENFORCE, Some(before).filter(|level| !level.is_empty()))
                    .flag(annotation::ENFORCED_BEFORE, false);
            }
        };
        self.set(ENFORCE, Some(level)).set(annotation::ENFORCED_BEFORE, Some(before))
    }

    fn set(mut self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.0.push((key, value.map(|value| value.to_string())));
        self
    }

    /// The metadata that would bring a namespace into line, or `None` if it already is.
    pub fn changes(&self, owner: &Owner, current: Option<&Namespace>) -> Option<Value> {
        let mut metadata = json!({"labels": owner.labels()});
        let mut changed = current.is_none_or(|namespace| namespace.owner.is_none());
        for (key, value) in &self.0 {
            if current.and_then(|namespace| namespace.mark(key)) != value.as_deref() {
                metadata[if LABELS.contains(key) { "labels" } else { "annotations" }][key] = json!(value);
                changed = true;
            }
        }
        changed.then_some(metadata)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::PodSecurity;

    fn changes(enforce: Enforce, level: &str, annotations: Value) -> Option<Value> {
        let owner = Owner::group("f", "g");
        let mut meta = json!({"labels": owner.labels(), "annotations": annotations});
        for (key, value) in [(WARN, "baseline"), (AUDIT, "baseline"), (ENFORCE, level)] {
            meta["labels"][key] = value.into();
        }
        let namespace = Namespace::from_meta(&serde_json::from_value(meta).unwrap());
        Marks::default().pod_security(enforce, Some(&namespace)).changes(&owner, Some(&namespace))
    }

    #[test]
    fn a_level_that_the_admin_set_is_left_alone_and_not_weakened_by_edit() {
        assert_eq!(changes(Enforce::Nothing, "restricted", json!({})), None);
        assert_eq!(changes(Enforce::AtLeastBaseline, "restricted", json!({})), None);
    }

    #[test]
    fn removing_the_policy_restores_the_earlier_level() {
        let set = changes(Enforce::Level(PodSecurity::Restricted), "baseline", json!({})).unwrap();
        assert_eq!(set["labels"][ENFORCE], "restricted");
        let restored = changes(Enforce::Nothing, "restricted", set["annotations"].clone()).unwrap();
        assert_eq!(restored["labels"][ENFORCE], "baseline");
    }
}
