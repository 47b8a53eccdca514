//! What a year of usage records costs the controller's start and memory, and the command `usage`.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::address::path;
use federation_tests::pods::{now, time};
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Site, Tenancy, Value, json};

use super::timing::{FEDERATION, Figures, WIDTH, figures, names, percentile, provide, until_quiet};

const DAYS: i64 = 365;
const RESTARTS: usize = 5;
/// Each group has used one core all the time.
const CPU_HOURS_A_DAY: i64 = 24;

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let groups = names("", count);
    let tenancy = site.register(FEDERATION, json!({}));
    provide(&tenancy, &controller, &groups, &json!({}))?;
    controller.stop();
    let mut measured = restart(site, &tenancy, "none")?;

    let days: Vec<_> = (1..=DAYS)
        .rev()
        .map(|ago| time(now() - ago * 86_400)[..10].to_owned())
        .collect();
    in_parallel(WIDTH, &groups, |group| write_year(site, group, &days));

    // One controller imports the records and brings the term to every group, so that the next has only to start.
    let controller = site.controller("");
    let is_imported = || {
        site.admin
            .list("groupusages?labelSelector=!slateci.io/usage&limit=1")
            .is_empty()
    };
    within(20 * PATIENCE, "all is imported", || {
        sleep(Duration::from_secs(5));
        is_imported()
    })?;
    let rates = json!({"cpu": 1, "memory": 0.25, "nvidia.com/gpu": 20, "nvidia.com/gpu@H100": 60, "storage": 0.001});
    tenancy.set(json!({"term": {"hours": {"cpu": 1_000_000_000}}, "rates": {"2020-01": rates}}));
    let all_hours = (count as i64 * DAYS * CPU_HOURS_A_DAY) as f64;
    site.admin.until(&tenancy.cluster(), |cluster| {
        cluster["status"]["hoursUsed"]["cpu"].as_f64() == Some(all_hours)
    });
    until_quiet(&controller)?;
    controller.stop();
    measured.extend(restart(site, &tenancy, "year_term")?);
    let controller = site.controller("");
    tenancy.set(json!({"term": {"hours": null, "units": "1000000000000"}}));
    until_quiet(&controller)?;
    controller.stop();
    measured.extend(restart(site, &tenancy, "year_units")?);

    let started = Instant::now();
    let listed = site
        .admin
        .prepare("GET", &path("usagerecords"))
        .send()?
        .error_for_status()?
        .bytes()?;
    let bare = started.elapsed().as_secs_f64();
    let line = format!(
        "federation-controller usage --from {} --to {} -o csv --kinds",
        days[0],
        days[days.len() - 1]
    );
    let started = Instant::now();
    let report = site.admin.run(&line)?;
    let took = started.elapsed().as_secs_f64();
    ensure!(
        !listed.is_empty() && report.contains(&format!(",{},", groups[count - 1])),
        "the report lacks a group"
    );
    let slowdown = measured["records_year_term_start_s"] / measured["records_none_start_s"];
    let of_units = measured["records_year_units_start_s"] / measured["records_year_term_start_s"];
    measured.extend(figures([
        ("usage_bare_list_s", bare),
        ("usage_year_s", took),
        ("usage_ratio", took / bare),
        ("records_start_ratio", slowdown),
        ("records_units_ratio", of_units),
    ]));
    Ok(measured)
}

/// The medians of the time from starting the process until a new group is ready, and of the memory when all is at rest.
fn restart(site: &Site, tenancy: &Tenancy, label: &str) -> Result<Figures> {
    let mut times = Vec::new();
    let mut memories = Vec::new();
    for index in 0..RESTARTS {
        let group = format!("after-{}-{index}", label.replace('_', "-"));
        let started = Instant::now();
        let controller = site.controller("");
        tenancy.group(&group, json!({}));
        times.push(started.elapsed().as_secs_f64());
        until_quiet(&controller)?;
        memories.push(controller.peak_memory());
        controller.stop();
    }
    Ok([
        (
            format!("records_{label}_start_s"),
            percentile(&mut times, 50),
        ),
        (
            format!("records_{label}_mib"),
            percentile(&mut memories, 50),
        ),
    ]
    .into())
}

/// As a `GroupUsage` to import, which is the only way to bring in the past.
fn write_year(site: &Site, group: &str, days: &[String]) {
    let hours = json!({"cpu": CPU_HOURS_A_DAY, "memory": 24, "nvidia.com/gpu": 24});
    let [one, gib] = ["86400000", "92771293593600000"];
    let exact = json!({"cpu": one, "memory": gib, "nvidia.com/gpu": one, "nvidia.com/gpu@H100": one, "storage": gib, "storage@fast": gib});
    let mut months = BTreeMap::<&str, Value>::new();
    for day in days {
        let status = months.entry(&day[..7]).or_default();
        (status["hours"][day], status["exact"][day]) = (hours.clone(), exact.clone());
        status["completeUntil"] = format!("{day}T23:59:59Z").into();
    }
    for (month, mut status) in months {
        (status["federation"], status["group"], status["month"]) =
            (FEDERATION.into(), group.into(), month.into());
        let labels = json!({
            "app.kubernetes.io/managed-by": "federation-controller",
            "slateci.io/cluster": FEDERATION, "slateci.io/group": group, "slateci.io/month": month,
        });
        let record = json!({"metadata": {"labels": labels}, "status": status});
        site.admin
            .create(&format!("groupusages/{FEDERATION}/{group}.{month}"), record);
    }
}
