//! What a year of bookings adds to a new group.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::pods::{now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Site, json};

use super::timing::{
    Figures, WIDTH, figures, first_write, names, percentile, until_idle, until_quiet,
};

const SAMPLES: usize = 40;
const YEAR: i64 = 365 * 86_400;

/// Two federations have as many groups each: one with dates that all differ, and one with none. They take turns.
pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let first = now() + 86_400;
    let spec = json!({"budget": {"cpu": "1M", "nvidia.com/gpu": "1M"}, "reclaimAfter": "15m", "groupDefaults": {"access": "None"}});
    let federations = ["booked", "undated"].map(|name| site.register(name, spec.clone()));
    let group_spec = |federation: &str, index: usize| {
        let from = first + YEAR * (index % count) as i64 / count as i64;
        let term = (federation == "booked")
            .then(|| json!({"from": time(from), "until": time(from + 3 * 86_400 + 1)}));
        json!({"quota": {"nvidia.com/gpu": 1}, "term": term})
    };
    for tenancy in &federations {
        let groups = Vec::from_iter(names(&tenancy.name, count).into_iter().enumerate());
        in_parallel(WIDTH, &groups, |(index, group)| {
            tenancy.ask(group, group_spec(&tenancy.name, *index))
        });
        until_quiet(&controller)?;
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
    let [booked, undated] = times.map(|mut times| percentile(&mut times, 50));
    Ok(figures([
        ("bookings_new_group_ms", booked),
        ("bookings_undated_ms", undated),
        ("bookings_ratio", booked / undated),
    ]))
}
