//! The labels and annotations on a namespace. Tenants cannot write them, so they are the record.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::names::annotation;
use crate::api::{ResourceList, Resources};
use crate::lending::Record;
use crate::plan::observed::{Field, Namespace};
use crate::plan::owner::Owner;

/// Marks to set, or with `None` to remove. Those not listed stay as they are.
#[derive(Debug, Default)]
pub struct Marks(Vec<(Field, Cow<'static, str>, Option<String>)>);

impl Marks {
    pub fn flag(self, key: &'static str, on: bool) -> Self {
        self.set(key, on.then_some("true"))
    }

    pub fn revision(self, revision: i64) -> Self {
        self.set(annotation::REVISION, (revision > 0).then_some(revision))
    }

    pub fn record(self, record: &Record, now: Timestamp) -> Self {
        let stored = record.write(now);
        let held = Some(&stored.held).filter(|held| !held.is_empty());
        self.resources(annotation::QUOTA, Some(&stored.quota))
            .resources(annotation::HELD, held)
            .set(annotation::BOOKING, stored.booking)
            .set(annotation::GRANTED, stored.granted)
            .resources(annotation::CHARGE, None)
    }

    pub fn resources(self, key: &'static str, resources: Option<&Resources>) -> Self {
        self.set(
            key,
            resources.map(|resources| json!(ResourceList::from(resources))),
        )
    }

    /// The site's own labels or annotations. Their keys are recorded, so that they leave with the setting and no others do.
    pub fn of_site(
        mut self,
        field: Field,
        wanted: &BTreeMap<&str, &str>,
        current: Option<&Namespace>,
    ) -> Self {
        let recorded = current.and_then(|namespace| namespace.mark(field.register()));
        let obsolete = recorded
            .into_iter()
            .flat_map(|keys| keys.split(','))
            .filter(|key| !wanted.contains_key(key));
        self.0
            .extend(obsolete.map(|key| (field, key.to_owned().into(), None)));
        self.0.extend(
            wanted
                .iter()
                .map(|(&key, &value)| (field, key.to_owned().into(), Some(value.into()))),
        );
        let keys: Vec<_> = wanted.keys().copied().collect();
        self.set(field.register(), (!keys.is_empty()).then(|| keys.join(",")))
    }

    pub fn set(mut self, key: &'static str, value: Option<impl ToString>) -> Self {
        self.0.retain(|(_, earlier, _)| earlier != key);
        self.0.push((
            Field::of(key),
            key.into(),
            value.map(|value| value.to_string()),
        ));
        self
    }

    /// Only those that would be new to the namespace.
    pub fn absent_from(mut self, namespace: &Namespace) -> Self {
        self.0
            .retain(|(field, key, _)| namespace.get(*field, key).is_none());
        self
    }

    /// The metadata that would bring a namespace into line, or `None` if it already is.
    pub fn changes(&self, owner: &Owner, current: Option<&Namespace>) -> Option<Value> {
        let mut metadata = json!({"labels": owner.labels()});
        let mut changed = current.is_none_or(|namespace| namespace.owner.is_none());
        for (field, key, value) in &self.0 {
            if current.and_then(|namespace| namespace.get(*field, key)) != value.as_deref() {
                metadata[field.name()][&**key] = json!(value);
                changed = true;
            }
        }
        changed.then_some(metadata)
    }
}
