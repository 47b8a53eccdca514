//! The controller's peak memory with the largest objects that tenants can write, against the same with small ones.

use anyhow::Result;
use federation_tests::manifests::{pod, with};
use federation_tests::wait::{PATIENCE, in_parallel, within};
use federation_tests::{Site, json};

use super::timing::{Figures, figures, names, until_quiet};

pub fn measure(site: &Site, count: usize) -> Result<Figures> {
    let small = peak(site, "small", count, 1)?;
    let large = peak(site, "large", count, 1000)?;
    Ok(figures([
        ("small_objects_mib", small),
        ("large_objects_mib", large),
        ("large_objects_ratio", large / small),
    ]))
}

/// A controller lists groups and pods that are stored already, watches the pods start, and evicts them.
fn peak(site: &Site, federation: &str, count: usize, scale: usize) -> Result<f64> {
    let controller = site.controller("");
    let tenancy = site.register(federation, json!({}));
    let groups = names(federation, count);
    let keys = ["a", "b", "c", "d"].map(|letter| {
        (
            format!("example.org/{}", letter.repeat(300 * scale)),
            json!(1),
        )
    });
    let term = json!({"term": {"hours": serde_json::Map::from_iter(keys)}});
    in_parallel(4, &groups, |group| tenancy.group(group, json!({})));
    controller.stop();
    in_parallel(2, &groups, |group| {
        // Most pods are large by one long text, and one by very many short ones.
        let spec = if *group == groups[0] {
            json!({"dnsConfig": {"options": vec![json!({"name": "a"}); 200 * scale]}})
        } else {
            json!({"dnsConfig": {"options": [{"name": "a".repeat(1000 * scale)}]}})
        };
        let body = with(
            pod(json!({"cpu": 1})),
            json!({"spec": with(spec, json!({"nodeName": null}))}),
        );
        site.admin.create(&format!("pods/{group}/job"), body);
    });
    site.store_long_keys();
    in_parallel(2, &groups[count / 3..], |group| {
        tenancy.change(group, term.clone())
    });
    site.upgrade_chart();

    let controller = site.controller("");
    until_quiet(&controller)?;
    in_parallel(2, &groups, |group| {
        site.admin.patch(
            &format!("pods/{group}/job"),
            json!({"metadata": {"labels": {"seen": "again"}}}),
        );
    });
    tenancy.set(json!({"reclaimAfter": "0s", "groupDefaults": {"quota": {"cpu": 0}}}));
    for group in &groups {
        within(PATIENCE, "its pod is evicted", || {
            !site.admin.exists(&format!("pods/{group}/job"))
        })?;
    }
    let memory = controller.peak_memory();
    controller.stop();
    Ok(memory)
}
