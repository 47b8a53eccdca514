//! How long taking away takes in a large federation, against the same where nothing is in its way.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use federation_tests::pods::{now, time};
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Controller, Site, Tenancy, json};

use super::timing::{
    FEDERATION, Figures, WIDTH, figures, names, percentile, rolling_change, until_quiet,
};

const FEW: usize = 10;
const SAMPLES: usize = 5;

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    ensure!(
        count >= 10 * FEW,
        "--suspension needs at least {} groups",
        10 * FEW
    );
    let controller = site.controller("");
    let groups = names("", count);
    let tenancy = site.register(FEDERATION, json!({}));
    let stop_with = |added: &[String]| {
        in_parallel(WIDTH, added, |group| tenancy.ask(group, json!({})));
        let youngest = added.last().expect("a group");
        median((0..SAMPLES).map(|_| stop_writes(&tenancy, &controller, youngest)))
    };
    let few = stop_with(&groups[..FEW])?;
    let many = stop_with(&groups[FEW..])?;

    // The youngest, which a queue in order of age would reach last.
    let mut youngest = groups.iter().rev();
    let mut suspend = || {
        sleep(Duration::from_millis(300));
        let line = format!(
            "federation-controller suspend {}",
            youngest.next().expect("a group")
        );
        let started = Instant::now();
        site.admin.run(&line).map(|_| started.elapsed())
    };
    until_quiet(&controller)?;
    let at_rest = median((0..SAMPLES).map(|_| suspend()))?;
    let (in_burst, term_in_burst) = scope(|scope| {
        scope.spawn(|| {
            in_parallel(WIDTH, &names("burst", count / 2), |group| {
                tenancy.ask(group, json!({}))
            })
        });
        sleep(Duration::from_secs(2));
        let suspended = median((0..SAMPLES).map(|_| suspend()))?;
        let ended = end_term(&tenancy, &groups[0])?;
        ensure!(
            controller.metric("queue_depth") > 0.0,
            "the burst was over before the last sample"
        );
        anyhow::Ok((suspended, ended))
    })?;
    until_quiet(&controller)?;
    let term_at_rest = end_term(&tenancy, &groups[1])?;
    tenancy.set(rolling_change());
    let in_rollout = median((0..SAMPLES).map(|_| suspend()))?;
    ensure!(
        controller.metric("queue_depth") > 0.0,
        "the change had rolled over all groups before the last sample"
    );

    Ok(figures([
        ("stop_writes_few_ms", few),
        ("stop_writes_many_ms", many),
        ("stop_writes_ratio", many / few),
        ("suspend_at_rest_ms", at_rest),
        ("suspend_in_rollout_ms", in_rollout),
        ("suspend_in_rollout_ratio", in_rollout / at_rest),
        ("suspend_in_burst_ms", in_burst),
        ("suspend_in_burst_ratio", in_burst / at_rest),
        ("term_late_at_rest_ms", term_at_rest),
        ("term_late_in_burst_ms", term_in_burst),
    ]))
}

/// From the change of the `Cluster` until a write in the group is refused.
fn stop_writes(tenancy: &Tenancy, controller: &Controller, group: &str) -> Result<Duration> {
    until_quiet(controller)?;
    within(PATIENCE, "the federation can write", || {
        tenancy.slate.can_write(group)
    })?;
    let started = Instant::now();
    tenancy.set(json!({"suspended": true}));
    while tenancy.slate.can_write(group) {
        ensure!(
            started.elapsed() < PATIENCE,
            "its writes were never refused"
        );
        sleep(Duration::from_millis(1));
    }
    let took = started.elapsed();
    tenancy.set(json!({"suspended": null}));
    tenancy
        .admin
        .until_reason(&tenancy.cluster(), "Provisioned");
    until_quiet(controller)?;
    Ok(took)
}

/// From the end of a group's term until its quota allows no pod, in milliseconds.
fn end_term(tenancy: &Tenancy, group: &str) -> Result<f64> {
    let end = now() + 3;
    tenancy.change(group, json!({"term": {"until": time(end)}}));
    within(PATIENCE, "the term has ended", || {
        tenancy.hard(group)["pods"] == "0"
    })?;
    Ok((SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() - end as f64) * 1000.0)
}

/// In milliseconds.
fn median(samples: impl Iterator<Item = Result<Duration>>) -> Result<f64> {
    let mut times: Vec<_> = samples
        .map(|sample| Ok(sample?.as_secs_f64() * 1000.0))
        .collect::<Result<_>>()?;
    Ok(percentile(&mut times, 50))
}
