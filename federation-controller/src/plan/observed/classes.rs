//! The site's StorageClasses, IngressClasses and RuntimeClasses.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Toleration;
use serde::{Deserialize, Serialize};

use crate::object::Object;

const DEFAULT_MARKS: [&str; 3] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "ingressclass.kubernetes.io/is-default-class",
];

/// One of any of those kinds.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub is_default: bool,
    /// What a RuntimeClass adds to its pods, each as [`class_toleration`] writes it.
    pub tolerations: Vec<String>,
}

/// Each kind by name.
#[derive(Debug, Default)]
pub struct Classes {
    pub storage: BTreeMap<String, Class>,
    pub ingress: BTreeMap<String, Class>,
    pub runtime: BTreeMap<String, Class>,
}

/// The classes of one kind that a group may use.
#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Usable {
    pub names: Vec<String>,
    /// The one that an object gets if it names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeClass {
    scheduling: Scheduling,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scheduling {
    tolerations: Vec<Toleration>,
}

impl Class {
    pub fn of(class: &Object) -> Self {
        let tolerations = class.decode::<RuntimeClass>().scheduling.tolerations;
        Self {
            is_default: DEFAULT_MARKS
                .iter()
                .any(|key| class.annotation(key) == Some("true")),
            tolerations: tolerations
                .iter()
                .map(|toleration| class_toleration(class.name(), toleration))
                .collect(),
        }
    }
}

/// The chart's policy writes a pod's tolerations in the same way. No part can have a colon or a comma in it.
pub fn class_toleration(class: &str, toleration: &Toleration) -> String {
    let [key, operator, value, effect] = [
        &toleration.key,
        &toleration.operator,
        &toleration.value,
        &toleration.effect,
    ]
    .map(|part| part.as_deref().unwrap_or_default());
    let operator = if operator.is_empty() {
        "Equal"
    } else {
        operator
    };
    format!("{class}:{key}:{operator}:{value}:{effect}")
}
