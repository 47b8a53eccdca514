//! What weekly windows add to a new group, and how long one closing takes for all groups.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use federation_tests::loans::{GPU, GPUS};
use federation_tests::pods::{now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Controller, Site, Tenancy, Value, json};

use super::bookings::compare;
use super::cuts::Quotas;
use super::timing::{Figures, WIDTH, figures, names, until_idle, until_quiet};

const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    // None opens or closes during the trial: they start in three days or later, and the week is counted from there.
    let first_day = time(now() + 3 * 86_400);
    let weekly = |index: usize| {
        let clock = |minute: usize| format!("{}:{:02}", minute / 60 % 24, minute % 60);
        let start = index * 5 % (24 * 60);
        let days = [DAYS[index % 7], DAYS[index / 7 % 7]];
        json!({"open": [{"from": first_day, "days": days, "start": clock(start), "end": clock(start + 240), "resources": [GPU]}]})
    };
    let ([_, plain], [windowed_ms, plain_ms]) = compare(site, &controller, count, weekly)?;
    let (closing, suspension) = close(site, &controller, &plain, count)?;
    controller.stop();
    until_idle(site)?;
    let script = script(&plain, count)?;
    Ok(figures([
        ("windows_new_group_ms", windowed_ms),
        ("windows_plain_ms", plain_ms),
        ("windows_ratio", windowed_ms / plain_ms),
        ("closing_s", closing),
        ("closing_script_s", script),
        ("closing_ratio", closing / script),
        ("closing_suspend_s", suspension),
    ]))
}

/// The seconds from a closing until the last quota is cut, and those that a `suspend` takes meanwhile.
fn close(
    site: &Site,
    controller: &Controller,
    tenancy: &Tenancy,
    count: usize,
) -> Result<(f64, f64)> {
    // Each group first gets the window, and its notice.
    let closing = now() + 20 + count as i64 / 12;
    tenancy.set(json!({"groupDefaults": {"term": {"open": [{"until": time(closing), "resources": [GPU]}]}}}));
    let quotas = Quotas::watch(tenancy, "0");
    until_quiet(controller)?;
    let since_closing =
        || Ok::<_, anyhow::Error>(SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() - closing as f64);
    ensure!(
        since_closing()? < 0.0,
        "the window closed before all groups had it"
    );
    sleep(Duration::from_secs_f64(0.5 - since_closing()?));
    let youngest = names(&tenancy.name, count).pop().expect("a group");
    let started = Instant::now();
    site.admin
        .run(&format!("federation-controller suspend {youngest}"))?;
    let suspension = started.elapsed().as_secs_f64();
    quotas.until(count)?;
    let closed = since_closing()?;
    until_quiet(controller)?;
    Ok((closed, suspension))
}

/// The seconds in which an admin's script makes the writes of a closing: each group's namespace, its quota and its status.
fn script(tenancy: &Tenancy, count: usize) -> Result<f64> {
    let admin = &tenancy.admin;
    let quotas = Quotas::watch(tenancy, "1");
    let hard: Value = json!({GPUS: "1"});
    let started = Instant::now();
    in_parallel(WIDTH, &names(&tenancy.name, count), |group| {
        let annotations = json!({"slateci.io/quota": hard.to_string()});
        admin.patch(
            &format!("namespaces/{group}"),
            json!({"metadata": {"annotations": annotations}}),
        );
        admin.patch(
            &format!("resourcequotas/{group}/slate"),
            json!({"spec": {"hard": hard}}),
        );
        admin.patch(
            &format!("{}/status", tenancy.address(group)),
            json!({"status": {"quota": hard}}),
        );
    });
    quotas.until(count)?;
    Ok(started.elapsed().as_secs_f64())
}
