//! A Warning Event, as far as `status` reads it.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::object::Object;

/// Of one namespace, so many workloads are named for each kind of trouble.
pub const MOST_WORKLOADS: usize = 5;
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Warning {
    pub involved_object: Reference,
    pub last_timestamp: Option<Timestamp>,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Warning {
    pub fn of(event: &Object) -> Self {
        let mut warning: Self = event.decode();
        warning.message = shortened(&warning.message);
        warning
    }
}

/// For text whose length a tenant can choose.
pub fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_MESSAGE).collect()
}
