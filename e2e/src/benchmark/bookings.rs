//! What a year of bookings adds to a new group.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::pods::{now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Controller, Site, Tenancy, Value, json};

use super::timing::{
    Figures, WIDTH, figures, first_write, names, percentile, until_idle, until_quiet,
};

const SAMPLES: usize = 40;
const YEAR: i64 = 365 * 86_400;

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let first = now() + 86_400;
    let dates = |index: usize| {
        let from = first + YEAR * (index % count) as i64 / count as i64;
        json!({"from": time(from), "until": time(from + 3 * 86_400 + 1)})
    };
    let (_, [booked, undated]) = compare(site, &site.controller(""), count, dates)?;
    Ok(figures([
        ("bookings_new_group_ms", booked),
        ("bookings_undated_ms", undated),
        ("bookings_ratio", booked / undated),
    ]))
}

/// Two federations have as many groups each: one with terms that differ, and one with none. They take turns to ask for another.
///
/// Returns the two, and for each the median milliseconds until the new group can be written in.
pub fn compare(
    site: &Site,
    controller: &Controller,
    count: usize,
    term: impl Fn(usize) -> Value + Sync,
) -> Result<([Tenancy; 2], [f64; 2])> {
    let spec = json!({"budget": {"cpu": "1M", "nvidia.com/gpu": "1M"}, "reclaimAfter": "15m", "timeZone": "America/Chicago", "groupDefaults": {"access": "None"}});
    let federations = ["booked", "undated"].map(|name| site.register(name, spec.clone()));
    let group_spec = |federation: &str, index: usize| {
        let term = (federation == "booked").then(|| term(index));
        json!({"quota": {"nvidia.com/gpu": 1}, "term": term})
    };
    for tenancy in &federations {
        let groups = Vec::from_iter(names(&tenancy.name, count).into_iter().enumerate());
        in_parallel(WIDTH, &groups, |(index, group)| {
            tenancy.ask(group, group_spec(&tenancy.name, *index))
        });
        until_quiet(controller)?;
    }
    until_idle(site)?;
    let mut times = [Vec::new(), Vec::new()];
    for sample in 0..SAMPLES {
        for (tenancy, times) in federations.iter().zip(&mut times) {
            sleep(Duration::from_millis(100));
            let group = format!("{}-new{sample}", tenancy.name);
            let started = Instant::now();
            tenancy.ask(&group, group_spec(&tenancy.name, sample * 97));
            first_write(&tenancy.slate, &group);
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            tenancy.until(&group, "Provisioned");
        }
    }
    Ok((
        federations,
        times.map(|mut times| percentile(&mut times, 50)),
    ))
}
