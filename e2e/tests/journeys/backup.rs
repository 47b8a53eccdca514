//! Hours outlast a restore, and an upgrade from release 0.6.0.

use std::fs;

use federation_tests::docs::blocks;
use federation_tests::manifests::pod;
use federation_tests::pods::now;
use federation_tests::process::run;
use federation_tests::release::Release;
use federation_tests::{Controller, Options, Plane, Site, Tenancy, Value, eventually, json};

const GPU: &str = "nvidia.com/gpu";

fn lend(site: &Site, name: &str) -> Tenancy {
    let policy = json!({"quota": {GPU: 7200}});
    let tenancy = site.register(
        name,
        json!({"groupDefaults": policy, "term": {"hours": {GPU: 100_000}}}),
    );
    tenancy.group(&format!("{name}-g"), json!({}));
    tenancy
}

/// Runs a pod that uses an hour a second, and returns the group's hours once they are recorded.
fn work(tenancy: &Tenancy, group: &str, job: &str) -> f64 {
    let address = format!("pods/{group}/{job}");
    let before = tenancy.hours(group, GPU);
    let start = tenancy.admin.run_pod(&address, pod(json!({GPU: 3600})));
    eventually("time has passed", || now() > start + 1);
    let total = before + (tenancy.admin.finish_pod(&address) - start) as f64;
    eventually("its hours are recorded", || {
        tenancy.hours(group, GPU) == total
    });
    total
}

/// The status has the hours as of the last hour, or of the last change of the term.
fn until_used(tenancy: &Tenancy, hours: f64) {
    tenancy.set(json!({"term": {"hours": {GPU: 100_000.0 + hours}}}));
    tenancy.admin.until(&tenancy.cluster(), |cluster| {
        cluster["status"]["hoursUsed"][GPU].as_f64() == Some(hours)
    });
}

#[test]
fn the_documented_backup_restores_the_same_report() {
    let [old, new] = Site::several();
    let controller = old.controller("--site-name north");
    let tenancy = lend(&old, "f");
    let hours = work(&tenancy, "f-g", "before");
    let report = old.admin.run("federation-controller usage -o csv").unwrap();
    assert!(report.contains(",f-g,"), "{report}");
    let follow = |site: &Site, heading| {
        let mut shell = site
            .admin
            .shell(&blocks("backup.md", heading, "sh").concat());
        run(shell.current_dir(old.scratch.path())).expect(heading);
    };
    follow(&old, "Back up");
    controller.stop();

    for file in [
        "1-namespaces.json",
        "2-hours.json",
        "3-meter.json",
        "4-owners.json",
    ] {
        let path = old.scratch.path().join(file);
        let mut list: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        for object in list["items"].as_array_mut().unwrap() {
            object.as_object_mut().unwrap().remove("status");
            object["metadata"].as_object_mut().unwrap().remove("uid");
        }
        fs::write(path, list.to_string()).unwrap();
    }
    follow(&new, "Restore");
    let _controller = new.controller("--site-name north");
    let tenancy = new.tenancy("f");
    tenancy.until("f-g", "Provisioned");
    until_used(&tenancy, hours);
    assert_eq!(
        new.admin.run("federation-controller usage -o csv").unwrap(),
        report
    );
    eventually("the federation's own report is the same", || {
        tenancy
            .slate
            .run("federation-controller usage -o csv")
            .is_ok_and(|own| own == report)
    });
    until_used(&tenancy, work(&tenancy, "f-g", "after"));
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn what_release_0_6_recorded_comes_over_once() {
    let old = Release::v0_6_0().unwrap();
    let site = Site::install(
        Plane::start(&Options::with_idle_nodes(&[])).unwrap(),
        "helm",
        &old.chart,
        "",
    )
    .unwrap();
    let controller = Controller::spawn(&mut site.account.command(&old.program))
        .unwrap()
        .ready()
        .unwrap();
    let [kept, gone] = ["kept", "gone"].map(|name| lend(&site, name));
    let hours = work(&kept, "kept-g", "before");
    work(&gone, "gone-g", "before");
    // That release copies the records of a Cluster that is deleted to its own namespace.
    site.admin.delete(&gone.cluster());
    site.admin.until_gone(&gone.cluster());
    let report = run(site
        .admin
        .command(&old.program)
        .args(["usage", "-o", "csv"]))
    .unwrap();
    assert!(
        report.contains(",kept-g,") && report.contains(",gone-g,"),
        "{report}"
    );
    let is_the_same = || {
        site.admin
            .run("federation-controller usage -o csv")
            .unwrap()
            == report
    };
    controller.stop();

    // Under the old chart it says which right it lacks, and starts no work.
    let early = site.spawn_controller("");
    kept.ask("kept-new", json!({}));
    eventually("the cause is named", || {
        let is_named = |page: String| page.contains("CRD ") && page.contains("forbidden");
        early.fetch("/readyz").is_err_and(is_named)
    });
    assert!(kept.slate.can_write("kept-g"));
    early.stop();

    let crds = format!("{}/crds", federation_tests::site::chart());
    let apply = "kubectl apply --server-side=true --force-conflicts --field-manager helm -f";
    site.admin.run(&format!("{apply} {crds}")).unwrap();
    site.upgrade_chart();
    assert!(is_the_same(), "before the import");
    let controller = site.controller("");
    kept.until("kept-new", "Provisioned");
    eventually("all is imported", || {
        site.admin
            .list("groupusages?labelSelector=!slateci.io/usage")
            .is_empty()
    });
    assert!(is_the_same(), "after the import");

    // The pod that has ended is still there for each new controller to see.
    site.crash(controller);
    let controller = site.controller("");
    kept.until_records_checked("kept-g");
    // A controller that stops first writes all that it has.
    controller.stop();
    assert!(is_the_same() && kept.hours("kept-g", GPU) == hours);
    let _controller = site.controller("");
    until_used(&kept, work(&kept, "kept-g", "after"));
}
