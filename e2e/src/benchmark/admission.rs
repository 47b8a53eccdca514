//! What `allow` adds to creating a pod, where it applies and where it does not.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use federation_tests::actor::name;
use federation_tests::manifests::{pod, with};
use federation_tests::{Site, Tenancy, Value, json};

use super::timing::{FEDERATION, Figures, figures, percentile, whole_allow};

/// Each setting is measured in so many spells, by turns, so that a drift of the machine falls on all.
const SPELLS: usize = 4;
const FILLING: &str = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicybindings";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let controller = site.controller("");
    let tenancy = site.register(FEDERATION, json!({"groups": {"bound": {"allow": whole_allow()}}}));
    ["free", "bound"]
        .iter()
        .for_each(|group| tenancy.group(group, json!({"quota": {"pods": 100_000, "cpu": 100_000, "memory": "1Pi"}})));
    controller.stop();

    let (plain, selecting) =
        (pod(json!({})), with(pod(json!({})), json!({"spec": {"nodeSelector": {"pool": "lent"}}})));
    let mut times: [Vec<f64>; 6] = Default::default();
    let [free_beside_filled, filled, free, bound, free_again, no_policies] = &mut times;
    for _ in 0..SPELLS {
        let spell = count.div_ceil(SPELLS);
        create(&tenancy, spell, [("free", &plain, free_beside_filled), ("bound", &plain, filled)]);
        without(site, FILLING, "-fill", || {
            create(&tenancy, spell, [("free", &selecting, free), ("bound", &selecting, bound)]);
            create(&tenancy, spell, [("free", &selecting, free_again)]);
            without(site, VALIDATING, "-allow-", || create(&tenancy, spell, [("free", &selecting, no_policies)]));
        });
    }
    let [free_beside_filled, filled, free, bound, free_again, no_policies] =
        times.map(|mut times| percentile(&mut times, 50));
    Ok(figures([
        ("pod_ms", free),
        ("pod_allow_ratio", bound / free),
        ("pod_filled_ratio", filled / free_beside_filled),
        ("pod_elsewhere_ratio", free_again / no_policies),
    ]))
}

/// Creates one pod of each kind after another, and notes the times in milliseconds.
fn create<const N: usize>(tenancy: &Tenancy, count: usize, mut kinds: [(&str, &Value, &mut Vec<f64>); N]) {
    for _ in 0..count {
        for (group, body, times) in &mut kinds {
            sleep(Duration::from_millis(5));
            let (address, started) = (format!("pods/{group}/p{:x}", rand::random::<u64>()), Instant::now());
            tenancy.slate.create(&address, (*body).clone());
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
}

/// Does `work` while the bindings whose names have `part` in them are gone.
fn without(site: &Site, collection: &str, part: &str, work: impl FnOnce()) {
    let send = |method, path: &str, body: &Value| site.admin.request(method, path, body).expect(path);
    // The API server looks for changed policies once a second.
    let settle = || sleep(Duration::from_millis(1500));
    let mut bindings: Vec<Value> =
        serde_json::from_value(send("GET", collection, &Value::Null)["items"].take()).expect("a list");
    bindings.retain(|binding| name(binding).contains(part));
    bindings.iter().for_each(|binding| drop(send("DELETE", &format!("{collection}/{}", name(binding)), &Value::Null)));
    settle();
    work();
    bindings.iter().for_each(|binding| {
        drop(send("POST", collection, &json!({"metadata": {"name": name(binding)}, "spec": binding["spec"]})))
    });
    settle();
}
