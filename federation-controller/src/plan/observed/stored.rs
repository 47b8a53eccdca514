//! The two custom resources.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::aliases::{Aliases, DeviceClass};
use super::hold::Hold;
use super::loan::Recalls;
use super::meta::Meta;
use crate::api::keep;
use crate::api::names::annotation;
use crate::api::{
    ClusterNSSpec, ClusterNSStatus, ClusterSpec, ClusterStatus, Reason, ResourceList, ResourceName,
};
use crate::object::{Object, abridged};
use crate::plan::finding::{Finding, quoted};

pub type Federation = Stored<ClusterSpec, ClusterStatus>;
pub type Group = Stored<ClusterNSSpec, ClusterNSStatus>;

/// A `Cluster` or a `ClusterNS`. One that cannot be decoded is kept, so that it can be reported.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<Spec, Status> {
    pub meta: Meta,
    pub spec: Spec,
    pub status: Status,
    pub token_hash: Option<String>,
    /// Empty for a `ClusterNS`, which is not the site's to keep.
    pub missing_keep_marks: Vec<(&'static str, String)>,
    /// The groups that a `Cluster` is marked to keep suspended. `None` stands for the whole of it.
    pub stays_suspended: BTreeMap<Option<String>, Hold>,
    pub recalls: Recalls,
    /// Roughly its bytes on the API server.
    pub size: u64,
    /// Set when `spec` is only a default that stands in for what could not be read.
    pub unreadable: Option<Box<Finding>>,
    /// `None` unless the spec names a DeviceClass.
    devices: Option<Box<Devices<Spec>>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Devices<Spec> {
    classes: BTreeSet<String>,
    /// These have been applied to `spec`.
    aliases: Aliases,
    written: Spec,
}

fn classes_in<'a>(lists: impl Iterator<Item = &'a mut ResourceList>) -> BTreeSet<String> {
    let keys = lists.flat_map(|list| list.0.keys());
    keys.filter_map(|key| ResourceName::of(key).device_class())
        .map(Into::into)
        .collect()
}

fn spec_checksum(object: &Object) -> u64 {
    let spec = object.spec::<Option<&RawValue>>().map(RawValue::get);
    BuildHasherDefault::<DefaultHasher>::new().hash_one(spec)
}

fn suspension_marks(cluster: &Object) -> BTreeMap<Option<String>, Hold> {
    let annotations = cluster.metadata.annotations.iter().flatten();
    let marked = |key: &str| match key.strip_prefix(annotation::GROUP_STAYS_SUSPENDED) {
        Some(group) => Some(Some(group.to_owned())),
        None => (key == annotation::STAY_SUSPENDED).then_some(None),
    };
    annotations
        .filter_map(|(key, value)| marked(key).zip(Hold::of(value)))
        .collect()
}

impl<Spec: DeserializeOwned + Default, Status: DeserializeOwned + Default> Stored<Spec, Status> {
    fn decode(object: &Object) -> Self {
        let spec = object.try_spec::<Spec>();
        let unreadable = spec.as_ref().err().map(|error| {
            let message = format!(
                "The stored spec of {} cannot be read: {}. Correct it with kubectl edit.",
                object.name(),
                quoted(&error.to_string())
            );
            Box::new(Finding::new(Reason::ApiError, message))
        });
        Self {
            meta: Meta {
                spec_checksum: spec_checksum(object),
                ..Meta::of(&object.metadata)
            },
            spec: spec.unwrap_or_default(),
            status: object.status(),
            token_hash: object.annotation(annotation::TOKEN_HASH).map(abridged),
            missing_keep_marks: Vec::new(),
            stays_suspended: BTreeMap::new(),
            recalls: Recalls::new(),
            size: object.json().len() as u64,
            unreadable,
            devices: None,
        }
    }
}

impl Federation {
    pub fn of(object: &Object) -> Self {
        let mut cluster = Self::decode(object);
        cluster.missing_keep_marks = keep::missing(object.metadata.annotations.as_ref());
        cluster.stays_suspended = suspension_marks(object);
        cluster.recalls = object
            .annotation(annotation::RECALL)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        let classes = classes_in(cluster.spec.device_lists());
        let devices = |classes| {
            Devices {
                classes,
                aliases: Aliases::default(),
                written: cluster.spec.clone(),
            }
            .into()
        };
        cluster.devices = Some(classes)
            .filter(|classes| !classes.is_empty())
            .map(devices);
        cluster
    }

    pub fn device_classes(&self) -> impl Iterator<Item = &String> {
        self.devices.iter().flat_map(|devices| &devices.classes)
    }

    pub fn aliases(&self) -> Aliases {
        self.devices
            .as_ref()
            .map(|devices| devices.aliases.clone())
            .unwrap_or_default()
    }

    /// With each device under the one name that it goes by at a site with these classes.
    pub fn among(self, classes: &[DeviceClass]) -> Self {
        let aliases = self
            .devices
            .as_ref()
            .map(|devices| Aliases::of(classes, &devices.classes));
        self.respelt(aliases.unwrap_or_default())
    }

    pub fn respelt(mut self, aliases: Aliases) -> Self {
        if let Some(devices) = self
            .devices
            .as_mut()
            .filter(|devices| devices.aliases != aliases)
        {
            self.spec = devices.written.clone();
            self.spec
                .device_lists()
                .for_each(|list| aliases.respell(list));
            for term in self.spec.terms_mut() {
                aliases.respell_windows(term);
            }
            for rates in self.spec.rates.iter_mut().flat_map(BTreeMap::values_mut) {
                aliases.lend_rates(rates);
            }
            devices.aliases = aliases;
        }
        self
    }
}

impl Group {
    /// A tenant writes it, so its texts are abridged. A key that was too long to be valid is still not valid.
    pub fn of(object: &Object) -> Self {
        let mut group = Self::decode(object);
        for text in [&mut group.spec.namespace, &mut group.spec.organization]
            .into_iter()
            .flatten()
        {
            *text = abridged(text);
        }
        for list in group.spec.device_lists() {
            list.0 = std::mem::take(&mut list.0)
                .into_iter()
                .map(|(key, value)| (abridged(&key), value))
                .collect();
        }
        group
    }

    pub fn asks_for_device_class(&self) -> bool {
        let mut keys = self.spec.quota.iter().flat_map(|list| list.0.keys());
        keys.any(|key| ResourceName::of(key).device_class().is_some())
    }

    /// With each device under the name that it goes by in its federation.
    pub fn respelt(mut self, aliases: &Aliases) -> Self {
        self.spec
            .device_lists()
            .for_each(|list| aliases.respell(list));
        if let Some(term) = &mut self.spec.term {
            aliases.respell_windows(term);
        }
        self
    }
}
