//! Reads and writes `GroupUsage` records. Callers hold [`Shared::usage`], so that totals and writes do not cross.

use std::collections::{HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::core::{DynamicObject, ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fresh::Shared;
use crate::api::GroupUsageStatus;
use crate::api::names::{self, annotation, label};
use crate::controller::request::{Error, Result, Write, Writer};
use crate::plan::address::{Id, Kind};
use crate::plan::desired::site::site;
use crate::plan::observed::{Progress, Sighting};
use crate::plan::owner::Owner;
use crate::plan::rules::usage::{Account, Listing, Mark, Month, Query};

/// A record, stored or yet to be.
struct Record {
    id: Id,
    metadata: ObjectMeta,
    status: GroupUsageStatus,
}

impl Record {
    fn empty(owner: &Owner, month: Month) -> Self {
        let (month, mut labels) = (month.to_string(), owner.labels());
        let id = Kind::GroupUsage.within(&owner.federation, &names::usage_record(owner.name(), &month));
        labels.insert(label::MONTH.into(), month.clone());
        Self {
            metadata: ObjectMeta { name: Some(id.name.clone()), labels: Some(labels), ..Default::default() },
            status: GroupUsageStatus {
                federation: owner.federation.clone(),
                group: owner.name().into(),
                month,
                ..Default::default()
            },
            id,
        }
    }

    fn of(object: DynamicObject) -> Self {
        let id = Kind::GroupUsage.within(&object.namespace().unwrap_or_default(), &object.name_any());
        Self {
            id,
            status: GroupUsageStatus::deserialize(&object.data["status"]).unwrap_or_default(),
            metadata: object.metadata,
        }
    }

    fn version(&self) -> Option<&str> {
        self.metadata.resource_version.as_deref()
    }

    /// Fails if someone else has written it since it was read. Returns its new version.
    async fn store(&self, writer: Writer<'_>) -> Result<Option<String>> {
        let body = json!({"metadata": self.metadata, "status": self.status});
        let write = if self.version().is_some() { Write::Replace(body) } else { Write::Create(body) };
        Ok(writer.write(&self.id, write).await?.metadata.resource_version)
    }
}

fn with_account<T>(writer: Writer<'_>, action: impl FnOnce(&mut Account) -> T) -> T {
    action(writer.api.informer.cache.lock().meter.account(writer.federation))
}

/// Brings a namespace's records up to date, month by month.
pub async fn write(writer: Writer<'_>, namespace: &str) -> Result<()> {
    let (owner, cache) = (Owner::of_namespace(writer.federation, namespace), &writer.api.informer.cache);
    let horizon = || cache.lock().meter.horizon(Timestamp::now().as_second());
    let months = |now| with_account(writer, |account| account.tab(namespace).months(now));
    let mut latest = None;
    for month in months(horizon()).into_iter().rev() {
        latest = writer.api.get(&Record::empty(&owner, month).id).await?.map(Record::of);
        if latest.is_some() {
            break;
        }
    }
    if let Some(mark) = latest.as_ref().and_then(|record| Mark::of(record.version()?, &record.status)) {
        with_account(writer, |account| account.follow(namespace, &mark));
    }
    let (now, site) = (horizon(), site_name(writer));
    confirm_running(writer, namespace, now).await?;
    for month in months(now) {
        let stored = latest.take_if(|record| record.status.month == month.to_string());
        let mut record = stored.unwrap_or_else(|| Record::empty(&owner, month));
        record.status.site = site.clone();
        let draft = with_account(writer, |account| account.draft(namespace, month, &mut record.status, now));
        let version = if draft.is_news { record.store(writer).await? } else { None };
        with_account(writer, |account| account.commit(namespace, &draft, version, now));
    }
    Ok(())
}

/// Fails if the watch lags, and so has a pod as running that has ended. A crash would leave that time in the record.
async fn confirm_running(writer: Writer<'_>, namespace: &str, now: i64) -> Result<()> {
    let mut running = HashSet::new();
    let is_confirmed = |running: &HashSet<String>| {
        with_account(writer, |account| {
            account.tab(namespace).running_since_before(now).all(|uid| running.contains(uid))
        })
    };
    if !is_confirmed(&running) {
        let uid_if_running =
            |pod| Sighting::of(&pod).filter(|pod| pod.progress == Progress::Running).map(|pod| pod.uid);
        writer.api.each(Kind::Pod, namespace, "", |pod| running.extend(uid_if_running(pod))).await?;
    }
    is_confirmed(&running).then_some(()).ok_or(Error::Stale)
}

fn site_name(writer: Writer<'_>) -> String {
    let cache = writer.api.informer.cache.lock();
    site(&cache.settings, &cache.published()).map(|site| site.name).unwrap_or_default()
}

pub async fn list(writer: Writer<'_>, query: &Query) -> Result<()> {
    let of_group = query.only.iter().map(|group| format!(",{}={group}", label::GROUP));
    let selector: String = [names::selector_of(writer.federation)].into_iter().chain(of_group).collect();
    let mut listing = Listing::default();
    let add = |object| {
        let record = Record::of(object);
        listing.add(query, record.version().unwrap_or_default(), &record.status);
    };
    writer.api.each(Kind::GroupUsage, writer.federation, &selector, add).await?;
    with_account(writer, |account| account.listed(query, listing));
    Ok(())
}

/// Puts the gaps in one record of this month, if there is one. A report takes them from all.
pub async fn report_gaps(writer: Writer<'_>) -> Result<()> {
    let (month, mut first) = (Month::of(Timestamp::now()), None);
    let selector = format!("{},{}={month}", names::selector_of(writer.federation), label::MONTH);
    writer
        .api
        .each(Kind::GroupUsage, writer.federation, &selector, |object| first = first.take().or(Some(object)))
        .await?;
    if let Some(mut record) = first.map(Record::of)
        && with_account(writer, |account| account.note_gaps(month, &mut record.status))
    {
        record.store(writer).await?;
    }
    with_account(writer, |account| account.owes_gap = false);
    Ok(())
}

/// Records what is left, and copies all records to the controller's namespace. A second call does only what the first left.
pub async fn archive(writer: Writer<'_>, shared: &Shared) -> Result<()> {
    let (_turn, cache) = (shared.usage.lock().await, &writer.api.informer.cache);
    let (home, selector) = (cache.lock().settings.namespace.clone(), names::selector_of(writer.federation));
    for namespace in with_account(writer, |account| account.open_tabs()) {
        write(writer, &namespace).await?;
    }
    let progress = |object: &DynamicObject| ["completeUntil", "gaps"].map(|field| object.data["status"][field].clone());
    let (mut copies, mut missing) = (HashMap::<String, (Option<String>, [Value; 2])>::new(), Vec::new());
    let note_copy =
        |copy: DynamicObject| drop(copies.insert(copy.name_any(), (copy.resource_version(), progress(&copy))));
    writer.api.each(Kind::GroupUsage, &home, &selector, note_copy).await?;
    let compare = |original: DynamicObject| {
        let name = format!("{}.{}", original.name_any(), original.uid().unwrap_or_default());
        let copy = copies.remove(&name);
        if copy.as_ref().is_none_or(|(_, copied)| *copied != progress(&original)) {
            missing.push((original.name_any(), name, copy.and_then(|(version, _)| version)));
        }
    };
    writer.api.each(Kind::GroupUsage, writer.federation, &selector, compare).await?;
    for (original, name, resource_version) in missing {
        let original = Record::of(
            writer.api.get(&Kind::GroupUsage.within(writer.federation, &original)).await?.ok_or(Error::Stale)?,
        );
        let annotations = original.metadata.uid.map(|uid| [(annotation::COPY_OF.into(), uid)].into());
        let id = Kind::GroupUsage.within(&home, &name);
        let metadata = ObjectMeta {
            name: Some(name),
            labels: original.metadata.labels,
            annotations,
            resource_version,
            ..Default::default()
        };
        Record { id, metadata, status: original.status }.store(writer).await?;
    }
    Ok(())
}
