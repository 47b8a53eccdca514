//! Loans to pods that really run, which the site takes back.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use federation_tests::address::path;
use federation_tests::manifests::{budget, pod, spare, with};
use federation_tests::plane::NODE;
use federation_tests::pods::second;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::watch::watch;
use federation_tests::{Plane, Value, json};
use parking_lot::Mutex;

use super::images::PAUSE;

const CORES: f64 = 0.25;
const NOTICE_SECONDS: i64 = 5;
const CARD: &str = "example.org/card";

/// Gives the node one device, as a plugin would.
fn offer(plane: &Plane, device: &str) -> Result<()> {
    let capacity = json!({"status": {"capacity": {device: "1"}}});
    let answer = plane
        .admin
        .request("PATCH", &path(&format!("nodes/{NODE}/status")), &capacity);
    answer.map(drop).map_err(|refusal| anyhow!(refusal.message))
}

/// The site's own pod takes the place of a spare one that really runs.
pub fn preempt(plane: &Plane) -> Result<()> {
    let admin = &plane.admin;
    let device = "example.org/widget";
    offer(plane, device)?;
    let tenancy = plane.register(
        "idle",
        json!({"groupDefaults": {"spare": {"cpu": 1, "memory": "1Gi", device: 1}}}),
    );
    tenancy.group("scavenger", json!({}));
    let mut work = pod(json!({device: 1}));
    work["spec"]["containers"][0]["image"] = PAUSE.into();
    within(PATIENCE, "it is admitted", || {
        tenancy
            .slate
            .try_create("pods/scavenger/work", spare(work.clone()))
    })?;
    let runs = |address: &str| admin.get(address)["status"]["phase"] == "Running";
    within(PATIENCE, "the spare pod runs", || {
        runs("pods/scavenger/work")
    })?;
    admin.create("pods/default/urgent", work);
    within(PATIENCE, "the site's pod runs in its place", || {
        runs("pods/default/urgent")
    })?;
    ensure!(
        !admin.exists("pods/scavenger/work"),
        "the spare pod is still there"
    );
    Ok(())
}

pub fn take_back(plane: &Plane) -> Result<()> {
    let admin = &plane.admin;
    offer(plane, CARD)?;
    let label = json!({"metadata": {"labels": {format!("{CARD}.product"): "Mark-2"}}});
    admin.patch(&format!("nodes/{NODE}"), label);
    let policy =
        json!({"groupDefaults": {"quota": {CARD: 1}, "allow": {"storageClasses": ["local"]}}});
    let tenancy = plane.register("lender", with(budget(1), policy));
    tenancy.group("borrower", json!({}));
    admin.bind_volume("borrower/data", "local", "1Gi");
    // The kubelet's last word on a pod is gone with it.
    let last = Arc::new(Mutex::new(Value::Null));
    let noted = last.clone();
    let _watching = watch(admin, "pods/borrower", move |_, pod| {
        *noted.lock() = pod["status"].clone()
    });
    let mut work = pod(json!({"cpu": CORES, CARD: 1}));
    work["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    work["spec"]["containers"][0]["image"] = PAUSE.into();
    within(PATIENCE, "it is admitted", || {
        tenancy.slate.try_create("pods/borrower/work", work.clone())
    })?;
    within(PATIENCE, "it runs", || last.lock()["phase"] == "Running")?;

    admin.run(&format!(
        "federation-controller reclaim --cluster lender cpu=0 --after {NOTICE_SECONDS}s --yes"
    ))?;
    within(PATIENCE, "it is gone", || {
        !admin.exists("pods/borrower/work")
    })?;
    let stopped = || {
        let status = last.lock();
        let end = &status["containerStatuses"][0]["state"]["terminated"]["finishedAt"];
        end.is_string()
            .then(|| second(end) - second(&status["startTime"]))
    };
    let ran = within(PATIENCE, "the kubelet says that it has stopped", stopped)?;
    ensure!(
        ran >= NOTICE_SECONDS,
        "it was stopped after {ran} s, before its notice ended"
    );

    let recorded = within(PATIENCE, "its end is recorded", || {
        let has_ended = tenancy
            .records("borrower")
            .last()
            .is_some_and(|record| record["status"]["runningPods"] == 0);
        has_ended.then(|| tenancy.hours("borrower", "cpu") * 3600.0 / CORES)
    })?;
    println!("The kubelet ran it for {ran} s, and the record has {recorded:.1} s");
    ensure!((recorded - ran as f64).abs() < 0.5, "they differ");
    let [model, volume] = [&format!("{CARD}@Mark-2"), "storage@local"]
        .map(|kind| tenancy.hours("borrower", kind) * 3600.0);
    println!("The record has {model:.1} s of its device's model, and {volume:.1} s of its volume");
    ensure!(
        (model - ran as f64).abs() < 0.5 && volume > model - 0.5,
        "a kind is not recorded"
    );
    Ok(())
}
