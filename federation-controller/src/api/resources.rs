use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantity::{Amount, Quantity};
use super::resource_name::ResourceName;

/// Quantities by resource name, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("maxProperties" = 64))]
pub struct ResourceList(pub BTreeMap<String, Quantity>);

/// Exact amounts by resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Option<ResourceList>", into = "ResourceList")]
pub struct Resources(BTreeMap<String, Amount>);

impl Resources {
    /// The amount of one resource, which is zero if it is not listed.
    pub fn amount(&self, name: &str) -> Amount {
        self.get(name).copied().unwrap_or_default()
    }

    /// Lifts each amount to at least what `other` has.
    pub fn raise_to(&mut self, other: &Self) {
        for (name, &amount) in other.iter() {
            let own = self.entry(name.clone()).or_default();
            *own = amount.max(*own);
        }
    }

    /// Adds each amount of `other`.
    pub fn add(&mut self, other: &Self) {
        for (name, &amount) in other.iter() {
            let own = self.entry(name.clone()).or_default();
            *own = *own + amount;
        }
    }

    /// Whether no amount in `other` is larger than here.
    pub fn covers(&self, other: &Self) -> bool {
        other
            .iter()
            .all(|(name, &amount)| self.amount(name) >= amount)
    }

    /// The entries whose names pass a test.
    pub fn only(&self, test: impl Fn(ResourceName<'_>) -> bool) -> Self {
        self.iter()
            .filter(|(name, _)| test(ResourceName::of(name)))
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// Lowers each amount to at most what `caps` has, if that lists it.
    pub fn lower_to(&mut self, caps: &Self) {
        for (name, amount) in self.iter_mut() {
            *amount = caps.get(name).map_or(*amount, |&cap| cap.min(*amount));
        }
    }

    /// The entries that are larger than in `other`.
    pub fn above(&self, other: &Self) -> Self {
        self.iter()
            .filter(|&(name, &amount)| amount > other.amount(name))
            .map(|(name, &amount)| (name, amount))
            .collect()
    }

    /// What is left of each amount when `other` is taken, which is never below zero.
    pub fn less(&self, other: &Self) -> Self {
        self.iter()
            .map(|(name, &amount)| (name, amount - other.amount(name).min(amount)))
            .collect()
    }

    /// The same resources, each at zero.
    pub fn zeroed(&self) -> Self {
        self.keys().map(|name| (name, Amount::ZERO)).collect()
    }

    /// Whether no amount is above zero.
    pub fn is_zero(&self) -> bool {
        self.values().all(|amount| *amount == Amount::ZERO)
    }

    /// The same amounts, as those of spare pods.
    pub fn as_spare(&self) -> Self {
        self.iter()
            .map(|(name, &amount)| (ResourceName::of(name).as_spare(), amount))
            .collect()
    }

    /// Exactly, for people: "cpu 4, memory 8Gi".
    pub(crate) fn listed(&self) -> String {
        let each = self.iter().map(|(name, &amount)| {
            let short = ResourceName::of(name).short();
            format!("{short} {}", Self::show(name, amount))
        });
        each.collect::<Vec<_>>().join(", ")
    }

    /// An amount as people write it for that resource.
    pub fn show(name: &str, amount: Amount) -> String {
        if ResourceName::of(name).is_bytes() {
            amount.as_bytes()
        } else {
            amount.to_string()
        }
    }
}

impl<'a> std::iter::Sum<&'a Self> for Resources {
    fn sum<I: Iterator<Item = &'a Self>>(lists: I) -> Self {
        let mut sum = Self::default();
        lists.for_each(|list| sum.add(list));
        sum
    }
}

impl Deref for Resources {
    type Target = BTreeMap<String, Amount>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Resources {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<K: Into<String>> FromIterator<(K, Amount)> for Resources {
    fn from_iter<I: IntoIterator<Item = (K, Amount)>>(items: I) -> Self {
        Self(
            items
                .into_iter()
                .map(|(name, amount)| (name.into(), amount))
                .collect(),
        )
    }
}

/// For lists that Kubernetes or the controller wrote. An entry that is no quantity is left out.
impl From<&ResourceList> for Resources {
    fn from(list: &ResourceList) -> Self {
        list.0
            .iter()
            .filter_map(|(name, quantity)| Some((name, quantity.0.parse().ok()?)))
            .collect()
    }
}

impl From<&Resources> for ResourceList {
    fn from(resources: &Resources) -> Self {
        Self(
            resources
                .iter()
                .map(|(name, &amount)| (name.clone(), Quantity(Resources::show(name, amount))))
                .collect(),
        )
    }
}

impl From<Option<ResourceList>> for Resources {
    fn from(list: Option<ResourceList>) -> Self {
        list.as_ref().map(Self::from).unwrap_or_default()
    }
}

impl From<Resources> for ResourceList {
    fn from(resources: Resources) -> Self {
        Self::from(&resources)
    }
}
