//! Brings over what release 0.6 stored. Each step can be repeated, and a `GroupUsage` is marked only after the last.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::session::Session;
use crate::api::UsageRecordSpec;
use crate::api::names::{self, label};
use crate::meter::clock::this_second;
use crate::meter::rules::{IMPORTED, Overlap, fit, imported, oldest_kept, series_name};
use crate::plan::address::Id;
use crate::plan::calendar::Month;
use crate::request::{Error, Result, Write};
use crate::runtime::failure::Cause;

pub async fn import(session: Session<'_>, group: &str) -> Result<()> {
    let ids = session
        .with(|federation| federation.unimported.get(group).cloned())
        .unwrap_or_default();
    let mut by_series = BTreeMap::<String, Vec<UsageRecordSpec>>::new();
    let mut read = Vec::new();
    for id in &ids {
        let Some(old) = session
            .writer
            .api
            .get(id)
            .await?
            .filter(|old| old.label(label::USAGE).is_none())
        else {
            continue;
        };
        let record = imported(&old).filter(|record| record.federation == session.writer.federation);
        let month = record
            .as_ref()
            .and_then(|record| record.month.parse::<Month>().ok());
        let month = month.filter(|&month| month >= oldest_kept(this_second()));
        if let Some(record) = record.filter(|_| month.is_some()) {
            let (series, stored) = store(session, record).await?;
            by_series.entry(series).or_default().push(stored);
        }
        read.push((id.clone(), old.version().to_owned(), month));
    }
    for (series, records) in &by_series {
        note_in_latest(session, series, records).await?;
    }
    session.with(|federation| {
        for (id, version, month) in read {
            federation.imported.insert(id, version);
            federation
                .copies
                .stale
                .extend(month.map(|month| (group.to_owned(), month)));
        }
        federation
            .unimported
            .entry(group.into())
            .or_default()
            .retain(|id| !ids.contains(id));
        federation.unimported.retain(|_, ids| !ids.is_empty());
    });
    Ok(())
}

/// Puts a record in the first series that has it already, or has none of its month. Returns that, and what it has.
async fn store(session: Session<'_>, record: UsageRecordSpec) -> Result<(String, UsageRecordSpec)> {
    let mut number = 0;
    loop {
        number += 1;
        let series = series_name(
            &record.federation,
            &record.group,
            &format!("{IMPORTED}{number}"),
        );
        let name = format!("{series}.{}", record.month);
        match session.write_record(&name, &record, None).await {
            Err(error) if error.is(Cause::AlreadyExists) => {}
            created => return created.map(|_| (series, record)),
        }
        let stored = session.read_record(&name).await?.ok_or(Error::Stale)?;
        match fit(&record, &stored.spec()) {
            Overlap::Contained => return Ok((series, stored.spec())),
            Overlap::Newer => {
                return session
                    .write_record(&name, &record, Some(stored.version()))
                    .await
                    .map(|_| (series, record));
            }
            Overlap::Other => {}
        }
    }
}

/// The latest record of such a series has no days of its own.
async fn note_in_latest(
    session: Session<'_>,
    series: &str,
    records: &[UsageRecordSpec],
) -> Result<()> {
    let stored = session.read_record(series).await?;
    let before: UsageRecordSpec = stored
        .as_ref()
        .map(|stored| stored.spec())
        .unwrap_or_default();
    let mut latest = before.clone();
    for record in records {
        latest.note_closed(record, this_second());
        latest.federation = record.federation.clone();
        latest.group = record.group.clone();
        latest.month = latest.month.max(record.month.clone());
        latest.complete_until = latest.complete_until.max(record.complete_until.clone());
    }
    if latest != before {
        session
            .write_record(
                series,
                &latest,
                stored.as_ref().map(|stored| stored.version()),
            )
            .await?;
    }
    Ok(())
}

/// For one that is not derived anew, such as a copy in the controller's namespace.
pub async fn mark(session: Session<'_>, id: &Id) -> Result<()> {
    let version = session.with(|federation| federation.imported.get(id).cloned());
    if let Some(mut old) = session
        .writer
        .api
        .get(id)
        .await?
        .filter(|old| Some(old.version()) == version.as_deref())
    {
        let status: Value = old.status();
        old.metadata
            .labels
            .get_or_insert_default()
            .insert(label::USAGE.into(), names::IMPORTED.into());
        session
            .writer
            .write(
                id,
                Write::Replace(json!({"metadata": old.metadata, "status": status})),
            )
            .await?;
    }
    session.with(|federation| federation.imported.remove(id));
    Ok(())
}
