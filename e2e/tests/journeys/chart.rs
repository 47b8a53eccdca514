//! The chart, with Helm 3 and Helm 4.

use federation_tests::site::chart;
use federation_tests::{Options, Plane, Value, eventually, json};

fn works_with(helm: &str) {
    let plane = Plane::start(&Options::default()).unwrap();
    let admin = &plane.admin;
    let run = |line: &str| admin.run(&format!("{helm} {line}"));
    run(&format!("lint --strict {}", chart())).unwrap();
    run(&format!("package {}", chart())).unwrap();
    let package = format!("federation-controller-{}.tgz", env!("CARGO_PKG_VERSION"));
    let deploy = |flags: &str| {
        run(&format!("upgrade --install federation-controller {package} -n kube-system --reset-values {flags}"))
            .unwrap();
        admin.get("deployments/kube-system/federation-controller")["spec"].clone()
    };
    let resources = |spec: &Value| spec["template"]["spec"]["containers"][0]["resources"].clone();
    let has_budget = || admin.exists("poddisruptionbudgets/kube-system/federation-controller");

    admin.patch(
        "namespaces/kube-system",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    let standard = deploy("");
    eventually("the restricted level admits its pod", || {
        !admin.list("pods/kube-system").is_empty()
    });
    assert_eq!(
        resources(&standard),
        json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}})
    );
    assert!(standard["replicas"] == 1 && !has_budget());

    let available = deploy("--set profile=high-availability");
    assert_eq!(
        resources(&available),
        json!({"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}})
    );
    assert!(
        available["replicas"] == 2
            && has_budget()
            && available["template"]["spec"]["topologySpreadConstraints"].is_array()
    );

    let overridden = deploy(
        "--set replicas=3,shards=4,logLevel=debug,resources.limits.memory=2Gi,image.repository=example.org/fc,imagePullSecrets[0].name=pull \
         --set nodeSelector.disk=ssd,tolerations[0].operator=Exists,priorityClassName=system-cluster-critical,networkPolicy.enabled=true \
         --set clusters.lent.budget.cpu=200,podLabels.team=ops,siteName=north,extraEnv[0].name=OTEL_SERVICE_NAME,extraEnv[0].value=lender --set-file apiServerCA=ca.crt \
         --set usage.enabled=false,clusters.lent.reclaimAfter=15m,clusters.lent.term.until=2027-06-30",
    );
    assert_eq!(
        resources(&overridden)["limits"],
        json!({"cpu": "1", "memory": "2Gi"})
    );
    for part in [
        r#""replicas":3"#,
        "--shards=4",
        "federation_controller=debug",
        "example.org/fc:0.",
        "pull",
        "ssd",
        "Exists",
        "system-cluster-critical",
        "ops",
        "--site-name=north",
        "--api-server-ca=/etc/federation-controller/ca.crt",
        "lender",
        "--no-usage",
    ] {
        assert!(overridden.to_string().contains(part), "{part}");
    }
    assert_eq!(
        admin.get("configmaps/kube-system/federation-controller")["data"]["ca.crt"],
        admin.endpoint.ca
    );
    assert!(admin.exists("networkpolicies/kube-system/federation-controller"));
    assert_eq!(
        deploy(""),
        standard,
        "removing the overrides restores the defaults"
    );
    assert_eq!(
        admin.get("clusters/lent")["spec"],
        json!({"budget": {"cpu": 200}, "reclaimAfter": "15m", "term": {"until": "2027-06-30"}})
    );

    for misspelt in [
        "replica=2",
        "image.tags=1",
        "resources.limit.cpu=1",
        "clusters.a.maxgroups=1",
        "clusters.a.groups.g.acces=Edit",
        "profile=ha",
        "login.issuerUrl=https://login.example.org",
        "login.clientId=kubernetes",
        "extraRules.view[0].verb=get",
    ] {
        assert!(
            run(&format!("template {package} --set {misspelt}"))
                .unwrap_err()
                .to_string()
                .contains("schema"),
            "{misspelt}"
        );
    }
    let monitored = run(&format!(
        "template {package} --set serviceMonitor.enabled=true,prometheusRule.enabled=true"
    ))
    .unwrap();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&monitored).unwrap();
    let of_kind = |kind| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .expect(kind)
    };
    assert_eq!(
        of_kind("ServiceMonitor")["spec"]["endpoints"][0]["port"],
        of_kind("Service")["spec"]["ports"][0]["name"]
    );
    assert!(of_kind("PrometheusRule")["spec"]["groups"][0]["rules"].is_array());
}

#[test]
#[ignore = "Helm 3: .ci/run runs it"]
fn it_lints_packages_installs_and_upgrades_with_helm_3() {
    works_with("helm3");
}

#[test]
fn it_lints_packages_installs_and_upgrades_with_helm_4() {
    works_with("helm");
}
