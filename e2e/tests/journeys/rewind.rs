//! etcd is restored from an older snapshot, so that resource versions go backwards.

use federation_e2e::proxy::{Fault, behind_proxy};
use federation_tests::manifests::pod;
use federation_tests::pods::now;
use federation_tests::wait::in_parallel;
use federation_tests::{Controller, Site, Tenancy, Value, eventually, json, text};

const GPU: &str = "nvidia.com/gpu";

/// More writes than a restored site makes by itself during the test.
const MANY: u64 = 600;

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"])
        .parse()
        .unwrap()
}

fn current_version(site: &Site) -> u64 {
    version(&site.admin.get("configmaps/default"))
}

/// Takes the site's versions ahead by this much.
fn write(site: &Site, count: u64) {
    let first = current_version(site);
    let numbers: Vec<_> = (first..first + count).collect();
    in_parallel(4, &numbers, |number| {
        let data = json!({"data": {"number": number.to_string()}});
        site.admin.patch("configmaps/default/busy", data);
    });
}

/// Restores the snapshot and suspends a group, while the controller is frozen. So however long the restore takes here,
/// the controller finds the API server back at its first try. Returns the version from before the restore.
fn restore_and_suspend(
    site: &Site,
    controller: &Controller,
    tenancy: &Tenancy,
    group: &str,
) -> u64 {
    tenancy.set(json!({"maxGroups": current_version(site)}));
    site.admin.until_reason(&tenancy.cluster(), "Provisioned");
    controller.signal("STOP");
    let known = site.admin.get(&tenancy.cluster());
    let highest = current_version(site);
    site.restore_etcd().unwrap();
    let suspension = json!({"spec": {"groups": {group: {"suspended": true}}}});
    let suspended = site.admin.patch(&tenancy.cluster(), suspension);
    // The controller knows this very generation, with another spec.
    assert_eq!(
        suspended["metadata"]["generation"],
        known["metadata"]["generation"]
    );
    assert!(version(&suspended) < version(&known));
    highest
}

#[test]
fn the_controller_and_its_meter_see_what_happens_after_a_quick_restore() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("f", json!({"groupDefaults": {"quota": {GPU: 3600}}}));
    tenancy.group("f-a", json!({}));
    site.admin.create("configmaps/default/busy", json!({}));
    site.admin.until_heartbeat();
    every_watch_lists_again(&site, &controller, &tenancy);
    a_reconcile_does_not_act_on_what_was_taken_back(&site, &controller, &tenancy);
    site.crash(controller);
    a_watch_that_found_no_server_lists_again(&site);
}

fn every_watch_lists_again(site: &Site, controller: &Controller, tenancy: &Tenancy) {
    site.save_etcd().unwrap();
    // Each watch that the test needs hears of a version that the restore takes back.
    write(site, MANY);
    tenancy.group("f-lost", json!({}));
    site.admin.run_pod("pods/f-lost/job", pod(json!({})));
    restore_and_suspend(site, controller, tenancy, "f-a");
    controller.signal("CONT");

    tenancy.until("f-a", "Suspended");
    eventually("writes are refused", || !tenancy.slate.can_write("f-a"));
    assert!(!site.admin.exists("namespaces/f-lost"));

    tenancy.group("f-lost", json!({}));
    let start = site
        .admin
        .run_pod("pods/f-lost/job", pod(json!({GPU: 3600})));
    eventually("time has passed", || now() > start + 1);
    let hours = (site.admin.finish_pod("pods/f-lost/job") - start) as f64;
    eventually("its hours are recorded", || {
        tenancy.hours("f-lost", GPU) == hours
    });
}

/// The versions have caught up before the controller is back, and its Lease's too. The watches go on as if nothing had
/// happened, so only the reads of a reconcile can show the suspension.
fn a_reconcile_does_not_act_on_what_was_taken_back(
    site: &Site,
    controller: &Controller,
    tenancy: &Tenancy,
) {
    tenancy.group("f-b", json!({}));
    site.save_etcd().unwrap();
    write(site, MANY);
    let highest = restore_and_suspend(site, controller, tenancy, "f-b");
    write(site, highest.saturating_sub(current_version(site)));
    let touch = json!({"metadata": {"annotations": {"example.org/touched": "true"}}});
    site.admin
        .patch("leases/kube-system/federation-controller-0", touch);
    site.admin.delete("rolebindings/f-b/f-b");
    controller.signal("CONT");

    tenancy.until("f-b", "Suspended");
    assert!(!site.admin.exists("rolebindings/f-b/f-b"));
}

/// A restored server can have passed the watch's version again by the time that the watch is back.
fn a_watch_that_found_no_server_lists_again(site: &Site) {
    let (proxy, _controller) = behind_proxy(site, "").unwrap();
    let (sender, reads) = std::sync::mpsc::channel();
    let mut fault = Some(Fault::Status(503));
    let mut rules = proxy.rules();
    rules.read_judge = Some(Box::new(move |target| {
        target.starts_with("/api/v1/pods?").then_some(())?;
        let _ = sender.send(target.to_owned());
        fault.take()
    }));
    rules.resets += 1;
    drop(rules);
    let [refused, next] = [(); 2].map(|()| eventually("it reads the pods", || reads.try_recv()));
    assert!(
        refused.contains("watch=true") && !next.contains("watch=true"),
        "{refused}, and then {next}"
    );
}
