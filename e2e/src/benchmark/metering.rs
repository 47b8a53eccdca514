//! What many pods cost the controller in memory, and busy groups in writes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use federation_tests::manifests::{pod, with};
use federation_tests::pods::{NODE, now, time};
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Site, json};

use super::timing::{FEDERATION, Figures, WIDTH, figures, names, provide, until_quiet};

const PODS_PER_GROUP: usize = 20;
/// In a busy group a pod ends this often.
const BEAT: Duration = Duration::from_secs(15);
const BEATS_PER_MINUTE: usize = 4;

/// Without these two plugins a pod takes one write to make, and no wait for an account.
pub fn options() -> Options {
    Options::with_idle_nodes(&["--disable-admission-plugins=ResourceQuota,ServiceAccount"])
}

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let groups = names("", count);
    let tenancy = site.register(
        FEDERATION,
        json!({"groupDefaults": {"allow": {"tolerations": ["*"], "devices": ["*"]}}}),
    );
    provide(&tenancy, &controller, &groups, &json!({}))?;
    controller.stop();
    let controller = site.controller("");
    until_quiet(&controller)?;
    let without_pods = controller.peak_memory();
    controller.stop();

    // The next controller has to list them all, which takes the most memory.
    make_pods(site, &groups);
    let controller = site.controller("");
    let finish_pods = |beats: std::ops::Range<usize>| {
        for beat in beats {
            let started = Instant::now();
            in_parallel(WIDTH, &groups, |group| {
                site.admin.finish_pod(&format!("pods/{group}/p{beat}"));
            });
            sleep(BEAT.saturating_sub(started.elapsed()));
        }
    };
    let writes = || {
        site.requests()
            .iter()
            .filter(|line| !line.starts_with("get ") && !line.starts_with("list "))
            .count()
    };
    // The first minute makes the records.
    finish_pods(0..BEATS_PER_MINUTE);
    let before = writes();
    let cpu = controller.cpu_time();
    let started = Instant::now();
    finish_pods(BEATS_PER_MINUTE..3 * BEATS_PER_MINUTE);
    let written = writes() - before;
    let minutes = started.elapsed().as_secs_f64() / 60.0;

    let records = site.admin.list(&format!("groupusages/{FEDERATION}")).len();
    ensure!(records >= count, "only {records} groups have a record");
    Ok(figures([
        ("metering_without_pods_mib", without_pods),
        (
            "metering_added_mib",
            controller.peak_memory() - without_pods,
        ),
        (
            "metering_writes_per_group_minute",
            written as f64 / count as f64 / minutes,
        ),
        (
            "metering_cpu_per_minute_s",
            (controller.cpu_time() - cpu) / minutes,
        ),
    ]))
}

fn make_pods(site: &Site, groups: &[String]) {
    let admin = &site.admin;
    admin.create(&format!("nodes/{NODE}"), json!({}));
    admin.create("namespaces/theirs", json!({}));
    let requests = json!({"cpu": "500m", "memory": "1Gi", "nvidia.com/gpu": 1});
    let body = with(pod(requests), json!({"spec": {"nodeName": NODE}}));
    in_parallel(WIDTH, groups, |group| {
        for index in 0..PODS_PER_GROUP {
            for address in [
                format!("pods/{group}/p{index}"),
                format!("pods/theirs/{group}-p{index}"),
            ] {
                admin.create(&address, body.clone());
                admin.set_pod_status(
                    &address,
                    json!({"phase": "Running", "startTime": time(now())}),
                );
            }
        }
    });
}
