//! Derives a `GroupUsage` from the records.

use kube::core::ObjectMeta;
use serde_json::json;

use super::session::Session;
use crate::api::names::{self, DERIVED, annotation, label};
use crate::api::{GroupUsageStatus, UsageRecordSpec};
use crate::meter::rules::{Source, closed_name, derive, origin, stamp};
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::calendar::Month;
use crate::plan::owner::Owner;
use crate::request::{Error, Result, Write};

pub async fn write(session: Session<'_>, group: &str, month: Month) -> Result<()> {
    let key = (group.to_owned(), month);
    let sources = session.with(|federation| {
        federation.copies.stale.remove(&key);
        Source::all(&federation.account, group, month)
    });
    let written = if sources.is_empty() {
        Ok(())
    } else {
        store(session, group, month, &sources).await
    };
    if written.is_err() {
        session.with(|federation| federation.copies.stale.insert(key));
    }
    written
}

async fn store(session: Session<'_>, group: &str, month: Month, sources: &[Source]) -> Result<()> {
    let writer = session.writer;
    let id = Kind::GroupUsage.within(writer.federation, &names::usage_record(group, month));
    let live = writer.api.get(&id).await?;
    if let Some(old) = live
        .as_ref()
        .filter(|live| live.label(label::USAGE).is_none())
        && Owner::of(&old.metadata).is_some()
        && session.with(|federation| {
            federation
                .imported
                .get(&id)
                .is_none_or(|version| version != old.version())
        })
    {
        session.with(|federation| {
            federation
                .unimported
                .entry(group.into())
                .or_default()
                .insert(id)
        });
        return Err(Error::Stale);
    }
    let records = read_sources(session, month, sources).await?;
    let status = derive(&records);
    let origins: Vec<_> = sources
        .iter()
        .zip(&records)
        .map(|(source, record)| origin(&source.series, record))
        .collect();
    let body = |mut metadata: ObjectMeta, stamp: String| {
        let labels = metadata.labels.get_or_insert_default();
        labels.extend(Owner::of_namespace(writer.federation, group).labels());
        labels.extend([
            (label::MONTH.into(), month.to_string()),
            (label::USAGE.into(), DERIVED.into()),
        ]);
        let annotations = [
            (annotation::SOURCES.into(), origins.join(",")),
            (annotation::STAMP.into(), stamp),
        ];
        metadata
            .annotations
            .get_or_insert_default()
            .extend(annotations);
        json!({"metadata": metadata, "status": status})
    };
    // Its stamp has its UID, which it gets only when it is made.
    let live = match live {
        Some(live) => live,
        None => {
            let metadata = ObjectMeta {
                name: Some(id.name.clone()),
                ..ObjectMeta::default()
            };
            writer
                .write(&id, Write::Create(body(metadata, String::new())))
                .await?
        }
    };
    let is_edit = live.status::<GroupUsageStatus>() != status;
    let stamp = stamp(
        sources,
        live.uid(),
        live.metadata.generation.unwrap_or_default() + i64::from(is_edit),
    );
    if live.annotation(annotation::STAMP) != Some(&stamp)
        || live.label(label::USAGE) != Some(DERIVED)
    {
        let body = body(live.metadata, stamp);
        // The API server stores 2.0 as 2, and would take the same status again for an edit.
        let write = if is_edit {
            Write::Replace(body)
        } else {
            Write::Patch(json!({"metadata": body["metadata"]}))
        };
        writer.write(&id, write).await?;
    }
    session.with(|federation| federation.imported.remove(&id));
    Ok(())
}

/// While a closed record is missing, as in the middle of a restore, the copy stays as it is.
async fn read_sources(
    session: Session<'_>,
    month: Month,
    sources: &[Source],
) -> Result<Vec<UsageRecordSpec>> {
    let mut records = Vec::new();
    for source in sources {
        records.push(match source.latest.has_closed(month) {
            true => session
                .read_record(&closed_name(&source.series, month))
                .await?
                .as_ref()
                .map(Object::spec)
                .ok_or(Error::Stale)?,
            false => source.latest.spec.clone(),
        });
    }
    Ok(records)
}
