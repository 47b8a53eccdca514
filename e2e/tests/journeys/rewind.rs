//! etcd is restored from an older snapshot, so that resource versions go backwards.

use federation_e2e::proxy::{Fault, Proxy};
use federation_tests::controller::binary;
use federation_tests::manifests::pod;
use federation_tests::pods::now;
use federation_tests::wait::in_parallel;
use federation_tests::{Options, Site, eventually, json};

const GPU: &str = "nvidia.com/gpu";

/// Takes the versions further ahead than the restored site gets by itself during the test.
fn write_much(site: &Site) {
    site.admin.create("configmaps/default/busy", json!({}));
    let counts: Vec<_> = (0..1000).collect();
    in_parallel(4, &counts, |count| {
        let data = json!({"data": {"count": count.to_string()}});
        site.admin.patch("configmaps/default/busy", data);
    });
}

#[test]
fn the_controller_and_its_meter_see_what_happens_after_a_quick_restore() {
    let site = Site::start(&Options::with_idle_nodes(&[])).unwrap();
    let controller = site.controller("");
    let lent = json!({"groupDefaults": {"quota": {GPU: 3600}}});
    let tenancy = site.register("f", lent);
    tenancy.group("f-a", json!({}));
    site.admin.until_heartbeat();
    site.save_etcd().unwrap();

    // Each watch that the test needs hears of a version that the restore takes back.
    write_much(&site);
    tenancy.group("f-lost", json!({}));
    site.admin.run_pod("pods/f-lost/job", pod(json!({})));
    tenancy.set(json!({"maxGroups": 9}));
    site.admin.until_reason(&tenancy.cluster(), "Provisioned");
    let generation = site.admin.get(&tenancy.cluster())["metadata"]["generation"].take();

    // However long the restore takes here, the controller finds the API server back at its first try.
    controller.signal("STOP");
    site.restore_etcd().unwrap();
    // This spec gets the very generation that the controller knows with another spec.
    let suspension = json!({"spec": {"groups": {"f-a": {"suspended": true}}}});
    let suspended = site.admin.patch(&tenancy.cluster(), suspension);
    assert_eq!(suspended["metadata"]["generation"], generation);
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

    site.crash(controller);
    a_watch_that_found_no_server_lists_again(&site);
}

/// A restored server can have passed the watch's version again by the time that the watch is back.
fn a_watch_that_found_no_server_lists_again(site: &Site) {
    let proxy = Proxy::start(site).unwrap();
    let controller = proxy.controller(site, &binary().unwrap(), "").unwrap();
    let _controller = controller.ready().unwrap();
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
