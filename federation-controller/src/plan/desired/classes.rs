//! What a namespace records of the site's classes. Neither an admission policy nor a member can read those.

use std::collections::BTreeMap;

use serde_json::json;

use super::marks::Marks;
use crate::api::Allow;
use crate::api::names::{SPARE_CLASS, annotation};
use crate::plan::observed::{Admission, Class, Usable};

/// Members are told of so many of each kind.
const MOST_NAMES: usize = 64;

pub fn mark(marks: Marks, allow: &Allow, admission: &Admission, has_members: bool) -> Marks {
    let tolerations: Vec<_> = allowed(&admission.classes.runtime, &allow.runtime_classes)
        .flat_map(|(_, class)| class.tolerations.iter().map(String::as_str))
        .collect();
    let usable = Some(usable(allow, admission)).filter(|usable| has_members && !usable.is_empty());
    marks
        .set(
            annotation::ALLOW_CLASS_TOLERATIONS,
            (!tolerations.is_empty()).then(|| tolerations.join(",")),
        )
        .set(annotation::CLASSES, usable.map(|usable| json!(usable)))
}

/// By kind. A kind of which the group may use none is left out.
fn usable(allow: &Allow, admission: &Admission) -> BTreeMap<&'static str, Usable> {
    let of_kind = |classes, list| {
        let names = allowed(classes, list).map(|(name, _)| name.clone());
        let default = allowed(classes, list).find(|(_, class)| class.is_default);
        Usable {
            names: names.take(MOST_NAMES).collect(),
            default: default.map(|(name, _)| name.clone()),
        }
    };
    let priorities = admission.priorities.classes.iter().filter(|(name, value)| {
        *name != SPARE_CLASS && allow.max_priority.is_none_or(|most| **value <= most)
    });
    let priorities = Usable {
        names: priorities
            .map(|(name, _)| name.clone())
            .take(MOST_NAMES)
            .collect(),
        default: None,
    };
    let classes = &admission.classes;
    let mut usable = BTreeMap::from([
        (
            "StorageClass",
            of_kind(&classes.storage, &allow.storage_classes),
        ),
        (
            "IngressClass",
            of_kind(&classes.ingress, &allow.ingress_classes),
        ),
        ("PriorityClass", priorities),
    ]);
    usable.retain(|_, usable| !usable.names.is_empty());
    usable
}

/// A list that is `None` allows any.
fn allowed<'a>(
    classes: &'a BTreeMap<String, Class>,
    list: &'a Option<Vec<String>>,
) -> impl Iterator<Item = (&'a String, &'a Class)> {
    classes
        .iter()
        .filter(|(name, _)| list.as_ref().is_none_or(|list| list.contains(name)))
}
