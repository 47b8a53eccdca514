//! Spare pods and the site's own pods, while the API server gains and loses DeviceClasses.

use federation_tests::manifests::{device_class, pod, spare, with};
use federation_tests::programs::features::without_device_classes;
use federation_tests::release::Release;
use federation_tests::sharing::takes_about;
use federation_tests::site::chart;
use federation_tests::{Options, Plane, Site, assert_has, eventually, json};

use crate::harmless::{RELEASE, until_the_site_is_admitted};

fn overwrites_the_old_policy(helm: &str) {
    let plane = Plane::start(&Options::default()).unwrap();
    let admin = &plane.admin;
    let deploy = |chart: &str| {
        let line = format!("{helm} upgrade --install {RELEASE} {chart} --skip-crds");
        admin.run(&line).unwrap();
    };
    let uninstall = || admin.run(&format!("{helm} uninstall {RELEASE}")).unwrap();
    let has_parameters = || {
        let policy =
            admin.get("validatingadmissionpolicies/federation-controller-allow-spare-devices");
        policy["spec"]["paramKind"].is_object()
    };
    let old = Release::chart_of_v0_7_0().unwrap();

    deploy(&old);
    assert!(has_parameters());
    deploy(&chart());
    assert!(!has_parameters(), "after an upgrade");

    // The old policy outlives its release, and refuses every pod until a new install takes it over.
    deploy(&old);
    uninstall();
    plane
        .restart_api_server_with(&without_device_classes())
        .unwrap();
    admin.until_refused("pods/kube-system", &pod(json!({})), &["paramKind"]);
    deploy(&chart());
    assert!(!has_parameters(), "after a second install");
    until_the_site_is_admitted(admin);
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn helm_3_overwrites_the_policy_of_0_7_that_can_refuse_every_pod() {
    overwrites_the_old_policy("helm3");
}

#[test]
#[ignore = "an old release: .ci/run runs it"]
fn helm_4_overwrites_the_policy_of_0_7_that_can_refuse_every_pod() {
    overwrites_the_old_policy("helm");
}

#[test]
fn device_classes_come_and_go_and_no_spare_pod_gets_a_device_that_one_backs() {
    takes_about(25);
    let gate = "--feature-gates=DRAExtendedResource=true";
    let plane = Plane::start(&Options::with_idle_nodes(&[gate])).unwrap();
    plane
        .restart_api_server_with(&without_device_classes())
        .unwrap();
    let site = Site::install(plane, "helm", &chart(), "").unwrap();
    let controller = site.controller("");
    let admin = &site.admin;
    let backed = "example.org/a100";
    let plain = "example.org/fpga";
    let lent = json!({"cpu": 1, "memory": "1Gi", backed: 1, plain: 1});
    let tenancy = site.register("f", json!({"groupDefaults": {"spare": lent}}));
    tenancy.group("g", json!({}));
    let asking = |device: &str| spare(pod(json!({device: 1})));
    tenancy.slate.until_admitted("pods/g", &asking(backed));

    // As after an upgrade from Kubernetes 1.33.
    site.restart_api_server().unwrap();
    let backing = json!({"spec": {"extendedResourceName": backed}});
    admin.create("deviceclasses/a100", with(device_class("a100"), backing));
    let refusal = ["refused for spare pods", backed];
    tenancy
        .slate
        .until_refused("pods/g", &asking(backed), &refusal);
    tenancy.slate.until_admitted("pods/g", &asking(plain));
    for address in [tenancy.cluster(), tenancy.address("g")] {
        let warning = format!("{backed} cannot be spare");
        eventually("the condition says so", || {
            admin
                .until_reason(&address, "Provisioned")
                .contains(&warning)
        });
    }
    for address in ["clusterviews/f/f".into(), tenancy.address("g")] {
        admin.until(&address, |object| {
            let shown = object["status"]["spare"].to_string();
            shown.contains(plain) && !shown.contains(backed)
        });
    }
    // The quota keeps it, so pods that have it already are not given notice.
    assert_has(
        &admin.get("resourcequotas/g/slate-spare")["spec"].to_string(),
        &[&format!(r#""requests.{backed}":"1""#)],
    );

    // As after a rollback.
    site.upgrade_chart();
    site.restart_api_server_with(&without_device_classes())
        .unwrap();
    until_the_site_is_admitted(admin);
    tenancy.slate.until_admitted("pods/g", &asking(backed));
    eventually("the controller is ready", || controller.fetch("/readyz"));
}
