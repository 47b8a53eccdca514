//! What each of one federation's jobs works with.

use kube::core::ObjectMeta;
use serde_json::json;

use crate::api::UsageRecordSpec;
use crate::api::names::label;
use crate::meter::federation::MeteredFederation;
use crate::meter::rules::series_of;
use crate::meter::state::Meter;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::owner::Owner;
use crate::request::{Result, Write, Writer};
use crate::runtime::store::Update;

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub meter: &'a Meter,
    pub writer: Writer<'a>,
}

impl Session<'_> {
    pub fn with<T>(self, action: impl FnOnce(&mut MeteredFederation) -> T) -> T {
        action(self.meter.lock().federation(self.writer.federation))
    }

    pub async fn read_record(self, name: &str) -> Result<Option<Object>> {
        let key = (name.to_owned(), String::new());
        let known = self.meter.lock().latest.version(&key);
        let record = self.writer.api.get(&Kind::UsageRecord.named(name)).await?;
        self.writer.api.check_not_rewound(known, record.as_ref())?;
        if series_of(name) == name {
            self.meter.lock().see_latest(
                record
                    .as_ref()
                    .map_or(Update::Gone(key, known), Update::Read),
            );
        }
        Ok(record)
    }

    /// Without a version it creates the record. Returns its new version.
    pub async fn write_record(
        self,
        name: &str,
        spec: &UsageRecordSpec,
        version: Option<&str>,
    ) -> Result<String> {
        let is_latest = series_of(name) == name;
        let mut labels = Owner::of_namespace(&spec.federation, &spec.group).labels();
        labels.insert(label::MONTH.into(), spec.month.clone());
        labels.extend(is_latest.then(|| (label::LATEST.into(), "true".into())));
        let metadata = ObjectMeta {
            name: Some(name.into()),
            labels: Some(labels),
            resource_version: version.map(Into::into),
            ..ObjectMeta::default()
        };
        let body = json!({"metadata": metadata, "spec": spec});
        let write = if version.is_some() {
            Write::Replace(body)
        } else {
            Write::Create(body)
        };
        let stored = self
            .writer
            .write(&Kind::UsageRecord.named(name), write)
            .await?;
        if is_latest {
            self.meter.lock().see_latest(Update::Read(&stored));
        }
        Ok(stored.version().into())
    }
}
