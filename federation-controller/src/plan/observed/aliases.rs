//! An extended resource that a DeviceClass backs is the same hardware under another name.
//!
//! Where a `Cluster` names the class, everything goes by that name, since only its quota counts every way of asking.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::meta::Meta;
use crate::api::{CLAIMED_DEVICES, Hours, ResourceList, ResourceName, Resources, Term};
use crate::object::Object;

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceClass {
    pub name: String,
    created: Timestamp,
    /// The extended resource that it backs.
    pub backs: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeviceClassSpec {
    extended_resource_name: Option<String>,
}

impl DeviceClass {
    pub fn of(class: &Object) -> Self {
        let Meta { name, created, .. } = Meta::of(&class.metadata);
        Self {
            name,
            created,
            backs: class.spec::<DeviceClassSpec>().extended_resource_name,
        }
    }
}

/// By extended resource, the name that it goes by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Aliases(BTreeMap<String, String>);

impl Aliases {
    /// Of several classes that back one resource, the scheduler takes the newest, and then the first by name.
    pub fn of(classes: &[DeviceClass], named: &BTreeSet<String>) -> Self {
        let mut classes: Vec<_> = classes.iter().collect();
        classes.sort_by_key(|class| (class.created, std::cmp::Reverse(&class.name)));
        let mut backers: BTreeMap<_, _> = classes
            .iter()
            .filter_map(|class| Some((class.backs.clone()?, &class.name)))
            .collect();
        backers.retain(|_, class| named.contains(*class));
        Self(
            backers
                .into_iter()
                .map(|(resource, class)| (resource, format!("{class}{CLAIMED_DEVICES}")))
                .collect(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// Where a list has both names, the figure of the class holds.
    pub fn respell(&self, list: &mut ResourceList) {
        let class_of = |key: &str| self.0.get(ResourceName::of(key).bare());
        let aliased: Vec<_> = list
            .0
            .extract_if(.., |key, _| class_of(key).is_some())
            .collect();
        for (class, quantity) in aliased
            .into_iter()
            .filter_map(|(key, quantity)| Some((class_of(&key)?, quantity)))
        {
            list.0.entry(class.clone()).or_insert(quantity);
        }
    }

    /// A class with no rate takes that of its other name, which keeps its own for the hours from before.
    pub fn lend_rates(&self, rates: &mut ResourceList) {
        for (resource, class) in &self.0 {
            let other = rates
                .0
                .iter()
                .find(|(name, _)| ResourceName::of(name).bare() == resource);
            if let Some(rate) = other.map(|(_, rate)| rate.clone()) {
                rates.0.entry(class.clone()).or_insert(rate);
            }
        }
    }

    pub fn respell_windows(&self, term: &mut Term) {
        for name in term.window_resources() {
            if let Some(class) = self.0.get(ResourceName::of(name).bare()) {
                *name = class.clone();
            }
        }
    }

    /// A pod's requests, with each device under the name that it goes by.
    pub fn fold(&self, mut requests: Resources) -> Resources {
        let class_of = |name: &str| {
            self.0
                .get(name)
                .cloned()
                .or_else(|| ResourceName::of(name).as_claimed())
        };
        let aliased: Vec<_> = requests
            .extract_if(.., |name, _| class_of(name).is_some())
            .collect();
        for (name, amount) in aliased {
            requests.add(
                &class_of(&name)
                    .map(|class| (class, amount))
                    .into_iter()
                    .collect(),
            );
        }
        requests
    }

    /// Hours from before the `Cluster` named the class still count.
    pub fn fold_hours(&self, hours: &mut Hours) {
        for (resource, class) in &self.0 {
            if let Some(earlier) = hours.remove(resource) {
                *hours.entry(class.clone()).or_default() += earlier;
            }
        }
    }

    /// A node's device plugin can have the extended resource too, and makes no claim. So it gets the limit of its class.
    pub fn mirror(&self, hard: &Resources) -> Resources {
        let limit = |(resource, class): (&String, _)| {
            Some((
                ResourceName::of(resource).in_quota(),
                *hard.get::<String>(class)?,
            ))
        };
        self.0.iter().filter_map(limit).collect()
    }
}
