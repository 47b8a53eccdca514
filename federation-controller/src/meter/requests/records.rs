//! Reads and writes the true records.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;

use super::session::Session;
use crate::lending::term::count_from;
use crate::meter::clock::this_second;
use crate::meter::federation::MeteredFederation;
use crate::meter::rules::Metered;
use crate::meter::rules::Second;
use crate::meter::state::ClaimWatch;
use crate::object::Object;
use crate::plan::address::Kind;
use crate::plan::desired::site::site;
use crate::plan::owner::Owner;
use crate::request::{Error, Result};
use crate::runtime::failure::Cause;
use crate::runtime::watch::Event;

/// Brings a series up to date.
pub async fn write(session: Session<'_>, series: &str) -> Result<()> {
    let now = session.meter.lock().horizon();
    confirm_running(session, series, now).await?;
    let counts_from = counts_from(session, series);
    while let Some(mut draft) =
        session.with(|federation| federation.account.next_write(series, now, &counts_from))
    {
        if let Some(closed) = &draft.closed {
            match session
                .write_record(&format!("{series}.{}", closed.month), closed, None)
                .await
            {
                Err(error) if !error.is(Cause::AlreadyExists) => return Err(error),
                _ => {}
            }
        }
        draft.spec.site = site_name(session);
        let written = session
            .write_record(series, &draft.spec, draft.version.as_deref())
            .await;
        if written
            .as_ref()
            .is_err_and(|error| error.is_conflict() || error.is(Cause::NotFound))
        {
            session.read_record(series).await?;
        }
        let version = written?;
        session.with(|federation| {
            federation.account.commit(series, &draft, &version, now);
            for (resource, hours) in draft.added.all_hours() {
                *federation.written.entry(resource).or_default() += hours.max(0.0);
            }
        });
    }
    Ok(())
}

/// The times from which the terms that bind a series count, or are going to.
fn counts_from(session: Session<'_>, series: &str) -> Vec<Timestamp> {
    let group =
        session.with(|federation| Some(federation.account.series.get(series)?.group.clone()));
    let owner = Owner::of_namespace(session.writer.federation, &group.unwrap_or_default());
    let cache = session.writer.api.cache.lock();
    let terms = [
        cache.terms(&owner, this_second().time()),
        cache.written_terms(&owner),
    ];
    terms
        .iter()
        .flatten()
        .filter_map(|(_, term)| count_from(term))
        .collect()
}

/// Fails if the watch lags, and so has a pod as running that has ended. A crash would leave that time in the record.
async fn confirm_running(session: Session<'_>, name: &str, now: Second) -> Result<()> {
    let mut running = HashSet::new();
    let unconfirmed = |federation: &mut MeteredFederation, running: &HashSet<String>| {
        let series = federation.account.series.get(name)?;
        series
            .runs
            .running_since_before(now)
            .any(|uid| !running.contains(uid))
            .then(|| series.group.clone())
    };
    let Some(namespace) = session.with(|federation| unconfirmed(federation, &running)) else {
        return Ok(());
    };
    let note = |pod: Object| {
        running.extend(
            Metered::pod(&pod, now)
                .filter(Metered::is_running)
                .map(|pod| pod.uid),
        )
    };
    session
        .writer
        .api
        .each(Kind::Pod, &namespace, "", note)
        .await?;
    session
        .with(|federation| unconfirmed(federation, &running))
        .map_or(Ok(()), |_| Err(Error::Stale))
}

fn site_name(session: Session<'_>) -> String {
    let cache = session.writer.api.cache.lock();
    site(&cache.settings, &cache.published())
        .map(|site| site.name)
        .unwrap_or_default()
}

pub async fn list_pods(session: Session<'_>, series: &str) -> Result<()> {
    let Some(namespace) =
        session.with(|federation| Some(federation.account.series.get(series)?.group.clone()))
    else {
        return Ok(());
    };
    let api = session.writer.api;
    for kind in [Kind::Pod, Kind::PersistentVolumeClaim] {
        let see = |object| {
            let mut cache = api.cache.lock();
            session
                .meter
                .lock()
                .see_event(&mut cache, kind, &Event::Listed(object));
        };
        api.each(kind, &namespace, "", see).await?;
    }
    if session.meter.lock().claims != ClaimWatch::Off {
        let see = |claim| {
            session
                .meter
                .lock()
                .see_claim(&api.cache.lock(), &claim, false);
        };
        api.each(Kind::ResourceClaim, &namespace, "", see).await?;
    }
    session.with(|federation| {
        if let Some(series) = federation.account.series.get_mut(series) {
            series.is_unlisted = false;
        }
    });
    Ok(())
}

pub async fn read_closed(session: Session<'_>, name: &str) -> Result<()> {
    let spec = session
        .read_record(name)
        .await?
        .map(|record| record.spec())
        .unwrap_or_default();
    session.with(|federation| federation.totals.see_closed(name, spec));
    Ok(())
}
