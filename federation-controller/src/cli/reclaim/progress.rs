//! Waits until the controller has done all that it can.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use k8s_openapi::jiff::Timestamp;

use super::forecast::{Forecast, Held, Running};
use super::render::address;
use super::request::Request;
use super::survey::Survey;
use crate::cli::output::{harmless, say, spinner};
use crate::cli::site::Site;
use crate::plan::finding::some_of;
use crate::plan::observed::Federation;

/// A shorter time without a holder is a handover.
const HANDOVER: Duration = Duration::from_secs(3);
const STORED: &str = "the change is stored but not in force";

/// Gives up `patience` after the last notice has ended. Returns what it saw last.
pub async fn until_settled(
    site: &Site,
    changed: &Federation,
    request: &Request,
    patience: Duration,
) -> Result<Survey> {
    let started = Instant::now();
    let progress = spinner("Waiting for the controller");
    let mut notice_ends = Timestamp::now();
    let mut is_announced = false;
    let mut last_seen_running = started;
    loop {
        let asked = Instant::now();
        let survey = Survey::read(site, &changed.meta.name, request).await?;
        let spec = &survey.cluster.spec;
        ensure!(
            spec.budget
                == changed
                    .clone()
                    .respelt(survey.cluster.aliases())
                    .spec
                    .budget
                && spec.reclaim_after == changed.spec.reclaim_after,
            "the budget or reclaimAfter has been changed again, by another admin or by a tool such as Flux"
        );
        let now = Timestamp::now();
        let forecast = Forecast::new(&survey, request.amounts.keys(), now);
        let Some(what) = pending(&survey, &forecast) else {
            return Ok(survey);
        };
        let are_cuts_made = forecast.cuts.is_empty() && forecast.unsettled.is_empty();
        if are_cuts_made && survey.cannot_evict() && !forecast.evicted.is_empty() {
            bail!(
                "the grants are cut, but no pod will be evicted, because the controller runs with --no-usage; delete {}, or set the chart's usage.enabled",
                names(&forecast.evicted)
            );
        }
        if site.is_controller_running().await? != Some(false) {
            last_seen_running = Instant::now();
        }
        ensure!(
            last_seen_running.elapsed() < HANDOVER,
            "{STORED}, because no controller is running"
        );

        // A deadline that is about to move is not the one to announce, or to wait for.
        let is_moving = |notice: &Running<'_>| notice.shown != notice.decided;
        let deadline = deadline(&forecast).filter(|_| !forecast.notices.iter().any(is_moving));
        notice_ends = notice_ends.max(deadline.unwrap_or(notice_ends));
        let overdue = Duration::try_from(now.duration_since(notice_ends)).unwrap_or_default();
        ensure!(
            overdue <= patience,
            "{STORED}: still waiting for {what}. See federation-controller status"
        );
        if are_cuts_made && deadline.is_some() && !is_announced {
            is_announced = true;
            progress.suspend(|| {
                say(&format!(
                    "The grants are cut. The notice ends at {notice_ends:.0}."
                ))
            })?;
        }
        progress.set_message(harmless(&format!("Waiting for {what}")));
        // Each look lists the cluster's pods, so a large cluster is asked less often.
        let pause =
            (started.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(10));
        tokio::time::sleep(pause.max(asked.elapsed() * 4)).await;
    }
}

fn pending(survey: &Survey, forecast: &Forecast<'_>) -> Option<String> {
    let uncut: Vec<_> = forecast.cuts.iter().map(|cut| cut.group).collect();
    if !survey.is_status_current() {
        Some("the controller".into())
    } else if !uncut.is_empty() {
        Some(format!("the cuts in {}", some_of(&uncut)))
    } else if !forecast.sent_back.is_empty() {
        let groups: Vec<_> = forecast
            .sent_back
            .iter()
            .map(|(group, ..)| *group)
            .collect();
        Some(format!("the bookings of {} to give way", some_of(&groups)))
    } else if !forecast.unsettled.is_empty() {
        Some(format!(
            "the quota of {} to take effect",
            some_of(&forecast.unsettled)
        ))
    } else if !forecast.evicted.is_empty() {
        Some(format!("the eviction of {}", names(&forecast.evicted)))
    } else if !forecast.stopping.is_empty() {
        Some(format!("{} to stop", names(&forecast.stopping)))
    } else if !forecast.claims.is_empty() {
        let claims: Vec<_> = forecast
            .claims
            .iter()
            .map(|(tenant, claim)| format!("{}/{}", tenant.name(), claim.name))
            .collect();
        Some(format!(
            "the deletion of ResourceClaim {}",
            some_of(&claims)
        ))
    } else {
        None
    }
}

/// The last of the deadlines that the pods' namespaces have been given.
fn deadline(forecast: &Forecast<'_>) -> Option<Timestamp> {
    let of_pods = forecast
        .evicted
        .iter()
        .map(|held| held.tenant.deadline(&held.amounts));
    let of_claims = forecast
        .claims
        .iter()
        .map(|(tenant, claim)| tenant.deadline(&claim.charge));
    of_pods.chain(of_claims).flatten().max()
}

fn names(pods: &[Held<'_>]) -> String {
    let names: Vec<_> = pods.iter().map(address).collect();
    match &names[..] {
        [only] => format!("pod {only}"),
        _ => format!("{} pods ({})", names.len(), some_of(&names)),
    }
}
