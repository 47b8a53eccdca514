//! Metrics, the dashboard, alerts and traces.

use std::io::Read;
use std::net::TcpListener;
use std::process::Command;

use federation_tests::manifests::{budget, pod, with};
use federation_tests::pods::now;
use federation_tests::process::{Daemon, free_port};
use federation_tests::programs::program;
use federation_tests::sharing::takes_about;
use federation_tests::{Controller, Site, Value, eventually, json, text, workspace};

fn read(path: &str) -> String {
    std::fs::read_to_string(workspace().join(path)).unwrap()
}

fn alerts() -> Vec<Value> {
    let rules: Value =
        serde_saphyr::from_str(&read("charts/federation-controller/files/alerts.yaml")).unwrap();
    rules["groups"][0]["rules"].as_array().unwrap().clone()
}

#[test]
fn every_query_of_the_dashboard_has_an_answer_on_a_real_prometheus() {
    takes_about(15);
    let site = Site::private();
    let controller = site.controller("");
    let address = format!("127.0.0.1:{}", free_port());
    let scrape = json!({"job_name": "federation-controller", "static_configs": [{"targets": [controller.address]}]});
    let rules = workspace().join("charts/federation-controller/files/alerts.yaml");
    let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
    site.scratch.write(
        "prometheus.yml",
        json!({"global": global, "scrape_configs": [scrape], "rule_files": [rules]}).to_string(),
    );
    let mut command = Command::new(program("prometheus").unwrap());
    let _prometheus = Daemon::spawn(
        command
            .args(["--web.listen-address", &address])
            .current_dir(site.scratch.path()),
        site.scratch.path(),
        "prometheus",
    )
    .unwrap();
    let loan =
        json!({"term": {"until": "2999-01-01", "hours": {"cpu": 100}}, "reclaimAfter": "1h"});
    let tenancy = site.register("watched", with(budget(1), loan));
    tenancy.group("first-group", json!({}));
    let start = site
        .admin
        .run_pod("pods/first-group/brief", pod(json!({"cpu": "500m"})));
    site.admin
        .run_pod("pods/first-group/long", pod(json!({"cpu": "500m"})));
    eventually("it has run", || now() > start);
    site.admin.finish_pod("pods/first-group/brief");
    tenancy.ask("second-group", json!({}));
    tenancy.until("second-group", "BudgetExceeded");
    site.register(
        "idlers",
        json!({"groupDefaults": {"quota": {"nvidia.com/gpu": 4}}}),
    )
    .group("idler", json!({}));
    site.admin
        .run_pod("pods/idler/one", pod(json!({"nvidia.com/gpu": 1})));

    let client = federation_tests::http().build().unwrap();
    let answer = |query: &str| {
        let url = reqwest::Url::parse_with_params(
            &format!("http://{address}/api/v1/query"),
            [("query", query)],
        )
        .unwrap();
        eventually(query, || {
            let body = client
                .get(url.clone())
                .send()
                .and_then(|response| response.text())
                .map_err(|error| error.to_string())?;
            let value = serde_json::from_str::<Value>(&body).unwrap_or_default()["data"]["result"]
                [0]["value"][1]
                .clone();
            value.as_str().map(String::from).ok_or(body)
        })
    };
    let dashboard: Value =
        serde_json::from_str(&read("charts/federation-controller/files/dashboard.json")).unwrap();
    let targets: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .collect();
    assert!(targets.len() >= 17);
    targets.iter().for_each(|target| {
        answer(&text(&target["expr"]).replace("$__rate_interval", "1m"));
    });
    answer(r#"federation_controller_objects{federation="watched",reason="BudgetExceeded"} == 1"#);
    answer(r#"federation:idle_devices{federation="idlers",group="idler"} == 3"#);
    answer("federation_controller_allocated / federation_controller_budget == 1");
    answer(r#"federation_controller_in_use{federation="watched",resource="cpu"} == 0.5"#);
    answer(r#"federation_controller_usage_hours_total{federation="watched",resource="cpu"} > 0"#);
    answer(
        r#"federation_controller_terms{kind="Cluster",federation="watched",reason="Open"} == 1"#,
    );
    tenancy.set(budget(0));
    answer("federation_controller_notices - federation_controller_overdue_notices == 1");
    // The pod has no kubelet to stop it.
    tenancy.end_notices_now("requests.cpu");
    answer(
        "federation_controller_overdue_notices == 1 and federation_controller_evictions_total == 1",
    );

    let page = controller.fetch("/metrics").unwrap();
    assert!(
        !page.contains("-group"),
        "a series names a group that has no devices"
    );
    for alert in alerts() {
        let names = text(&alert["expr"])
            .split(|c: char| !c.is_ascii_lowercase() && c != '_')
            .filter(|word| word.starts_with("federation_controller_"));
        names.for_each(|name| {
            assert!(
                page.contains(&format!("\n{name}")),
                "{name} is not a metric"
            )
        });
    }
}

#[test]
fn every_alert_has_a_unit_test_and_a_section_in_the_troubleshooting_page() {
    let tests = read("e2e/tests/alerts.yaml");
    let page = read("docs/operating.md");
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert!(
            tests.contains(&format!("alertname: {name}\n"))
                && page.contains(&format!("### {name}\n")),
            "{name}"
        );
    }
}

#[test]
fn traces_go_to_the_endpoint_and_nowhere_without_one() {
    let site = Site::private();
    let controller = site.controller("");
    let tenancy = site.register("traced", json!({}));
    // The exporter has threads of its own, and nothing else does.
    assert_eq!(
        std::fs::read_dir(format!("/proc/{}/task", controller.pid()))
            .unwrap()
            .count(),
        1
    );
    controller.stop();

    let threads_with = |variables: &[(&str, &str)]| {
        let mut command = Controller::command(&site.account).unwrap();
        let controller = Controller::spawn(command.envs(variables.iter().copied()))
            .unwrap()
            .ready()
            .unwrap();
        let threads = std::fs::read_dir(format!("/proc/{}/task", controller.pid()))
            .unwrap()
            .count();
        controller.stop();
        threads
    };
    let unheard = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1/traces", unheard.local_addr().unwrap());
    let endpoint = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", url.as_str());
    assert!(threads_with(&[endpoint]) > 1);
    assert_eq!(threads_with(&[endpoint, ("OTEL_SDK_DISABLED", "TRUE")]), 1);

    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    collector.set_nonblocking(true).unwrap();
    let mut command = Controller::command(&site.account).unwrap();
    command
        .env(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://{}", collector.local_addr().unwrap()),
        )
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "500");
    let _controller = Controller::spawn(&mut command).unwrap().ready().unwrap();
    tenancy.group("traced-g", json!({}));
    let mut received = Vec::new();
    eventually("the group's spans arrive", || {
        let _ = collector
            .accept()
            .and_then(|(mut connection, _)| connection.read_to_end(&mut received));
        let received = String::from_utf8_lossy(&received);
        [
            "POST /v1/traces",
            "reconcile",
            "ClusterNS traced/traced-g",
            "ResourceQuota traced-g/slate",
        ]
        .iter()
        .all(|part| received.contains(part))
    });
}
