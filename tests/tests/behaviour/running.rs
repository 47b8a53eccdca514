//! The process: flags, logs, probes, CRDs and memory.

use std::net::{TcpListener, TcpStream};

use federation_tests::process::Daemon;
use federation_tests::sharing::takes_about;
use federation_tests::wait::in_parallel;
use federation_tests::{Controller, Site, Value, eventually, json};

#[test]
fn the_go_controllers_flags_work_and_logs_are_json_with_no_token() {
    let site = Site::private();
    let elsewhere = site.account.through("https://127.0.0.1:1");
    let mut command = site
        .account
        .command(federation_tests::controller::binary().unwrap());
    command.env_remove("KUBECONFIG").env("RUST_LOG", "trace");
    command.args([
        "-kubeconfig",
        elsewhere.kubeconfig(),
        &format!("-master={}", site.admin.endpoint.url),
        "-v",
        "4",
        "--log-format=json",
    ]);
    let controller = Controller::spawn(&mut command).unwrap().ready().unwrap();
    let tenancy = site.register("flags", json!({}));
    tenancy.group("flags-g", json!({}));
    tenancy.until_event("flags", "Provisioned");
    assert_eq!(controller.fetch("/healthz").unwrap(), "ok\n");

    let log = controller.log();
    let lines: Vec<Value> = log
        .lines()
        .take(log.lines().count() - 1)
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    assert!(lines.iter().any(|line| line["reason"] == "Provisioned"
        && line["span"]["object"] == "ClusterNS flags/flags-g"));
    let told = format!(
        "{log}{:?}{:?}{:?}",
        site.admin.list("events"),
        site.admin.list("clusters"),
        site.admin.list("clusternss")
    );
    for token in [
        &tenancy.slate.token,
        &tenancy.member("flags-g").token,
        &site.account.token,
    ] {
        assert!(!told.contains(token.rsplit('.').next().unwrap()));
    }
    assert!(!told.contains("ZXlKaGJHY2"), "no token in base64 either");
    assert!(controller.stop());
    assert!(
        site.admin.get("leases/kube-system/federation-controller-0")["spec"]["holderIdentity"]
            .is_null()
    );
}

#[test]
fn readyz_names_a_forbidden_watch_until_it_is_allowed() {
    let site = Site::private();
    let rules = site.admin.get("clusterroles/federation-controller")["rules"].clone();
    site.admin.patch(
        "clusterroles/federation-controller",
        json!({"rules": serde_json::from_str::<Value>(&rules.to_string().replace("limitranges", "nothing")).unwrap()}),
    );
    let controller = site.spawn_controller("");
    eventually("it is named", || {
        controller
            .fetch("/readyz")
            .is_err_and(|page| page.contains("watch of limitranges") && page.contains("forbidden"))
    });
    assert!(controller.fetch("/healthz").is_ok());
    site.admin.patch(
        "clusterroles/federation-controller",
        json!({"rules": rules}),
    );
    eventually("it is ready", || controller.fetch("/readyz"));
}

#[test]
fn missing_and_older_crds_are_registered_and_helm_installs_over_them() {
    let site = Site::private();
    let [clusters, groups] = ["clusters", "clusternss"]
        .map(|plural| format!("customresourcedefinitions/{plural}.slateci.io"));
    let current = site.admin.get(&clusters)["spec"].clone();
    let version = json!({"name": "v1alpha2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    site.admin.patch(
        &clusters,
        json!({"metadata": {"annotations": {"slateci.io/version": "0.4.9"}}, "spec": {"versions": [version]}}),
    );
    site.admin.delete(&groups);
    site.admin.until_gone(&groups);

    let controller = site.controller("");
    assert_eq!(site.admin.get(&clusters)["spec"], current);
    site.register("upgraded", json!({}))
        .group("upgraded-g", json!({}));
    controller.stop();
    site.admin
        .run("helm uninstall federation-controller -n kube-system")
        .unwrap();
    Site::install(site.plane, "helm", &federation_tests::site::chart(), "").unwrap();
}

#[test]
fn five_thousand_large_secrets_that_are_not_ours_cost_no_memory() {
    takes_about(30);
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("bulky", json!({}));
    tenancy.group("bulky-g", json!({}));
    let before = controller.peak_memory();
    let secret = json!({"stringData": {"blob": "x".repeat(20_000)}});
    let addresses: Vec<_> = (0..5000)
        .map(|index| {
            format!(
                "secrets/{}/s{index}",
                ["bulky", "bulky-g", "default"][index % 3]
            )
        })
        .collect();
    in_parallel(4, &addresses, |address| {
        site.admin.create(address, secret.clone());
    });
    let after_watching = controller.peak_memory();
    controller.stop();
    let controller = site.controller("");
    tenancy.group("bulky-h", json!({}));
    // The Secrets are 95 MiB.
    assert!(
        after_watching.max(controller.peak_memory()) < before + 3.0,
        "{before} MiB, then {after_watching} and {}",
        controller.peak_memory()
    );
}

#[test]
fn a_bare_port_is_served_on_both_address_families() {
    let port = federation_tests::process::free_port();
    let nowhere = Site::shared().account.through("https://127.0.0.1:1");
    let mut command = Controller::command(&nowhere).unwrap();
    let _controller = Daemon::spawn(
        command.args(["--listen", &format!(":{port}")]),
        nowhere.endpoint.scratch.path(),
        "controller",
    )
    .unwrap();
    for host in ["127.0.0.1", "::1"]
        .into_iter()
        .filter(|host| TcpListener::bind((*host, 0)).is_ok())
    {
        eventually(host, || TcpStream::connect((host, port)));
    }
}
