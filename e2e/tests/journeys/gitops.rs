//! `Cluster` objects in the chart's values, with the flags that the docs give.

use federation_tests::site::chart;
use federation_tests::{Options, Plane, Site, Value, assert_has, json, workspace};

/// The flags in the row of the docs' table that starts so, for Helm 4 and Helm 3.
fn documented(row: &str) -> [String; 2] {
    let page = std::fs::read_to_string(workspace().join("docs/install.md")).unwrap();
    let cells: Vec<_> = page
        .lines()
        .find(|line| line.starts_with(&format!("| {row}")))
        .expect(row)
        .split('|')
        .collect();
    [cells[2], cells[3]].map(|cell| cell.split('`').nth(1).unwrap_or_default().into())
}

fn values_take_over_and_suspend(installer: &str, helm: &str, column: usize) {
    // There is no kubelet, so only a Deployment of no replicas can be waited for.
    let site = Site::install(
        Plane::start(&Options::default()).unwrap(),
        installer,
        &chart(),
        "--set replicas=0",
    )
    .unwrap();
    let _controller = site.controller("");
    let tenancy = site.register("made", json!({}));
    let upgrade = |flags: &str| {
        site.admin.run(&format!(
            "{helm} upgrade federation-controller {} -n kube-system --reuse-values --timeout 90s {flags}",
            chart()
        ))
    };
    let spec = || site.admin.get("clusters/made")["spec"].take();

    assert!(upgrade("--set clusters.made.maxGroups=3").is_err());
    let flags = &documented("SLATE has made")[column];
    if helm == "helm3" {
        upgrade(&format!("--set-json clusters.made={{}} {flags}"))
            .and_then(|_| upgrade("--set clusters.made.maxGroups=3"))
            .unwrap();
    } else {
        upgrade(&format!("--set clusters.made.maxGroups=3 {flags}")).unwrap();
    }
    assert_eq!(spec()["maxGroups"], 3);
    tenancy.set(json!({"maxGroups": 4}));
    upgrade(&format!(
        "--set clusters.made.maxGroups=5 {}",
        documented("The field was changed")[column]
    ))
    .unwrap();
    assert!(spec()["maxGroups"] == 5 && spec()["Namespace"] == "made");

    let notes = upgrade(&format!(
        "--set clusters.made.suspended=true {}",
        documented("The values suspend")[column]
    ))
    .unwrap();
    assert_has(&notes, &["Cluster made is suspended", "rollback"]);
    site.admin.until_reason("clusters/made", "Suspended");
}

#[test]
fn the_documented_flags_work_with_helm_4_even_on_a_release_that_helm_3_made() {
    values_take_over_and_suspend("helm3", "helm", 0);
}

#[test]
#[ignore = "Helm 3: .ci/run runs it"]
fn the_documented_flags_work_with_helm_3() {
    values_take_over_and_suspend("helm3", "helm3", 1);
}

#[test]
fn argo_cd_is_told_to_keep_all_that_helm_keeps() {
    let mut helm = std::process::Command::new(federation_tests::programs::program("helm").unwrap());
    helm.env_clear().args([
        "template",
        &chart(),
        "--include-crds",
        "--kube-version=1.34.0",
        "--set=clusters.a.maxGroups=1",
    ]);
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&federation_tests::process::run(&mut helm).unwrap()).unwrap();
    let is_kept = |object: &&Value| {
        object["kind"] == "CustomResourceDefinition"
            || object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    };
    assert!(objects.iter().filter(is_kept).count() > 10);
    for object in objects.iter().filter(is_kept) {
        assert_eq!(
            object["metadata"]["annotations"]["argocd.argoproj.io/sync-options"],
            "Prune=false,Delete=false",
            "{}",
            object["metadata"]
        );
    }
}
