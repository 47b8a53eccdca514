//! What claims cost the controller in memory, and what spare pods cost the site's own in time.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use federation_tests::actor::name;
use federation_tests::address::path;
use federation_tests::manifests::{device_claim, device_class, devices_of, pod, spare, with};
use federation_tests::plane::DRIVER;
use federation_tests::pods::{NODE, now, time};
use federation_tests::wait::{PATIENCE, in_parallel};
use federation_tests::watch::watch;
use federation_tests::{Site, Value, eventually, json, text};

use super::timing::{FEDERATION, Figures, WIDTH, figures, names, percentile, provide, until_quiet};

const CLAIMS_PER_GROUP: usize = 50;
const PODS_PER_NODE: usize = 8;
/// How long a pod takes to stop.
const STOPPING: Duration = Duration::from_millis(20);

/// Each claim is allocated to a running pod of its own, and the pods are there in both measurements.
pub fn claims(site: &Site, count: usize) -> Result<Figures> {
    let admin = &site.admin;
    let groups = names("", count.div_ceil(CLAIMS_PER_GROUP));
    admin.create("deviceclasses/a100", device_class("a100"));
    admin.create(&format!("nodes/{NODE}"), json!({}));
    let policy =
        json!({"quota": {devices_of("a100"): CLAIMS_PER_GROUP}, "allow": {"tolerations": ["*"]}});
    let controller = site.controller("");
    provide(
        &site.register(FEDERATION, json!({"groupDefaults": policy})),
        &controller,
        &groups,
        &json!({}),
    )?;
    controller.stop();
    let places: Vec<_> = (0..count)
        .map(|index| format!("{}/p{index}", groups[index / CLAIMS_PER_GROUP]))
        .collect();
    let short = |place: &str| place.rsplit('/').next().unwrap_or_default().to_owned();
    in_parallel(WIDTH, &places, |place| {
        let spec = json!({"nodeName": NODE, "resourceClaims": [{"name": "gpu", "resourceClaimName": short(place)}]});
        admin.create(
            &format!("pods/{place}"),
            with(pod(json!({})), json!({"spec": spec})),
        );
        admin.set_pod_status(
            &format!("pods/{place}"),
            json!({"phase": "Running", "startTime": time(now())}),
        );
    });
    let peak = |devices: usize| {
        let controller = site.controller("");
        let in_use = |resource: &str| {
            controller.try_metric(&format!(
                r#"in_use{{federation="{FEDERATION}",resource="{resource}"#
            ))
        };
        // A device that nothing holds has no series.
        eventually("it has counted them all", || {
            in_use("cpu").is_some() && in_use("a100").unwrap_or_default() == devices as f64
        });
        until_quiet(&controller)?;
        let peak = controller.peak_memory();
        controller.stop();
        anyhow::Ok(peak)
    };
    let without = peak(0)?;
    in_parallel(WIDTH, &places, |place| {
        let address = format!("resourceclaims/{place}");
        admin.create(&address, device_claim("a100", 1));
        let results =
            json!([{"request": "gpu", "driver": DRIVER, "pool": NODE, "device": short(place)}]);
        let holder = json!({"resource": "pods", "name": short(place), "uid": admin.uid(&format!("pods/{place}"))});
        let status = json!({"status": {"allocation": {"devices": {"results": results}}, "reservedFor": [holder]}});
        admin
            .request("PATCH", &format!("{}/status", path(&address)), &status)
            .expect("an allocation");
    });
    Ok(figures([
        ("claims_without_mib", without),
        ("claims_added_mib", peak(count)? - without),
    ]))
}

/// By turns on two full nodes: one of a group's spare pods, and one of plain pods with a low priority.
pub fn preemption(site: &Site, count: usize) -> Result<Figures> {
    let admin = &site.admin;
    let _controller = site.controller("");
    let _scheduler = site.scheduler()?;
    site.register(
        FEDERATION,
        json!({"groupDefaults": {"spare": {"cpu": 100, "memory": "1Ti"}}}),
    )
    .group("spare", json!({}));
    admin.create("namespaces/plain", json!({}));
    admin.create(
        "priorityclasses/low",
        json!({"value": -1000, "preemptionPolicy": "Never"}),
    );
    let on = |node: &str| {
        with(
            pod(json!({"cpu": 1})),
            json!({"spec": {"nodeSelector": {"pool": node}}}),
        )
    };
    let (sender, bindings) = mpsc::channel();
    let kubelet = admin.clone();
    let _watching = watch(admin, "pods", move |change, pod| {
        let metadata = &pod["metadata"];
        if change == "MODIFIED" && metadata["deletionGracePeriodSeconds"] == 30 {
            sleep(STOPPING);
            kubelet.remove_pod(&format!(
                "pods/{}/{}",
                text(&metadata["namespace"]),
                name(pod)
            ));
        } else if change == "MODIFIED" && pod["spec"]["nodeName"].is_string() {
            let _ = sender.send((name(pod).to_owned(), Instant::now()));
        }
    });
    let place = |namespace: &str, pod: &Value| -> Result<(String, f64)> {
        let own = format!("p{:x}", rand::random::<u64>());
        let address = format!("pods/{namespace}/{own}");
        let began = eventually("it is admitted", || {
            let began = Instant::now();
            admin.try_create(&address, pod.clone()).map(|_| began)
        });
        loop {
            match bindings
                .recv_timeout(PATIENCE)
                .with_context(|| admin.get(&address)["status"].to_string())?
            {
                (bound, at) if bound == own => {
                    return Ok((address, (at - began).as_secs_f64() * 1000.0));
                }
                _ => {}
            }
        }
    };
    let fillers = [
        ("spare", spare(on("spare"))),
        (
            "plain",
            with(on("plain"), json!({"spec": {"priorityClassName": "low"}})),
        ),
    ];
    for (node, filler) in &fillers {
        // The half is for the chart's own pod, which the scheduler places too.
        site.add_node(
            node,
            json!({"pool": node}),
            json!({"cpu": format!("{PODS_PER_NODE}.5")}),
            json!([]),
        );
        (0..PODS_PER_NODE).try_for_each(|_| place(node, filler).map(drop))?;
    }
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..count {
        for ((node, filler), times) in fillers.iter().zip(&mut times) {
            sleep(Duration::from_millis(100));
            let (address, took) = place("default", &on(node))?;
            ensure!(
                admin.list(&format!("pods/{node}")).len() == PODS_PER_NODE - 1,
                "no pod was preempted"
            );
            times.push(took);
            admin.remove_pod(&address);
            place(node, filler)?;
        }
    }
    let [of_spare, of_plain] = times.map(|mut times| percentile(&mut times, 50));
    Ok(figures([
        ("preemption_spare_ms", of_spare),
        ("preemption_plain_ms", of_plain),
        ("preemption_ratio", of_spare / of_plain),
    ]))
}
