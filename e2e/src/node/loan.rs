//! A loan of real CPU time, which the site takes back.

use std::sync::Arc;

use anyhow::{Result, ensure};
use federation_tests::manifests::{budget, pod};
use federation_tests::pods::second;
use federation_tests::wait::{PATIENCE, within};
use federation_tests::watch::watch;
use federation_tests::{Plane, Value, json};
use parking_lot::Mutex;

use super::images::PAUSE;

const CORES: f64 = 0.25;
const NOTICE_SECONDS: i64 = 5;

pub fn take_back(plane: &Plane) -> Result<()> {
    let (admin, tenancy) = (&plane.admin, plane.register("lender", budget(1)));
    tenancy.group("borrower", json!({}));
    // The kubelet's last word on a pod is gone with it.
    let last = Arc::new(Mutex::new(Value::Null));
    let noted = last.clone();
    let _watching = watch(admin, "pods/borrower", move |_, pod| *noted.lock() = pod["status"].clone());
    let mut work = pod(json!({"cpu": CORES}));
    work["spec"]["containers"][0]["image"] = PAUSE.into();
    tenancy.slate.create("pods/borrower/work", work);
    within(PATIENCE, "it runs", || last.lock()["phase"] == "Running")?;

    admin.run(&format!("federation-controller reclaim --cluster lender cpu=0 --after {NOTICE_SECONDS}s --yes"))?;
    within(PATIENCE, "it is gone", || !admin.exists("pods/borrower/work"))?;
    let stopped = || {
        let status = last.lock();
        let end = &status["containerStatuses"][0]["state"]["terminated"]["finishedAt"];
        end.is_string().then(|| second(end) - second(&status["startTime"]))
    };
    let ran = within(PATIENCE, "the kubelet says that it has stopped", stopped)?;
    ensure!(ran >= NOTICE_SECONDS, "it was stopped after {ran} s, before its notice ended");

    let recorded = within(PATIENCE, "its end is recorded", || {
        let has_ended = tenancy.records("borrower").last().is_some_and(|record| record["status"]["runningPods"] == 0);
        has_ended.then(|| tenancy.hours("borrower", "cpu") * 3600.0 / CORES)
    })?;
    println!("The kubelet ran it for {ran} s, and the record has {recorded:.1} s");
    ensure!((recorded - ran as f64).abs() < 0.5, "they differ");
    Ok(())
}
